"""Executing one run in the calling process's own engine, for when no server is running."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tocsin.core import run_lifecycle
from tocsin.core.context import Context
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.loop import Loop
from tocsin.executors.registry import open_executor
from tocsin.model.requests import RunRequest
from tocsin.model.run import Run
from tocsin.operations import runs
from tocsin.project.server_file import is_served
from tocsin.store.runs import attempts, claims


@contextmanager
def solo_run(context: Context, request: RunRequest) -> Iterator[Run]:
    """No trigger fires and no alert is sent. Leaving waits for the children that the run did not wait for."""
    context.sends_alerts = False
    executor = open_executor(
        context.root, lambda: context.settings, context.files, context.wakeups.dispatcher.set
    )
    lease = Lease(context, is_server=False)
    keeper = Loop("lease keeper", lease.step, context.clock, context.wakeups.lease)
    try:
        lease.begin()
        keeper.start()
        _free_slots_of_a_dead_server(context)
        ProjectSync(context, with_triggers=False).load_all(context.clock())
        run = runs.start_manual(context, request)
        dispatcher = Dispatcher(context, executor, lease, only_run=run.id)
        loop = Loop("dispatcher", dispatcher.step, context.clock, context.wakeups.dispatcher)

        def is_news(record: logging.LogRecord) -> bool:
            """The caller reports its own run's end. That of a child it may never see."""
            return not record.getMessage().startswith(f"Run {run.id} of ")

        run_lifecycle.log.addFilter(is_news)
        loop.start()
        try:
            yield run
            dispatcher.idle.wait()
        except BaseException:
            runs.abort(context, run.id)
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


def _free_slots_of_a_dead_server(context: Context) -> None:
    """Its runs wait for the next server, but its blocks are dead and must not keep their pools full."""
    with context.db.write() as connection:
        if context.db.file and is_served(context.db.file):
            return
        for run_id in claims.orphans(connection, context.judging_time(connection)):
            attempts.interrupt(connection, run_id, context.clock())
