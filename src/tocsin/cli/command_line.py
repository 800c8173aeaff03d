"""What holds for every command: where shared options may stand, and how flags are shown."""

from typing import Any

import typer

_SHARED_OPTIONS = {"--project": 2, "--url": 2, "--token": 2, "--json": 1}  # With how many words each takes.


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
