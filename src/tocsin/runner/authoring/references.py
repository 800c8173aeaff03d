"""What stands for a value while a graph is drawn, and finding those among a call's arguments."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NoReturn


class DefinitionError(Exception):
    """A pipeline is written in a way that Tocsin cannot follow. The message says what to write."""


_TESTS = "To branch on it, write `load.with_options(when={0})(...)`, or `when={{{0}: False}}`"
_LOOPS = "To run a block for each item, write `load.map({0})`; to take one, write `{0}[0]`"
_COMPUTES = "Pass it to a block, and use it there"
_COMPARES = "To branch on its value, write `load.with_options(when={{{0}: value}})(...)`"
_OPERATORS = (
    "ne lt le gt ge add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow "
    "and rand or ror xor rxor neg abs invert round int float index str format bytes fspath len contains "
    "call setitem enter await"
)


class Reference:
    """A value that exists only in a run. Its own attributes have names that no user's value would."""

    def __init__(self, source: Any, example: str, what: str, path: tuple[Any, ...] = ()) -> None:
        self._source_ = source  # A call, or a parameter's name.
        self._example_ = example
        self._what_ = what
        self._path_ = path

    def _refuse_(self, advice: str) -> NoReturn:
        raise DefinitionError(
            f"{self._what_} has no value yet: the pipeline's function only draws the graph. "
            + advice.format(self._example_)
        )

    def __getitem__(self, key: Any) -> Reference:
        if isinstance(key, Reference):
            key._refuse_(_COMPUTES)
        return Reference(self._source_, self._example_, self._what_, (*self._path_, key))

    def __bool__(self) -> bool:
        self._refuse_(_TESTS)

    def __eq__(self, other: object) -> bool:
        self._refuse_(_COMPARES)

    def __iter__(self) -> NoReturn:
        self._refuse_(_LOOPS)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse_(_COMPUTES)

    def __repr__(self) -> str:
        return f"<{self._what_}>"

    def __deepcopy__(self, _: object) -> Reference:
        return self

    def __rshift__(self, later: Any) -> Any:
        _order(self, later)
        return later

    def __rrshift__(self, earlier: Any) -> Reference:
        _order(earlier, self)
        return self

    __hash__ = object.__hash__


for _operator in _OPERATORS.split():
    setattr(Reference, f"__{_operator}__", lambda self, *_, **__: self._refuse_(_COMPUTES))


def _order(earlier: Any, later: Any) -> None:
    for each in outputs_in(later, ">>"):
        each._source_.follow(outputs_in(earlier, ">>"))


def is_output(value: Any) -> bool:
    return isinstance(value, Reference) and not isinstance(value._source_, str)


def outputs_in(value: Any, key: str) -> list[Reference]:
    found = list(value) if isinstance(value, (list, tuple, set)) else [] if value is None else [value]
    if not all(map(is_output, found)):
        raise DefinitionError(
            f"{key} takes what a block's call returned, as in `extract()`, or a list of those"
        )
    return found


def replaced(value: Any, replace: Callable[[Reference], Any]) -> Any:
    """A copy of the lists, tuples and dicts in it, with each reference replaced, in a fixed order."""
    if isinstance(value, Reference):
        return replace(value)
    if type(value) in (list, tuple):
        return type(value)(replaced(each, replace) for each in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(replaced(each, replace) for each in value)
    if isinstance(value, dict):
        _refuse_any(value, "the key of a dict")
        same = copy.copy(value)
        for key, each in value.items():
            same[key] = replaced(each, replace)
        return same
    if isinstance(value, (set, frozenset)):
        _refuse_any(value, "a set")
        return copy.copy(value)
    if not isinstance(value, type) and isinstance(fields := getattr(value, "__dict__", None), dict):
        _refuse_any(fields.values(), f"a {type(value).__name__}")
    return value


def _refuse_any(values: Any, holder: str) -> None:
    for each in values:
        if isinstance(each, Reference):
            each._refuse_(f"It cannot go into {holder}: pass it as it is, or in a list or a dict")
