"""Planned starts: a day's calendar, a week's load, a draft's next times, and what to filter them by."""

from datetime import date, tzinfo
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from tocsin.core.trigger_changes import require_trigger
from tocsin.model.access import Level
from tocsin.model.calendar import ScheduleDraft, StartStatus
from tocsin.model.errors import InvalidError
from tocsin.model.trigger import TriggerStatus, TriggerType
from tocsin.model.validation import require
from tocsin.operations.access import authorization
from tocsin.queries.planning import calendar, forecast
from tocsin.queries.planning.views import CalendarDay, LoadView, SchedulePreview, TagView, TriggerFilterValues
from tocsin.queries.views import Page
from tocsin.rules.triggers.timetable import require_zone
from tocsin.schedules.zones import zone_names
from tocsin.server.auth import ThisCaller
from tocsin.server.compression import json_answer
from tocsin.server.inputs import JsonBody, ThisContext, takes
from tocsin.store.triggers import triggers

router = APIRouter(tags=["Planning"])


def _zone(tz: str = "UTC") -> tzinfo:
    return require_zone(tz, "tz")


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise InvalidError.at("date", f"{text!r:.80} is not a date; write 2027-01-31") from None
    if not 1900 <= day.year <= 9000:
        raise InvalidError.at("date", "the year must be between 1900 and 9000")
    return day


Zone = Annotated[tzinfo, Depends(_zone)]
Day = Annotated[str | None, Query(alias="date", description="Today in the zone, unless given.")]


@router.get("/calendar", response_model=CalendarDay)
def get_calendar(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    zone: Zone,
    day: Day = None,
    search: Annotated[str, Query(description="Text in `pipeline/trigger`.")] = "",
    tag: str | None = None,
    status: Annotated[tuple[StartStatus, ...], Query()] = (),
) -> Response:
    """A day's slots: those of the active recurring schedules as they are set now, and those on record."""
    now, wanted = context.clock(), calendar.CalendarFilter(search, tag, status)
    chosen = _day(day) if day else now.astimezone(zone).date()
    with context.db.read() as connection:
        text = calendar.day_json(connection, chosen, zone, wanted, caller.viewer, now)
    return json_answer(request, text)


@router.get("/load")
def get_load(context: ThisContext, caller: ThisCaller, zone: Zone, day: Day = None) -> LoadView:
    """Planned starts and expected runs at once, by hour, before any limit holds a run back."""
    return forecast.week(context, zone, caller.viewer, _day(day) if day else None)


@router.post("/schedules/preview", openapi_extra=takes(ScheduleDraft))
def preview_schedule(context: ThisContext, caller: ThisCaller, body: JsonBody) -> SchedulePreview:
    """Give the keys of a triggers.yaml entry; `name` is optional. Nothing is saved."""
    trigger_id, edited = require(ScheduleDraft, {"trigger_id": body.pop("trigger_id", None)}).trigger_id, None
    if trigger_id is not None:
        authorization.require_on(context, caller, Level.CAN_VIEW, "trigger", trigger_id)
        with context.db.read() as connection:
            edited = require_trigger(connection, trigger_id)
    return forecast.preview(context, body, edited, caller.viewer)


@router.get("/time_zones")
def list_time_zones(caller: ThisCaller) -> Page[str]:
    """By name. A fixed offset, such as `+02:00`, is a zone too."""
    return Page(items=zone_names())


@router.get("/tags")
def list_tags(context: ThisContext, caller: ThisCaller, pipeline: str | None = None) -> Page[TagView]:
    """Every tag that a trigger has, by name."""
    with context.db.read() as connection:
        counts = triggers.tag_counts(connection, pipeline, caller.viewer)
    return Page(items=[TagView(name=name, triggers=count) for name, count in counts.items()])


@router.get("/trigger_filters")
def list_trigger_filters(
    context: ThisContext, caller: ThisCaller, pipeline: str | None = None
) -> TriggerFilterValues:
    """The values that the filters of `GET /triggers` can match."""
    with context.db.read() as connection:
        types = triggers.values_of(connection, "type", pipeline, caller.viewer)
        return TriggerFilterValues(
            pipeline=triggers.values_of(connection, "pipeline", pipeline, caller.viewer),
            type=[kind for kind in TriggerType if kind in types],
            status=list(TriggerStatus),
            frequency=triggers.values_of(connection, "frequency", pipeline, caller.viewer),
            tag=list(triggers.tag_counts(connection, pipeline, caller.viewer)),
        )
