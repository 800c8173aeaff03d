"""What the API shows of planned starts. These shapes are public."""

from datetime import date
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from tocsin.model.calendar import Standing, StartStatus
from tocsin.model.trigger import TriggerStatus, TriggerType
from tocsin.queries.views import Moment, View
from tocsin.rules.planning.forecast import Crowding


# A day holds thousands of these two, so they are no models.
class CalendarStart(TypedDict):
    trigger_id: int
    scheduled_at: Annotated[str, Field(description="With the offset of the zone asked for.")]
    status: StartStatus
    run_id: NotRequired[int]
    downstream: NotRequired[Annotated[int, Field(description="Runs below its run, if there are any.")]]
    reason: NotRequired[Annotated[str, Field(description="Why it has no run, or why this one is shown.")]]


class CalendarTrigger(TypedDict):
    id: int
    pipeline: str
    name: str
    tags: tuple[str, ...]
    frequency: str | None
    timezone: str
    status: NotRequired[Annotated[Standing, Field(description="If it no longer fires.")]]


class CalendarDay(View):
    today: date
    date: date
    timezone: str
    now: Moment
    hours: list[Moment] = Field(description="When each hour of the day begins. There may be 23 or 25.")
    items: list[CalendarStart] = Field(description="By time, then by trigger.")
    triggers: list[CalendarTrigger] = Field(description="Those of the items.")
    counts: dict[StartStatus, int] = Field(description="Of the items.")
    incomplete: bool
    incomplete_reasons: list[str]


class LoadHour(View):
    date: date
    weekday: int = Field(description="Monday is 1.")
    hour: int = Field(description="On the zone's clock. One that the clock repeats holds both passes.")
    starts: int
    average: float = Field(description="Runs in progress at once.")
    peak: float


class LoadShare(View):
    trigger_id: int
    pipeline: str
    name: str
    frequency: str | None
    starts: int
    usual_seconds: float | None = Field(description="Null if its pipeline has never completed a run.")
    busy_seconds: float


class LoadView(View):
    today: date
    date: date
    timezone: str
    items: list[LoadHour] = Field(description="That date and the six days after it.")
    heaviest: list[LoadShare] = Field(description="The triggers that will keep runs going for longest.")
    capacity: int = Field(description="The `concurrency` setting, times the live nodes.")
    without_history: int = Field(description="Triggers whose runs are taken to last `assumed_seconds`.")
    assumed_seconds: int
    incomplete: bool
    incomplete_reasons: list[str]


class LoadWindow(View):
    at: Moment
    starts: int
    peak: float = Field(description="Runs in progress at once.")


class LoadGuidance(View):
    level: Crowding
    window_minutes: int
    capacity: int
    chosen: LoadWindow
    suggestions: list[LoadWindow]


class SchedulePreview(View):
    summary: str | None = Field(description="The schedule in plain English.")
    timezone: str
    next_times: list[Moment] = Field(description="In the trigger's zone. For a landing time, deadlines.")
    obstacle: str | None = Field(description="Why saving this edit would bring no run at those times.")
    guidance: LoadGuidance | None = Field(description="For `@once` with a start time that is still ahead.")


class TagView(View):
    name: str
    triggers: int


class TriggerFilterValues(View):
    pipeline: list[str]
    type: list[TriggerType]
    status: list[TriggerStatus]
    frequency: list[str]
    tag: list[str]
