"""Reading a run's logs, whole or as they grow."""

import codecs
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import Field

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.executors.storage.bucket import StorageError
from tocsin.model.errors import NotFoundError, suggestion
from tocsin.model.run import OPEN, Attempt
from tocsin.queries.build import run_detail
from tocsin.queries.views import AttemptEnd, LogView, RunDetail, RunUpdate
from tocsin.runner.log_file import LogReader, note_of_gap
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts

PAGE_BYTES = 1024 * 1024
FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.2
_LONGEST_CHARACTER_BYTES = 4
_CUT = "\n[tocsin] From here the log keeps only its newest lines: max_log_bytes is {:,}\n"
# A poll reads every attempt. Without a rest in proportion, following a large run would slow that run down.
_ATTEMPTS_WITHOUT_A_REST = 200
_REST_SECONDS_FOR_EACH_ATTEMPT = 0.0003


@dataclass(frozen=True)
class LogChoice:
    run_id: int
    block: str | None = None
    attempt: int | None = None

    def includes(self, attempt: Attempt) -> bool:
        """A block's name also stands for its items, which are named `block:item`."""
        is_block = self.block is None or f"{attempt.block}:".startswith(f"{self.block}:")
        return is_block and self.attempt in (None, attempt.number)


_Count = Annotated[int, Field(ge=0, lt=2**62)]


class Place(NamedTuple):
    """How far one log has been followed."""

    position: _Count = 0
    limit: _Count | None = None
    undecoded: tuple[Annotated[int, Field(ge=0, le=255)], ...] = ()  # The start of a character.
    was_unreadable: bool = False


class Places(NamedTuple):
    checksum: int  # Of the attempts that they belong to.
    logs: list[Place | None]  # In the attempts' order. None for one that is read to its end.


def chosen_attempts(context: Context, choice: LogChoice) -> list[Attempt]:
    with context.db.read() as connection:
        return list(filter(choice.includes, _attempts(connection, choice)))


def read_page(
    context: Context, choice: LogChoice, start: tuple[int, int], limit: int
) -> tuple[list[LogView], tuple[int, int] | None]:
    """Logs from `start`, an attempt's position and a byte in its log, and where the next page starts."""
    chosen = chosen_attempts(context, choice)
    items: list[LogView] = []
    (position, offset), capacity = start, PAGE_BYTES
    while position < len(chosen):
        if len(items) >= limit or capacity < _LONGEST_CHARACTER_BYTES:
            return items, (position, offset)
        view, size, is_all = _read(context, chosen[position], offset, capacity)
        items.append(view)
        capacity -= size
        position, offset = (position + 1, 0) if is_all else (position, offset + size)
    return items, None


class Follower:
    """Each `poll` gives new log text, attempts' ends, and the run if it has changed. Its end comes last."""

    def __init__(
        self, context: Context, choice: LogChoice, since_retry: bool = False, with_event: bool = True
    ) -> None:
        self._with_event = with_event
        self._since_retry = since_retry
        self.is_done = False
        self.is_behind = False  # The last poll left something for the next.
        self._context = context
        self._choice = choice
        self._logs: dict[tuple[str, int], _FollowedLog | None] = {}  # None once one is read to its end.
        self._last: RunDetail | None = None
        self._rests_until = 0.0

    @property
    def pause(self) -> float:
        """The least time until the next poll."""
        return max(FIRST_PAUSE_SECONDS, self._rests_until - time.monotonic())

    def poll(self) -> list[LogView | AttemptEnd | RunUpdate]:
        self.is_behind = True
        if time.monotonic() < self._rests_until:
            return []
        # The run is read first: an attempt that it shows as ended has a complete log.
        with self._context.db.read() as connection:
            tried = _attempts(connection, self._choice)
            run = require_run(connection, self._choice.run_id, self._with_event)
            detail = run_detail(connection, run, tried)
        news: list[LogView | AttemptEnd | RunUpdate] = [*self._read_on(tried, detail.started_at)]
        if self.is_behind:
            return news
        rest = (len(tried) - _ATTEMPTS_WITHOUT_A_REST) * _REST_SECONDS_FOR_EACH_ATTEMPT
        self._rests_until = time.monotonic() + rest
        if detail != self._last:
            news.append(RunUpdate(run=detail))
        self._last, self.is_done = detail, detail.status.ended
        return news

    @property
    def places(self) -> Places:
        return Places(_checksum(self._logs), [log.place if log else None for log in self._logs.values()])

    def poll_logs(self, places: Places | None) -> tuple[list[LogView | AttemptEnd], bool]:
        """Go on from another follower's places, without the run. And whether it had to begin at the start."""
        with self._context.db.read() as connection:
            run = require_run(connection, self._choice.run_id, with_event=False)
            tried = _attempts(connection, self._choice)
        known = list(filter(self._choice.includes, tried))[: len(places.logs) if places else 0]
        keys = [(each.block, each.number) for each in known]
        # A clock that was set back can put a new attempt before the known ones.
        if places and len(keys) == len(places.logs) and _checksum(keys) == places.checksum:
            for key, attempt, place in zip(keys, known, places.logs, strict=True):
                self._logs[key] = place and _FollowedLog(self._context, attempt, place)
        is_from_start = not self._logs
        news = self._read_on(tried, run.started_at)
        self.is_done = run.status.ended and not self.is_behind
        return news, is_from_start

    def _read_on(self, tried: list[Attempt], run_started_at: datetime | None) -> list[LogView | AttemptEnd]:
        news: list[LogView | AttemptEnd] = []
        capacity, self.is_behind = PAGE_BYTES, True
        for attempt in filter(self._choice.includes, tried):
            key = (attempt.block, attempt.number)
            if key not in self._logs:
                self._logs[key] = _FollowedLog(self._context, attempt, Place())
            if (log := self._logs[key]) is None:
                continue
            if self._since_retry and (run_started_at is None or attempt.started_at < run_started_at):
                continue
            text, size, is_all = log.next(attempt, capacity)
            news += [LogView(block=attempt.block, attempt=attempt.number, text=text)] if text else []
            capacity -= size
            if not is_all:
                return news
            if attempt.status not in OPEN:
                self._logs[key] = None
                news.append(AttemptEnd.model_validate(vars(attempt)))
        self.is_behind = False
        return news


def _checksum(keys: Iterable[tuple[str, int]]) -> int:
    return zlib.crc32(repr(list(keys)).encode())


class _FollowedLog:
    def __init__(self, context: Context, attempt: Attempt, place: Place) -> None:
        self._attempt = attempt
        self._reader = LogReader(
            lambda offset, size: context.files.read_log(self._attempt, offset, size),
            place.position,
            place.limit,
        )
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._decoder.setstate((bytes(place.undecoded), 0))
        self._was_unreadable = place.was_unreadable

    @property
    def place(self) -> Place:
        undecoded = tuple(self._decoder.getstate()[0])
        return Place(self._reader.position, self._reader.limit, undecoded, self._was_unreadable)

    def next(self, attempt: Attempt, capacity: int) -> tuple[str, int, bool]:
        """New text, the bytes that it took, and whether that is all so far."""
        self._attempt, was_cut = attempt, self._reader.limit is not None
        try:
            left_out, data, is_all = self._reader.next(capacity)
        except StorageError as error:  # It is said once. The run's end still arrives.
            text, self._was_unreadable = "" if self._was_unreadable else f"[tocsin] {error}\n", True
            return text, 0, True
        size, limit = len(data), self._reader.limit
        if limit and left_out:
            data = note_of_gap(left_out, limit) + data
        elif limit and not was_cut:
            data = _CUT.format(limit).encode() + data
        return self._decoder.decode(data, is_all and attempt.status not in OPEN), size, is_all


def next_pause(pause: float, had_news: bool) -> float:
    """How long a follower waits before it looks again: briefly while things happen."""
    return FIRST_PAUSE_SECONDS if had_news else min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _attempts(connection: Connection, choice: LogChoice) -> list[Attempt]:
    run = require_run(connection, choice.run_id, with_event=False)
    tried = attempts.of_run(connection, run.id)
    blocks = {*pipelines.graph(connection, run.graph_id).by_name, *(attempt.block for attempt in tried)}
    if choice.block is not None and choice.block not in blocks:
        raise NotFoundError(
            f"block: run {run.id} has no block {choice.block!r:.100}{suggestion(choice.block, blocks)}"
        )
    return tried


def _read(context: Context, attempt: Attempt, offset: int, limit: int) -> tuple[LogView, int, bool]:
    """Whole characters within `limit` bytes, the bytes that they took, and whether that is all so far."""
    data = context.files.read_log(attempt, offset, limit)
    is_all = len(data) < limit
    text, size = codecs.utf_8_decode(data, "replace", is_all and attempt.status not in OPEN)
    return LogView(block=attempt.block, attempt=attempt.number, text=text), size, is_all
