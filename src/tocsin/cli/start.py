"""Commands that work on a project's folder: start, restart, demo, init and validate."""

import gc
import json
import logging
import shlex
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin import __version__
from tocsin.cli import output
from tocsin.cli.options import Json, ProjectArgument, Target
from tocsin.project.layout import find_project, is_project, overrides_for

if TYPE_CHECKING:
    from tocsin.core.context import Context
    from tocsin.engine.engine import Engine
    from tocsin.server.auth import Keys

Host = Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="0 picks a free one.", show_default="6789")]


def start(
    project: ProjectArgument = None,
    host: Host = None,
    port: Port = None,
    db: Annotated[str | None, typer.Option(help="A database URL.", show_default="SQLite, in .tocsin")] = None,
    log_format: Annotated[str | None, typer.Option(help="text or json.", show_default="text")] = None,
    target: Target = None,
    check_restart: Annotated[str | None, typer.Option(hidden=True)] = None,  # For a server of any version.
) -> None:
    """Run a project: its triggers, its runs and the API. Ctrl-C or SIGTERM lets running blocks finish."""
    root = find_project(project)
    overrides = overrides_for(project, host=host, port=port, db=db, log_format=log_format, target=target)
    if check_restart is None:
        _serve(root, overrides)
    else:
        from tocsin.server import serve

        print(json.dumps(serve.check_restart(root, overrides, check_restart)))


def restart(project: ProjectArgument = None) -> None:
    """Replace the project's server on this machine with the installed version and the new settings.

    Running blocks go on, and requests wait. If the new version would not start, the old one stays.
    """
    from tocsin.cli.api import project_root
    from tocsin.cli.restarting import restart_servers

    restart_servers(project_root(project))


def demo(
    folder: Annotated[
        Path, typer.Argument(help="Where to put it. One from an earlier demo is used again.")
    ] = Path("tocsin-demo"),
    host: Host = None,
    port: Port = None,
) -> None:
    """Start a small example project that turns order files into a summary table."""
    from tocsin.cli.demo_tour import begin_tour, make_demo

    if not is_project(folder):
        make_demo(folder)
    _serve(find_project(folder), overrides_for(None, host=host, port=port), begin_tour)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new project's folder.")] = Path(),
    in_yaml: Annotated[
        bool, typer.Option("--yaml", help="Define the pipeline in YAML, not in Python.")
    ] = False,
) -> None:
    """Make a new project, with one pipeline to start from."""
    from tocsin.project.templates import create_project

    for file in create_project(folder, "starter_yaml" if in_yaml else "starter_python"):
        print(f"Wrote {folder / file}")
    enter = "" if folder == Path() else f"  cd {shlex.quote(str(folder))}\n"
    print(f"\nNext:\n{enter}  tocsin run hello\n  tocsin start")


def validate(
    project: ProjectArgument = None,
    target: Target = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    as_json: Json = False,
) -> None:
    """Check a project's files. It runs no block and changes nothing."""
    from tocsin.core.context import utc_now
    from tocsin.operations.validate import validation
    from tocsin.rules.words import counted

    report = validation.validate(find_project(project), utc_now(), overrides_for(project, target=target))
    is_valid = not report.problems if strict else report.is_valid
    if as_json:
        output.print_json({"valid": is_valid} | asdict(report))
    else:
        for problem in report.problems:
            output.say(output.status(problem.severity, ":"), problem)
        errors = sum(problem.severity == "error" for problem in report.problems)
        found = f"{counted(errors, 'error')}, {counted(len(report.problems) - errors, 'warning')}"
        output.say(f"{counted(report.pipelines, 'pipeline')}, {counted(report.triggers, 'trigger')}: {found}")
    if not is_valid:
        raise typer.Exit(1)


def _serve(root: Path, overrides: dict[str, Any], then: "Callable[[Context], None] | None" = None) -> None:
    gc.disable()  # Imports make no garbage, and looking for it would add a tenth to the start.
    from tocsin.server.serve import serve

    gc.freeze()
    gc.enable()

    def on_ready(engine: "Engine", keys: "Keys") -> None:
        _print_banner(engine, keys)
        if then:
            then(engine.context)

    serve(root, overrides, on_ready)


def _print_banner(engine: "Engine", keys: "Keys") -> None:
    from tocsin.model.operating import LogFormat
    from tocsin.store import project_state

    context, sync = engine.context, engine.sync
    with context.db.read() as connection:
        hold = project_state.hold_reason(connection)
    if context.settings.log_format is LogFormat.JSON:  # Such logs are shipped elsewhere, so no login link.
        held = f"; no schedule fires: {hold}" if hold else ""
        fields = {"url": context.url, "version": __version__}
        logging.getLogger(__name__).info("Tocsin is running %s%s", context.root, held, extra=fields)
        return
    lines = [
        f"Tocsin {__version__} is running {context.root} at {context.url}",
        f"  Log in:       {context.link(f'/login?code={keys.login_code}')}",
        f"  Admin token:  {'as set' if context.settings.admin_token else keys.token_file}",
    ]
    if sync.bundle:
        lines.append(f"  Jobs from:    {sync.bundle}" + (f", target {sync.target}" if sync.target else ""))
    if hold:
        lines.append(f"  No schedule fires: {hold}. Manual and API runs work.")
    print("\n".join(lines), flush=True)
