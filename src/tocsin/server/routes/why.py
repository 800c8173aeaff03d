"""Why a trigger did or did not run, and what the triggers would do."""

from typing import Annotated

from fastapi import APIRouter, Query

from tocsin.model.access import Level
from tocsin.model.errors import InvalidError
from tocsin.model.simulation import SimulationRequest
from tocsin.model.times import parse_time
from tocsin.model.validation import require
from tocsin.queries.planning.scenarios import SimulationView, simulation_view
from tocsin.queries.planning.why import WhyView, why
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, JsonBody, ThisContext, takes

router = APIRouter()


@router.get("/triggers/{trigger_id}/why", tags=["Triggers"], dependencies=on("trigger", Level.CAN_VIEW))
def explain_trigger(
    context: ThisContext,
    caller: ThisCaller,
    trigger_id: Id,
    at: Annotated[str | None, Query(description="Without an offset, in the trigger's zone.")] = None,
) -> WhyView:
    """Why it did or did not run, now or at a time, and what happens next."""
    try:
        moment = parse_time(at) if at else None
    except ValueError as error:
        raise InvalidError.at("at", str(error)) from None
    with context.db.read() as connection:
        return why(connection, caller, trigger_id, moment, context.clock())


@router.post("/simulations", tags=["Planning"], openapi_extra=takes(SimulationRequest))
def simulate(context: ThisContext, caller: ThisCaller, body: JsonBody) -> SimulationView:
    """What the triggers that the caller may view would do, going by recorded durations. Nothing is stored."""
    return simulation_view(context, require(SimulationRequest, body), caller.viewer)
