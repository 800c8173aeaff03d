"""The start of any value, as masked text.

It calls no method that a project's class defines. A `__repr__` or an `__iter__` could hang, run a query or
use the value up, and none can be stopped halfway.
"""

from __future__ import annotations

import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import partial
from types import MemberDescriptorType
from typing import Any

from tocsin.runner import masking
from tocsin.runner.secret_values import is_secret_field, without_passwords

CUT = "…"
STARS = "***"
_PASSWORD_MARGIN = 1024  # A password in an address is known by what follows it.
_LONGEST_NAME = 200
_LONGEST_INT_BITS = 4096
_DEEPEST = 8
_LINE_WIDTH = 80
_SIZED: tuple[Any, ...] = (str, bytes, bytearray, dict, list, tuple, set, frozenset, deque)
_BRACKETS: dict[Any, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}
_SCALAR_MODULES = {"datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid", "zoneinfo"}
_PANDAS_SCALARS = ("Timestamp", "Timedelta", "Period", "Interval")
_Part = Callable[[int], str]  # It takes its depth.


def is_a(value: Any, library: str, *names: str) -> bool:
    """It imports nothing: whoever has such a value has its library."""
    kinds = vars(sys.modules[library]) if sys.modules.get(library) else {}
    return any(name in kinds and issubclass(type(value), kinds[name]) for name in names)


def type_name(value: Any) -> str:
    kind = type(value)
    package = str(kind.__module__).partition(".")[0]
    return (kind.__name__ if package == "builtins" else f"{package}.{kind.__name__}")[:_LONGEST_NAME]


def masked_start(text: str, length: int) -> tuple[str, bool]:
    """At most `length` characters, and whether there is more. Masked first, so no cut splits a secret."""
    window = str.__getitem__(text, slice(length + 2 * _PASSWORD_MARGIN + masking.known.longest()))
    is_all = len(window) == str.__len__(text)
    data = masking.MaskedStream(masking.known).feed(window.encode(errors="backslashreplace"), is_all)
    shown = without_passwords(data.decode(errors="replace"))
    end = length if is_all else max(0, min(length, len(shown) - _PASSWORD_MARGIN))
    return shown[:end], not is_all or len(shown) > end


class Writer:
    """Every step uses up room, so its work is bounded as its text is."""

    def __init__(self, room: int, is_one_line: bool = False) -> None:
        self.is_cut = False
        self._room = room
        self._is_one_line = is_one_line

    @staticmethod
    def length_of(value: Any) -> int | None:
        return next((kind.__len__(value) for kind in _SIZED if issubclass(type(value), kind)), None)

    def whole(self, value: Any) -> str:
        """Text stands without quotes when it is all that is shown."""
        return self._text(value) if issubclass(type(value), str) else self._value(value, 0)

    def _value(self, value: Any, depth: int) -> str:
        kind = type(value)
        if issubclass(kind, Enum):
            return self._text(f"{kind.__name__}.{_attributes(value).get('_name_')}")
        if issubclass(kind, str):
            return self._text(value, repr)
        if issubclass(kind, (bytes, bytearray)):
            return self._bytes(memoryview(value))
        if (scalar := _scalar(value)) is not None:
            return self._text(scalar)
        if depth >= _DEEPEST:
            return self._cut()
        if issubclass(kind, dict):
            pairs = OrderedDict.items(value) if issubclass(kind, OrderedDict) else dict.items(value)
            return self._listed("{", (partial(self._entry, *pair) for pair in pairs), "}", depth)
        if issubclass(kind, tuple) and type(names := _of_class(kind, "_fields")) is tuple:
            return self._object(kind, zip(names, tuple.__iter__(value)), depth)
        for base, brackets in _BRACKETS.items():
            if issubclass(kind, base):
                return self._items(brackets[0], base.__iter__(value), brackets[1], depth)
        return self._of_library(value, depth) or self._object(kind, _public_attributes(value), depth)

    def _of_library(self, value: Any, depth: int) -> str | None:
        if is_a(value, "numpy", "ndarray"):
            array = sys.modules["numpy"].asarray(value) if type(value).__module__[:5] != "numpy" else value
            listed = self._items("[", array if array.ndim else [array.item()], "]", depth)
            return listed if depth else f"{listed}\nshape {array.shape}, dtype {self._text(array.dtype.name)}"
        if is_a(value, "numpy", "void") and value.dtype.names:
            return self._value(dict(zip(value.dtype.names, value)), depth)
        if is_a(value, "pyarrow", "Scalar"):
            return self._value(of_arrow(value), depth)
        if is_a(value, "pyarrow", "Array", "ChunkedArray") or is_a(value, "pandas", "Series", "Index"):
            return self._items("[", value, "]", depth)
        if is_a(value, "polars", "Series"):
            return self._items("[", (of_polars(value, row) for row in range(len(value))), "]", depth)
        is_frame = is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")
        if is_frame or is_a(value, "pyarrow", "Table", "RecordBatch"):
            return self._text("<{}: {:,} rows, {:,} columns>".format(type_name(value), *value.shape))
        return None

    def _entry(self, key: Any, value: Any, depth: int) -> str:
        return f"{self._value(key, depth)}: {self._under(key, value, depth)}"

    def _attribute(self, name: str, value: Any, depth: int) -> str:
        return f"{self._text(name)}={self._under(name, value, depth)}"

    def _under(self, key: Any, value: Any, depth: int) -> str:
        is_hidden = names_a_secret(key) and value is not None and type(value) is not bool
        return self._text(STARS) if is_hidden else self._value(value, depth)

    def _object(self, kind: type, attributes: Iterable[tuple[str, Any]], depth: int) -> str:
        name = self._text(kind.__name__)
        listed = self._listed(
            f"{name}(", (partial(self._attribute, *each) for each in attributes), ")", depth
        )
        return f"<{name}>" if listed == f"{name}()" else listed

    def _items(self, opening: str, values: Iterable[Any], closing: str, depth: int) -> str:
        return self._listed(opening, (partial(self._value, each) for each in values), closing, depth)

    def _listed(self, opening: str, parts: Iterable[_Part], closing: str, depth: int) -> str:
        self._room -= 2
        shown = []
        for part in parts:
            if self._room <= 0:
                shown.append(self._cut())
                break
            self._room -= 2 if self._is_one_line else 2 + 2 * depth  # Its comma, and its indent.
            shown.append(part(depth + 1))
        line = ", ".join(shown)
        if self._is_one_line or (len(line) <= _LINE_WIDTH and "\n" not in line):
            return f"{opening}{line}{closing}"
        return "\n  ".join([opening, *",\n".join(shown).split("\n")]) + f"\n{closing}"

    def _text(self, text: str, quoted: Callable[[str], str] = str) -> str:
        start, has_more = masked_start(text, max(0, self._room))
        self._room -= len(shown := quoted(start))
        return shown + self._cut() if has_more else shown

    def _bytes(self, data: memoryview) -> str:
        size = max(0, self._room) + 2 * _PASSWORD_MARGIN + masking.known.longest() + 1
        return self._text(repr(bytes(data[:size])))  # A secret's spellings include this one.

    def _cut(self) -> str:
        self.is_cut = True
        return CUT


def names_a_secret(key: Any) -> bool:
    return issubclass(type(key), str) and is_secret_field(str.__getitem__(key, slice(-_LONGEST_NAME, None)))


def of_arrow(scalar: Any) -> Any:
    """A list stays Arrow's, since converting it would convert all of its items."""
    if not scalar.is_valid:
        return None
    if is_a(scalar, "pyarrow", "MapScalar"):
        return dict(map(_arrow_pair, scalar.values[:_LONGEST_NAME]))
    if is_a(scalar, "pyarrow", "ListScalar"):
        return scalar.values
    if is_a(scalar, "pyarrow", "StructScalar"):
        return dict(scalar.items())
    if is_a(scalar, "pyarrow", "DictionaryScalar"):
        return of_arrow(scalar.value)
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):  # Nanoseconds, or a year that Python lacks.
        return scalar.cast("string").as_py()


def _arrow_pair(entry: Any) -> tuple[Any, Any]:
    return entry[0].as_py(), entry[1]


def of_polars(series: Any, row: int) -> Any:
    """Polars would convert all that is in a struct, lists included."""
    if not is_a(series.dtype, "polars", "Struct") or (one := series.slice(row, 1)).null_count():
        return series[row]
    return {name: of_polars(one.struct.field(name), 0) for name in one.struct.fields[:_LONGEST_NAME]}


def _scalar(value: Any) -> str | None:
    kind = type(value)
    if value is None or kind in (bool, complex, range):
        return repr(value)
    if issubclass(kind, float):
        return float.__repr__(value)
    if issubclass(kind, int):
        bits = int.bit_length(value)
        return int.__repr__(value) if bits <= _LONGEST_INT_BITS else f"<an int of {bits:,} bits>"
    package = str(kind.__module__).partition(".")[0]
    is_known = (
        package in _SCALAR_MODULES
        or (package == "numpy" and is_a(value, "numpy", "generic") and not value.dtype.names)
        or (package == "pandas" and kind.__name__ in (*_PANDAS_SCALARS, "NAType", "NaTType"))
    )
    if not is_known and is_a(value, "datetime", "date"):  # Such as pendulum's.
        base = sys.modules["datetime"].datetime if is_a(value, "datetime", "datetime") else None
        return str(base.isoformat(value, " ") if base else sys.modules["datetime"].date.isoformat(value))
    return str(value) if is_known else None


def _of_class(kind: type, name: str) -> Any:
    return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)


def _attributes(value: Any) -> dict[Any, Any]:
    getter = _of_class(type(value), "__dict__")
    is_builtin = type(getter).__name__ in ("getset_descriptor", "member_descriptor")
    found = getter.__get__(value) if is_builtin else None
    return found if type(found) is dict else {}


def _public_attributes(value: Any) -> Iterator[tuple[str, Any]]:
    """Without those that a dataclass or a pydantic model keeps out of its `repr`."""
    kind = type(value)
    fields = _of_class(kind, "__dataclass_fields__") or _of_class(kind, "__pydantic_fields__") or {}

    def is_public(name: Any) -> bool:
        return type(name) is str and name[:1] != "_" and getattr(fields.get(name), "repr", True)

    yield from (pair for pair in _attributes(value).items() if is_public(pair[0]))
    for each in kind.__mro__:
        for name, slot in vars(each).items() if "__slots__" in vars(each) else ():
            if type(slot) is MemberDescriptorType and is_public(name):
                try:
                    yield name, slot.__get__(value)
                except AttributeError:
                    continue
