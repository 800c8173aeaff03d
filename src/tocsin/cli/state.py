"""`tocsin state`. In a command block, its own pipeline's state is that of the run."""

import json
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer
from typer.core import TyperGroup

from tocsin.cli import output
from tocsin.cli.options import Json, Limit, Yes, pairs, with_api
from tocsin.cli.output import Data
from tocsin.model.errors import InvalidError, NotFoundError, suggestion
from tocsin.runner import state_file
from tocsin.runner.errors import StateError
from tocsin.runner.state_values import entries_of, values_of

if TYPE_CHECKING:
    from tocsin.cli.api import Api


class _ShowByDefault(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        return super().resolve_command(ctx, args if args[0] in self.commands else ["show", *args])


app = typer.Typer(
    cls=_ShowByDefault,
    context_settings={"ignore_unknown_options": True},  # They are those of `show`.
    help="Show, set and clear what a pipeline remembers between runs.",
    no_args_is_help=True,
)
PipelineName = Annotated[str, typer.Argument(help="The pipeline.")]


@app.command()
@with_api
def show(api: "Api", pipeline: PipelineName, as_json: Json = False) -> None:
    """Show each key, and who stored it. `tocsin state PIPELINE` does the same."""
    found = _read(api, pipeline)
    if as_json:
        output.print_json(found)
        return
    rows = [(each["key"], _value(each), output.when(each["at"]), _author(each)) for each in found["entries"]]
    output.table(["Key", "Value", "Changed", "By"], rows, f"{pipeline} has no state.")


@app.command()
@with_api
def get(
    api: "Api",
    pipeline: PipelineName,
    key: Annotated[str, typer.Argument(help="The key.")],
    default: Annotated[str | None, typer.Option(help="What to print if there is no such key.")] = None,
    as_json: Json = False,
) -> None:
    """Print one value, for a script: text as it is, and anything else as JSON."""
    values = {each["key"]: each["value"] for each in _read(api, pipeline)["entries"]}
    if key not in values and default is None:
        raise _no_such_key(pipeline, key, values)
    value = values.get(key, default)
    if as_json or not isinstance(value, str):
        print(json.dumps(value))
    else:
        print(output.text(value).plain if sys.stdout.isatty() else value)


@app.command("set")
@with_api
def set_keys(
    api: "Api",
    pipeline: PipelineName,
    values: Annotated[
        list[str],
        typer.Argument(metavar="KEY=TEXT...", help="Write KEY:=JSON for a number, flag, list or mapping."),
    ],
    as_json: Json = False,
) -> None:
    """Set keys, and say what they were."""
    _edit(api, pipeline, _read(api, pipeline), pairs(values, "set"), [], as_json)


@app.command()
@with_api
def clear(
    api: "Api",
    pipeline: PipelineName,
    keys: Annotated[list[str] | None, typer.Argument(help="The keys.", show_default="all")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Remove keys, and say what they were."""
    before = _read(api, pipeline)
    known = [each["key"] for each in before["entries"]]
    if unknown := [key for key in keys or () if key not in known]:
        raise _no_such_key(pipeline, unknown[0], known)
    if known and not keys:
        output.confirm(f"Clear all the state of {pipeline}?", yes)
    _edit(api, pipeline, before, {}, keys or known, as_json)


@app.command()
@with_api
def history(
    api: "Api",
    pipeline: PipelineName,
    key: Annotated[str | None, typer.Argument(help="Only this key's.", show_default=False)] = None,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List the changes, newest first, and who made each."""
    found = api.even_without_a_server().items(f"{_path(pipeline)}/history", limit, key=key)
    if as_json:
        output.print_json(found)
        return
    rows = [(output.when(each["at"]), _author(each), each["key"], _value(each)) for each in found]
    output.table(["Changed", "By", "Key", "Value"], rows, "No changes.")


def _read(api: "Api", pipeline: str) -> Data:
    if not (file := _file_of_this_run(pipeline)):
        return api.even_without_a_server().get(_path(pipeline))
    with _as_wrong_call():
        values = values_of(state_file.read(file))
    unstored = {"id": None, "cleared": False, "at": None, "run_id": None, "actor": None}
    entries = [unstored | {"key": key, "value": values[key]} for key in sorted(values)]
    return {"pipeline": pipeline, "entries": entries, "running": []}


def _edit(api: "Api", pipeline: str, before: Data, values: Data, cleared: list[str], as_json: bool) -> None:
    """It holds only if the keys are as they were `before`, so what it says it has replaced is true."""
    old, keys = {each["key"]: each for each in before["entries"]}, [*values, *cleared]
    with _as_wrong_call():
        writes = dict.fromkeys(cleared) | entries_of(values)
        if file := _file_of_this_run(pipeline):
            state_file.change(file, writes)
    if file:
        after = _read(api, pipeline)
    else:
        unchanged = {key: old[key]["id"] if key in old else None for key in keys}
        body = {"set": values, "clear": cleared, "if_unchanged": unchanged}
        after = api.even_without_a_server().call("PATCH", _path(pipeline), content=json.dumps(body))
    if as_json:
        output.print_json(after)
        return
    for key in keys:
        author = key in old and _author(old[key])
        was = f" It was {_value(old[key])}{f', from {author}' if author else ''}." if key in old else ""
        output.say(f"Set {key} to {writes[key]}.{was}" if key in values else f"Cleared {key}.{was}")
    if not keys:
        output.say(f"{pipeline} has no state.")
    elif after["running"]:
        listed = ", ".join(f"run {each}" for each in after["running"])
        output.say(
            f"In progress: {listed}. Such a run does not see this, and fails if it changes the same key."
        )


def _file_of_this_run(pipeline: str) -> str | None:
    with suppress(KeyError, OSError, ValueError):
        if json.loads(Path(os.environ["TOCSIN_CONTEXT"]).read_bytes())["pipeline_uuid"] == pipeline:
            return os.environ[state_file.VARIABLE]
    return None


@contextmanager
def _as_wrong_call() -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise InvalidError.at("state", str(error)) from None


def _no_such_key(pipeline: str, key: str, known: Collection[str]) -> NotFoundError:
    return NotFoundError(f"the state of '{pipeline}' has no key {key!r}{suggestion(key, known)}")


def _path(pipeline: str) -> str:
    return f"/pipelines/{quote(pipeline, safe='')}/state"


def _value(change: Data) -> str:
    return "(cleared)" if change["cleared"] else json.dumps(change["value"], ensure_ascii=False)


def _author(change: Data) -> str | None:
    return f"run {change['run_id']}" if change["run_id"] else change["actor"]
