"""Commands about the project as a whole."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, PipelineFilter, with_api
from tocsin.model.errors import InvalidError, suggestion

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def hold(api: "Api", as_json: Json = False) -> None:
    """Stop every schedule from firing until `tocsin release`. Manual and API runs still work."""
    project = api.even_without_a_server().post("/project/hold")
    told = f"{project['name']} is on hold: its slots are recorded as skipped until `tocsin release`."
    output.tell(project, told, as_json)


@with_api
def release(api: "Api", as_json: Json = False) -> None:
    """End a hold. The slots that it skipped are not run."""
    project = api.even_without_a_server().post("/project/release")
    told = f"{project['name']} is released: its active triggers fire from their next slot on."
    output.tell(project, told, as_json)


@with_api
def pipelines(api: "Api", as_json: Json = False) -> None:
    """List pipelines, with their errors."""
    found = api.items("/pipelines")
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["name"],
            len(each["blocks"]),
            output.status("invalid" if each["error"] else "valid"),
            each["description"],
        )
        for each in found
    ]
    output.table(["Pipeline", "Blocks", "File", "Description"], rows, "No pipelines.")
    for error in filter(None, (each["error"] for each in [*found, api.get("/project")])):
        output.say(output.status("error", ":"), error)


@with_api
def nodes(api: "Api", limit: Limit = 100, as_json: Json = False) -> None:
    """List the servers that work on the project, and those that have lately ended."""
    api.even_without_a_server()
    found = api.items("/nodes", limit)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            *(str(each[key]) for key in ("id", "status", "host", "url", "runs", "sources")),
            output.when(each["seen_at"]),
            ", ".join(each["pipelines_differing"]),
        )
        for each in found
    ]
    headings = ["Node", "Status", "Host", "URL", "Runs", "Sources", "Last seen", "Other files"]
    output.table(headings, rows, "No server has run lately.")


@with_api
def pools(api: "Api", as_json: Json = False) -> None:
    """List pools, with who holds their slots and who waits for one."""
    found = api.even_without_a_server().items("/pools")
    if as_json:
        output.print_json(found)
        return
    counts = [[each[key] for key in ("name", "size", "holding", "waiting")] for each in found]
    output.table(["Pool", "Size", "Holding", "Waiting"], counts, "tocsin.yaml names no pools.")
    rows = [
        (
            pool["name"],
            f"waits ({each['place']})" if "place" in each else "holds",
            *(each[key] for key in ("run_id", "pipeline", "block")),
            output.when(each["since"]),
            each.get("priority"),
            each.get("queued_behind") or None,
        )
        for pool in found
        for each in (*pool["holders"], *pool["waiters"])
    ]
    if rows:
        print()
        output.table(
            ["Pool", "State", "Run", "Pipeline", "Block", "Since", "Priority", "Queued behind"], rows
        )


def schema(
    kind: Annotated[
        str | None,
        typer.Argument(metavar="[KIND]", help="tocsin, metadata or triggers: the file that it is for."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put all three in the project's .schemas folder instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of a project's file, for an editor to complete and check its keys."""
    from tocsin.project import layout, templates
    from tocsin.project.json_schema import schema_text

    if write == bool(kind):
        raise InvalidError.at("KIND", f"give one of {', '.join(layout.SCHEMA_FILES)}; or only --write")
    if kind is None:
        root = layout.find_project(None)
        for file in templates.write_schemas(root):
            print(f"Wrote {root / file}")
    elif (name := kind.removesuffix(".yaml")) in layout.SCHEMA_FILES:
        print(schema_text(name), end="")
    else:
        kinds = layout.SCHEMA_FILES
        raise InvalidError.at("KIND", f"'{kind}' is not one of {', '.join(kinds)}{suggestion(name, kinds)}")


@with_api
def audit(
    api: "Api",
    pipeline: PipelineFilter = None,
    trigger: Annotated[
        str | None, typer.Option(help="Only this trigger's. A deleted one goes by its id.")
    ] = None,
    run: Annotated[int | None, typer.Option(help="Only this run's.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only this principal's or file's changes.")] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List who did what to runs, backfills, triggers, users and the project, newest first."""
    api.even_without_a_server()
    trigger_id = api.trigger(trigger)["id"] if trigger and not trigger.isdecimal() else trigger
    found = api.items("/audit", limit, pipeline=pipeline, trigger_id=trigger_id, run_id=run, actor=actor)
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
        "pipeline": "pipeline {pipeline}",
        "run": "run {name} of {pipeline}",
        "backfill": "backfill {name} of {pipeline}",
        "state": "state {name} of {pipeline}",
    }[entry["subject"]].format_map(entry)


def _change(key: str, old: Any, new: Any) -> str:
    was, now = ("(none)" if value is None else json.dumps(value, ensure_ascii=False) for value in (old, new))
    return f"{key}: {now}" if old is None else f"{key}: {was} -> {now}"
