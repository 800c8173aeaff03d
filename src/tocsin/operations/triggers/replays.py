"""Giving chosen files, or a range of a table, to new runs of the trigger that watches them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tocsin.core import audit, recording
from tocsin.core.context import Context
from tocsin.core.enqueue import enqueue
from tocsin.core.run_lifecycle import require_run
from tocsin.core.trigger_changes import require_definition, require_trigger
from tocsin.engine.watcher.file_intake import entry_of
from tocsin.model.access import ADMIN, Action
from tocsin.model.conditions import ConditionTree, FileNeed, TableNeed
from tocsin.model.errors import ConflictError, InvalidError, suggestion
from tocsin.model.ledger import NOBODY, Input, InputKind, InputState
from tocsin.model.requests import ReplayRequest
from tocsin.model.run import Origin, Run, RunDate
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.project.locations import from_stored
from tocsin.rules import words
from tocsin.rules.runs.new import RunOrder, date_on_request
from tocsin.rules.triggers import conditions, replays
from tocsin.rules.triggers.files import filter_of
from tocsin.sources.files.locations import file_url
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.inputs import ledger, locations, seen_files, table_ranges
from tocsin.store.runs import runs
from tocsin.store.triggers import data_states


@dataclass(frozen=True)
class _Item:
    row: Input  # For the new run.
    earlier: list[Input]  # The ledger's rows for the same data, oldest first.
    need: FileNeed | None = None


def replay(
    context: Context, trigger_id: int, request: ReplayRequest, actor: str = ADMIN, key: str | None = None
) -> list[Run]:
    """All runs are made, or none. What was pending or owed of that data passes to them."""
    now, key = context.clock(), audit.scoped(key, "replayed", trigger_id)
    with context.db.write() as connection:
        if earlier := audit.done_before(connection, actor, key):
            return [require_run(connection, each.run_id or NOBODY) for each in earlier]
        trigger = require_trigger(connection, trigger_id)
        needs, state = require_definition(trigger).needs, data_states.get(connection, trigger_id)
        if not (state and (needs.files if request.files else needs.tables)):
            raise ConflictError(
                f"trigger '{trigger.name}' watches no {'files' if request.files else 'table'}"
            )
        if state.is_denied:
            raise ConflictError(f"trigger '{trigger.name}' may not read what it watches; its page says why")
        if trigger.first_enabled_at is None:
            raise ConflictError(
                f"trigger '{trigger.name}' has never been enabled, so it has seen no data yet"
            )
        if request.files:
            items = _files(context, connection, trigger, needs, request.files, now)
        else:
            items = [_range(connection, trigger, request, now)]
        made = []
        for date, batch in list(_batches(connection, trigger, items, request, now)):
            made.append(run := _start(context, connection, trigger, needs, request, date, batch, now))
            what = (
                words.counted(len(batch), "file")
                if request.files
                else f"a range of {batch[0].row.details['name']}"
            )
            fired = Decision(Outcome.FIRED, f"a replay of {what}, on request", run_id=run.id)
            recording.record(context, connection, trigger, fired, now)
            audit.about_run(connection, actor, Action.STARTED, run, now, key=key, replay=what)
        data_states.make_due(connection, trigger_id, now)  # It may have less to wait for.
        send(connection, context.wakeups.scheduler)
        return made


def _files(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    needs: ConditionTree,
    names: Sequence[str],
    now: datetime,
) -> list[_Item]:
    """Each is named by its URL, or by its path in a watched location."""
    found: dict[str, list[_Item]] = defaultdict(list)
    for here, urls in seen_files.places_of(connection, trigger.id).items():
        url = from_stored(locations.url_of(connection, here), context.root)
        paths = {name: name.removeprefix(file_url(url, "")) for name in names}
        known = seen_files.look_up(connection, here, list(paths.values()))
        earlier = ledger.files_at(connection, trigger.id, str(here), list(known))
        for name, path in paths.items():
            if path not in known or known[path][1]:
                continue
            meets = [
                need
                for need in needs.files
                if (not urls or need.wanted.url in urls) and filter_of(need.wanted)(path)
            ]
            if not meets:
                continue
            file, own = known[path][0], earlier[path]
            row = Input(
                kind=InputKind.FILE,
                pipeline=trigger.pipeline,
                trigger_id=trigger.id,
                source=str(here),
                item=path,
                arrived_at=now,
                rank=file.modified_ns,
                meets=" ".join(need.key for need in meets),
                details=entry_of(
                    url, file, is_replaced=any(each.run_id or each.details["replaced"] for each in own)
                ),
            )
            found[name].append(_Item(row, own, meets[0]))
    for name in names:
        _require_free(name, found[name])
    by_url = {item.row.details["url"]: item for name in names for item in found[name]}
    return [by_url[url] for url in sorted(by_url)]


def _require_free(name: str, found: Sequence[_Item]) -> None:
    if not found:
        raise InvalidError.at(
            "files",
            f"the trigger sees no file {name!r:.200}: it is gone, or is left out by include or ignore. "
            "Give its URL, or its path within the watched folder",
        )
    if len(found) > 1:
        raise InvalidError.at("files", f"{name!r:.200} is in several watched folders; give its URL")
    for row in found[0].earlier:
        if row.state is InputState.RESERVED:
            raise ConflictError(f"run {row.run_id} is working on {name!r:.200}; wait for it")
        if row.state is InputState.PENDING and not row.is_ready:
            raise ConflictError(f"{name!r:.200} is still being written")


def _range(connection: Connection, trigger: Trigger, request: ReplayRequest, now: datetime) -> _Item:
    watches = {each.name: each for each in table_ranges.watches_of(connection, trigger.id)}
    if (watch := watches.get(request.table or "")) is None:
        hint = suggestion(request.table, watches) or f"; it watches {', '.join(watches) or 'none yet'}"
        raise InvalidError.at("table", f"the trigger does not watch {request.table!r:.200}{hint}")
    rows = table_ranges.of_table(connection, trigger.id, watch.source)
    entry, covered = replays.plan(watch, rows, request.after, request.up_to)
    row = Input(
        kind=InputKind.RANGE,
        pipeline=trigger.pipeline,
        trigger_id=trigger.id,
        source=watch.source,
        item=str(replays.START),
        arrived_at=now,
        rank=replays.END,
        details=entry,
    )
    return _Item(row, covered)


def _batches(
    connection: Connection, trigger: Trigger, items: Sequence[_Item], request: ReplayRequest, now: datetime
) -> Iterator[tuple[RunDate, list[_Item]]]:
    """Data keeps the date of the run that last had it, so that it lands in the same partition."""
    asked, by_date = date_on_request(trigger, request.execution_date, now), defaultdict(list)
    dates: dict[int, RunDate] = {}
    for item in items:
        holder = 0 if request.execution_date else max((row.run_id for row in item.earlier), default=0)
        if holder not in dates:
            run = runs.get(connection, holder, with_event=False)
            dates[holder] = run.date if run else asked
        by_date[dates[holder]].append(item)
    for date, alike in sorted(by_date.items(), key=lambda each: each[0].execution_date):
        limits = [each.need.wanted.max_files_per_run for each in alike if each.need]
        size = min([*limits, request.files_per_run or len(alike)])
        yield from ((date, alike[first : first + size]) for first in range(0, len(alike), size))


def _start(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    needs: ConditionTree,
    request: ReplayRequest,
    date: RunDate,
    batch: Sequence[_Item],
    now: datetime,
) -> Run:
    order = RunOrder(
        origin=Origin.FILE_ARRIVAL if request.files else Origin.TABLE_UPDATE,
        date=date,
        trigger=trigger,
        variables=request.variables,
        event=_event(trigger, needs, batch),
        has_downstream=request.downstream,
    )
    run, earlier = (
        enqueue(context, connection, trigger.pipeline, order, now).run,
        [row for each in batch for row in each.earlier],
    )
    ledger.drop(connection, [row.id for row in earlier if row.state is InputState.PENDING])
    owed = [row for row in earlier if row.state is InputState.OWED]
    ledger.take_over(connection, owed, run.id)
    ledger.forget_settled(connection, {row.run_id for row in owed})
    ledger.put(
        connection,
        [replace(each.row, state=InputState.RESERVED, run_id=run.id, reserved_at=now) for each in batch],
    )
    return run


def _event(trigger: Trigger, needs: ConditionTree, batch: Sequence[_Item]) -> dict[str, Any]:
    """In the form that the trigger's other runs get."""
    files = [each.row.details for each in batch if each.need]
    tables = [each.row.details for each in batch if not each.need]
    event = conditions.event_of(needs, files, tables, [])
    if require_definition(trigger).combined:
        met = {each.need for each in batch if each.need} | {
            TableNeed(name) for each in tables for name in each["via"]
        }
        event |= conditions.told_to_run(needs, conditions.ConditionState(frozenset(met), None, True))
    return event
