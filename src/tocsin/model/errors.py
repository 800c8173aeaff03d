"""What can go wrong, in words that a person can act on."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, NamedTuple

from tocsin.model.reasons import Kind, mention

KeyPath = tuple[str | int, ...]
Severity = Literal["error", "warning"]

_COMPARE_ALL_UP_TO = 100
_NEIGHBOURS = 10


class Fault(NamedTuple):
    """Something wrong at one place in a document or request."""

    path: KeyPath
    message: str
    severity: Severity = "error"

    @property
    def field(self) -> str:
        return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path).lstrip(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


@dataclass(frozen=True)
class Problem:
    """A fault, located in a project's file."""

    file: str
    line: int | None
    field: str
    message: str
    severity: Severity = "error"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(part for part in (place, self.field, self.message) if part)


def error_text(problems: Iterable[Problem]) -> str | None:
    return "\n".join(str(problem) for problem in problems if problem.severity == "error") or None


def suggestion(word: object, choices: Iterable[str]) -> str:
    """The tail of a message that offers the nearest valid spelling, if one is near."""
    return f"; did you mean '{near}'?" if (near := _nearest(word, choices)) else ""


def _nearest(word: object, choices: Iterable[str]) -> str | None:
    by_lowercase = {choice.lower(): choice for choice in choices}
    typed = str(word)[:100].lower()
    nearest = get_close_matches(typed, _shortlist(typed, list(by_lowercase)), n=1)
    return by_lowercase[nearest[0]] if nearest else None


def no_such_pool(name: str, known: Iterable[str]) -> str:
    return f"no pool is named '{name}'{suggestion(name, known) or '; add it to pools in tocsin.yaml'}"


def no_such_pipeline(name: str, known: Iterable[str]) -> str:
    """Always in these words: they must not tell a hidden one from a missing one."""
    hint = mention(Kind.SUGGESTION, near) if (near := _nearest(name, known)) else ""
    return f"no pipeline is named {name!r:.100}" + hint


def _shortlist(typed: str, choices: list[str]) -> list[str]:
    """Comparing is slow. Among many, a slip leaves a word next to its target from one end or the other."""
    if len(choices) <= _COMPARE_ALL_UP_TO:
        return choices
    near = []
    for step in (1, -1):
        ordered = sorted(choice[::step] for choice in choices)
        place = bisect(ordered, typed[::step])
        near += [choice[::step] for choice in ordered[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]]
    return near


class TocsinError(Exception):
    """A refusal whose message is meant for the user."""


class InvalidError(TocsinError):
    """The input is wrong."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults

    @classmethod
    def at(cls, field: str, message: str) -> "InvalidError":
        return cls([Fault((field,), message)])


class UnauthorizedError(TocsinError):
    """The token is missing or wrong."""


class ForbiddenError(TocsinError):
    """The caller is known, and may not do this."""


class TooManyAttemptsError(TocsinError):
    """A password may not be tried just now."""

    def __init__(self, wait_seconds: int) -> None:
        super().__init__(f"too many login attempts; try again in {wait_seconds} s")
        self.wait_seconds = wait_seconds


class NotFoundError(TocsinError):
    """No such thing."""


class ConflictError(TocsinError):
    """The input is fine, but the present state does not allow it."""


class QueueFullError(TocsinError):
    """Too many runs are waiting; the same request may succeed later."""


class UnavailableError(TocsinError):
    """The database cannot be used; nothing was stored."""
