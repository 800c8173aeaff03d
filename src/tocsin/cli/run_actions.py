"""The commands of `tocsin runs` that change runs: one, several, or all that match."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.follow import news_of
from tocsin.cli.options import Json, PipelineFilter, Since, Until, Vars, Wait, Yes, pairs, with_api
from tocsin.cli.output import Data, in_words
from tocsin.cli.run_choice import (
    BackfillFilter,
    OriginFilter,
    RunId,
    StatusFilter,
    TriggerFilter,
    run_filter,
)
from tocsin.cli.run_endings import announce, see_through
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

app = typer.Typer()
RunIds = Annotated[
    list[int] | None,
    typer.Argument(metavar="[RUN]...", help="The runs' ids. Or give filters.", show_default=False),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only count the runs, and list them.")]
Force = Annotated[bool, typer.Option("--force", help="Although a later run has superseded it.")]
_RUNS_PER_REQUEST = 100
_DONE = {"retry": "Retried", "cancel": "Cancelled", "dismiss": "Dismissed the input of"}


@app.command()
@with_api
def cancel(
    api: "Api",
    ids: RunIds = None,
    pipeline: PipelineFilter = None,
    trigger: TriggerFilter = None,
    backfill: BackfillFilter = None,
    status: StatusFilter = None,
    origin: OriginFilter = None,
    since: Since = None,
    until: Until = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Cancel runs and their children. A run is cancelled once all its processes are dead."""
    wanted = run_filter(
        api.even_without_a_server(), pipeline, trigger, backfill, status, origin, since, until
    )
    if run_id := _only(ids, wanted, dry_run):
        shown = api.post(f"/runs/{run_id}/cancel")
        announce(_ended(api, run_id) if wait and api.has_server else shown, as_json)
    else:
        _act_on_many(api, {"action": "cancel", "ids": ids, "filter": wanted}, dry_run, yes, wait, as_json)


@app.command()
@with_api
def retry(
    api: "Api",
    ids: RunIds = None,
    everything: Annotated[bool, typer.Option("--all", help="Run every block again.")] = False,
    from_block: Annotated[
        str | None, typer.Option("--from", help="Run this block again, and all after it.")
    ] = None,
    force: Force = False,
    pipeline: PipelineFilter = None,
    trigger: TriggerFilter = None,
    backfill: BackfillFilter = None,
    status: StatusFilter = None,
    origin: OriginFilter = None,
    since: Since = None,
    until: Until = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Run again the blocks that did not complete; or a whole run, if it completed and is named alone."""
    if everything and from_block:
        raise InvalidError.at("--from", "cannot be combined with --all")
    body = {"blocks": "all" if everything else None, "from_block": from_block, "force": force}
    wanted = run_filter(api, pipeline, trigger, backfill, status, origin, since, until)
    if run_id := _only(ids, wanted, dry_run):
        see_through(api, f"/runs/{run_id}/retry", body, wait, as_json)
    else:
        _act_on_many(
            api, body | {"action": "retry", "ids": ids, "filter": wanted}, dry_run, yes, wait, as_json
        )


@app.command()
@with_api
def dismiss(
    api: "Api",
    ids: RunIds = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", help="Only this file, by its URL or its path in the watched folder."),
    ] = None,
    waiting: Annotated[
        bool, typer.Option("--waiting", help="With --trigger: also the input that no run holds yet.")
    ] = False,
    missing: Annotated[
        bool,
        typer.Option(
            "--missing", help="With --trigger, --since and --until: its slots that have had no run."
        ),
    ] = False,
    pipeline: PipelineFilter = None,
    trigger: TriggerFilter = None,
    backfill: BackfillFilter = None,
    status: StatusFilter = None,
    origin: OriginFilter = None,
    since: Since = None,
    until: Until = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Give up the files, table ranges and slots that failed or cancelled runs owe, or missing slots."""
    wanted = run_filter(
        api.even_without_a_server(), pipeline, trigger, backfill, status, origin, since, until
    )
    if missing:
        if wanted.keys() != {"trigger_id", "since", "until"} or ids or files or waiting or dry_run:
            raise InvalidError.at("--missing", "needs --trigger, --since and --until, and takes nothing else")
        span = {"since": since, "until": until}
        answer = api.post(f"/triggers/{wanted['trigger_id']}/dismiss", {"missing": span})
    elif wanted.keys() == {"trigger_id"} and not (ids or dry_run):  # Also what pruned runs owe.
        answer = api.post(f"/triggers/{wanted['trigger_id']}/dismiss", {"waiting": waiting, "files": files})
    elif waiting:
        raise InvalidError.at("--waiting", "goes with --trigger, and with no run or other filter")
    elif run_id := _only(ids, wanted, dry_run):
        answer = api.post(f"/runs/{run_id}/dismiss", {"files": files})
    elif files:
        raise InvalidError.at("--file", "goes with one run, or with --trigger alone")
    else:
        _act_on_many(api, {"action": "dismiss", "ids": ids, "filter": wanted}, dry_run, yes, False, as_json)
        return
    given_up = in_words(answer["dismissed"])
    nothing = "No slot was missing." if missing else "Nothing was owed."
    output.tell(answer, f"Dismissed {given_up}." if given_up else nothing, as_json)


@app.command()
@with_api
def mark(
    api: "Api",
    run_id: RunId,
    block: Annotated[str, typer.Argument(help="A block, or one item as BLOCK:ITEM.")],
    status: Annotated[str, typer.Argument(help="completed or failed.")],
    note: Annotated[str | None, typer.Option(help="Why. The run and the audit log show it.")] = None,
    result: Annotated[
        str | None,
        typer.Option("--output", metavar="JSON", help="What the blocks after it get.", show_default="None"),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Set a block's status by hand. One that executes is stopped, and the run goes on from there."""
    from urllib.parse import quote

    try:
        body = {"status": status, "note": note, "output": json.loads(result or "null"), "force": force}
    except ValueError as error:
        raise InvalidError.at("--output", f"is not JSON: {error}") from None
    shown = api.even_without_a_server().post(f"/runs/{run_id}/blocks/{quote(block, safe='')}/mark", body)
    output.tell(shown, f"Marked {block} as {status}. Run {run_id} is {shown['status']}.", as_json)


@app.command()
@with_api
def again(
    api: "Api",
    run_id: RunId,
    var: Vars = None,
    downstream: Annotated[
        bool | None,
        typer.Option(
            "--downstream/--no-downstream",
            help="Let its end set off the triggers that run after it.",
            show_default="as before",
        ),
    ] = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Start a new run with a run's date, input and variables, but for those given."""
    see_through(
        api,
        f"/runs/{run_id}/again",
        {"variables": pairs(var, "--var"), "downstream": downstream},
        wait,
        as_json,
    )


def _only(ids: list[int] | None, wanted: Data, dry_run: bool) -> int | None:
    """The run, if just one is named."""
    if not (ids or wanted):
        raise InvalidError.at("RUN", "name some runs, or give filters such as --pipeline and --since")
    return ids[0] if ids and len(ids) == 1 and not (wanted or dry_run) else None


def _ended(api: "Api", run_id: int) -> Data:
    last: Data = [item["run"] for item in news_of(api, run_id, attempt=0)][-1]
    return last


def _act_on_many(api: "Api", request: Data, dry_run: bool, yes: bool, wait: bool, as_json: bool) -> None:
    """It acts on the runs that it has counted, and on none that has come to match since."""
    from tocsin.rules.words import counted

    action, outcome = (
        request["action"],
        api.post("/runs/bulk", request | {"ids": request["ids"] or None, "dry_run": True}),
    )
    results = {each["id"]: each for each in outcome["results"]}
    due = [run_id for run_id, each in results.items() if each["ok"]]
    if due and not dry_run:
        output.say(f"{counted(len(due), 'run')} to {action}.", stderr=True)
        output.confirm("Go ahead?", yes)
        for first in range(0, len(due), _RUNS_PER_REQUEST):
            answer = api.post("/runs/bulk", request | {"ids": due[first : first + _RUNS_PER_REQUEST]})
            results |= {each["id"]: each for each in answer["results"]}
    done = [each for each in results.values() if each["ok"]]
    waits = wait and api.has_server and not dry_run
    for each in done if waits else ():
        each["status"] = _ended(api, each["id"])["status"]
    if as_json:
        output.print_json(
            outcome | {"dry_run": dry_run, "count": len(done), "results": list(results.values())}
        )
    else:
        _print_results(list(results.values()), action, dry_run)
        verb = f"Would {action}" if dry_run else _DONE[action]
        output.say(f"{verb} {len(done):,} of {counted(len(results), 'run')}.")
    has_failed = waits and action == "retry" and any(each["status"] != "completed" for each in done)
    # What a filter finds and cannot be acted on, such as a superseded run, was not asked for by name.
    if has_failed or (not dry_run and len(done) < (len(results) if request["ids"] else len(due))):
        raise typer.Exit(1)


def _print_results(results: list[Data], action: str, dry_run: bool) -> None:
    rows = [
        (
            each["id"],
            each["pipeline"],
            output.status(each["status"]),
            (f"to {action}" if dry_run else "done") if each["ok"] else "passed over",
            each["reason"],
        )
        for each in results
    ]
    output.table(["Run", "Pipeline", "Status", "Result", "Reason"], rows, "No run matches.")
