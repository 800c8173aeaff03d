"""The run that stands for each slot of a day."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from tocsin.model.calendar import StartStatus
from tocsin.rules.ledger import in_words
from tocsin.rules.planning.calendar import count_below
from tocsin.store import calendar
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger

NO_RUNS = calendar.SlotRuns({}, [], 0, 0)
_ENDED_BADLY = (StartStatus.FAILED, StartStatus.CANCELLED)


@dataclass
class DayRuns:
    """Ids are text, as in `SlotRuns`."""

    by_queue: dict[str, calendar.SlotRuns]
    statuses: dict[str, StartStatus]  # A run that is not here has completed.
    downstream: dict[str, int] = field(default_factory=dict)
    replacements: dict[str, str] = field(
        default_factory=dict
    )  # The run to show in place of one in `by_queue`.
    reasons: dict[str, str] = field(default_factory=dict)  # By the run in `by_queue`.

    def has_failed(self, run_id: str) -> bool:
        return self.statuses.get(self.replacements.get(run_id, run_id)) is StartStatus.FAILED


def runs_of_day(
    connection: Connection, trigger_ids: Collection[int], day: tuple[datetime, datetime], viewer: str | None
) -> DayRuns:
    by_queue = calendar.slot_runs(connection, trigger_ids, *day)
    span = (
        min((each.least_id for each in by_queue.values()), default=0),
        max((each.greatest_id for each in by_queue.values()), default=0),
    )
    found = DayRuns(by_queue, calendar.statuses_other_than_completed(connection, span))
    reruns = calendar.reruns(connection, *day)
    _put_in_reruns(connection, found, reruns)
    _put_in_repairs(connection, found)
    later = [*(each.run_id for each in reruns), *map(int, found.replacements.values())]
    roots = [*calendar.parents_of_the_day(connection, span, *day), *later]
    links = calendar.links_below(connection, roots, viewer)
    found.downstream = {str(run_id): count_below(links, run_id) for run_id in roots if links[run_id]}
    return found


def _put_in_reruns(connection: Connection, found: DayRuns, reruns: Sequence[calendar.Rerun]) -> None:
    earlier: dict[str, list[int]] = {}
    for queue in {each.queue for each in reruns}:  # Triggers share their `places`.
        own = found.by_queue.get(queue, NO_RUNS)
        found.by_queue[queue] = own._replace(places=dict(own.places), ids=list(own.ids))
    for run_id, queue, slot, status in reruns:
        own = found.by_queue[queue]
        if (key := slot.isoformat()) in own.places:
            before, own.ids[own.places[key]] = own.ids[own.places[key]], str(run_id)
            earlier[str(run_id)] = [*earlier.pop(before, ()), int(before)]
        else:  # It is the first, or that one has been pruned.
            own.places[key] = len(own.ids)
            own.ids.append(str(run_id))
        found.statuses[str(run_id)] = status
    owed = _owed(connection, [each for ids in earlier.values() for each in ids])
    for latest, ids in earlier.items():
        debts = "".join(f"; run {each} still owes {owed[each]}" for each in ids if each in owed)
        found.reasons[latest] = f"it ran again for late data, after run {ids[-1]}{debts}"


def _put_in_repairs(connection: Connection, found: DayRuns) -> None:
    failures = [int(run_id) for run_id, status in found.statuses.items() if status in _ENDED_BADLY]
    repairs = calendar.repairs(connection, failures)
    owed = _owed(connection, list(repairs))
    for failed, by in repairs.items():
        if failed in owed:  # The later run was not given that data.
            found.reasons[str(failed)] = f"run {by} has completed its date, but it still owes {owed[failed]}"
        else:
            found.replacements[str(failed)] = str(by)
            found.reasons[str(failed)] = f"run {failed} did not complete, and run {by} has made up for it"


def _owed(connection: Connection, run_ids: Sequence[int]) -> dict[int, str]:
    return {
        run_id: in_words(account.owed)
        for ids in ledger.chunks(run_ids)
        for run_id, account in ledger.accounts(connection, ids).items()
        if account.owed
    }
