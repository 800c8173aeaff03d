"""Time in a test: pauses are skipped, and a stop in a debugger does not count."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from tocsin.core.context import Context
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.executors.in_process import InProcessExecutor
from tocsin.model.errors import TocsinError
from tocsin.model.fields import MAX_SECONDS
from tocsin.operations.local_run import Hook
from tocsin.store.runs import attempts

MAX_TRIES = 100  # Of one block, and checks of one sensor. Without their pauses, they could go on for ever.
_PAST_ANY_TIMEOUT = timedelta(seconds=MAX_SECONDS)
_LOOK_FOR_A_DEBUGGER_EVERY = timedelta(seconds=0.25)


class Pace(Hook):
    def __init__(self, context: Context, executor: InProcessExecutor) -> None:
        self.fault: Exception | None = None
        self._context = context
        self._executor = executor
        self._is_idle = False
        self._checks: Counter[tuple[int, str, int]] = Counter()
        self._is_out_of_checks = False
        self._debugged_at: datetime | None = None

    def is_over(self) -> bool:
        return self._is_idle or self.fault is not None

    def on_job(self, process: int, job: dict[str, Any]) -> dict[str, Any]:
        given = job["built_ins"]
        block, number = given["block_uuid"], given["retry"]["attempts"]
        self._checks[key := (given["pipeline_run_id"], block, number)] += 1
        self._is_out_of_checks |= self._checks[key] == MAX_TRIES
        if self._checks[key] > MAX_TRIES:
            advice = f"give it a timeout, or replace its output: outputs={{{block!r}: True}}"
            self.fault = TocsinError(
                f"the sensor '{block}' is still false after {MAX_TRIES} checks; {advice}"
            )
        elif number > MAX_TRIES:
            self.fault = TocsinError(f"block '{block}' still fails after {MAX_TRIES} attempts")
        return job

    def step(
        self, dispatcher: Dispatcher, now: datetime, step: Callable[[datetime], datetime | None]
    ) -> datetime | None:
        if self._debugged_at or self._executor.is_being_debugged():
            dispatcher.on_jump(
                now - self._debugged_at if self._debugged_at else 2 * _LOOK_FOR_A_DEBUGGER_EVERY
            )
            self._debugged_at = now
        try:
            again_at = step(now)
            if again_at != now and self._skip_a_pause(dispatcher, now):
                return now
            self._is_idle = dispatcher.idle.is_set()
            return min(filter(None, [again_at, now + _LOOK_FOR_A_DEBUGGER_EVERY]))
        except Exception as error:  # As from a patch that reaches Tocsin too. A server would try for ever.
            self.fault = self.fault or error
            dispatcher.idle.set()
            return None
        finally:
            self._executor.nudge()

    def _skip_a_pause(self, dispatcher: Dispatcher, now: datetime) -> bool:
        """Once there is nothing else to do. Timeouts come nearer by as much."""
        if (end := dispatcher.end_of_next_pause()) is None:
            return False
        with self._context.db.read() as connection:
            if attempts.count_running(connection):
                return False
        until = (
            now + _PAST_ANY_TIMEOUT
            if self._is_out_of_checks
            else min(end, dispatcher.next_deadline(now) or end)
        )
        self._is_out_of_checks = False
        dispatcher.on_jump(now - until)
        return True
