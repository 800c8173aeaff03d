"""Holds back the blocks that their executor cannot take yet, and records why their runs wait."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from tocsin.core.context import Context
from tocsin.executors.protocol import Executor
from tocsin.model.pipeline import Block, Pipeline
from tocsin.model.resources import LOCAL, Reservation, reservation_of
from tocsin.model.run import Run
from tocsin.rules.runs.progress import Progress
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts, waits
from tocsin.store.runs.claims import QueuedRun

# A run that is stopping still owes its callbacks, but must end even if the cluster never comes back.
_STOPPING_PATIENCE = timedelta(seconds=60)


class Reservations:
    """A block that is held back has no attempt and no capacity, so it delays nothing else."""

    def __init__(self, context: Context, executor: Executor) -> None:
        self._context = context
        self._executor = executor
        self._held: dict[int, str] = {}  # By run, its pipeline.
        self._stopping_since: dict[int, datetime] = {}
        self._told: dict[int, str] = {}
        self._untold: dict[int, str | None] = {}

    def of(self, pipeline: Pipeline, block: Block) -> Reservation:
        """A block that only starts a child run has no process, so it waits for no executor."""
        if block.kind == "run_pipeline":
            return LOCAL
        return reservation_of(block, pipeline, self._context.settings)

    def is_open(self, run: Run | QueuedRun, pipeline: Pipeline, block: Block) -> bool:
        if (reason := self._executor.blocked_reason(self.of(pipeline, block))) is None:
            return True
        self._held[run.id] = run.pipeline
        if isinstance(run, Run) and run.stop_status:
            now = self._context.clock()
            return now - self._stopping_since.setdefault(run.id, now) >= _STOPPING_PATIENCE
        if self._told.get(run.id) != reason:
            self._told[run.id] = self._untold[run.id] = reason
        return False

    def reserve(self, run: Run, pipeline: Pipeline, block: Block) -> int:
        """For a block that `is_open` has just let through."""
        reservation = self.of(pipeline, block)
        if reservation != LOCAL or run.reason:
            self._told.pop(run.id, None)
            self._untold[run.id] = None
        return self._executor.reserve(reservation)

    def first_admitted(self, connection: Connection, queue: Iterable[QueuedRun]) -> QueuedRun | None:
        """The oldest run that has a block to begin with. One made after an edit may pass those held."""
        refused = set()
        for run in queue:
            if (version := (run.graph_id, run.retries and run.id)) not in refused:
                if self._admits(connection, run):
                    return run
                refused.add(version)
        return None

    def take_held(self) -> dict[int, str]:
        """The runs to ask about again, with their pipelines."""
        held, self._held, self._told = self._held, {}, {}
        self._stopping_since = {run: since for run, since in self._stopping_since.items() if run in held}
        return held

    def store_reasons(self, connection: Connection) -> None:
        for run_id, reason in self._untold.items():
            waits.note(connection, run_id, reason and f"waiting: {reason}")
        self._untold.clear()

    def _admits(self, connection: Connection, run: QueuedRun) -> bool:
        pipeline = pipelines.graph(connection, run.graph_id)
        if all(self.of(pipeline, block) == LOCAL for block in pipeline.blocks):
            return True
        progress = Progress(pipeline, True, attempts.of_run(connection, run.id) if run.retries else ())
        return not progress.next_block() or bool(
            progress.next_block(allows=lambda block: self.is_open(run, pipeline, block))
        )
