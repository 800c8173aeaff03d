"""What has come for one trigger of a simulation: in memory, what the ledger holds for a real one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, islice
from posixpath import normpath
from typing import NamedTuple

from tocsin.model.conditions import FileNeed, Need, RunNeed, TableNeed
from tocsin.model.data_trigger import DataState, TableWatch
from tocsin.model.ledger import Credit, Ending, Precedent
from tocsin.model.observations import FileInfo
from tocsin.model.run import RunStatus
from tocsin.model.trigger import Trigger
from tocsin.rules.triggers import conditions, freshness, joining, timers
from tocsin.rules.triggers.conditions import ConditionState, Counted, PendingChanges
from tocsin.rules.triggers.files import Sighting, intake
from tocsin.rules.triggers.freshness import Crediting
from tocsin.rules.triggers.joining import Join
from tocsin.rules.triggers.run_after import MAX_ENDINGS_PER_RUN
from tocsin.rules.triggers.timetable import is_recurring

_Place = tuple[str, str]  # A folder, and a path in it.


def folder_key(url: str) -> str:
    """Equal for two spellings of one folder."""
    return normpath(url)


class Consumed(NamedTuple):
    files: int
    tables: list[str]
    endings: list[Ending]


@dataclass
class _Heard:
    ending: Ending
    credit: Credit
    has_failed_again: bool = False  # For its own date, so no other date's success makes up for it.


class SimulatedData:
    def __init__(
        self,
        trigger: Trigger,
        state: DataState,
        under: Mapping[str, Collection[str]],
        history: Mapping[Need, Sequence[Precedent]],
    ) -> None:
        """`under` holds the tables under each view."""
        assert trigger.definition is not None
        self.needs, self.state = trigger.definition.needs, state
        self.join: Join | None = None
        self._has_slots = is_recurring(trigger.definition)
        self.via: dict[str, list[str]] = {}
        for name in self.needs.tables:
            for table in {name, *under.get(name, ())}:
                self.via.setdefault(table, []).append(name)
        self._history = defaultdict[Need, dict[datetime, datetime]](
            dict, {n: dict(h) for n, h in history.items()}
        )
        self._latest: dict[Need, Counted] = {}
        self._seen: dict[_Place, FileInfo] = {}
        # Files that no run holds, oldest first, by the condition that they meet.
        self._ready: dict[FileNeed, dict[_Place, Credit]] = {need: {} for need in self.needs.files}
        self._held: dict[FileNeed, dict[_Place, Credit]] = {need: {} for need in self.needs.files}
        self._changed: dict[str, set[Credit]] = defaultdict(set)
        self._heard: list[_Heard] = []
        self._followed: list[Ending] = []
        self._arrivals: joining.Arrivals | None = None
        self._met_for: dict[datetime, frozenset[Need]] = {}  # By the latest slots that have run.
        self._ids = count(1)

    def file_lands(self, trigger: Trigger, folder: str, path: str, now: datetime) -> None:
        wanted = [need for need in self.needs.files if folder_key(need.wanted.url) == folder]
        place, time = (folder, path), int(now.timestamp() * 1e9)
        # Each delivery has content of its own.
        file, before = FileInfo(path, next(self._ids), time, time), self._seen.get(place)
        self._seen[place] = file
        is_pending = any(place in self._ready[need] or place in self._held[need] for need in wanted)
        found = intake(
            [Sighting(file, before)],
            wanted,
            None,
            lambda paths: paths if is_pending else (),
            lambda paths: {
                each: seen.arrived_ns for each in paths if (seen := self._seen.get((folder, each)))
            },
        )
        for need in (need for need in wanted if need.key in found.taken.get(file, ())):
            self._ready[need].pop(place, None)
            if found.unreleased:
                self._held[need][place] = Credit()
            else:
                self._ready[need][place] = self._credit(trigger, [need], now)
        for need, below in found.releases:
            for each in [each for each in self._held[need] if not below or each[1].startswith(f"{below}/")]:
                del self._held[need][each]
                self._ready[need][each] = self._credit(trigger, [need], now)
        if found.taken or found.releases:
            self._data_came(now)

    def table_changes(self, trigger: Trigger, table: str, now: datetime) -> None:
        credit = self._credit(trigger, list(map(TableNeed, self.via[table])), now)
        self._changed[table] = {each for each in self._changed[table] if each.slot != credit.slot} | {credit}
        self._data_came(now)

    def upstream_ends(self, ending: Ending) -> None:
        """Whether or not it counts: a failure withdraws earlier successes, and a success restores them."""
        date, has_failed = ending.date, ending.status is not RunStatus.COMPLETED
        for each in self._heard:
            old = each.ending
            if (old.pipeline, old.status) == (ending.pipeline, RunStatus.COMPLETED):
                are_dated = old.date.is_dated and date.is_dated
                if are_dated and old.date.execution_date == date.execution_date:
                    each.has_failed_again = has_failed
                if not (has_failed and are_dated and old.date.execution_date > date.execution_date):
                    each.ending = replace(old, is_withdrawn=has_failed or each.has_failed_again)

    def run_counts(self, trigger: Trigger, ending: Ending) -> None:
        needs = [need for need in self.needs.runs if need.name == ending.pipeline]
        credit = self._credit(trigger, needs, ending.finished_at, ending)
        self._heard.append(_Heard(replace(ending, id=next(self._ids)), credit))
        self.state = timers.changed(self.state, ending.finished_at)

    def condition_state(self, slot: datetime | None) -> ConditionState:
        changes = self._pending_changes(slot)
        if self._has_slots or not self.needs.runs:
            return conditions.condition_state(self.needs, changes)
        heard = [each.ending for each in self._heard] + self._followed
        found, self.join = joining.judge(self.needs, replace(changes, endings=()), self._arrivals, heard)
        return found

    def late_slots(self) -> Iterator[tuple[datetime, ConditionState, bool]]:
        credits = [
            *(each for files in self._ready.values() for each in files.values()),
            *(each for changes in self._changed.values() for each in changes),
            *(each.credit for each in self._heard if not each.ending.is_withdrawn),
        ]
        for slot in sorted({each.slot for each in credits if each.is_late and each.slot}):
            changes = replace(self._pending_changes(slot), met_before=self._met_for.get(slot, ()))
            yield slot, conditions.condition_state(self.needs, changes), slot in self._met_for

    def consume(self, slot: datetime | None, found: ConditionState) -> Consumed:
        if slot:
            self._met_for = dict(sorted({**self._met_for, slot: found.met}.items())[-freshness.HISTORY :])
            self._latest = {need: each for need, each in self._latest.items() if each.slot > slot}
        if self.join:
            endings = sorted([*self.join.endings, *self.join.merged], key=lambda each: each.id)
        else:
            endings = [each.ending for each in self._heard if each.credit.is_due_by(slot)][
                :MAX_ENDINGS_PER_RUN
            ]
        taken = {each.id for each in endings}
        self._heard = [each for each in self._heard if each.ending.id not in taken]
        if self.join and self.join.date and len(self.needs.upstreams) > 1:
            self._remember(endings, self.join.date.execution_date)
        if self.join and not self.join.takes_data:
            return Consumed(0, [], endings)
        files, self._arrivals = 0, None
        for need, ready in self._ready.items():
            due = (place for place, credit in ready.items() if credit.is_due_by(slot))
            for place in list(islice(due, need.wanted.max_files_per_run)):
                files += 1
                for each in self._ready.values():
                    each.pop(place, None)
        tables = sorted(
            name for name, found in self._changed.items() if any(e.is_due_by(slot) for e in found)
        )
        for name in tables:
            self._changed[name] = {each for each in self._changed[name] if not each.is_due_by(slot)}
        return Consumed(files, tables, endings)

    def own_run_ends(self, now: datetime) -> None:
        self.state = replace(self.state, last_run_ended_at=now)

    def _remember(self, endings: Sequence[Ending], date: datetime) -> None:
        """Simulated runs go forward in time, so only each upstream's latest can be a partner again."""
        latest = {each.pipeline: replace(each, is_pending=False) for each in (*self._followed, *endings)}
        self._followed = [
            each for each in latest.values() if joining.span_of(each.date)[1] >= date - joining.REACH
        ]

    def _data_came(self, now: datetime) -> None:
        self._arrivals = (self._arrivals[0] if self._arrivals else now), now
        self.state = timers.changed(self.state, now)

    def _credit(
        self,
        trigger: Trigger,
        needs: Sequence[FileNeed | TableNeed | RunNeed],
        now: datetime,
        ending: Ending | None = None,
    ) -> Credit:
        rule, history = Crediting(trigger, self.state.since, now), self._history[needs[0]]

        def precedents() -> list[Precedent]:
            return list(map(Precedent._make, history.items()))

        credit = rule.of_ending(ending, precedents) if ending else rule.of_change(now, precedents)
        if credit.slot:
            history.setdefault(credit.slot, now)
            self._history[needs[0]] = dict(sorted(history.items())[-freshness.HISTORY :])
            self._latest |= {need: Counted(need, now, credit.slot) for need in needs}
        return credit

    def _pending_changes(self, slot: datetime | None) -> PendingChanges:
        ready = [
            need for need, files in self._ready.items() if any(e.counts_for(slot) for e in files.values())
        ]
        return PendingChanges(
            with_files=ready,
            before_marker=[need for need, files in self._held.items() if files and need not in ready],
            tables=[
                TableWatch(trigger_id=0, source=name, name=name, via=via, version=0)
                for name, via in self.via.items()
            ],
            changed={
                name for name, found in self._changed.items() if any(each.counts_for(slot) for each in found)
            },
            endings={each.ending.kind for each in self._heard if each.credit.counts_for(slot)},
            counted=list(self._latest.values()),
        )
