"""Change one value in YAML text and leave every other character alone.

Loading and dumping would re-indent and re-quote the user's file, so edits are spliced in at the
parser's positions. A result is returned only if it parses to the old data with that one change.
"""

import json
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import reduce
from itertools import product
from operator import getitem
from typing import Any, NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from tocsin.model.errors import KeyPath
from tocsin.project.yaml_file import Loader
from tocsin.rules.alignment import aligned

_ABSENT = object()
_INEXACT = "the result would not be exact, most likely because of an anchor or a '<<' merge"
_MOST_ITEM_CHANGES = 100  # Each parses the file again, so past these a list is written anew.
_BLOCK_STYLES = ("|", ">")
_GAP = r"(?:\s|#[^\r\n]*)*+"
# Spaces go with a comma, unless a comment needs them.
_NEXT_COMMA = re.compile(_GAP + r"(,(?: +(?=[^ #]))?)")
_ENDS_LINE = re.compile(r"[ \t]*(,?)[ \t]*(#[^\r\n]*)?(?=\r?\n|\Z)")
_RAW_ONLY_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


class UneditableError(ValueError):
    """The change cannot be written safely. The message is meant for the user."""


class _Action(Enum):
    SET = auto()
    REMOVE = auto()
    INSERT = auto()  # Before the item that is there.
    RENAME = auto()
    WRAP = auto()  # The entry becomes the only item of a list.


class _Change(NamedTuple):
    path: KeyPath
    action: _Action = _Action.SET
    key: Any = None  # The entry's new key, or that of the list around it.


def set_value(text: str, path: KeyPath, value: Any) -> str:
    """Replace the value at `path`, or add its key, creating missing or null parent mappings."""
    old = _load(text)
    return _edit(text, path, _changed(old, path, value), list(_differences(_get(old, path), value, path)))


def set_scalars(text: str, values: dict[KeyPath, str]) -> str:
    """Like `set_value` for each of many keys in different mappings, at the cost of one."""
    wanted = _load(text)
    for path, value in values.items():
        wanted = _changed(wanted, path, value)
    body = text.removeprefix("\ufeff")
    source, pieces, done = _Source(body, cautious=True), [], 0
    for start, end, new in sorted(
        _splice(body, source.apply(_Change(path), wanted, len(path))) for path in values
    ):
        pieces += [body[done:start], new]
        done = end
    edited = "".join([*pieces, body[done:]])
    with suppress(yaml.YAMLError):
        if _same(_load(edited), wanted, set()):
            return text.removesuffix(body) + edited
    raise _refusal(next(iter(values)), _INEXACT)


def _splice(old: str, new: str) -> tuple[int, int, str]:
    """The one span of `old` that differs, and what `new` has in its place."""
    shorter = min(len(old), len(new))
    head = bisect_left(range(1, shorter + 1), True, key=lambda size: not new.startswith(old[:size]))
    tail = bisect_left(range(1, shorter - head + 1), True, key=lambda size: not new.endswith(old[-size:]))
    return head, len(old) - tail, new[head : len(new) - tail]


def remove(text: str, path: KeyPath) -> str:
    """Remove the key or list item at `path`, if it is there."""
    if not path:
        raise _refusal(path, "only a key or an item can be removed")
    old = _load(text)
    if _get(old, path) is _ABSENT:
        return text
    return _edit(text, path, _changed(old, path, _ABSENT), [_Change(path, _Action.REMOVE)])


def append(text: str, path: KeyPath, value: Any) -> str:
    """Add an item to the list at `path`, creating the list if it is missing or null."""
    old = _load(text)
    items = _get(old, path)
    if items is _ABSENT or items is None:
        items = []
    if not isinstance(items, list):
        raise _refusal(path, "it is not a list")
    item_path = (*path, len(items))
    return _edit(text, item_path, _changed(old, path, [*items, value]), [_Change(item_path)])


def _edit(text: str, path: KeyPath, wanted: Any, changes: list[_Change]) -> str:
    # A block scalar can swallow the comments or blank lines below it; the second pass avoids that.
    for cautious in (False, True):
        with suppress(yaml.YAMLError):
            edited = body = text.removeprefix("\ufeff")  # libyaml's positions skip a BOM
            for change in changes:
                # Where an alias or an empty list stood, an earlier change has written the whole value.
                around = change.path[:-1]
                if change.action is _Action.SET or not _same(
                    _get(_load(edited), around), _get(wanted, around), set()
                ):
                    edited = _Source(edited, cautious).apply(change, wanted, len(path))
            if _same(_load(edited), wanted, set()):
                return text.removesuffix(body) + edited
    raise _refusal(path, _INEXACT)


def _refusal(path: KeyPath, reason: str) -> UneditableError:
    where = ".".join(map(str, path)) or "the document"
    return UneditableError(f"Cannot change {where}: {reason}. Edit the file by hand.")


class _Loader(Loader):
    """Reads values as the project's files are read, and `<<` as a key like any other."""


_Loader.add_constructor("tag:yaml.org,2002:merge", lambda _loader, node: node.value)


def _load(text: str) -> Any:
    return yaml.load(text, _Loader)


def _get(data: Any, path: KeyPath) -> Any:
    for step in path:
        if step not in (
            data if isinstance(data, dict) else range(len(data) if isinstance(data, list) else 0)
        ):
            return _ABSENT
        data = data[step]
    return data


def _changed(data: Any, path: KeyPath, value: Any, depth: int = 0) -> Any:
    """Copies along the path only, so that entries sharing an anchor keep the old value."""
    if depth == len(path):
        return value
    step = path[depth]
    data = {} if (data is None or data is _ABSENT) and isinstance(step, str) else data
    child = _get(data, (step,))
    if child is _ABSENT and not isinstance(data, dict):
        raise _refusal(path, f"the file has no place for {step!r} there")
    copy = data.copy()
    copy[step] = _changed(child, path, value, depth + 1)
    if copy[step] is _ABSENT:
        del copy[step]
    return copy


def _differences(old: Any, new: Any, path: KeyPath) -> Iterator[_Change]:
    """In the order in which to make them. Each path holds once the changes before it are made."""
    if _same(old, new, set()):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _key_differences(dict(old), new, path)
    elif old and new and isinstance(old, list) and isinstance(new, list):
        changes = list(_item_differences(old, new, path))
        yield from changes if len(changes) <= _MOST_ITEM_CHANGES else [_Change(path)]
    else:
        yield _Change(path, _Action.REMOVE if new is _ABSENT else _Action.SET)


def _key_differences(old: dict[Any, Any], new: dict[Any, Any], path: KeyPath) -> Iterator[_Change]:
    for gone, key in product([each for each in old if each not in new], new):
        if gone not in old or key in old or not isinstance(value := new[key], dict | list):
            continue
        if _continues(old[gone], value):
            yield _Change((*path, gone), _Action.RENAME, key)
            old[key] = old.pop(gone)
        elif _continues([{gone: old[gone]}], value):
            yield _Change((*path, gone), _Action.WRAP, key)
            old[key] = [{gone: old.pop(gone)}]
    # Removals come last, so that the mapping is never empty on the way.
    for key in {**new, **old}:
        yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))


def _continues(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return bool(aligned(old, new))
    return _same(old, new, set())


def _item_differences(old: list[Any], new: list[Any], path: KeyPath) -> Iterator[_Change]:
    done, old_done = 0, 0
    for index, old_index in [*aligned(old, new).items(), (len(new), len(old))]:
        yield from (_Change((*path, each), _Action.INSERT) for each in range(done, index))
        yield from [_Change((*path, index), _Action.REMOVE)] * (old_index - old_done)
        if index < len(new):
            yield from _differences(old[old_index], new[index], (*path, index))
        done, old_done = index + 1, old_index + 1


def _same(left: Any, right: Any, seen: set[tuple[int, int]]) -> bool:
    """Unlike `==`, tells 1 from true, matches NaN, and compares aliased collections once."""
    if not (isinstance(left, dict | list) and isinstance(right, dict | list)):
        return type(left) is type(right) and (left == right or repr(left) == repr(right))
    if (id(left), id(right)) in seen:
        return True
    seen.add((id(left), id(right)))
    ours, theirs = (each if isinstance(each, dict) else dict(enumerate(each)) for each in (left, right))
    alike = isinstance(left, dict) == isinstance(right, dict) and ours.keys() == theirs.keys()
    return alike and all(_same(ours[key], theirs[key], seen) for key in ours)


def _inline(value: Any, style: str | None = None, flow: bool = True) -> str:
    """`value` on one line, with text quoted in `style` where that can hold it. Style `"` gives JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k, style)}: {_inline(v, style)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_inline(item, style) for item in value) + "]"
    if isinstance(value, str) and (style == '"' or not value.isprintable()):
        return _RAW_ONLY_IN_JSON.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))
    if isinstance(value, str) and style == "'":
        return "'" + value.replace("'", "''") + "'"
    dumped = yaml.safe_dump([value], default_flow_style=flow, allow_unicode=True, width=sys.maxsize)
    return dumped[1:-2] if flow else dumped[2:-1]


def _is_block(node: Any) -> bool:
    return isinstance(node, MappingNode | SequenceNode) and not node.flow_style


def _child(parent: Node, index: int) -> Any:
    return parent.value[index][1] if isinstance(parent, MappingNode) else parent.value[index]


def _find(node: Node, step: str | int) -> int | None:
    if isinstance(node, SequenceNode):
        return step if isinstance(step, int) and step < len(node.value) else None
    keys = [_Loader("").construct_object(key) for key, _ in node.value]
    return {key: index for index, key in enumerate(keys)}.get(step)  # of equal keys the last counts


class _Source:
    """One parse of the text. Each editing method returns the new text."""

    def __init__(self, text: str, cautious: bool) -> None:
        self.text, self.cautious = text, cautious
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.dashes: list[int] = []
        masked = list(text)
        for token in yaml.scan(text, _Loader):
            if isinstance(token, yaml.BlockEntryToken):
                self.dashes.append(token.start_mark.index)
            elif isinstance(token, yaml.AliasToken):
                # Composed as it stands, an alias would report its anchor's position.
                masked[token.start_mark.index] = "_"
        self.root: Any = yaml.compose("".join(masked), _Loader)
        self.flow_quotes = '"' if re.match(_GAP + r'[\[{\s]+"', text) else None  # JSON stays JSON
        self.indents: dict[tuple[bool, bool], int] = {}
        self.learn_indents(self.root)

    def learn_indents(self, node: Any) -> None:
        for index in range(len(node.value) if _is_block(node) else 0):
            if _is_block(child := _child(node, index)):
                nesting = (isinstance(node, MappingNode), isinstance(child, MappingNode))
                self.indents.setdefault(nesting, self.column(child) - self.column(node))
                self.learn_indents(child)

    def indent(self, under_key: bool, of_mapping: bool) -> int:
        """How far the file indents this kind of nesting; `yaml.dump`'s layout where it has none."""
        return self.indents.get((under_key, of_mapping), 0 if under_key and not of_mapping else 2)

    def skip(self, pattern: str, position: int) -> int:
        match = re.compile(pattern).match(self.text, position)
        return match.end() if match else position

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def line_end(self, position: int) -> int:
        return self.skip(r"[^\r\n]*", position)

    def entry_start(self, parent: Any, index: int) -> int:
        if isinstance(parent, MappingNode):
            return int(parent.value[index][0].start_mark.index)
        start: int = parent.value[index].start_mark.index
        return start if parent.flow_style else self.dashes[bisect_left(self.dashes, start) - 1]

    def column(self, parent: Node) -> int:
        start = self.entry_start(parent, 0)
        return start - self.line_start(start)

    def end(self, node: Any) -> int:
        """Where the content stops; the parser's own mark for a block lies past what trails it."""
        if _is_block(node):
            return self.end(_child(node, -1))
        source = self.text[node.start_mark.index : node.end_mark.index]
        keeps_blank_lines = re.match(r"[|>]\d?\+", source)
        source = source.removesuffix(self.newline) if keeps_blank_lines else source.rstrip("\r\n")
        return int(node.start_mark.index) + len(source)

    def skip_inner_comments(self, position: int, column: int) -> int:
        return self.skip(rf"(?:\s*\n {{{column + 1},}}#[^\r\n]*)*", position)

    def block(self, value: Any, column: int, under_key: bool, style: str | None = None) -> str:
        """What follows the colon or dash of an entry at `column`."""
        if value and isinstance(value, dict | list):
            indent = self.indent(under_key, isinstance(value, dict))
            margin = self.newline + " " * (column + indent)
            entries = margin.join(self.entries(value, column + indent))
            return (margin if under_key else " " * (indent - 1)) + entries
        if isinstance(value, str) and not self.cautious and value.replace("\n", "").isprintable():
            style = "|" if "\n" in value and not style else style
            if style in _BLOCK_STYLES:
                indent = self.indent(True, True)
                dumped = yaml.safe_dump(value, default_style=style, allow_unicode=True, indent=indent)
                if dumped.startswith(_BLOCK_STYLES):
                    header, *lines = dumped.removesuffix("\n").removesuffix("\n...").split("\n")
                    return self.newline.join(
                        [f" {header}", *(line and " " * column + line for line in lines)]
                    )
        return " " + _inline(value, style, flow=False)

    def entries(self, value: Any, column: int) -> list[str]:
        if isinstance(value, list):
            return ["-" + self.block(item, column, False) for item in value]
        return [f"{_inline(k, flow=False)}:{self.block(v, column, True)}" for k, v in value.items()]

    def apply(self, change: _Change, wanted: Any, asked_depth: int) -> str:
        """Follows the path as far as the text spells it out, and writes the rest from `wanted`.

        An alias is replaced only if it lies within the value asked for, at `asked_depth` or deeper.
        """
        path, action, key = change
        node, parent, index = self.root, None, 0
        for depth, step in enumerate(path):
            source = self.text[node.start_mark.index : node.end_mark.index] if node else ""
            if source.startswith("*") and isinstance(node, ScalarNode) and depth < asked_depth:
                raise _refusal(path, f"it is shared with other entries through the alias {source}")
            if node is None or isinstance(node, ScalarNode) or not (node.value or "#" in source):
                return self.replace(parent, index, reduce(getitem, path[:depth], wanted))
            found, is_last = _find(node, step), depth == len(path) - 1
            if is_last and found is not None and action is _Action.INSERT:
                return self.insert(node, found, reduce(getitem, path, wanted))
            if is_last and found is not None and action in (_Action.RENAME, _Action.WRAP):
                return (self.rename if action is _Action.RENAME else self.wrap)(node, found, key)
            if is_last and action is _Action.REMOVE:
                if found is not None and len(node.value) == 1 and _is_block(node):
                    return self.replace(parent, index, {} if isinstance(node, MappingNode) else [])
                return self.text if found is None else self.delete(node, found)
            if found is None:
                value = reduce(getitem, path[: depth + 1], wanted)
                return self.add(node, {step: value} if isinstance(node, MappingNode) else [value])
            node, parent, index = _child(node, found), node, found
        return self.replace(parent, index, reduce(getitem, path, wanted))

    def replace_document(self, value: Any) -> str:
        text, root = self.text, self.root
        start, end = (root.start_mark.index, self.end(root)) if root else (len(text), len(text))
        before = text[:start] if start == self.line_start(start) else text[:start].rstrip(" ") + self.newline
        lines = self.entries(value, 0) if value and isinstance(value, dict | list) else [_inline(value)]
        end = self.skip(r"[ \t]*\r?\n", self.line_end(end) if _is_block(root) else end)
        return before + self.newline.join(lines) + self.newline + text[end:]

    def replace(self, parent: Any, index: int, value: Any) -> str:
        if parent is None:
            return self.replace_document(value)
        text, node, under_key = self.text, _child(parent, index), isinstance(parent, MappingNode)
        start, end = node.start_mark.index, self.end(node)
        style = node.style if isinstance(node, ScalarNode) else None
        if parent.flow_style or (node.value and getattr(node, "flow_style", False) and type(value) is list):
            fragment = _inline(value, self.flow_quotes or style)
            if start == end:  # `{key: }` or `{key}`
                start = parent.value[index][0].end_mark.index
                end, fragment = self.skip(r" *:( +(?=[,}]))?", start), f": {fragment}"
            return text[:start] + fragment + text[end:]
        fragment = self.block(value, self.column(parent), under_key, style)
        head, line_break, rest = fragment.partition(self.newline)
        entry = self.entry_start(parent, index)
        lead = self.skip(r"\s*:", parent.value[index][0].end_mark.index) if under_key else entry + 1
        lead = self.skip(r"[ \t]+&\S+", lead)  # the anchor stays
        start = min(end, self.skip(_GAP, lead))
        if _is_block(node):
            comment = ""
        elif style in _BLOCK_STYLES:
            comment = text[self.skip(r"(!\S* +)?[|>][-+\d]*", start) : self.line_end(start)]
        elif start < end and not line_break:
            return text[:start] + head.lstrip(" ") + text[end:]
        else:
            comment = text[end : self.line_end(end)]
        comments = text[lead:start].rstrip() + comment.rstrip()
        return text[:lead] + head + comments + line_break + rest + text[self.line_end(end) :]

    def add(self, parent: Any, addition: Any) -> str:
        text = self.text
        if parent.flow_style:
            return self.add_to_flow(parent, _inline(addition, self.flow_quotes)[1:-1])
        column, last = self.column(parent), parent
        position = self.skip_inner_comments(self.line_end(self.end(parent)), column)
        before = text[:position]
        while _is_block(last):
            last = _child(last, -1)
        if self.end(last) == len(text) and getattr(last, "style", None) in _BLOCK_STYLES:
            # The line break about to follow this block scalar must not become part of it.
            start = last.start_mark.index
            before = text[:start] + re.sub(r"([|>]\d?)[-+]?", r"\1-", text[start:], count=1)
        return before + self.newline + " " * column + self.entries(addition, column)[0] + text[position:]

    def add_to_flow(self, parent: Any, entry: str) -> str:
        text = self.text
        if not parent.value:
            position = self.skip(r"[^\[{]*.", parent.start_mark.index)
            return text[:position] + entry + text[position:]
        start, end = self.entry_start(parent, -1), self.end(_child(parent, -1))
        margin, trailer = text[self.line_start(start) : start], _ENDS_LINE.match(text, end)
        if margin.strip() or not trailer:
            return f"{text[:end]}, {entry}{text[end:]}"
        line = self.newline + margin + entry + trailer[1]
        return text[:end] + ("" if trailer[1] else ",") + trailer[0] + line + text[trailer.end() :]

    def insert(self, parent: Any, index: int, value: Any) -> str:
        """Above the comments that lead up to the item, which stay its own."""
        text, start = self.text, self.entry_start(parent, index)
        position = self.line_start(start)
        margin = text[position:start]
        if parent.flow_style:
            item = _inline(value, self.flow_quotes) + ","
        else:
            item = self.entries([value], len(margin))[0]
        if margin.strip():
            gap = " " if parent.flow_style else self.newline + " " * len(margin)
            return text[:start] + item + gap + text[start:]
        floor = self.end(_child(parent, index - 1)) if index else 0
        while position and not self.cautious:
            above = self.line_start(position - 1)
            if above < floor or not text.startswith(f"{margin}#", above):
                break
            position = above
        return text[:position] + margin + item + self.newline + text[position:]

    def rename(self, parent: Any, index: int, key: Any) -> str:
        old = parent.value[index][0]
        name = _inline(key, self.flow_quotes or old.style, flow=bool(parent.flow_style))
        return self.text[: old.start_mark.index] + name + self.text[old.end_mark.index :]

    def wrap(self, parent: Any, index: int, key: Any) -> str:
        text, start, end = self.text, self.entry_start(parent, index), self.end(_child(parent, index))
        if parent.flow_style:
            return f"{text[:start]}{_inline(key, self.flow_quotes)}: [{{{text[start:end]}}}]{text[end:]}"
        indent = " " * self.indent(True, False)
        entry = re.sub(r"\n(?=[^\r\n])", f"\n{indent}  ", text[start:end])
        margin = self.newline + " " * self.column(parent) + indent
        return f"{text[:start]}{_inline(key, flow=False)}:{margin}- {entry}{text[end:]}"

    def delete(self, parent: Any, index: int) -> str:
        text, start, end = self.text, self.entry_start(parent, index), self.end(_child(parent, index))
        margin = text[self.line_start(start) : start]
        if not parent.flow_style:
            end = self.line_end(end)
            if margin.strip():  # the next entry moves up to the dash
                return text[:start] + text[end:].lstrip()
            if self.cautious:
                stop = self.skip_inner_comments(end, len(margin))
                text = text[:end] + re.sub(r"\n +#", f"\n{margin}#", text[end:stop]) + text[stop:]
        elif comma := _NEXT_COMMA.match(text, end):
            text = text[: comma.start(1)] + text[comma.end() :]
        elif index and (comma := _NEXT_COMMA.match(text, self.end(_child(parent, index - 1)))):
            text = text[: comma.start(1)] + text[comma.end() :]
            start, end = start - len(comma[1]), end - len(comma[1])
        if not margin.strip() and (trailer := _ENDS_LINE.match(text, end)):
            return text[: start - len(margin)] + text[trailer.end() :].removeprefix(self.newline)
        return text[:start] + text[end:]
