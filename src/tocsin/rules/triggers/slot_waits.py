"""How long a slot waits for its conditions."""

from datetime import datetime, timedelta

from tocsin import schedules
from tocsin.model.conditions import AtDeadline, seconds_in, time_of_day_in
from tocsin.model.trigger import Trigger, TriggerDefinition
from tocsin.rules.triggers.timetable import TICK, timetable_of


def deadline_of(definition: TriggerDefinition, slot: datetime) -> datetime | None:
    """As it is written. The next slot may end the wait sooner."""
    if definition.only_if:
        return slot
    if definition.deadline is None:
        return None
    if time := time_of_day_in(definition.deadline):
        hour, minute, second = time
        return schedules.cron(f"{minute} {hour} * * * {second}", definition.zone).next_after(slot - TICK)
    return slot + timedelta(seconds=seconds_in(definition.deadline) or 0)


def actions_of(definition: TriggerDefinition) -> tuple[AtDeadline, ...]:
    return definition.at_deadline or ((AtDeadline.ALERT,) if definition.deadline else (AtDeadline.SKIP,))


def ends_of_wait(trigger: Trigger, slot: datetime) -> tuple[datetime | None, datetime | None]:
    """When `at_deadline` applies to the slot, and when it stops waiting. Later, if that only alerts."""
    assert trigger.definition is not None
    # Even past the end_time, or the last slot would wait for ever.
    following = timetable_of(trigger).schedule.next_after(slot)
    deadline = earliest(deadline_of(trigger.definition, slot), following)
    return deadline, following if set(actions_of(trigger.definition)) == {AtDeadline.ALERT} else deadline


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
