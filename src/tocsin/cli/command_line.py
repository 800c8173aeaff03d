"""What holds for every command: which is built, where shared options may stand, and how flags are shown."""

from copy import copy
from typing import Any

import typer

_SHARED_OPTIONS = {"--project": 2, "--url": 2, "--token": 2, "--json": 1}  # With how many words each takes.


def narrowed(app: typer.Typer, words: list[str]) -> typer.Typer:
    """With only the command that is called, since building all of them is slow."""
    commands = [each for each in app.registered_commands if [_name_of(each)] == words[:1]]
    groups = [each for each in app.registered_groups if [each.name] == words[:1]]
    if commands or groups:
        app = copy(app)
        app.registered_commands, app.registered_groups = commands, groups
    return app


def _name_of(command: Any) -> str:
    return str(command.name or typer.main.get_command_name(command.callback.__name__))


def with_shared_options_last(command: Any, words: list[str]) -> list[str]:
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


def hide_types_of_flags(command: Any) -> None:
    """Typer writes `<bool>` after a flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        hide_types_of_flags(subcommand)
