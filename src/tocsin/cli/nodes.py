"""`tocsin nodes`."""

from typing import TYPE_CHECKING

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, with_api

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def nodes(api: "Api", limit: Limit = 100, as_json: Json = False) -> None:
    """List the servers that work on the project, and those that have lately ended."""
    api.even_without_a_server()
    found = api.items("/nodes", limit)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            *(str(each[key]) for key in ("id", "status", "host", "url", "runs", "sources")),
            output.when(each["seen_at"]),
            ", ".join(each["pipelines_differing"]),
        )
        for each in found
    ]
    headings = ["Node", "Status", "Host", "URL", "Runs", "Sources", "Last seen", "Other files"]
    output.table(headings, rows, "No server has run lately.")
