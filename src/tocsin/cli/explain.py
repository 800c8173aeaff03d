"""`tocsin why` and `tocsin simulate`: what triggers did, and what they would do."""

import re
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, ProjectArgument, with_api
from tocsin.cli.triggers import Reference
from tocsin.model.errors import Fault, InvalidError, TocsinError, suggestion
from tocsin.project.layout import find_project, overrides_for

if TYPE_CHECKING:
    from tocsin.cli.api import Api
    from tocsin.model.settings import Settings
    from tocsin.queries.planning.scenarios import Snapshot

MAX_STARTS = 2_000_000
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def simulate(
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="The span's first moment.")],
    end: Annotated[str, typer.Option("--to", metavar="TIME", help="Its end, which is not part of it.")],
    project: ProjectArgument = None,
    timezone: Annotated[
        str, typer.Option("--timezone", "--tz", help="The zone of the times given and printed.")
    ] = "UTC",
    recorded: Annotated[
        bool,
        typer.Option(
            "--recorded", help="Take durations, switches, nodes and the UI's triggers from the database."
        ),
    ] = False,
    duration: Annotated[
        list[str] | None,
        typer.Option(metavar="[PIPELINE=]TIME", help="How long runs take, such as 90s or orders=20m."),
    ] = None,
    events: Annotated[
        Path | None, typer.Option(help="A YAML or JSON file of arrivals, table changes and requests.")
    ] = None,
    diff: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Show only what differs from this revision.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="A bundle's target.")] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print only the totals.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="With --json: skips and totals too, and not only the starts.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what would start, be skipped or wait over a span of time. It runs nothing and changes nothing."""
    from tocsin import schedules
    from tocsin.cli import timeline
    from tocsin.model.times import in_utc, parse_time
    from tocsin.project.git_revision import checked_out
    from tocsin.project.settings import require_settings
    from tocsin.queries.planning import scenarios
    from tocsin.rules.simulation.loop import Simulation

    try:
        zone = schedules.zone(timezone)
        first, last = (in_utc(parse_time(time), zone) for time in (start, end))
    except ValueError as error:
        raise InvalidError([Fault((), str(error))]) from None
    root, overrides = find_project(project), overrides_for(project, target=target)
    settings, seconds = require_settings(root, overrides), dict(map(_duration, duration or ()))
    known = _recorded(root, settings) if recorded else scenarios.Snapshot()
    snapshot = scenarios.in_files(root, settings, known, first)
    for name in seconds.keys() - {"", *snapshot.pipelines}:
        raise InvalidError.at(
            "--duration", f"no valid pipeline is named '{name}'{suggestion(name, snapshot.pipelines)}"
        )
    happening = scenarios.read_events(events, snapshot, zone) if events else []

    def simulation(snapshot: "Snapshot", settings: "Settings") -> Simulation:
        timed = scenarios.with_durations(snapshot, seconds)
        return Simulation(scenarios.scenario(timed, settings, first, last, happening), MAX_STARTS)

    report = timeline.Report(zone, as_json=as_json, is_full=full, is_summary=summary)
    if diff is None:
        report.simulation(simulation(snapshot, settings))
    else:
        with checked_out(root, diff) as folder:
            old_settings = require_settings(folder, overrides)
            old = scenarios.in_files(folder, old_settings, known, first)
        for problem in old.problems:
            output.say(output.status("warning", ":"), f"left out at {diff}: {problem}", stderr=True)
        report.differences(simulation(old, old_settings), simulation(snapshot, settings), diff)
    for problem in snapshot.problems:
        output.say(output.status("error", ":"), f"left out: {problem}", stderr=True)
    if snapshot.problems:
        raise typer.Exit(1)


def _duration(given: str) -> tuple[str, float]:
    name, _, text = given.rpartition("=")
    found = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([a-z]*)\s*", text.lower())
    if not found or found[2] not in _UNITS:
        raise InvalidError.at("--duration", f"write a time such as 90s, 20m or 1.5h, not {text!r}")
    return name.strip(), min(float(found[1]) * _UNITS[found[2]], 3660 * 86400)


def _recorded(root: Path, settings: "Settings") -> "Snapshot":
    from tocsin.core.context import database_location
    from tocsin.queries.planning import scenarios
    from tocsin.store.db.database import Database

    location = database_location(root, settings)
    if isinstance(location, Path) and not location.exists():
        raise TocsinError("nothing is recorded: the project has no database yet. Give --duration instead.")
    with closing(Database(location)) as database, database.read() as connection:
        return scenarios.recorded(connection, datetime.now(UTC))


@with_api
def why(
    api: "Api",
    trigger: Reference,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Without an offset, in the trigger's zone.", show_default="now"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say why a trigger did or did not run, and what happens next."""
    found = api.even_without_a_server().get(f"/triggers/{api.trigger(trigger)['id']}/why", at=at)
    if as_json:
        output.print_json(found)
        return
    output.say(output.text(output.label_of(found), "bold"))
    for sentence in (found["answer"], *found["details"], found["next"]):
        output.say(f"  {sentence}")
    if not api.has_server:
        output.say(
            output.status("warning", ":"), "no server is running here; this is from its database", stderr=True
        )
