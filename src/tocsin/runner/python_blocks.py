"""Executing `function` blocks and Mage's Python blocks."""

from __future__ import annotations

import functools
import importlib
import inspect
import traceback
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from tocsin.runner import context
from tocsin.runner.channel import Message
from tocsin.runner.errors import BlockError
from tocsin.runner.outputs import Store

_MAGE_DECORATORS = ("data_loader", "transformer", "data_exporter", "custom")
_INTERVAL_KEYS = (
    "interval_start_datetime",
    "interval_end_datetime",
    "interval_seconds",
    "interval_start_datetime_previous",
)
_Function = Callable[..., Any]


def run_function(job: Message, store: Store) -> Any:
    module_name, _, attributes = job["block"]["function"].partition(":")
    function: Any = importlib.import_module(module_name)
    for attribute in attributes.split("."):
        function = getattr(function, attribute)
    keywords = {**dict.fromkeys(_INTERVAL_KEYS), **context.keywords(job, naive=False)}
    return _call(function, map(store.load, job["inputs"]), keywords)


def run_mage_block(job: Message, store: Store) -> Any:
    block = job["block"]
    inputs = [
        _as_mage_input(store.load(source)) if source["is_mage"] else store.load(source)
        for source in job["inputs"]
    ]
    namespace: dict[str, Any] = {source["block"]: value for source, value in zip(job["inputs"], inputs)}
    namespace.update((f"df_{position}", value) for position, value in enumerate(inputs, 1))
    decorated: dict[str, list[_Function]] = {name: [] for name in (*_MAGE_DECORATORS, "test", "preprocesser")}
    namespace.update((name, functools.partial(_collect, found)) for name, found in decorated.items())
    with open(block["file"], "rb") as file:
        exec(compile(file.read(), file.name, "exec", dont_inherit=True), namespace)

    if not decorated[block["type"]]:
        raise BlockError(f"{block['file']} has no function decorated with @{block['type']}")
    keywords = {**job["built_ins"]["event"], **context.keywords(job, naive=True)}
    for preprocesser in decorated["preprocesser"]:
        _call(preprocesser, inputs, keywords, by_name=False)
    value = _call(decorated[block["type"]][0], inputs, keywords, by_name=False)
    _run_tests(decorated["test"], _mage_outputs(value), keywords)
    return value


def _collect(found: list[_Function], function: _Function) -> _Function:
    found.append(function)
    return function


def _mage_outputs(value: Any) -> list[Any]:
    """To Mage, a list or tuple is that many outputs, and None is no output."""
    if value is None:
        return []
    return list(value) if type(value) in (list, tuple) else [value]


def _as_mage_input(value: Any) -> Any:
    outputs = _mage_outputs(value)
    return outputs[0] if len(outputs) == 1 else outputs


def _run_tests(tests: list[_Function], outputs: list[Any], keywords: dict[str, Any]) -> None:
    failures = []
    for test in tests:
        try:
            _call(test, outputs, keywords, by_name=False)
        except Exception as error:
            traceback.print_exception(type(error), error, _below_the_runner(error))
            failures.append(f"{test.__name__} ({str(error) or type(error).__name__})")
    if failures:
        raise BlockError(f"{len(failures)} of {len(tests)} tests failed: {', '.join(failures)}")
    if tests:
        print(f"[tocsin] {len(tests)} of {len(tests)} tests passed")


def _below_the_runner(error: Exception) -> Any:
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals is globals():
        frame = frame.tb_next
    return frame


def _call(function: _Function, inputs: Iterable[Any], keywords: dict[str, Any], by_name: bool = True) -> Any:
    """Give a function as many inputs as it has room for, and the keywords that it can take."""
    parameters = inspect.signature(function).parameters.values()
    kinds = {parameter.kind for parameter in parameters}
    positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    arguments = list(inputs if inspect.Parameter.VAR_POSITIONAL in kinds else islice(inputs, len(positional)))
    named = {p.name for p in parameters if by_name and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    taken = positional[: len(arguments)]
    takes_all = inspect.Parameter.VAR_KEYWORD in kinds
    given = {
        name: value for name, value in keywords.items() if (takes_all or name in named) and name not in taken
    }
    value = function(*arguments, **given)
    # Neither has done its work until it is consumed.
    if inspect.iscoroutine(value):
        import asyncio

        return asyncio.run(value)
    return list(value) if inspect.isgenerator(value) else value
