"""Holds back the blocks that their pool or executor cannot take yet, and records why their runs wait."""

from datetime import datetime, timedelta
from functools import partial

from tocsin.core.context import Context
from tocsin.engine.dispatcher.pools import Pools
from tocsin.engine.dispatcher.transaction import Transaction
from tocsin.executors.protocol import Executor
from tocsin.model.pipeline import Block, Pipeline
from tocsin.model.resources import LOCAL, Reservation, reservation_of
from tocsin.model.run import Run
from tocsin.rules.runs.admission import pool_is_full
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
        self.pools = Pools(context)
        self._held: set[int] = set()  # The runs that wait for their executor.
        self._building: dict[tuple[int, str], Reservation] = {}  # By run and block.
        self._stopping_since: dict[int, datetime] = {}
        self._told: dict[int, str] = {}
        self._untold: dict[int, str | None] = {}

    def of(self, pipeline: Pipeline, block: Block) -> Reservation:
        """A block that has no process waits for no executor."""
        if not block.has_process:
            return LOCAL
        reservation = reservation_of(block, pipeline, self._context.settings)
        if not reservation.environment.requirements:
            return reservation
        withheld = tuple(self._context.credentials.for_job(pipeline)["withheld"])
        return reservation._replace(environment=reservation.environment._replace(withheld=withheld))

    def is_unhindered(self, pipeline: Pipeline) -> bool:
        return all(not self._may_wait(pipeline, block) for block in pipeline.blocks)

    def _may_wait(self, pipeline: Pipeline, block: Block) -> bool:
        asked = reservation_of(block, pipeline, self._context.settings)
        needs_room = asked.executor != LOCAL.executor or asked.memory or asked.environment.requirements
        return bool(block.pool or (needs_room and block.has_process))

    def is_open(self, run: Run | QueuedRun, pipeline: Pipeline, block: Block) -> bool:
        """As far as is known without the database."""
        reason = self._executor.blocked_reason(reservation := self.of(pipeline, block))
        if reason is not None:
            self._held.add(run.id)
            if reservation.environment.requirements:
                self._building[run.id, block.uuid] = reservation._replace(memory=0)
            if isinstance(run, Run) and run.stop_status:
                now = self._context.clock()
                if now - self._stopping_since.setdefault(run.id, now) < _STOPPING_PATIENCE:
                    return False
                reason = None
        if reason is None and block.pool and self.pools.is_refused(run.id, block.pool):
            reason = pool_is_full(self._context.settings, block.pool)
        if reason is not None and self._told.get(run.id) != reason:
            self._told[run.id] = self._untold[run.id] = reason
        return reason is None

    def take_slot(self, step: Transaction, run: Run | QueuedRun, block: Block) -> bool:
        """For a block that `is_open` has just let through. One whose pool is unknown goes on, to fail."""
        is_known = block.pool in self._context.settings.pools
        return not (block.pool and is_known) or self.pools.acquire(step, run, block.uuid, block.pool)

    def on_start(self, run: Run, pipeline: Pipeline, block: Block) -> None:
        self._building.pop((run.id, block.uuid), None)
        if run.reason or self._may_wait(pipeline, block):
            self._told.pop(run.id, None)
            self._untold[run.id] = None

    def admits(self, step: Transaction, run: QueuedRun) -> bool:
        """Whether it has a block to begin with."""
        pipeline = pipelines.graph(step.connection, run.graph_id)
        progress = Progress(pipeline, True, attempts.of_run(step.connection, run.id) if run.retries else ())
        while instance := progress.next_block(partial(self.is_open, run, pipeline)):
            if self.take_slot(step, run, instance.block):
                return True
        return not progress.next_block()

    def take_held(self) -> set[int]:
        """The runs to ask the executor about again."""
        held, self._held, self._told = self._held, set(), {}
        self._stopping_since = {run: since for run, since in self._stopping_since.items() if run in held}
        # A run is asked about only when a worker is free. Its build must not be given up meanwhile.
        for reservation in set(self._building.values()):
            self._executor.blocked_reason(reservation)
        return held

    def store_reasons(self, connection: Connection) -> None:
        for run_id, reason in self._untold.items():
            waits.note(connection, run_id, reason and f"waiting: {reason}")
        self._untold.clear()
        if self._building:
            going_on = waits.going_on(
                connection, {run_id for run_id, _ in self._building}, self._context.node_id
            )
            self._building = {key: each for key, each in self._building.items() if key[0] in going_on}
