"""Options that several commands take."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tocsin.model.errors import InvalidError, NotFoundError, TocsinError, error_text

_SERVER = "Which server"

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to show.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Wait = Annotated[bool, typer.Option("--wait/--no-wait", help="Follow it to its end.")]
Downstream = Annotated[
    bool,
    typer.Option("--downstream/--no-downstream", help="Let its end set off the triggers that run after it."),
]
PipelineFilter = Annotated[str | None, typer.Option("--pipeline", help="Only this pipeline's.")]
Since = Annotated[
    str | None,
    typer.Option(
        help="Only runs for this day or time, or a later one. Without an offset, in the run's zone."
    ),
]
Until = Annotated[str | None, typer.Option(help="Only runs for this day or time, or an earlier one.")]
ProjectArgument = Annotated[
    Path | None, typer.Argument(help="The project's folder, or a job's file.", show_default="the current one")
]
ProjectOption = Annotated[
    Path | None, typer.Option(help="The project's folder.", show_default="the current one")
]
Target = Annotated[
    str | None, typer.Option("--target", "-t", help="A bundle's target.", show_default="its default")
]
Vars = Annotated[
    list[str] | None,
    typer.Option(
        "--var", metavar="NAME=TEXT", help="Set a variable. Write NAME:=JSON for a number, flag or list."
    ),
]
_CONNECTION = {
    "project": Annotated[
        Path | None,
        typer.Option(
            help="The project's folder, or a job's file.",
            show_default="the current one",
            rich_help_panel=_SERVER,
        ),
    ],
    "url": Annotated[
        str | None, typer.Option(envvar="TOCSIN_URL", help="A server elsewhere.", rich_help_panel=_SERVER)
    ],
    "token": Annotated[
        str | None,
        typer.Option(
            envvar=["TOCSIN_TOKEN"],
            help="Act as this token's user. Needed with --url.",
            rich_help_panel=_SERVER,
        ),
    ],
}


def with_api(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, `api`, into the options that say which server to call."""

    @functools.wraps(command)
    def wrapper(project: Path | None, url: str | None, token: str | None, **options: Any) -> None:
        from tocsin.cli.api import Api, project_root
        from tocsin.project import env_file

        with suppress(NotFoundError):  # With a URL, a command needs no project.
            if (faulty := env_file.load(project_root(project))) and not url:
                raise TocsinError(error_text(faulty))
        if token is None:  # An empty --token must get as far as its refusal.
            token = os.environ.get("TOCSIN_TOKEN") or None
        command(Api(project, url or os.environ.get("TOCSIN_URL"), token), **options)

    own = list(inspect.signature(command).parameters.values())[1:]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _CONNECTION.items()
    ]
    _give_parameters(wrapper, [*own, *added])
    return wrapper


def list_by_default(group: typer.Typer, list_command: Callable[..., None]) -> None:
    """Make `tocsin runs` mean `tocsin runs list`."""

    @functools.wraps(list_command)
    def callback(context: typer.Context, **options: Any) -> None:
        if context.invoked_subcommand is None:
            list_command(**options)
        elif given := [
            name
            for name in options
            if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
        ]:
            raise InvalidError.at(
                f"--{given[0].removeprefix('as_')}", f"put it after `{context.invoked_subcommand}`"
            )

    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context)
    _give_parameters(callback, [first, *inspect.signature(list_command).parameters.values()])
    group.callback(invoke_without_command=True)(callback)
    group.command("list")(list_command)


def _give_parameters(wrapper: Any, parameters: list[inspect.Parameter]) -> None:
    """Typer reads a command's options from its signature."""
    wrapper.__signature__ = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del wrapper.__wrapped__


def pairs(given: list[str] | None, option: str) -> dict[str, Any]:
    """`name=text` stays text, whatever it looks like; `name:=json` is parsed."""
    values: dict[str, Any] = {}
    for pair in given or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidError.at(option, f"write NAME=TEXT or NAME:=JSON, not {pair!r}")
        try:
            values[name.removesuffix(":")] = json.loads(text) if name.endswith(":") else text
        except ValueError as error:
            raise InvalidError.at(option, f"what follows {name}= is not JSON: {error}") from None
    return values
