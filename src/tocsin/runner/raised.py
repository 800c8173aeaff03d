"""What an exception that ends a block means: a skip, a failure for good, or one that is worth a retry."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence

from tocsin.runner import ending
from tocsin.runner.channel import Message
from tocsin.runner.errors import CommandError, Fail, Skip


def asked_for(error: BaseException) -> Skip | Fail | None:
    """Also from within a group, as asyncio's TaskGroup raises. A skip hides no other error there."""
    leaves = _leaves(error)
    skips = [each for each in leaves if isinstance(each, Skip)]
    if len(skips) == len(leaves):
        return skips[0]
    return next((each for each in leaves if isinstance(each, Fail)), None)


def reason_of(wish: Skip | Fail) -> str:
    return str(wish).strip() or "no reason was given"


def summary_of(error: BaseException, retry_on: Sequence[str | int] | None) -> Message:
    if wish := asked_for(error):
        return {"is_skipped": True} if isinstance(wish, Skip) else {"is_final": True}
    if not retry_on:
        return {}
    if any(_is_named(each, cause) for each in _leaves(error) for cause in retry_on):
        return {"is_retryable": True}
    ending.note(f"[tocsin] This is not retried: retry_on names only {', '.join(map(str, retry_on))}.")
    return {}


def _leaves(error: BaseException) -> list[BaseException]:
    if not any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return [error]
    return [leaf for each in getattr(error, "exceptions", ()) for leaf in _leaves(each)] or [error]


def _is_named(error: BaseException, cause: str | int) -> bool:
    if isinstance(cause, int):
        code = error.code if isinstance(error, (CommandError, SystemExit)) else None
        return cause == (128 - code if isinstance(code, int) and code < 0 else code)  # As a shell counts.
    kinds = type(error).__mro__
    names = (
        name
        for kind in kinds
        for name in (kind.__name__, kind.__qualname__, f"{kind.__module__}.{kind.__qualname__}")
    )
    return cause in names or _loaded(cause) in kinds


def _loaded(name: str) -> object:
    """For another name of the class, such as `requests.Timeout` or `IOError`. Nothing is imported for it."""
    first, *rest = name.split(".")
    found = sys.modules.get(first) if rest else getattr(builtins, first, None)
    try:
        for part in rest:
            found = getattr(found, part)
    except Exception:  # A module may compute its attributes.
        return None
    return found
