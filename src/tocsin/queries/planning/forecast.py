"""The load that the schedules will bring: over a week, and around the starts of a draft."""

from datetime import date, datetime, timedelta, tzinfo
from heapq import nlargest
from typing import Any

from tocsin import schedules
from tocsin.core.context import Context
from tocsin.model.errors import InvalidError
from tocsin.model.trigger import ONCE, Trigger
from tocsin.project.triggers import check_trigger
from tocsin.queries.planning.calendar import left_out
from tocsin.queries.planning.views import (
    LoadGuidance,
    LoadHour,
    LoadShare,
    LoadView,
    LoadWindow,
    SchedulePreview,
)
from tocsin.rules.planning.drafts import HAS_RUN, IS_RUNNING, obstacle_to
from tocsin.rules.planning.forecast import ASSUMED_SECONDS, Forecast, Window, crowding, quieter
from tocsin.rules.planning.plans import grouped
from tocsin.rules.triggers.timetable import describe, is_recurring, start_of, timetable
from tocsin.schedules.local_days import hours_between, time_on
from tocsin.store import calendar
from tocsin.store.cluster import nodes
from tocsin.store.db.database import Connection

_HEAVIEST = 10
_SUGGESTIONS = 3
_WINDOW_MINUTES = 15
_WINDOWS_EACH_WAY = 48
_TIMES = 5


def week(context: Context, zone: tzinfo, viewer: str | None, first: date | None = None) -> LoadView:
    today = context.clock().astimezone(zone).date()
    first = first or today
    start, end = time_on(first, 0, zone), time_on(first + timedelta(days=7), 0, zone)
    with context.db.read() as connection:
        triggers = calendar.planned_triggers(connection, viewer)
        durations = calendar.usual_durations(connection)
        capacity = _workers(context, connection)
    planned = grouped(triggers)
    forecast = Forecast(planned, durations, [*hours_between(start, end, zone), end])
    passes: dict[tuple[date, int], list[Window]] = {}
    for window in forecast.windows:
        local = window.start.astimezone(zone)
        passes.setdefault((local.date(), local.hour), []).append(window)
    shares, reasons = (
        [each for each in forecast.shares if each.starts or each.busy_seconds],
        left_out(planned),
    )
    return LoadView(
        today=today,
        date=first,
        timezone=str(zone),
        items=[
            LoadHour(
                date=day,
                weekday=day.isoweekday(),
                hour=hour,
                starts=sum(window.starts for window in windows),
                average=round(sum(window.average for window in windows) / len(windows), 3),
                peak=max(window.peak for window in windows),
            )
            for (day, hour), windows in passes.items()
        ],
        heaviest=[
            LoadShare(
                trigger_id=share.trigger.id,
                pipeline=share.trigger.pipeline,
                name=share.trigger.name,
                frequency=share.trigger.plan and share.trigger.plan.frequency,
                starts=share.starts,
                usual_seconds=durations.get(share.trigger.id),
                busy_seconds=share.busy_seconds,
            )
            for share in nlargest(_HEAVIEST, shares, key=lambda share: share.busy_seconds)
        ],
        capacity=capacity,
        without_history=sum(share.starts > 0 and share.trigger.id not in durations for share in shares),
        assumed_seconds=ASSUMED_SECONDS,
        incomplete=bool(reasons),
        incomplete_reasons=reasons,
    )


def _workers(context: Context, connection: Connection) -> int:
    return context.settings.concurrency * nodes.count_at_work(connection, context.lease_time(connection))


def _guidance(
    context: Context, start: datetime, zone: tzinfo, viewer: str | None, without: int | None, now: datetime
) -> LoadGuidance:
    """For a `start` after `now`. The trigger `without` is being edited, so it is not in its own way."""
    step = timedelta(minutes=_WINDOW_MINUTES)
    bounds = [start + step * number for number in range(-_WINDOWS_EACH_WAY, _WINDOWS_EACH_WAY + 2)]
    with context.db.read() as connection:
        triggers = calendar.planned_triggers(connection, viewer)
        durations = calendar.usual_durations(connection)
        capacity = _workers(context, connection)
    planned = grouped(trigger for trigger in triggers if trigger.id != without)
    windows = Forecast(planned, durations, [bound for bound in bounds if bound > now]).windows
    chosen = next(window for window in windows if window.start == start)

    def shown(window: Window) -> LoadWindow:
        return LoadWindow(at=window.start.astimezone(zone), starts=window.starts, peak=window.peak)

    return LoadGuidance(
        level=crowding(chosen, capacity),
        window_minutes=_WINDOW_MINUTES,
        capacity=capacity,
        chosen=shown(chosen),
        suggestions=list(map(shown, quieter(windows, chosen, _SUGGESTIONS))),
    )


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
    guidance, obstacle = None, obstacle_to(edited, definition) if edited else None
    if is_recurring(definition):
        slots = timetable(definition, anchor)
        while len(times) < _TIMES and (slot := slots.next_after(times[-1] if times else now)):
            times.append(slot)
    elif definition.preset and start and start > now and obstacle not in (HAS_RUN, IS_RUNNING):
        times = [start]
        if definition.preset == ONCE:
            guidance = _guidance(context, start, zone, viewer, edited.id if edited else None, now)
    return SchedulePreview(
        summary=describe(definition, anchor),
        timezone=definition.zone,
        next_times=[time.astimezone(zone) for time in times],
        obstacle=obstacle,
        guidance=guidance,
    )
