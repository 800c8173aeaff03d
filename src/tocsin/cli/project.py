"""Commands about the project as a whole."""

from typing import TYPE_CHECKING

from tocsin.cli import output
from tocsin.cli.options import Json, with_api

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def hold(api: "Api", as_json: Json = False) -> None:
    """Stop every schedule from firing until `tocsin release`. Manual and API runs still work."""
    project = api.even_without_a_server().post("/project/hold")
    told = f"{project['name']} is on hold: its slots are recorded as skipped until `tocsin release`."
    output.tell(project, told, as_json)


@with_api
def release(api: "Api", as_json: Json = False) -> None:
    """End a hold. The slots that it skipped are not run."""
    project = api.even_without_a_server().post("/project/release")
    told = f"{project['name']} is released: its active triggers fire from their next slot on."
    output.tell(project, told, as_json)


@with_api
def pipelines(api: "Api", as_json: Json = False) -> None:
    """List pipelines, with their errors."""
    found = api.items("/pipelines")
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["name"],
            len(each["blocks"]),
            output.status("invalid" if each["error"] else "valid"),
            each["description"],
        )
        for each in found
    ]
    output.table(["Pipeline", "Blocks", "File", "Description"], rows, "No pipelines.")
    for error in filter(None, (each["error"] for each in [*found, api.get("/project")])):
        output.say(output.status("error", ":"), error)
