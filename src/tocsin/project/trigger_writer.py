"""Writing changes back to a `triggers.yaml`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tocsin.model.errors import ConflictError, KeyPath
from tocsin.project import yaml_edit, yaml_file
from tocsin.project.layout import triggers_file
from tocsin.project.triggers import Entry, TriggersFile, check_trigger, triggers_in
from tocsin.project.yaml_file import UnwritableError
from tocsin.rules.triggers.edits import Edits, applied, respelled, value_at


@dataclass(frozen=True)
class NeverWritten(TriggersFile):
    """Stands for the triggers in a Python file, or in a bundle, which may be deployed elsewhere too."""

    refusal: str = ""


class EntryNotWrittenError(UnwritableError):
    """It holds the entry that was wanted, for a person to put in the file."""

    def __init__(self, message: str, entry: dict[str, Any]) -> None:
        super().__init__(message)
        self.entry = entry


def entry_text(entry: dict[str, Any]) -> str:
    return "# One entry. The file's other triggers stay as they are.\n" + with_entry(TriggersFile(), entry)


def _text_of(file: TriggersFile) -> str:
    if isinstance(file, NeverWritten):
        raise UnwritableError(file.refusal)
    return file.text or ""


def with_edits(file: TriggersFile, entry: Entry, edits: Mapping[KeyPath, Any]) -> str:
    text = _text_of(file)
    definition, _ = check_trigger(applied(entry.raw, dict(edits)))
    checked = definition.written() if definition else {}
    values = {key: _plain(given, checked, key) for key, given in edits.items()}
    with _as_conflict():
        for key, value in sorted(_in_its_words(entry, values).items(), key=lambda edit: edit[1] is None):
            path = entry.path + key
            text = yaml_edit.remove(text, path) if value is None else yaml_edit.set_value(text, path, value)
        # An ignored entry of the same name would otherwise come to life under the old one.
        for repeat in file.repeats if ("name",) in edits else ():
            if repeat.name == entry.name:
                text = yaml_edit.set_value(text, (*repeat.path, "name"), edits["name",])
    return text


def _in_its_words(entry: Entry, edits: Edits) -> Edits:
    """A value that is sent whole keeps the entry's short forms, where that means the same."""
    read = entry.definition.written() if entry.definition else {}
    kept = {
        key: value
        if key[0] == "variables"
        else respelled(value, value_at(entry.raw, key), value_at(read, key))
        for key, value in edits.items()
        if value is not None
    }
    asked, meant = (check_trigger(applied(entry.raw, each))[0] for each in (edits, edits | kept))
    return edits | kept if asked == meant else edits


def with_statuses(file: TriggersFile, statuses: dict[KeyPath, str]) -> str:
    with _as_conflict():
        return yaml_edit.set_scalars(_text_of(file), statuses)


def with_entry(file: TriggersFile, raw: dict[str, Any]) -> str:
    if any(entry.path == () for entry in file.entries.values()):
        raise ConflictError("the file holds a single trigger; put that in a `triggers:` list first")
    with _as_conflict():
        return yaml_edit.append(_text_of(file), ("triggers",), _plain(raw, raw, ()))


def without_entry(file: TriggersFile, entry: Entry) -> str:
    text = _text_of(file)
    if entry.path == ():
        paths: list[KeyPath] = [(key,) for key in entry.raw]
    else:
        paths = [each.path for each in (entry, *file.repeats) if each.name == entry.name]
    with _as_conflict():
        for path in reversed(paths):
            text = yaml_edit.remove(text, path)
    return text


def parsed(pipeline: str, text: str) -> TriggersFile:
    """What the next sync will read from this text."""
    try:
        return triggers_in(yaml_file.parse(triggers_file(pipeline), text), pipeline)
    except yaml_file.UnreadableError as error:
        raise ConflictError(f"the edit would break the file: {error}") from None


def write(root: Path, pipeline: str, file: TriggersFile, text: str) -> None:
    yaml_file.write(root, triggers_file(pipeline), file.text, text)


def _plain(value: Any, checked: dict[str, Any], path: KeyPath) -> Any:
    """Numbers and flags as a person would write them: 60, not '60' or 60.0. Variables stay as given."""
    if value is None or path[:1] == ("variables",):
        return value
    if isinstance(value, dict):
        return {key: _plain(inner, checked, (*path, key)) for key, inner in value.items()}
    meant = value_at(checked, path)
    if isinstance(meant, float) and meant.is_integer():
        return int(meant)
    return meant if isinstance(meant, int | float) else value


@contextmanager
def _as_conflict() -> Iterator[None]:
    try:
        yield
    except yaml_edit.UneditableError as error:
        raise UnwritableError(str(error)) from None
