"""Reserving a trigger's input for its new run, and telling the run of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from tocsin.model.conditions import ConditionTree
from tocsin.model.data_trigger import MAX_FILES_PER_RUN, TableWatch
from tocsin.model.ledger import Credit, Ending, Input, InputState
from tocsin.model.run import Run
from tocsin.rules.triggers import conditions, ranges
from tocsin.rules.triggers.joining import Join
from tocsin.rules.triggers.run_after import MAX_ENDINGS_PER_RUN
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger, pending_files, run_endings, table_ranges


@dataclass
class Consumed:
    files: list[dict[str, Any]] = field(default_factory=list)
    tables: list[ranges.Entry] = field(default_factory=list)
    endings: list[Ending] = field(default_factory=list)
    taken_along: list[int] = field(default_factory=list)  # The runs whose ranges it has taken over.

    @property
    def reason(self) -> str:
        tables, upstreams = [each["name"] for each in self.tables], [each.pipeline for each in self.endings]
        return conditions.what_came(len(self.files), tables, upstreams, self.taken_along)

    def event(self, needs: ConditionTree) -> dict[str, Any]:
        return conditions.event_of(needs, self.files, self.tables, list(map(_told_of, self.endings)))


def consume(
    connection: Connection,
    run: Run,
    needs: ConditionTree,
    tables: Sequence[TableWatch],
    slot: datetime | None,
    join: Join | None,
) -> Consumed:
    """All that is pending, less what is for a later slot or for another date than the `join`'s."""
    assert run.trigger_id is not None
    trigger_id, now, found = run.trigger_id, run.created_at, Consumed()
    if join:
        found.endings = sorted([*join.endings, *join.merged], key=lambda each: each.id)
        run_endings.take(connection, found.endings, run.id, now)
    elif needs.runs:
        found.endings = run_endings.take_due(connection, trigger_id, run.id, slot, now, MAX_ENDINGS_PER_RUN)
    if join and not join.takes_data:
        return found
    place, files = (connection, trigger_id, run.id, slot, now), []
    for need in needs.files:
        files += pending_files.take(*place, need.wanted.max_files_per_run, needs.key_of(need))
    if len(needs.files) > 1:  # Those that came for a condition which has been edited since.
        files += pending_files.take(*place, MAX_FILES_PER_RUN, other_than=[need.key for need in needs.files])
    found.files = [each.details for each in files]
    if existing := [watch for watch in tables if watch.version is not None]:
        new = table_ranges.take(*place, [watch.source for watch in existing])
        owed = table_ranges.owed_untouched(connection, trigger_id)
        for watch in existing:
            own = [each for each in new if each.source == watch.source]
            start = min(map(ranges.start_of, own), default=watch.changes)
            along = _take_along(
                connection, run, [each for each in owed if each.source == watch.source], start
            )
            found.taken_along += [each.run_id for each in along]
            if along or own:
                found.tables.append(ranges.whole_of(along + own) | {"name": watch.name, "via": watch.via})
    return found


def _take_along(connection: Connection, run: Run, owed: Sequence[Input], start: int) -> list[Input]:
    """As one range, so that a trigger that fails again and again adds a row for each run and no more."""
    along = []
    for each in reversed(ranges.taken_along(owed, start)):
        if not ledger.take_over(connection, [each], run.id):  # It has just been retried or dismissed.
            break
        along.append(each)
    if along:
        whole = replace(along[-1], rank=along[0].rank, details=ranges.whole_of(along), **Credit()._asdict())
        ledger.add(connection, replace(whole, state=InputState.RESERVED, run_id=run.id))
    return along


def _told_of(ending: Ending) -> dict[str, Any]:
    return {
        "id": ending.run_id,
        "pipeline": ending.pipeline,
        "status": ending.status.value,
        "execution_date": ending.date.execution_date.isoformat(),
        "finished_at": ending.finished_at.isoformat(),
    } | ({"skipped": list(ending.skipped)} if ending.skipped else {})
