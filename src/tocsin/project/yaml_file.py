"""A YAML file: reading it within limits, finding the line of any key in it, and replacing it."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from tocsin.model.errors import ConflictError, Fault, KeyPath, Problem, TocsinError
from tocsin.model.validation import MAX_FAULTS

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_VALUES = 250_000
MAX_DEPTH = 50
# Such a word is more often a code, as of Norway or Ontario. A key that takes a flag still reads it as one.
FLAGS_IN_CAPITALS = {"YES": True, "ON": True, "NO": False, "OFF": False}
_HARMLESS_LENGTH = 4096  # With no anchors, so short a text need not be measured before it is built.
# YAML takes it for a letter, so where a space is syntax it makes one text of a key and its value.
_NO_BREAK_SPACE = re.compile(r"[ -]*(\w+:)?\xa0")
_TYPE_A_SPACE = "holds a no-break space, as pasted text may; type a plain space"
_TAG = "tag:yaml.org,2002:"
_ANY_WRITE_PERMISSION = 0o222


class UnreadableError(TocsinError):
    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


class UnwritableError(ConflictError):
    """The file cannot take the change: it is read-only, or its anchors are in the way."""


@dataclass(frozen=True)
class Document:
    file: str
    text: str
    data: dict[Any, Any]
    root: yaml.Node | None
    warnings: list[Problem]
    repeats: dict[KeyPath, Problem]  # The keys that a mapping has twice. Only the last value is in `data`.

    @property
    def own_problems(self) -> list[Problem]:
        """What is wrong with it as YAML, whatever it is meant to hold."""
        return [*islice(dict.fromkeys(self.repeats.values()), MAX_FAULTS), *self.warnings]

    def problems(self, faults: Iterable[Fault], under: KeyPath = ()) -> list[Problem]:
        return [
            Problem(self.file, self._line(under + fault.path), fault.field, fault.message, fault.severity)
            for fault in faults
        ]

    def as_typed(self, path: KeyPath) -> str | None:
        """A value's own characters, before YAML made a number or a flag of them."""
        found = list(self._walk(path))
        node = found[-1][1] if len(found) == len(path) else None
        return node.value if isinstance(node, yaml.ScalarNode) else None

    def every_value(self, path: KeyPath) -> list[str]:
        """As typed, for a key that is given more than once."""
        *_, (_, mapping) = self._walk(path[:-1])
        values = (value for key, value in mapping.value if key.value == path[-1])
        return [value.value for value in values if isinstance(value, yaml.ScalarNode)]

    def without_nodes(self) -> "Document":
        """For keeping: the nodes take ten times the room of the data, and only a fault needs them."""
        return replace(self, root=None)

    @cached_property
    def _nodes_again(self) -> yaml.Node | None:
        return parse(self.file, self.text).root

    def _line(self, path: KeyPath) -> int | None:
        """The line of the key, or of the nearest thing around it that exists."""
        found = list(self._walk(path))
        return found[-1][0].start_mark.line + 1 if found else None

    def _walk(self, path: KeyPath) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        """The key and the value at each step, for as many steps as exist."""
        node = self.root or self._nodes_again
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                marked = node = node.value[step]
            elif isinstance(node, yaml.MappingNode) and (
                pairs := [pair for pair in node.value if pair[0].value == step]
            ):
                marked, node = pairs[-1]
            else:
                return
            yield marked, node


class Loader(yaml.CSafeLoader):
    """Keeps dates, `12:30`, `007`, `2027_01` and `NO` as text: YAML 1.1 makes 750, 7, 202701 and false."""


def _flag(loader: Loader, node: Any) -> object:
    return node.value if node.value in FLAGS_IN_CAPITALS else loader.construct_yaml_bool(node)


def _number(loader: Loader, node: Any) -> object:
    is_a_code = "_" in node.value and not re.fullmatch(r"[-+]?\d{1,3}(_\d{3})+(\.\d*)?", node.value)
    if is_a_code or ":" in node.value or re.fullmatch(r"[-+]?0[0-9_]+", node.value):
        return node.value
    return loader.construct_yaml_int(node) if node.tag.endswith("int") else loader.construct_yaml_float(node)


for _tag in ("int", "float"):
    Loader.add_constructor(_TAG + _tag, _number)
Loader.add_constructor(_TAG + "bool", _flag)
for _tag in ("timestamp", "value"):
    Loader.add_constructor(_TAG + _tag, lambda _loader, node: node.value)


class _TextLoader(Loader):
    """Keeps every value as it was typed. A job's parameters are text, be that `3.10` or `no`."""


for _tag in ("int", "float", "bool"):
    _TextLoader.add_constructor(_TAG + _tag, lambda _loader, node: node.value)


def read(root: Path, file: str, as_text: bool = False) -> Document | None:
    """The document in a project's file, or None if there is no such file."""
    text = read_text(root, file)
    return None if text is None else parse(file, text, as_text)


def read_text(root: Path, file: str) -> str | None:
    try:
        with (root / file).open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UnreadableError(Problem(file, None, "", f"cannot be read: {error.strerror}")) from None
    if len(content) > MAX_FILE_BYTES:
        raise UnreadableError(Problem(file, None, "", f"is larger than {MAX_FILE_BYTES:,} bytes"))
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableError(Problem(file, line, "", "is not UTF-8 text; save it as UTF-8")) from None


def located(root: Path, file: str, faults: list[Fault]) -> list[Problem]:
    """For faults that were found after the file was read."""
    document = faults and (read(root, file) or parse(file, ""))
    return document.problems(faults) if document else []


def parse(file: str, text: str, as_text: bool = False) -> Document:
    loader = _TextLoader(text) if as_text else Loader(text)
    try:
        if "&" in text or len(text) > _HARMLESS_LENGTH or text.count("[") + text.count("{") > MAX_DEPTH:
            _check_limits(text)
        root, builder = loader.get_single_node(), _Builder(file, loader)
        data = root and builder.value_of(root, ())
    except yaml.MarkedYAMLError as error:
        raise UnreadableError(_explain(file, text, error)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise UnreadableError(Problem(file, line, "", f"is not valid YAML: {error.reason}")) from None
    except (ValueError, LookupError, TypeError):
        message = "is not valid YAML: a value does not fit its type"
        raise UnreadableError(Problem(file, None, "", message)) from None
    if not isinstance(data, dict | None):
        message = "must be a mapping, with lines like `key: value`"
        raise UnreadableError(Problem(file, 1, "", _TYPE_A_SPACE if _NO_BREAK_SPACE.match(text) else message))
    return Document(file, text, data or {}, root, _pasted_spaces(file, text), builder.repeats)


def _pasted_spaces(file: str, text: str) -> list[Problem]:
    """Only the first line with one: a pasted file has them throughout."""
    for number, line in enumerate(text.splitlines() if "\xa0" in text else (), 1):
        if _NO_BREAK_SPACE.match(line):
            return [Problem(file, number, "", _TYPE_A_SPACE, "warning")]
    return []


def _check_limits(text: str) -> None:
    """Measure the document as it would be with its aliases expanded, without building it."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # An anchor's count of values, and its depth.
    open_collections: list[tuple[str | None, int]] = []
    deepest = [0]  # For the document and each open collection, the depth of what it holds so far.
    for event in yaml.parse(text, Loader=Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias to it from inside would never end.
            deepest.append(0)
            size, depth = 1, 0
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            size, depth = 0, deepest.pop() + 1
            anchors[anchor] = (values - before, depth)
        elif isinstance(event, yaml.ScalarEvent):
            size, depth = anchors[event.anchor] = (1 + len(event.value) // 64, 0)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchors.get(event.anchor, (1, 0))
        else:
            continue
        values += size
        deepest[-1] = max(deepest[-1], depth)
        if values > MAX_VALUES or len(open_collections) + depth > MAX_DEPTH:
            limit = f"{MAX_VALUES:,} values" if values > MAX_VALUES else f"{MAX_DEPTH} levels"
            raise _past(limit, event.start_mark)


def _past(limit: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(
        problem=f"with its aliases expanded, it holds more than {limit}", problem_mark=mark
    )


class _Builder:
    """Makes data of nodes, noting repeated keys. Only the unusual goes to the loader, which is slow."""

    def __init__(self, file: str, loader: Loader) -> None:
        self.repeats: dict[KeyPath, Problem] = {}
        self._file = file
        self._loader = loader
        self._built: dict[yaml.Node, tuple[Any, dict[KeyPath, Problem]]] = {}  # With the repeats inside.

    def value_of(self, node: yaml.Node, path: KeyPath) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.tag == _TAG + "str" else self._loader.construct_object(node, deep=True)
        if len(path) >= MAX_DEPTH:
            raise _past(f"{MAX_DEPTH} levels", node.start_mark)
        if node not in self._built:
            outside, self.repeats = self.repeats, {}
            value = self._collection(node, path)
            self._built[node] = value, {at[len(path) :]: each for at, each in self.repeats.items()}
            self.repeats = outside
        value, inside = self._built[node]
        for at, problem in inside.items():  # A repeat counts wherever an alias brings it.
            self.repeats[path + at] = problem
        return value

    def _collection(self, node: yaml.Node, path: KeyPath) -> Any:
        if isinstance(node, yaml.SequenceNode):
            items = [self.value_of(item, (*path, index)) for index, item in enumerate(node.value)]
            return items if node.tag == _TAG + "seq" else self._loader.construct_document(node)
        mapping, is_plain = {}, node.tag == _TAG + "map"
        for key, child in node.value:
            name = self.value_of(key, (*path, "?")) if key.tag != _TAG + "merge" else None
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if name in mapping:
                    is_item = bool(path) and isinstance(path[-1], int)
                    message = "is given twice; " + ("is a `-` missing before it?" if is_item else "keep one")
                    problem = Problem(self._file, key.start_mark.line + 1, key.value, message)
                    self.repeats[*path, key.value] = problem
                mapping[name] = self.value_of(child, (*path, key.value))
            else:
                self.value_of(child, (*path, "<<"))
                is_plain = False
        return mapping if is_plain else self._loader.construct_document(node)


def _explain(file: str, text: str, error: yaml.MarkedYAMLError) -> Problem:
    """Name the usual slips. Other lines are not quoted, since they may hold a token."""
    mark = error.problem_mark or error.context_mark
    number = mark.line + 1 if mark else 1
    previous, line = ["", *text.splitlines(), "", ""][number - 1 : number + 1]
    if slip := re.search(r"(\w+):\s+(@\w+|\*[\s/][-\w*/,?# ]*?)\s*(\s#.*|[,}].*)?$", line):
        key, value = slip.group(1, 2)
        message = f'YAML does not allow a plain value to start with {value[0]}. Add quotes: {key}: "{value}"'
        return Problem(file, number, key, message)
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return Problem(file, number, "", "is indented with a tab; YAML allows only spaces")
    for at, each in ((number, line), (number - 1, previous)):
        if _NO_BREAK_SPACE.match(each):
            return Problem(file, at, "", _TYPE_A_SPACE)
    cause = error.problem or ""
    if cause.startswith("found character that cannot start") and mark:
        cause = f"a plain value cannot start with {line[mark.column : mark.column + 1]}"
    if cause == "found unhashable key":
        cause += "; quote text that starts with {"
    if cause.startswith("mapping values are not allowed"):
        cause += "; check the indentation, and quote text that holds ': '"
    return Problem(file, number, "", f"is not valid YAML: {', '.join(filter(None, (error.context, cause)))}")


def write(root: Path, name: str, expected: str | None, text: str) -> None:
    """Replace the file in one move, unless it no longer holds the `expected` text."""
    if text == expected:
        return
    content = text.encode()
    if len(content) > MAX_FILE_BYTES:
        raise ConflictError(f"the edit would make {name} larger than {MAX_FILE_BYTES:,} bytes")
    path = (root / name).resolve()  # A link stays a link.
    try:
        _replace(path, expected, content)
    except OSError as error:
        raise UnwritableError(
            f"{name} cannot be written ({error.strerror}); change it at its source"
        ) from None


def _replace(path: Path, expected: str | None, content: bytes) -> None:
    model = path if expected is not None else path.with_name("metadata.yaml")
    # Renaming over a file needs no permission on it, and root needs none at all: honour the wish anyway.
    if not all(each.stat().st_mode & _ANY_WRITE_PERMISSION for each in (model, path.parent)):
        raise PermissionError(errno.EACCES, "it is read-only")
    with tempfile.TemporaryDirectory(prefix=".tocsin-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        shutil.copymode(model, draft)
        if (path.read_bytes() if path.exists() else b"") != (expected or "").encode():
            raise ConflictError(f"{path.name} was changed by someone else just now; try again")
        draft.replace(path)
