"""`tocsin triggers`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import (
    Downstream,
    Json,
    Limit,
    PipelineFilter,
    Vars,
    Wait,
    Yes,
    list_by_default,
    pairs,
    with_api,
)
from tocsin.cli.output import Data, label_of
from tocsin.cli.run_endings import see_through
from tocsin.model.errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_REPLACED_WHOLE = {"variables", "signature", "concurrency"}

app = typer.Typer(help="List, create, edit, enable and disable triggers, and see what they decided.")

_NAMING = "Its id, pipeline/name, or a name that is unique."
Reference = Annotated[str, typer.Argument(metavar="TRIGGER", help=_NAMING)]
Keys = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="KEY=VALUE...",
        help="Keys of triggers.yaml, such as settings.timeout=60. KEY:=null removes one.",
    ),
]
Search = Annotated[str | None, typer.Option(help="Text in the pipeline, name, description or tags.")]
Type = Annotated[
    str | None,
    typer.Option("--type", help="schedule, api, file_arrival, table_update, run_after, conditions or event."),
]
Tag = Annotated[str | None, typer.Option(help="Only those with this tag.")]
Frequency = Annotated[str | None, typer.Option(help="Only those with this schedule, such as @daily.")]


@with_api
def list_triggers(
    api: "Api",
    pipeline: PipelineFilter = None,
    search: Search = None,
    kind: Type = None,
    tag: Tag = None,
    frequency: Frequency = None,
    status: Annotated[str | None, typer.Option(help="active or inactive.")] = None,
    as_json: Json = False,
) -> None:
    """List triggers, with their errors."""
    found = api.items(
        "/triggers", pipeline=pipeline, search=search, type=kind, tag=tag, frequency=frequency, status=status
    )
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["id"],
            each["pipeline"],
            each["name"],
            _frequency(each),
            _status(each),
            output.when(each["next_at"]),
            output.status(each["last_run_status"]),
        )
        for each in found
    ]
    output.table(["Id", "Pipeline", "Name", "Fires", "Status", "Next", "Last run"], rows, "No triggers.")
    for error in dict.fromkeys(_located_error(each) for each in found if each["error"]):
        output.say(output.status("error", ":"), error)
    for each in found:
        if each["pause"] and each["pause"]["file_disagrees"]:
            told = f"{label_of(each)} is active in its file, but was paused {_pause(each['pause'])}"
            output.say(output.status("warning", ":"), told)
    project = api.get("/project")
    if project["error"]:
        output.say(output.status("error", ":"), project["error"])
    if reason := project["hold_reason"]:
        output.say(output.status("warning", ":"), f"no schedule fires: {reason}")


list_by_default(app, list_triggers)


@app.command()
@with_api
def show(api: "Api", trigger: Reference, as_json: Json = False) -> None:
    """Show a trigger, with its URL if it is an API trigger."""
    _show(api, api.trigger(trigger), as_json)


@app.command()
@with_api
def decisions(api: "Api", trigger: Reference, limit: Limit = 20, as_json: Json = False) -> None:
    """Show what a trigger made of each slot or request, and why. Newest first."""
    try:
        trigger_id = api.trigger(trigger)["id"]
    except NotFoundError:
        if not trigger.isdecimal():
            raise
        trigger_id = trigger  # A deleted one has only its id.
    found = api.items(f"/triggers/{trigger_id}/decisions", limit)
    if as_json:
        output.print_json(found)
        return
    rows = []
    for each in found:
        slots = dict.fromkeys([each["first_slot"] or each["first_at"], each["last_slot"] or each["last_at"]])
        outcome = output.status(each["outcome"], f" x{each['count']:,}" if each["count"] > 1 else "")
        rows.append((" to ".join(map(output.when, slots)), outcome, each["run_id"], each["reason"]))
    output.table(["For", "Outcome", "Run", "Reason"], rows, "No decisions yet.")


@app.command()
@with_api
def inputs(
    api: "Api",
    trigger: Reference,
    pending: Annotated[bool, typer.Option("--pending", help="List what no run holds yet instead.")] = False,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List the files, table ranges and slots that a trigger's runs owe. Newest first."""
    state = "pending" if pending else "owed"
    found = api.items(f"/triggers/{api.trigger(trigger)['id']}/inputs", limit, state=state)
    if as_json:
        output.print_json(found)
        return
    rows = [
        (
            each["kind"].replace("_", " "),
            each["run_id"],
            output.when(each["arrived_at"]),
            each["name"] + _range(each),
        )
        for each in found
    ]
    output.table(["Kind", "Run", "Came", "Input"], rows, f"Nothing is {state}.")


@app.command()
@with_api
def replay(
    api: "Api",
    trigger: Reference,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="URLs, or paths in the watched folder.", show_default=False),
    ] = None,
    files_per_run: Annotated[int | None, typer.Option(min=1, help="With 1, a bad file fails alone.")] = None,
    table: Annotated[str | None, typer.Option(help="A range of this table, in place of files.")] = None,
    after: Annotated[
        str | None,
        typer.Option(help="The rows after this version or cursor.", show_default="from the beginning"),
    ] = None,
    up_to: Annotated[
        str | None,
        typer.Option(help="Up to and including this one.", show_default="as far as runs have come"),
    ] = None,
    date: Annotated[
        str | None,
        typer.Option(help="The execution date.", show_default="that of the run which had the data"),
    ] = None,
    var: Vars = None,
    downstream: Downstream = True,
    as_json: Json = False,
) -> None:
    """Start runs of a trigger for chosen files, or for a range of a table."""
    chosen = {
        "files": files or None,
        "files_per_run": files_per_run,
        "table": table,
        "after": after,
        "up_to": up_to,
    }
    options = {"execution_date": date, "variables": pairs(var, "--var"), "downstream": downstream}
    made = api.post(f"/triggers/{api.trigger(trigger)['id']}/replay", chosen | options)["items"]
    if as_json:
        output.print_json(made)
    for run in () if as_json else made:
        output.say(f"Run {run['id']} of {run['pipeline']}, for {run['ds']}, is", output.status(run["status"]))


@app.command()
@with_api
def create(
    api: "Api",
    pipeline: str,
    name: str,
    keys: Keys = None,
    in_code: Annotated[
        bool, typer.Option("--in-code", help="Write it to the pipeline's triggers.yaml.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Create a trigger."""
    _show(
        api,
        api.post("/triggers", _nested(keys, {}) | {"pipeline": pipeline, "name": name, "in_code": in_code}),
        as_json,
    )


@app.command()
@with_api
def edit(api: "Api", trigger: Reference, keys: Keys, as_json: Json = False) -> None:
    """Change a trigger, in its file too if it has one."""
    found = api.trigger(trigger)
    changes = _nested(keys, found["definition"] or {})
    headers = (
        {"If-Match": found["revision"]} if changes.keys() & _REPLACED_WHOLE and found["revision"] else {}
    )
    _show(
        api,
        api.call("PATCH", f"/triggers/{found['id']}", content=json.dumps(changes), headers=headers),
        as_json,
    )


@app.command()
@with_api
def enable(api: "Api", trigger: Reference, as_json: Json = False) -> None:
    """Enable a trigger, which ends its pause. The slots that passed while it was off are not run."""
    _switch(api, trigger, {"status": "active"}, as_json)


@app.command()
@with_api
def disable(
    api: "Api",
    trigger: Annotated[str | None, typer.Argument(help=_NAMING)] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every active trigger that matches the filters.")
    ] = False,
    pipeline: PipelineFilter = None,
    search: Search = None,
    kind: Type = None,
    tag: Tag = None,
    frequency: Frequency = None,
    note: Annotated[str | None, typer.Option(help="Why, for whoever finds it paused.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Pause a trigger, or all that match, until someone enables it. Runs in progress go on."""
    wanted = {"pipeline": pipeline, "search": search, "type": kind, "tag": tag, "frequency": frequency}
    if bool(trigger) == every or (trigger and any(wanted.values())):
        raise InvalidError.at("TRIGGER", "name one trigger, or give --all with any filters")
    if trigger:
        _switch(api, trigger, {"status": "inactive", "note": note}, as_json)
        return
    if count := len(api.items("/triggers", None, status="active", **wanted)):
        output.confirm(f"Disable {count} active trigger(s)?", yes)
    disabled = api.post("/triggers/disable", wanted | {"note": note})["items"]
    if as_json:
        output.print_json(disabled)
    else:
        output.say(
            "\n".join(f"Disabled {label_of(each)}" for each in disabled) or "No active trigger matches."
        )


@app.command("run")
@with_api
def run_once(
    api: "Api",
    trigger: Reference,
    var: Vars = None,
    date: Annotated[
        str | None,
        typer.Option(help="The execution date, such as a slot, in the trigger's zone.", show_default="now"),
    ] = None,
    downstream: Downstream = True,
    wait: Wait = True,
    as_json: Json = False,
) -> None:
    """Run a trigger's pipeline once, now, with the trigger's settings. It may be disabled."""
    path = f"/triggers/{api.trigger(trigger)['id']}/run"
    body = {"variables": pairs(var, "--var"), "execution_date": date, "downstream": downstream}
    see_through(api, path, body, wait, as_json)


@app.command()
@with_api
def save(api: "Api", trigger: Reference, as_json: Json = False) -> None:
    """Save a trigger in code: move it into its pipeline's triggers.yaml, or write its pause there."""
    _show(api, api.post(f"/triggers/{api.trigger(trigger)['id']}/save_in_code"), as_json)


@app.command()
@with_api
def rotate_token(api: "Api", trigger: Reference, as_json: Json = False) -> None:
    """Give an API trigger a new URL. The old one stops working at once."""
    _show(api, api.post(f"/triggers/{api.trigger(trigger)['id']}/rotate_token"), as_json)


@app.command()
@with_api
def delete(api: "Api", trigger: Reference, yes: Yes = False) -> None:
    """Delete a trigger, from its file too. Its runs and decisions stay."""
    found = api.trigger(trigger)
    output.confirm(f"Delete {label_of(found)}?", yes)
    api.call("DELETE", f"/triggers/{found['id']}")
    output.say(f"Deleted {label_of(found)}")


def _switch(api: "Api", trigger: str, switch: Data, as_json: bool) -> None:
    changed = api.call("PATCH", f"/triggers/{api.trigger(trigger)['id']}", json=switch)
    if as_json:
        output.print_json(changed)
        return
    next_at = [f"and fires next at {output.when(changed['next_at'])}"] if changed["next_at"] else []
    output.say(f"{label_of(changed)} is", _status(changed), *next_at)


def _nested(keys: list[str] | None, definition: Data) -> Data:
    """`settings.timeout=60` as a request's body. Of a section that the API replaces whole, all is sent."""
    body: Data = {}
    for path, value in pairs(keys, "KEY").items():
        *sections, key = path.split(".", 1 if path.startswith("variables.") else -1)
        place = body
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = dict(definition.get(section) or {}) if section in _REPLACED_WHOLE else {}
            place = place[section]
        if value is None and len(sections) == 1 and sections[0] in _REPLACED_WHOLE:
            place.pop(key, None)
        else:
            place[key] = value
    return body


def _show(api: "Api", shown: Data, as_json: bool) -> None:
    if as_json:
        output.print_json(shown)
        return
    definition = shown["definition"] or {}
    output.fields(
        {
            "Trigger": f"{shown['id']}: {label_of(shown)}",
            "Status": _status(shown),
            "Paused": shown["pause"] and _pause(shown["pause"]),
            "Error": shown["error"],
            "Description": shown["description"],
            "Fires": _frequency(shown) + (f": {shown['summary']}" if shown["summary"] else ""),
            "Next": output.when(shown["next_at"]),
            "Starts": output.when(shown["starts_at"]) if shown["starts_at"] != shown["next_at"] else None,
            "Now": shown["waiting_for"],
            "Files pending": shown["pending_files"] or None,
            "Owes": output.in_words(shown["owed"]),
            "Tags": ", ".join(shown["tags"]),
            **{
                key.capitalize(): json.dumps(definition[key], ensure_ascii=False)
                for key in ("variables", "settings", "signature", "concurrency")
                if definition.get(key)
            },
            "SLA": (definition.get("sla") and f"{definition['sla']:g} s") or None,
            "Kept in": _home(api, shown),
            "Last run": shown["last_run_id"] and f"{shown['last_run_id']}, {shown['last_run_status']}",
        }
    )
    if shown["url"]:
        command = "" if definition.get("signature") else "curl -X POST "
        output.say(f"\n{command}{shown['url']}")  # Outside the table, where it would be folded.


def _pause(pause: Data) -> str:
    return f"by {pause['by']} at {output.when(pause['at'])}" + (f": {pause['note']}" if pause["note"] else "")


def _range(shown: Data) -> str:
    if shown["kind"] != "range":
        return ""
    unit = "cursor" if "cursor" in shown["details"] else "version"
    start, end = shown["details"][f"previous_{unit}"], shown["details"][unit]
    return f", up to {unit} {end}" if start is None else f", after {unit} {start} up to {end}"


def _home(api: "Api", trigger: Data) -> str:
    if not trigger["in_code"]:
        return "the database"
    if file := trigger.get("defined_in"):
        return str(file)
    bundle = api.get("/project")["bundle"]
    return f"the bundle ({bundle})" if bundle else f"pipelines/{trigger['pipeline']}/triggers.yaml"


def _frequency(trigger: Data) -> str:
    zone = f" ({trigger['timezone']})" if trigger["frequency"] and trigger["timezone"] != "UTC" else ""
    return str(trigger["frequency"] or trigger["type"] or "") + zone


def _status(trigger: Data) -> object:
    if trigger["definition"] is None:
        return output.status("invalid")
    failures = trigger["failures_in_a_row"] and f"failed {trigger['failures_in_a_row']} in a row"
    note = (
        trigger["flag"]
        or (trigger["pause"] and trigger["pause"]["file_disagrees"] and "its file says active")
        or (trigger["error"] and "has an error")
        or failures
        or (trigger["owed"] and "owes input")
        or (trigger["pause"] and f"paused by {trigger['pause']['by']}")
    )
    return output.status(trigger["status"], f" ({note})" if note else "")


def _located_error(trigger: Data) -> str:
    """A mistake in a file says where it is, and may be shared by many triggers. Others need a name."""
    error: str = trigger["error"]
    is_in_file = error.startswith(f"pipelines/{trigger['pipeline']}/")
    return error if is_in_file else f"{label_of(trigger)}: {error}"
