"""When a pipeline's triggers fire, by the simulator."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from tocsin.model import simulation
from tocsin.model.errors import (
    ConflictError,
    Fault,
    InvalidError,
    NotFoundError,
    error_text,
    no_such_pipeline,
)
from tocsin.model.fields import SecondsOrZero, Section, Time
from tocsin.model.reasons import in_full
from tocsin.model.times import in_utc
from tocsin.model.validation import require
from tocsin.project.settings import require_settings
from tocsin.queries.planning import scenarios
from tocsin.rules.simulation.loop import Simulation
from tocsin.rules.triggers.timetable import require_zone
from tocsin.runner.authoring.api import PipelineFunction
from tocsin.testing import definitions, projects
from tocsin.testing.projects import Folder


@dataclass(frozen=True, repr=False)
class Start:
    """A run that would start."""

    at: dt.datetime
    trigger: str | None
    execution_date: dt.datetime
    reason: str = field(compare=False)

    @property
    def time(self) -> str:
        """As in `2027-03-01 06:00`, with seconds if it has any."""
        return f"{self.at:%Y-%m-%d %H:%M:%S}".removesuffix(":00")

    def __repr__(self) -> str:
        return f"<{self.time} {self.trigger or 'by hand'}: {self.reason}>"


class _Given(Section):
    start: Time
    end: Time
    events: tuple[simulation.OutsideEvent, ...] = Field(max_length=simulation.MAX_EVENTS)
    durations: dict[str, SecondsOrZero]


@projects.with_short_errors
def starts(
    pipeline: str | PipelineFunction,
    start: str | dt.date,
    end: str | dt.date,
    project: Folder | None = None,
    *,
    timezone: str = "UTC",
    events: Sequence[Mapping[str, Any]] = (),
    durations: Mapping[str, float | dt.timedelta] | None = None,
) -> list[Start]:
    """The pipeline's runs that a server would start, from `start` until before `end`. Nothing executes.

    Args:
        timezone: For the times given without an offset, and for those returned.
        events: What happens outside, as for `tocsin simulate --events`: `{"at": ..., "file": ...}`, or
            `table`, `trigger` (a request) or `pipeline` (a run by hand) in place of `file`.
        durations: By pipeline, how long its runs take, in seconds. By default, no time.

    Raises:
        TocsinError: If an argument is wrong, or a pipeline or a trigger of the project is invalid.
    """
    name, zone = projects.name_of(pipeline), require_zone(timezone, "timezone")
    seconds = {
        key: each.total_seconds() if isinstance(each, dt.timedelta) else each
        for key, each in (durations or {}).items()
    }
    given = require(
        _Given, {"start": start, "end": end, "events": list(map(dict, events)), "durations": seconds}
    )
    first, last = in_utc(given.start, zone), in_utc(given.end, zone)
    with projects.opened(pipeline, project) as (root, overrides):
        settings = require_settings(root, overrides)
        with definitions.read_here(pipeline, root, lambda: settings) as source:
            snapshot = scenarios.in_files(root, settings, scenarios.Snapshot(), first, source)
        # What is left out could be why nothing starts, and a test of that would pass.
        if error := error_text(snapshot.problems):
            raise ConflictError(error)
        for unknown in sorted({name, *given.durations} - snapshot.pipelines.keys()):
            raise NotFoundError(no_such_pipeline(unknown, snapshot.pipelines))
        happening, faults = scenarios.resolved_events(given.events, snapshot, zone)
        faults += [
            Fault(("events", index, "at"), "is outside the span")
            for index, event in enumerate(given.events)
            if not first <= in_utc(event.at, zone) < last
        ]
        if faults:
            raise InvalidError(faults)
        timed = scenarios.with_durations(snapshot, given.durations)
        return [
            Start(
                each.at.astimezone(zone),
                each.trigger,
                each.execution_date.astimezone(zone),
                in_full(each.reason),
            )
            for each in Simulation(
                scenarios.scenario(timed, settings, first, last, happening), scenarios.MAX_STARTS
            )
            if isinstance(each, simulation.Start) and each.pipeline == name
        ]
