"""`tocsin runs durations`."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, with_api

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_LONGEST_BAR = 24


@with_api
def durations(
    api: "Api",
    pipeline: Annotated[str, typer.Argument(metavar="PIPELINE")],
    block: Annotated[str | None, typer.Option(help="This block's, and not the whole runs'.")] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Plot how long a pipeline's last runs took, oldest first."""
    path = f"/pipelines/{quote(pipeline, safe='')}/durations"
    found = api.even_without_a_server().get(path, block=block, limit=limit)["items"]
    if as_json:
        output.print_json(found)
        return
    longest, rows = max((each["seconds"] for each in found), default=0) or 1, []
    for each in found:
        end = datetime.fromisoformat(each["started_at"]) + timedelta(seconds=each["seconds"])
        took = output.took(each | {"finished_at": end.isoformat()})
        bar = "█" * max(1, round(_LONGEST_BAR * each["seconds"] / longest))
        rows.append(
            (each["run_id"], output.when(each["started_at"]), output.status(each["status"]), took, bar)
        )
    output.table(["Run", "Started", "Status", "Took", ""], rows, "Nothing has ended yet.")
