"""Finding executors, table formats, file sources and secret stores through entry points, Tocsin's own too.

An entry point is a class. Its `Options` is the `Section` that it takes from `tocsin.yaml`, or `dict` if it
checks them itself. Nothing is imported before it is used.
"""

import os
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Any

from tocsin.model.errors import Fault, KeyPath, TocsinError, suggestion
from tocsin.model.fields import Section
from tocsin.model.placeholders import UnsetVariableError, filled_in
from tocsin.model.settings import Settings
from tocsin.model.unknown_keys import misspelt
from tocsin.model.validation import check
from tocsin.runner import masking

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Kind(StrEnum):
    EXECUTOR = "executor"
    TABLE_FORMAT = "table format"
    FILE_SOURCE = "file source"
    SECRET_STORE = "secret store"


class PluginError(TocsinError):
    """It is not installed, cannot be imported, or has wrong options."""


def absence(kind: Kind, name: str) -> str | None:
    """Why there is no such plugin, if there is none. It imports nothing."""
    if not _installed(kind, own=True):
        return "Tocsin's own entry points are missing; reinstall it, as with `pip install -e .` in a checkout"
    if _found(kind, name):
        return None
    known = _installed(kind)
    hint = suggestion(name, known) or "; install its package where the server runs, and restart"
    return f"the {kind} {name!r:.80} is not one of {', '.join(sorted(known))}{hint}"


def load(kind: Kind, name: str) -> Any:
    if isinstance(loaded := _loaded(kind, name), str):
        raise PluginError(loaded)
    return loaded


def options_of(kind: Kind, name: str, given: Mapping[str, Any], is_filled_in: bool = False) -> Any:
    options, faults = _checked(load(kind, name), given, is_filled_in)
    if faults:
        raise PluginError(f"the {kind} '{name}' has wrong options: {'; '.join(map(str, faults))}")
    return options


def missing(settings: Settings) -> Iterator[Fault]:
    """One that is missing stops only what uses it. A slip is an error, since the options may be a guard."""
    for kind, name, path, _, _ in _named_in(settings):
        if message := absence(kind, name):
            is_slip = path == ("executor",) or misspelt(name, _installed(kind))
            yield Fault(path, message, "error" if is_slip else "warning")


def unusable(settings: Settings) -> Iterator[Fault]:
    """For `tocsin validate`: it imports each one that the settings name."""
    for kind, name, path, options_path, given in _named_in(settings):
        try:
            for fault in _checked(load(kind, name), given)[1]:
                yield fault._replace(path=options_path + fault.path)
        except PluginError as error:
            yield Fault(path, str(error))


def _named_in(settings: Settings) -> Iterator[tuple[Kind, str, KeyPath, KeyPath, Mapping[str, Any]]]:
    """Each with where its name stands, where its options do, and those."""
    for name, options in settings.executor_options.items():
        yield Kind.EXECUTOR, name, ("executor_options", name), ("executor_options", name), options
    if (
        "executor" in settings.model_fields_set
        and (name := settings.executor) not in settings.executor_options
    ):
        yield Kind.EXECUTOR, name, ("executor",), ("executor_options", name), {}
    for place, table in settings.catalog.stored_tables():
        path = ("catalog", *place)
        yield Kind.TABLE_FORMAT, table.format, (*path, "format"), (*path, "options"), table.options
    for prefix, options in settings.storage.items():
        scheme, colon, _ = prefix.partition(":")
        if colon and scheme != "file":
            yield Kind.FILE_SOURCE, scheme, ("storage", prefix), ("storage", prefix), options
    if store := settings.secrets_from:
        yield (
            Kind.SECRET_STORE,
            store.name,
            ("secrets_from", "name"),
            ("secrets_from", "options"),
            store.options,
        )


def _checked(plugin: Any, given: Mapping[str, Any], is_filled_in: bool = False) -> tuple[Any, list[Fault]]:
    if (model := getattr(plugin, "Options", Section)) is dict:
        return given, []
    unset: dict[KeyPath, Fault] = {}

    def filled(value: Any, path: KeyPath) -> Any:
        if isinstance(value, Mapping):
            return {key: filled(inner, (*path, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [filled(inner, (*path, index)) for index, inner in enumerate(value)]
        try:
            return filled_in(value, os.environ) if isinstance(value, str) else value
        except UnsetVariableError as error:  # For `validate` only a warning: the server may have it.
            unset[path] = Fault(path, str(error), "warning")
            return value

    options, faults = check(model, given if is_filled_in else filled(given, ()))
    # No other tool writes here, so every unknown key is an error.
    errors = (Fault(each.path, masking.known.text(each.message)) for each in faults if each.path not in unset)
    return options, [*errors, *unset.values()]


@cache
def _loaded(kind: Kind, name: str) -> Any:
    """The class, or why there is none."""
    if message := absence(kind, name):
        return message
    entry, *others = found = _found(kind, name)
    if others:
        return f"the {kind} '{name}' comes from {' and '.join(each.value for each in found)}; uninstall one"
    try:
        return entry.load()
    except (Exception, SystemExit) as error:
        cause = masking.known.text(f"{type(error).__name__}: {error}").partition("\n")[0]
        advice = "; reinstall Tocsin" if name in _installed(kind, own=True) else ""
        return f"the {kind} '{name}' cannot be imported from {entry.value}: {cause:.200}{advice}"


def _found(kind: Kind, name: str) -> "list[EntryPoint]":
    """No package can replace one of Tocsin's own, and finding those does not search all that is installed."""
    return _installed(kind, own=True).get(name) or _installed(kind).get(name, [])


@cache
def _installed(kind: Kind, own: bool = False) -> "dict[str, list[EntryPoint]]":
    from importlib import metadata

    group, by_name = f"tocsin.{kind.name.lower()}s", dict[str, list[metadata.EntryPoint]]()
    try:
        entries = metadata.distribution("tocsin").entry_points if own else metadata.entry_points()
    except metadata.PackageNotFoundError:
        return {}
    for entry in entries.select(group=group):
        by_name.setdefault(entry.name.lower(), []).append(entry)
    return by_name
