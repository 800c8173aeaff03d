"""`tocsin why`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, with_api
from tocsin.cli.triggers import Reference

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def why(
    api: "Api",
    trigger: Reference,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Without an offset, in the trigger's zone.", show_default="now"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say why a trigger did or did not run, and what happens next."""
    found = api.even_without_a_server().get(f"/triggers/{api.trigger(trigger)['id']}/why", at=at)
    if as_json:
        output.print_json(found)
        return
    output.say(output.text(output.label_of(found), "bold"))
    for sentence in (found["answer"], *found["details"], found["next"]):
        output.say(f"  {sentence}")
    if not api.has_server:
        output.say(
            output.status("warning", ":"), "no server is running here; this is from its database", stderr=True
        )
