"""When input has waited unusually long."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from tocsin.model.alert import Alert, AlertKind
from tocsin.model.trigger import Trigger
from tocsin.rules import words
from tocsin.rules.alerts import about_trigger
from tocsin.rules.triggers.calendars import closure_at
from tocsin.rules.triggers.timetable import is_recurring, start_of, timetable_of

HISTORY = 20  # Runs.
# The least that is unusual. A wait for other input is ordinary for much longer than a wait for a run.
BEHIND_A_RUN = timedelta(hours=1)
OTHERWISE = timedelta(days=1)
_TIMES_THE_LONGEST = 3


@dataclass(frozen=True)
class Backlog:
    pending_since: datetime | None  # The arrival of the oldest input that no run holds.
    queued_since: datetime | None  # When the trigger's oldest queued run was made.
    oldest_run: tuple[int, datetime] | None  # Of those that have not ended: its id, and when it was made.
    waiting_for: str | None
    held_until: datetime | None


def check(
    trigger: Trigger, backlog: Backlog, usual: Callable[[bool], Sequence[timedelta]], now: datetime
) -> Alert | datetime | None:
    """The alert, or when to look again.

    `usual(True)` is how long its latest runs took, and `usual(False)` how long their input had waited.
    """
    definition = trigger.definition
    assert definition is not None
    assert definition.timers is not None
    waits = [(backlog.queued_since,) * 2, (backlog.pending_since, _could_run(trigger, backlog))]
    due = [(could_run, since) for since, could_run in waits if since and could_run]
    if not due or (not is_recurring(definition) and closure_at(definition, now)):
        return None
    (could_run, since), run = min(due), backlog.oldest_run
    timers = (
        definition.timers.min_time_between_triggers_seconds + definition.timers.wait_after_last_change_seconds
    )
    begins = max(could_run, run[1]) if run else could_run + timedelta(seconds=timers)
    patience = BEHIND_A_RUN if run else OTHERWISE
    if begins + patience <= now:  # Only now is the history worth reading.
        patience = max([patience, *(_TIMES_THE_LONGEST * each for each in usual(run is not None))])
    if begins + patience > now:
        return begins + patience
    waited = f"Input has waited for {words.duration((now - since).total_seconds())}"
    cause = f"run {run[0]} has not ended" if run else backlog.waiting_for or "no slot has taken it"
    event = f"{trigger.id}:run {run[0]}" if run else f"{trigger.id}:{since.isoformat()}"
    text = f"{waited}, since {words.moment(since, trigger.zone)}: " + cause + "."
    return about_trigger(AlertKind.BACKLOG, trigger, event, "has input that waits", text)


def _could_run(trigger: Trigger, backlog: Backlog) -> datetime | None:
    """Under a schedule, the next slot takes it, and may wait until the one after that."""
    assert trigger.definition is not None
    if backlog.pending_since is None:
        return None
    arrived_at = max(backlog.pending_since, backlog.held_until or backlog.pending_since)
    if not is_recurring(trigger.definition):
        return max(arrived_at, start_of(trigger.definition) or arrived_at)
    slots = timetable_of(trigger)
    following = slots.next_after(arrived_at)
    return following and slots.next_after(following)
