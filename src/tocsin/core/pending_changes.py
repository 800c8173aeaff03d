"""What the ledger holds for a trigger, as its conditions see it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from tocsin.model.conditions import FileNeed, Need, RunNeed
from tocsin.model.data_trigger import TableWatch
from tocsin.model.ledger import Ending, Feed, InputKind, Precedent
from tocsin.model.run import Origin, RunStatus, trigger_queue
from tocsin.model.trigger import Trigger
from tocsin.rules.triggers import conditions, joining
from tocsin.rules.triggers.conditions import ConditionState, Counted, PendingChanges
from tocsin.rules.triggers.freshness import waits_for_fresh_data
from tocsin.rules.triggers.joining import Join
from tocsin.rules.triggers.run_after import MAX_ENDINGS_PER_RUN
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store.db.database import Connection
from tocsin.store.inputs import credits, ledger, pending_files, run_endings, table_ranges
from tocsin.store.runs import runs

_FEW_ENDINGS = 50  # Working off a backlog must not read all of it for each run.


class StoredInputs:
    """It reads each thing once, so it is good until the trigger's input changes."""

    def __init__(self, connection: Connection, trigger: Trigger) -> None:
        assert trigger.definition is not None
        self._connection, self._trigger, self._needs = connection, trigger, trigger.definition.needs
        self._has_slots = is_recurring(trigger.definition)
        self._goes_by_slots = waits_for_fresh_data(trigger.definition)
        self._states: dict[datetime | None, ConditionState] = {}
        self.join: Join | None = None  # Without a schedule: the upstream runs that `condition_state` went by.

    @cached_property
    def tables(self) -> list[TableWatch]:
        return table_ranges.watches_of(self._connection, self._trigger.id) if self._needs.tables else []

    def condition_state(self, slot: datetime | None) -> ConditionState:
        slot = slot if self._goes_by_slots else None
        if slot not in self._states:
            self._states[slot] = self._judge(slot)
        return self._states[slot]

    def late_slots(self) -> Iterator[tuple[datetime, ConditionState, bool]]:
        connection, trigger_id, needs = self._connection, self._trigger.id, self._needs
        for slot in credits.late_slots(connection, trigger_id):
            taken = credits.taken_for(connection, trigger_id, slot)
            keys = " ".join(meets for kind, _, meets, _ in taken if kind is InputKind.FILE)
            pending = self._pending_changes(slot, taken)
            had_files = [need for need in needs.files if keys and (needs.key_of(need) or "") in keys]
            found = conditions.condition_state(needs, replace(pending, met_before=had_files))
            run = runs.by_key(connection, trigger_queue(trigger_id), Origin.SCHEDULE, slot.isoformat())
            yield slot, found, run is not None

    def counted(self, late_for: datetime | None = None) -> list[Counted]:
        """Each condition's last pending change; or its last that came late for that slot."""
        found = []
        for need in self._needs.leaves if self._goes_by_slots else ():
            changes = (
                credits.latest(self._connection, self._trigger.id, each, late_for)
                for each in self._feeds(need)
            )
            if last := max(filter(None, changes), key=lambda each: each.arrived_at, default=None):
                found.append(Counted(need, last.arrived_at, last.slot))
        return found

    def precedents(self) -> dict[Need, list[Precedent]]:
        """For a view, those of the first table under it."""
        return {
            need: credits.history(self._connection, self._trigger.id, feed)
            for need in self._needs.leaves
            for feed in self._feeds(need)[:1]
        }

    def _feeds(self, need: Need) -> list[Feed]:
        if isinstance(need, FileNeed):
            return [Feed(InputKind.FILE, meets=self._needs.key_of(need) or "")]
        if isinstance(need, RunNeed):
            return [Feed(InputKind.UPSTREAM_RUN, need.name)]
        return [Feed(InputKind.RANGE, watch.source) for watch in self.tables if need.name in watch.via]

    def _judge(self, slot: datetime | None) -> ConditionState:
        connection, trigger_id, needs = self._connection, self._trigger.id, self._needs
        changes = self._pending_changes(slot, [])
        if self._has_slots or not needs.runs:
            return conditions.condition_state(needs, replace(changes, counted=self.counted()))
        data = replace(changes, endings=())
        has_data = bool(data.with_files or data.changed)
        arrivals = ledger.arrivals_of_data(connection, trigger_id) if has_data else None

        def judged(pending: list[Ending]) -> ConditionState:
            reach = joining.reach_of(pending) if len(needs.upstreams) > 1 else None
            followed = run_endings.followed(connection, trigger_id, *reach) if reach else []
            found, self.join = joining.judge(needs, data, arrivals, pending + followed)
            return found

        found = judged(
            oldest := run_endings.oldest(connection, trigger_id, _FEW_ENDINGS) if changes.endings else []
        )
        assert self.join is not None
        if len(oldest) < _FEW_ENDINGS or not (found.lacking or self.join.takes_data):
            return found
        required = [part.name for part in needs.parts if needs.is_all and isinstance(part, RunNeed)]
        others = run_endings.newest(connection, trigger_id, MAX_ENDINGS_PER_RUN, required)
        return judged(list({each.id: each for each in oldest + others}.values()))

    def _pending_changes(self, slot: datetime | None, also: credits.Kinds) -> PendingChanges:
        connection, trigger_id, needs = self._connection, self._trigger.id, self._needs
        ready, held = [], []
        for need in needs.files:
            key = needs.key_of(need)
            if pending_files.has_any(connection, trigger_id, True, key, slot):
                ready.append(need)
            elif need.wanted.marker and pending_files.has_any(connection, trigger_id, False, key):
                held.append(need)
        kinds = also + (credits.counting(connection, trigger_id, slot) if needs.tables or needs.runs else [])
        return PendingChanges(
            with_files=ready,
            before_marker=held,
            tables=self.tables,
            changed={source for kind, source, _, _ in kinds if kind is InputKind.RANGE},
            endings={
                (source, RunStatus(meets), not is_usable)
                for kind, source, meets, is_usable in kinds
                if kind is InputKind.UPSTREAM_RUN
            },
        )
