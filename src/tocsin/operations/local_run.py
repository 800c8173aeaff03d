"""Executing one run in the calling process's own engine: with no server, with scratch state, or in a test."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, cast

from tocsin.core import run_lifecycle
from tocsin.core.context import Context
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.loop import Loop
from tocsin.executors.protocol import Asked, Event, Executor
from tocsin.executors.registry import open_executor
from tocsin.model.access import ADMIN
from tocsin.model.requests import RunRequest
from tocsin.model.run import Run
from tocsin.operations import runs
from tocsin.project.server_file import is_served
from tocsin.store.runs import attempts, claims


class Hook:
    """A caller's say in how a run goes. The dispatcher's thread calls it, outside any transaction."""

    def on_job(self, process: int, job: dict[str, Any]) -> dict[str, Any]:
        return job

    def on_events(self, events: list[Event]) -> list[Event]:
        return events

    def answer(self, asked: Asked) -> dict[str, Any] | None:
        """In place of the dispatcher."""
        return None

    def step(
        self, dispatcher: Dispatcher, now: datetime, step: Callable[[datetime], datetime | None]
    ) -> datetime | None:
        return step(now)


@contextmanager
def solo_run(
    context: Context, request: RunRequest, hooks: Sequence[Hook] = (), actor: str = ADMIN
) -> Iterator[Run]:
    """With the project's own database."""

    def start() -> Run:
        _free_slots_of_a_dead_server(context)
        ProjectSync(context, with_triggers=False).load_all(context.clock(), wanted=request.pipeline)
        return runs.start_manual(context, request, actor=actor)

    executor = open_executor(
        context.root, lambda: context.settings, context.files, context.wakeups.dispatcher.set
    )
    with executing(context, executor, Lease(context, is_server=False), start, hooks, actor) as run:
        yield run


@contextmanager
def executing(
    context: Context,
    executor: Executor,
    lease: Lease,
    start: Callable[[], Run],
    hooks: Sequence[Hook],
    actor: str = ADMIN,
) -> Iterator[Run]:
    """No trigger fires and no alert is sent. Leaving waits for the children that the run did not wait for."""
    context.sends_alerts = False
    keeper = Loop("lease keeper", lease.step, context.clock, context.wakeups.lease)
    try:
        lease.begin()
        keeper.start()
        run = start()
        dispatcher = Dispatcher(context, cast(Executor, _Hooked(executor, hooks)), lease, only_run=run.id)
        loop = Loop("dispatcher", _stepping(dispatcher, hooks), context.clock, context.wakeups.dispatcher)

        def is_news(record: logging.LogRecord) -> bool:
            """The caller reports its own run's end. That of a child it may never see."""
            return not record.getMessage().startswith(f"Run {run.id} of ")

        run_lifecycle.log.addFilter(is_news)
        loop.start()
        try:
            yield run
            dispatcher.idle.wait()
        except BaseException:
            runs.abort(context, run.id, actor)
            dispatcher.wake()
            dispatcher.idle.wait()
            raise
        finally:
            loop.stop()
            run_lifecycle.log.removeFilter(is_news)
    finally:
        executor.close()
        keeper.stop()
        lease.end()


def _stepping(dispatcher: Dispatcher, hooks: Sequence[Hook]) -> Callable[[datetime], datetime | None]:
    if not hooks:
        return dispatcher.step
    inner = _stepping(dispatcher, hooks[1:])
    return lambda now: hooks[0].step(dispatcher, now, inner)


class _Hooked:
    def __init__(self, executor: Executor, hooks: Sequence[Hook]) -> None:
        self._executor = executor
        self._hooks = hooks

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        for hook in self._hooks:
            job = hook.on_job(process, job)
        self._executor.run(process, job, log_file)

    def take_events(self) -> list[Event]:
        events = [each for each in self._executor.take_events() if not self._is_answered(each)]
        for hook in self._hooks:
            events = hook.on_events(events)
        return events

    def _is_answered(self, event: Event) -> bool:
        for hook in self._hooks:
            if isinstance(event, Asked) and (answer := hook.answer(event)) is not None:
                self._executor.reply(event.process, event.call, answer)
                return True
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)


def _free_slots_of_a_dead_server(context: Context) -> None:
    """Its runs wait for the next server, but its blocks are dead and must not keep their pools full."""
    with context.db.write() as connection:
        if context.db.file and is_served(context.db.file):
            return
        for run_id in claims.orphans(connection, context.judging_time(connection)):
            attempts.interrupt(connection, run_id, context.clock(), keeps_approvals=True)
