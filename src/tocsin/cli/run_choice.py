"""The arguments and options that say which runs a command is about."""

from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli.output import Data
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

RunId = Annotated[int, typer.Argument(metavar="RUN", help="The run's id.")]
TriggerFilter = Annotated[str | None, typer.Option(help="Only this trigger's.")]
BackfillFilter = Annotated[int | None, typer.Option(help="Only this backfill's.")]
StatusFilter = Annotated[str | None, typer.Option(help="queued, running, completed, failed or cancelled.")]
OriginFilter = Annotated[str | None, typer.Option(help="Such as schedule, manual or file_arrival.")]


def run_filter(
    api: "Api",
    pipeline: str | None,
    trigger: str | None,
    backfill: int | None,
    status: str | None,
    origin: str | None,
    since: str | None,
    until: str | None,
) -> Data:
    """The options that were given. An empty one, as from an unset variable, must not widen the choice."""
    given = {
        "pipeline": pipeline,
        "trigger": trigger,
        "status": status,
        "origin": origin,
        "since": since,
        "until": until,
    }
    for name in (name for name, value in given.items() if value == ""):
        raise InvalidError.at(f"--{name}", "is empty")
    wanted: Data = given | {
        "trigger": None,
        "trigger_id": trigger and api.trigger(trigger)["id"],
        "backfill_id": backfill,
    }
    return {name: value for name, value in wanted.items() if value is not None}
