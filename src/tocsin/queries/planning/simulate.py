"""A simulation of the stored triggers, as the API gives it."""

from pydantic import Field

from tocsin.core.context import Context
from tocsin.model.errors import InvalidError
from tocsin.model.simulation import SimulationRequest, Start, Totals
from tocsin.model.times import in_utc
from tocsin.model.trigger import Outcome
from tocsin.queries import redact
from tocsin.queries.planning import scenarios
from tocsin.queries.views import Moment, View
from tocsin.rules.simulation.loop import Simulation
from tocsin.rules.triggers.timetable import require_zone

MAX_STARTS = 50_000


class SimulatedItem(View):
    pipeline: str
    trigger: str | None
    at: Moment
    outcome: Outcome
    reason: str
    execution_date: Moment | None = None
    queued_seconds: float = 0
    queued_behind: str | None = None
    seconds: float | None = Field(default=None, description="How long the run takes, if that is known.")
    running: int | None = Field(default=None, description="How many runs are in progress, with this one.")
    sla_at_risk: bool = False


class SimulationView(View):
    items: list[SimulatedItem]
    truncated: bool = Field(description="There were more items than `limit`. The totals are whole.")
    totals: Totals


def simulation_view(context: Context, request: SimulationRequest, viewer: str | None) -> SimulationView:
    zone = require_zone(request.timezone, "timezone")
    with context.db.read() as connection:
        cast = scenarios.recorded(connection, viewer)
        screened = redact.reasons_for(connection, viewer)
    events, faults = scenarios.resolved_events(request.events, cast, zone)
    if faults:
        raise InvalidError(faults)
    start, end = in_utc(request.start_datetime, zone), in_utc(request.end_datetime, zone)
    simulation = Simulation(scenarios.scenario(cast, context.settings, start, end, events), MAX_STARTS)
    items, count = [], 0
    for each in simulation:
        is_plain = isinstance(each, Start) and not (each.queued_behind or each.sla_at_risk)
        if not (request.only_trouble and is_plain) and (count := count + 1) <= request.limit:
            items.append(
                SimulatedItem.model_validate(
                    {"outcome": Outcome.FIRED} | each._asdict() | {"reason": screened(each.reason)}
                )
            )
    return SimulationView(items=items, truncated=count > request.limit, totals=simulation.totals)
