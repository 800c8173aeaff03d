"""Answers that stay open. One task looks for news on behalf of all, so a silent one costs nothing."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from tocsin.core.context import Context
from tocsin.model.errors import UnavailableError
from tocsin.queries import logs
from tocsin.queries.stream_watch import StreamWatch, Topic
from tocsin.server.connections import connection_limit
from tocsin.server.inputs import Id

RECHECK_SECONDS = 15  # A login expires without a write, so a silent stream's caller is checked this often.
_REST_PER_SECOND_OF_WORK = 4


@dataclass(eq=False)
class Subscription:
    topic: Topic
    stamp: Hashable = field(default_factory=object)
    has_changed: asyncio.Event = field(default_factory=asyncio.Event)
    is_due: bool = False  # Tells apart the subscriptions that share their event.

    def take(self) -> bool:
        was_due, self.is_due = self.is_due, False
        return was_due

    async def wait(self, seconds: float = RECHECK_SECONDS) -> bool:
        """Whether its topic may have changed since the last yes. The first answer is yes."""
        return await _take(self.has_changed, seconds)


class Streams:
    def __init__(self, context: Context, is_closing: Callable[[], bool]) -> None:
        self.limit = connection_limit() * 3 // 4  # The rest are for requests.
        self._context = context
        self._is_closing = is_closing
        self._subscriptions: set[Subscription] = set()
        self._task: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._rests_until = 0.0

    @contextmanager
    def subscribe(self, topic: Topic, beside: Subscription | None = None) -> Iterator[Subscription]:
        """Its news also ends the wait of the one that it is `beside`."""
        if len(self._subscriptions) >= self.limit:
            raise UnavailableError(f"the server has its limit of {self.limit:,} open streams; try again")
        subscription = Subscription(topic, has_changed=beside.has_changed if beside else asyncio.Event())
        self._subscriptions.add(subscription)
        if self._task is None or self._task.done():
            self._has_joined = asyncio.Event()
            self._task = asyncio.create_task(self._watch())
        self._has_joined.set()
        try:
            yield subscription
        finally:
            self._subscriptions.discard(subscription)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """For work that a commit causes in every stream. Together they spend a fifth of the time on it."""
        async with self._turn:
            await asyncio.sleep(self._rests_until - time.monotonic())
            began = time.monotonic()
            yield
            self._rests_until = (ended := time.monotonic()) + _REST_PER_SECOND_OF_WORK * (ended - began)

    async def _watch(self) -> None:
        pause = logs.FIRST_PAUSE_SECONDS
        with closing(StreamWatch(self._context)) as watch:
            while subscriptions := list(self._subscriptions):
                self._has_joined.clear()
                stamps, work = await run_in_threadpool(_look, watch, {each.topic for each in subscriptions})
                is_closing, had_news = self._is_closing(), False
                for each in subscriptions:
                    if is_closing or each.stamp != stamps[each.topic]:
                        each.stamp, had_news = stamps[each.topic], had_news or each.topic is not None
                        each.is_due = True
                        each.has_changed.set()
                pause = logs.next_pause(pause, had_news)
                await asyncio.sleep(_REST_PER_SECOND_OF_WORK * work)
                await _take(self._has_joined, pause)


async def _take(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    was_set = event.is_set()
    event.clear()
    return was_set


def _look(watch: StreamWatch, topics: set[Topic]) -> tuple[dict[Topic, Hashable], float]:
    began = time.thread_time()
    return watch.stamps(topics), time.thread_time() - began


def streams_of(request: Request) -> Streams:
    streams: Streams = request.app.state.streams
    return streams


async def _of_project(request: Request) -> AsyncIterator[Subscription]:
    with streams_of(request).subscribe(None) as subscription:
        yield subscription


async def _of_run(request: Request, run_id: Id) -> AsyncIterator[Subscription]:
    with streams_of(request).subscribe(run_id) as subscription:
        yield subscription


# Each lasts until its answer ends. Past the limit the request is refused.
ProjectNews = Annotated[Subscription, Depends(_of_project)]
RunNews = Annotated[Subscription, Depends(_of_run)]
