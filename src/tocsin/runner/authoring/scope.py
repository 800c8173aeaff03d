"""The variables that a function was made with.

A pipeline's function and its blocks run long after the loop that made them has ended. In plain Python
they would all see its last item.
"""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

_FOR_ITER = dis.opmap["FOR_ITER"]
_STORES = ("STORE_NAME", "STORE_GLOBAL", "STORE_DEREF")
_MISSING = object()


class Place(NamedTuple):
    file: str
    line: int


class Scope:
    def __init__(self) -> None:
        self.assigned_later: set[str] = set()  # By its loops, so their values are not known here.
        self._cells: list[tuple[str, Any, Any]] = []
        self._globals: list[tuple[str, dict[str, Any], Any]] = []

    @classmethod
    def of_loops(cls, function: Any) -> Scope:
        """What the `for` loops around the caller have assigned so far."""
        scope, names = cls(), set[str]()
        for frame in callers():
            earlier, later = _assigned_in_loops(frame)
            names |= earlier
            scope.assigned_later |= later - earlier
            known = frame.f_globals if frame.f_code.co_name == "<module>" else {}
            scope._globals += [(name, known, known[name]) for name in sorted(earlier) if name in known]
        scope._cells = [each for each in _cells_of(function, set()) if each[0] in names] if names else []
        return scope

    def at_call(self, function: Any) -> Scope:
        """With the rest of its closure as it is now, which is what a call would see."""
        scope, own = Scope(), {id(cell) for _, cell, _ in self._cells}
        scope._cells = self._cells + [each for each in _cells_of(function, set()) if id(each[1]) not in own]
        scope._globals = self._globals
        return scope

    def values(self) -> dict[str, Any]:
        return {name: value for name, _, value in reversed([*self._cells, *self._globals])}

    @contextmanager
    def restored(self) -> Iterator[None]:
        with ExitStack() as undo:
            for name, known, value in self._globals:
                if (before := known.get(name, _MISSING)) is not _MISSING:
                    undo.callback(known.__setitem__, name, before)
                known[name] = value
            for _, cell, value in self._cells:
                with suppress(ValueError):
                    undo.callback(setattr, cell, "cell_contents", cell.cell_contents)
                cell.cell_contents = value
            yield


def callers() -> Iterator[FrameType]:
    """The user's frames, from the nearest up to the module's top level or the pipeline's function."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _is_ours(frame):
        frame = frame.f_back
    while frame and not _is_ours(frame):
        yield frame
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back


def place_of_caller() -> Place:
    frame = next(callers())
    return Place(frame.f_code.co_filename, frame.f_lineno)


def _is_ours(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__package__") == __package__)


def _cells_of(function: Any, seen: set[int]) -> Iterator[tuple[str, Any, Any]]:
    """With those of the functions that it closes over."""
    if not isinstance(function, FunctionType) or id(function) in seen:
        return
    seen.add(id(function))
    yield from _cells_of(getattr(function, "__wrapped__", None), seen)
    if function.__globals__.get("__package__") == __package__:
        return
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            value = cell.cell_contents
        except ValueError:
            continue
        yield name, cell, value
        yield from _cells_of(value, seen)


def _assigned_in_loops(frame: FrameType) -> tuple[set[str], set[str]]:
    """Before and after the instruction that the frame is at."""
    loops, stores = _loops_and_stores(frame.f_code)
    at = frame.f_lasti
    start, end = next(((start, end) for start, end in loops if start < at < end), (at, at))
    return (
        {name for offset, name in stores if start < offset < at},
        {name for offset, name in stores if at < offset < end},
    )


@lru_cache(maxsize=64)
def _loops_and_stores(code: CodeType) -> tuple[list[tuple[int, int]], list[tuple[int, str]]]:
    if _FOR_ITER not in code.co_code[::2]:
        return [], []
    instructions = list(dis.get_instructions(code))
    return (
        [(each.offset, each.argval) for each in instructions if each.opcode == _FOR_ITER],
        [(each.offset, each.argval) for each in instructions if each.opname in _STORES],
    )


def names_read_by(code: CodeType) -> set[str]:
    """The globals and the enclosing functions' variables."""
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    inner = (
        names_read_by(each) - {*each.co_freevars} for each in code.co_consts if isinstance(each, CodeType)
    )
    return own.union(code.co_freevars, *inner)
