"""`tocsin audit`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, PipelineFilter, with_api

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def audit(
    api: "Api",
    pipeline: PipelineFilter = None,
    trigger: Annotated[
        str | None, typer.Option(help="Only this trigger's. A deleted one goes by its id.")
    ] = None,
    actor: Annotated[str | None, typer.Option(help="Only this principal's or file's changes.")] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List changes to triggers, users, tokens and grants, holds and logins, newest first."""
    api.even_without_a_server()
    trigger_id = api.trigger(trigger)["id"] if trigger and not trigger.isdecimal() else trigger
    found = api.items("/audit", limit, pipeline=pipeline, trigger_id=trigger_id, actor=actor)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            output.when(each["at"]),
            each["actor"],
            _subject(each),
            each["action"],
            "\n".join(_change(key, **values) for key, values in each["changes"].items()),
        )
        for each in found
    ]
    output.table(["When", "Who", "What", "Action", "Changes"], rows, "No changes.")


def _subject(entry: dict[str, Any]) -> str:
    return {
        "trigger": "trigger {pipeline}/{name}",
        "user": "user {name}",
        "token": "token of {name}",
        "grant": "{name} on {pipeline}",
        "login": "login of {name}",
        "project": "project {name}",
    }[entry["subject"]].format_map(entry)


def _change(key: str, old: Any, new: Any) -> str:
    was, now = ("(none)" if value is None else json.dumps(value, ensure_ascii=False) for value in (old, new))
    return f"{key}: {now}" if old is None else f"{key}: {was} -> {now}"
