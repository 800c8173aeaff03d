"""The `tocsin` command. Commands import what they need when they run, so that each starts quickly."""

import io
import sys

import typer

from tocsin import __version__
from tocsin.cli import (
    alerts,
    backfills,
    db,
    explain,
    import_mage,
    project,
    runs,
    schedule,
    start,
    triggers,
    users,
)
from tocsin.cli.command_line import hide_types_of_flags, with_shared_options_last
from tocsin.model.errors import InvalidError, NotFoundError, TocsinError

app = typer.Typer(
    name="tocsin",
    help="Run data pipelines on time and on request, and say why they did or did not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (start.start, start.demo, start.init, start.validate, runs.run, backfills.backfill):
    app.command()(command)
app.command("next")(schedule.next_times)
for command in (explain.why, explain.simulate, import_mage.import_mage, project.hold, project.release):
    app.command()(command)
for command in (project.pipelines, project.audit, project.nodes, project.schema):
    app.command()(command)
app.add_typer(triggers.app, name="triggers")
app.add_typer(runs.app, name="runs")
app.add_typer(backfills.app, name="backfills")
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
    hide_types_of_flags(command)
    try:
        command(with_shared_options_last(command, sys.argv[1:]))
    except TocsinError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidError | NotFoundError) else 1)
