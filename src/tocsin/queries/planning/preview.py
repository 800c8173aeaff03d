"""What a draft of a trigger would do."""

from datetime import datetime
from typing import Any

from tocsin import schedules
from tocsin.core.context import Context
from tocsin.model.errors import InvalidError
from tocsin.model.trigger import ONCE, Trigger
from tocsin.project.triggers import check_trigger
from tocsin.queries.planning import forecast
from tocsin.queries.planning.views import SchedulePreview
from tocsin.rules.triggers.timetable import describe, is_recurring, start_of, timetable

_TIMES = 5


def preview(
    context: Context, draft: dict[str, Any], edited: Trigger | None, viewer: str | None
) -> SchedulePreview:
    definition, faults = check_trigger(
        {"name": "draft"} | draft, context.settings.watch.max_tables, context.settings.calendars
    )
    if definition is None or faults:
        raise InvalidError(faults)
    now, zone, start = context.clock(), schedules.zone(definition.zone), start_of(definition)
    anchor = (edited and edited.first_enabled_at) or now.replace(microsecond=0)
    times: list[datetime] = []
    guidance = None
    if is_recurring(definition):
        slots = timetable(definition, anchor)
        while len(times) < _TIMES and (slot := slots.next_after(times[-1] if times else now)):
            times.append(slot)
    elif definition.preset and start and start > now:
        times = [start]
        if definition.preset == ONCE:
            guidance = forecast.guidance(context, start, zone, viewer, edited.id if edited else None, now)
    return SchedulePreview(
        summary=describe(definition, anchor),
        timezone=definition.zone,
        next_times=[time.astimezone(zone) for time in times],
        guidance=guidance,
    )
