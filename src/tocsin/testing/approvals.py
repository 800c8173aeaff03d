"""Approval blocks in a test, where `outputs` stands in for the person."""

from collections.abc import Callable
from datetime import datetime

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.model.approval import Verdict
from tocsin.operations.approvals import decide_in_scratch
from tocsin.operations.local_run import Hook
from tocsin.store.runs import approvals


class Approver(Hook):
    """`answer` gets a pipeline and a block or item. One that it has none for is rejected, never passed."""

    def __init__(self, context: Context, answer: Callable[[str, str], bool | None]) -> None:
        self._context = context
        self._answer = answer

    def step(
        self, dispatcher: Dispatcher, now: datetime, step: Callable[[datetime], datetime | None]
    ) -> datetime | None:
        again_at = step(now)
        with self._context.db.read() as connection:
            waiting = [
                (require_run(connection, each.run_id, with_event=False).pipeline, each)
                for each in approvals.waiting(connection)
            ]
        for pipeline, attempt in waiting:
            answer = self._answer(pipeline, attempt.block)
            advice = f"nobody decides in a test; give outputs={{{attempt.block!r}: True}}"
            decide_in_scratch(
                self._context, attempt, bool(answer), Verdict(note=advice if answer is None else None)
            )
        return now if waiting else again_at
