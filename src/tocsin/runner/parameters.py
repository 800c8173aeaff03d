"""Calling a block's function: which value each of its parameters gets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

_P = inspect.Parameter
_POSITIONAL = (_P.POSITIONAL_ONLY, _P.POSITIONAL_OR_KEYWORD)
Output = tuple[str, Callable[[], Any]]  # An upstream's name, and a way to load what it returned.


def call_by_name(
    function: Callable[..., Any], outputs: Sequence[Output], values: dict[str, Any], declared: Collection[str]
) -> Any:
    """Names decide first: a `declared` one gets its value, and an upstream's gets its output.

    The other outputs fill the other positional parameters, in order. The other values fill what is left.
    """
    parameters = inspect.signature(function).parameters.values()
    kinds = {each.kind for each in parameters}
    names = {each.name for each in parameters if each.kind not in (_P.VAR_POSITIONAL, _P.VAR_KEYWORD)}
    positional = [each for each in parameters if each.kind in _POSITIONAL]
    given = {name: load() for name, load in outputs if name in names and name not in declared}
    spare = iter([load for name, load in outputs if name not in given])
    unfilled = [each.name for each in positional if each.name not in declared and each.name not in given]
    given |= {name: load() for name, load in zip(unfilled, spare)}
    rest = [load() for load in spare] if _P.VAR_POSITIONAL in kinds else []
    keywords = {name: value for name, value in values.items() if name in names or _P.VAR_KEYWORD in kinds}
    keywords |= given
    # A decorator's wrapper may expect outputs by position, and variables by keyword.
    by_position = [rest or each.name in given or each.kind is _P.POSITIONAL_ONLY for each in positional]
    arguments = []
    for place, each in enumerate(positional):
        if not any(by_position[place:]):
            break
        if each.name not in keywords and each.default is _P.empty:
            raise TypeError(f"the function is missing 1 required positional argument: '{each.name}'")
        arguments.append(keywords.pop(each.name, each.default))
    return finished(function(*arguments, *rest, **keywords))


def takes(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(each.name == name or each.kind is _P.VAR_KEYWORD for each in parameters)


def call_as_mage(function: Callable[..., Any], inputs: Sequence[Any], values: dict[str, Any]) -> Any:
    """As many inputs as it has room for, and the values only through `**kwargs`."""
    parameters = inspect.signature(function).parameters.values()
    kinds = {each.kind for each in parameters}
    taken = [each.name for each in parameters if each.kind in _POSITIONAL][: len(inputs)]
    keywords = {name: value for name, value in values.items() if name not in taken}
    arguments = inputs if _P.VAR_POSITIONAL in kinds else inputs[: len(taken)]
    return finished(function(*arguments, **(keywords if _P.VAR_KEYWORD in kinds else {})))


def finished(value: Any) -> Any:
    """A coroutine or a generator has not done its work until it is consumed."""
    if inspect.iscoroutine(value) or inspect.isasyncgen(value):
        import asyncio

        value = asyncio.run(_awaited(value))
    return list(value) if inspect.isgenerator(value) else value


async def _awaited(value: Any) -> Any:
    while inspect.iscoroutine(value):
        value = await value
    return [each async for each in value] if inspect.isasyncgen(value) else value
