"""`tocsin alerts`."""

from typing import TYPE_CHECKING

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, PipelineFilter, list_by_default, with_api
from tocsin.cli.output import Data
from tocsin.model.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

app = typer.Typer(help="List alerts, and test their destinations.")


@with_api
def list_alerts(
    api: "Api", pipeline: PipelineFilter = None, limit: Limit = 20, as_json: Json = False
) -> None:
    """List alerts, newest first, and what became of each at each destination."""
    found = api.even_without_a_server().items("/alerts", limit, pipeline=pipeline)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            output.when(alert["created_at"]),
            f"{alert['title']}\n{alert['cause']}",
            "\n".join(f"{each['name']}: {_outcome(each)}" for each in alert["deliveries"])
            or "no destination",
        )
        for alert in found
    ]
    output.table(["Raised", "Alert", "Delivery"], rows, "No alerts.")


list_by_default(app, list_alerts)


@app.command("test")
@with_api
def send_test(api: "Api", pipeline: PipelineFilter = None, as_json: Json = False) -> None:
    """Send a test message to each destination. Exits with 1 unless all accept it."""
    results = api.even_without_a_server().post("/alerts/test", {"pipeline": pipeline})["items"]
    if not results:
        raise TocsinError("no destination is set: give `alerts.urls` in tocsin.yaml")
    if as_json:
        output.print_json(results)
    else:
        rows = [
            (it["name"], output.status("failed" if it["error"] else "sent"), it["error"]) for it in results
        ]
        output.table(["Destination", "Result", "Error"], rows)
    if any(each["error"] for each in results):
        raise typer.Exit(1)


def _outcome(delivery: Data) -> str:
    from tocsin.rules.words import counted

    status, error, due = delivery["status"], delivery["error"], output.when(delivery["due_at"])
    if status == "skipped":
        return f"not sent: {error}"
    parts = [status]
    if delivery["digest_size"]:
        parts.append(f"in a digest of {delivery['digest_size']:,}")
    if delivery["failures"]:
        parts.append(f"failed {counted(delivery['failures'], 'time')}")
    if due:
        parts.append(f"next try at {due}" if error else f"goes at {due}")
    return ", ".join(parts) + (f": {error}" if error else "")
