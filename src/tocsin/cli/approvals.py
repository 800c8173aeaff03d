"""`tocsin runs approvals`, `approve` and `reject`."""

from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, PipelineFilter, with_api
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

app = typer.Typer()
RunId = Annotated[int, typer.Argument(metavar="RUN", help="The run's id.")]
BlockName = Annotated[
    str, typer.Argument(metavar="BLOCK", help="The approval block, or an item as BLOCK:ITEM.")
]
Note = Annotated[str | None, typer.Option(help="Why. It is kept with the decision.")]


@app.command()
@with_api
def approvals(
    api: "Api",
    pipeline: PipelineFilter = None,
    mine: Annotated[bool, typer.Option("--mine", help="Only those that you may decide.")] = False,
    as_json: Json = False,
) -> None:
    """List the approval blocks that wait for a person."""
    found = api.even_without_a_server().items("/approvals", pipeline=pipeline, mine=mine)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["run_id"],
            each["pipeline"],
            each["block"],
            output.when(each["asked_at"]),
            output.when(each["expires_at"]) or "never",
            "\n".join(each["approvers"]) or "CAN_MANAGE_RUN",
            each["question"],
        )
        for each in found
    ]
    output.table(
        ["Run", "Pipeline", "Block", "Since", "Times out", "Who", "Question"], rows, "No approval waits."
    )


@app.command()
@with_api
def approve(api: "Api", run_id: RunId, block: BlockName, note: Note = None, as_json: Json = False) -> None:
    """Approve a block that waits, so that what follows it runs."""
    _decide(api, run_id, block, "approve", note, as_json)


@app.command()
@with_api
def reject(api: "Api", run_id: RunId, block: BlockName, note: Note = None, as_json: Json = False) -> None:
    """Reject a block that waits. It fails, and what follows it does not run."""
    _decide(api, run_id, block, "reject", note, as_json)


def _decide(api: "Api", run_id: int, block: str, verb: str, note: str | None, as_json: bool) -> None:
    if not block.strip("."):  # In a URL it would be a step up.
        raise InvalidError.at("BLOCK", f"{block!r} is no block's name")
    path = f"/runs/{run_id}/blocks/{quote(block, safe='', errors='replace')}/{verb}"
    done = api.even_without_a_server().post(path, {"note": note})
    output.tell(done, f"Block {block} of run {run_id} is {done['status']}.", as_json)
