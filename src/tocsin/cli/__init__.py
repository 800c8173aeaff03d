"""The `tocsin` command. Commands import what they need when they run, so that each starts quickly."""

import io
import sys
from typing import Any

import typer

from tocsin import __version__
from tocsin.cli import (
    alerts,
    backfills,
    db,
    durations,
    explain,
    import_mage,
    logs,
    outputs,
    project,
    project_map,
    repair,
    run,
    runs,
    schedule,
    start,
    state,
    status,
    triggers,
    users,
)
from tocsin.model.errors import InvalidError, NotFoundError, TocsinError

_SHARED_OPTIONS = {"--project": 2, "--url": 2, "--token": 2, "--json": 1}  # With how many words each takes.

app = typer.Typer(
    name="tocsin",
    help="Run data pipelines on time and on request, and say why they did or did not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    start.start,
    start.restart,
    start.demo,
    start.init,
    start.validate,
    run.run,
    backfills.backfill,
    repair.repair,
):
    app.command()(command)
app.command()(status.status)
app.command("map")(project_map.show_map)
app.command("next")(schedule.next_times)
for command in (explain.why, explain.simulate, import_mage.import_mage, project.hold, project.release):
    app.command()(command)
for command in (project.pipelines, project.audit, project.nodes, project.pools, project.schema, db.restore):
    app.command()(command)
app.command()(logs.logs)
runs.app.command("output")(outputs.show_output)
runs.app.command()(durations.durations)
app.add_typer(triggers.app, name="triggers")
app.add_typer(runs.app, name="runs")
app.add_typer(backfills.app, name="backfills")
app.add_typer(state.app, name="state")
app.add_typer(alerts.app, name="alerts")
app.add_typer(users.app, name="users")
app.add_typer(db.app, name="db")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(f"tocsin {__version__}")
        raise typer.Exit


def main() -> None:
    """Exit 0 is success, 1 a failed run, an invalid project or a refusal, and 2 a wrong call."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A character that the locale lacks must not end a command.
        sys.stdout.reconfigure(errors="backslashreplace")
    command = typer.main.get_command(app)
    _hide_types_of_flags(command)
    try:
        command(_with_shared_options_last(command, sys.argv[1:]))
    except TocsinError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidError | NotFoundError) else 1)


def _with_shared_options_last(command: Any, words: list[str]) -> list[str]:
    """`tocsin --url U runs show 7` means `tocsin runs show --url U 7`."""
    path: list[str] = []
    shared: list[str] = []
    rest = words
    while rest and (subcommands := getattr(command, "commands", None)):
        name, equals, _ = rest[0].partition("=")
        if rest[0] in subcommands:
            command = subcommands[rest[0]]
            path, rest = [*path, rest[0]], rest[1:]
        elif name in _SHARED_OPTIONS:
            length = 1 if equals else _SHARED_OPTIONS[name]
            shared, rest = shared + rest[:length], rest[length:]
        else:
            break
    return path + shared + rest


def _hide_types_of_flags(command: Any) -> None:
    """Typer writes `<bool>` after a flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _hide_types_of_flags(subcommand)
