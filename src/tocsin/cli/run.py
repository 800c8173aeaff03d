"""`tocsin run`."""

import signal
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import Downstream, Json, Target, Vars, Wait, pairs, with_api
from tocsin.cli.run_endings import finish, see_through
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_DEBUGGING = "Debugging"


@with_api
def run(
    api: "Api",
    pipeline: str,
    var: Vars = None,
    date: Annotated[
        str | None,
        typer.Option(help="The execution date, in UTC unless it has an offset.", show_default="now"),
    ] = None,
    downstream: Downstream = True,
    target: Target = None,
    local: Annotated[
        bool,
        typer.Option(
            "--local",
            help="Run this folder's code with scratch state, whatever server there is, and stop at "
            "breakpoint(). The project's database is left alone, but the code still writes wherever "
            "it writes.",
            rich_help_panel=_DEBUGGING,
        ),
    ] = False,
    pdb: Annotated[
        bool,
        typer.Option(
            "--pdb",
            help="Open the debugger where a block raises. It implies --local.",
            rich_help_panel=_DEBUGGING,
        ),
    ] = False,
    block: Annotated[
        str | None,
        typer.Option(
            help="Run only this block, or one item as BLOCK:ITEM. It implies --local.",
            rich_help_panel=_DEBUGGING,
        ),
    ] = None,
    from_run: Annotated[
        int | None,
        typer.Option(
            metavar="RUN",
            min=1,
            help="With --block: the run whose inputs, date, variables, event and state it gets.",
            rich_help_panel=_DEBUGGING,
        ),
    ] = None,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Run a pipeline now: on the server at --url or the project's own, and without one right here."""
    request = {
        "pipeline": pipeline,
        "variables": pairs(var, "--var"),
        "execution_date": date,
        "downstream": downstream,
    }
    if block is not None and from_run is None:
        raise InvalidError.at("--block", "needs --from-run, the run whose inputs the block gets")
    if from_run and block is None:
        raise InvalidError.at("--from-run", "needs --block; to run all of it again, use `tocsin runs retry`")
    if from_run and date:
        raise InvalidError.at("--date", "cannot go with --from-run, which gives the date")
    scratch_for = "--block" if from_run else "--pdb" if pdb else "--local" if local else None
    if scratch_for and not wait:
        raise InvalidError.at("--no-wait", f"needs a server, so it cannot go with {scratch_for}")
    if not scratch_for and (api.has_server or not wait):
        if target and (served := api.get("/project")["target"]) != target:
            runs = f"target '{served}'" if served else "no target"
            raise InvalidError.at("--target", f"the server runs {runs}; restart it with --target {target}")
        output.say(f"Running on the server at {api.address}, with its code and credentials", stderr=True)
        see_through(api, "/runs", request, wait, as_json)
        return
    from tocsin.cli.run_here import RunHere

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    here = RunHere(api, request, api.overrides(target), opens_debugger=pdb, stderr=as_json)
    if block is not None and from_run:
        finish(here.replay(block, from_run), as_json)
    else:
        finish(here.with_scratch_state() if scratch_for else here.with_the_database(), as_json)
