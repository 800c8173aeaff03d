"""`tocsin import-mage`."""

import os
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, ProjectOption
from tocsin.model.errors import InvalidError

if TYPE_CHECKING:
    from tocsin.cli.api import Api
    from tocsin.core.context import Context
    from tocsin.mage_import.report import Report

_VARIABLE = "MAGE_DATABASE_CONNECTION_URL"


def import_mage(
    address: Annotated[
        str | None,
        typer.Argument(
            metavar="DB_URL",
            envvar=_VARIABLE,
            help="Mage's database: a PostgreSQL or SQLite URL, or the path of mage-ai.db. It is only read.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be imported.")] = False,
    repo_path: Annotated[
        str | None, typer.Option(help="The project's path in Mage, if its database holds several.")
    ] = None,
    project: ProjectOption = None,
    db: Annotated[str | None, typer.Option(help="Tocsin's database, as given to `tocsin start`.")] = None,
    as_json: Json = False,
) -> None:
    """Bring over Mage's triggers, with their URLs, tags and runs. Repeat it to bring what is new."""
    from tocsin import mage_import
    from tocsin.cli.api import Api
    from tocsin.core.context import Context
    from tocsin.project.layout import find_project
    from tocsin.project.settings import require_settings

    root, overrides = find_project(project), {"db": db} if db else {}
    api, settings = Api(root, None, None), require_settings(root, overrides)
    if not (address := address or os.environ.get(_VARIABLE)):  # Now with the project's .env.
        raise InvalidError.at("DB_URL", f"give Mage's database, or set {_VARIABLE}")
    with closing(Context(root, settings, overrides)) as context:
        if api.has_server:
            _require_same_database(api, context)
        report = mage_import.import_mage(
            context, address, repo_path=repo_path, dry_run=dry_run, has_server=api.has_server
        )
    if as_json:
        output.print_json(report.as_data())
    else:
        _print(report)


def _require_same_database(api: "Api", context: "Context") -> None:
    """The server may have been given another, and would never see the import."""
    from tocsin.model.requests import TriggerFilter
    from tocsin.store import pipelines
    from tocsin.store.triggers import triggers

    with context.db.read() as connection:
        names = [row.name for row in pipelines.page(connection, None, 1)]
        first = [
            each.created_at.isoformat() for each in triggers.matching(connection, TriggerFilter(), None, 1)
        ]
    served_names = [each["name"] for each in api.items("/pipelines", at_most=1)]
    if (names, first) != (served_names, [each["created_at"] for each in api.items("/triggers", at_most=1)]):
        raise InvalidError.at(
            "--db", "the running server uses another database; name the one that it was given"
        )


def _print(report: "Report") -> None:
    from tocsin.rules.words import counted

    rows = [
        (
            each.mage_id,
            each.id,
            f"{each.pipeline}/{each.name}",
            each.action,
            output.status(each.status),
            "; ".join(each.notes),
        )
        for each in report.triggers
    ]
    output.table(["Mage id", "Id", "Trigger", "Result", "Status", "Notes"], rows, "Mage has no triggers.")
    actions, runs = Counter(each.action for each in report.triggers), report.runs
    counts = {
        "imported": runs.imported,
        "updated": runs.updated,
        "unchanged": runs.unchanged,
        "left": runs.left.total(),
    }
    output.say()
    for what, tally in (("Triggers", actions.items()), ("Runs", counts.items())):
        output.say(f"{what}:", ", ".join(f"{count:,} {word}" for word, count in tally if count) or "none")
    if runs.unfinished:
        output.say(
            f"  {counted(runs.unfinished, 'run')} had not ended in Mage: stored as cancelled, never started"
        )
    for reason, count in runs.left.items():
        output.say(f"  {counted(count, 'run')} left: {reason}")
    if report.backfills_left:
        output.say("Backfills that did not complete and do not go on here:", ", ".join(report.backfills_left))
    if report.secrets_left:
        output.say("Secrets are not imported; set TOCSIN_SECRET_<NAME> for:", ", ".join(report.secrets_left))
    if report.dry_run:
        output.say("This was a dry run: nothing was imported.")
    elif report.held:
        output.say("The project is on hold. To switch over: stop Mage, import again, then `tocsin release`.")
    else:
        output.say("The project is not on hold: its active triggers fire here. Stop Mage, or `tocsin hold`.")
