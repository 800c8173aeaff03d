"""A run that this node is executing: it carries out what `Progress` decides."""

import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from tocsin.execution.executor import ChildAwaited, ChildRequested, Event, Executor, Exited, Finished
from tocsin.model.alert import AlertKind
from tocsin.model.errors import TocsinError
from tocsin.model.pipeline import Block
from tocsin.model.run import Attempt, BlockStatus, Run, RunStatus
from tocsin.model.trigger import TimeoutStatus
from tocsin.rules import words
from tocsin.rules.alerts import about_run
from tocsin.rules.progress import Progress
from tocsin.services import children
from tocsin.services.endings import cancel_family
from tocsin.services.jobs import job_for
from tocsin.services.node import Node
from tocsin.services.outbox import raise_alert
from tocsin.store import attempts, runs
from tocsin.store.database import Connection


@dataclass
class Step:
    """One transaction of the dispatcher. Processes hear of it only after it is committed."""

    connection: Connection
    now: datetime
    orders: list[Callable[[], None]] = field(default_factory=list)


@dataclass(eq=False)
class Work:
    """An open attempt."""

    owner: "ActiveRun"
    attempt: Attempt
    process: int | None
    deadline: datetime | None
    verdict: tuple[BlockStatus, str] | None = None  # How it ends, once it has been told to stop.
    awaited: dict[int | None, int] = field(default_factory=dict)  # By call, the child runs that it waits for.
    calls: Counter[str] = field(default_factory=Counter)  # How often it has asked for each child.


@dataclass
class Floor:
    """What all of a node's active runs share."""

    node: Node
    executor: Executor
    by_process: dict[int, Work] = field(default_factory=dict)
    holding_capacity: set[Work] = field(default_factory=set)
    waiting_for: dict[int, set[Work]] = field(default_factory=dict)


class LostRunError(Exception):
    """Another node has taken the run over."""


class ActiveRun:
    def __init__(self, floor: Floor, run: Run, progress: Progress, now: datetime) -> None:
        self.run = run
        self.progress = progress
        self.work: dict[str, Work] = {}
        self._floor = floor
        # Each claim gets a fresh clock: time in the queue, or while the server was down, does not count.
        self._deadline = now + timedelta(seconds=run.timeout) if run.timeout and not run.timed_out else None
        self._is_suspended = False

    @property
    def ending(self) -> tuple[RunStatus, str | None] | None:
        """How the run ends, once nothing of it is left to execute or to kill."""
        if self.work:
            return None
        if self.run.stop_status:
            return self.run.stop_status, self.run.reason
        return (self.progress.result, self.progress.cause) if self.progress.is_done else None

    def next_block(self) -> Block | None:
        return None if self.run.stop_status or self._is_suspended else self.progress.next_block()

    def next_deadline(self) -> datetime | None:
        times = [
            self._deadline,
            *self.progress.retry_at.values(),
            *(work.deadline for work in self.work.values()),
        ]
        return min(filter(None, times), default=None)

    def start(self, step: Step, block: Block, process: int | None = None) -> None:
        floor, is_call = self._floor, block.kind == "run_pipeline"
        attempt = Attempt(
            run_id=self.run.id,
            block=block.uuid,
            number=self.progress.next_number(block.uuid),
            status=BlockStatus.WAITING if is_call else BlockStatus.RUNNING,
            started_at=step.now,
        )
        attempts.insert(step.connection, attempt)
        self.progress.record(attempt)
        deadline = step.now + timedelta(seconds=block.timeout) if block.timeout else None
        work = self.work[block.uuid] = Work(self, attempt, None, deadline)
        if is_call:
            self._run_child(step, work, block)
            return
        work.process = process or floor.executor.new_process()
        floor.by_process[work.process] = work
        floor.holding_capacity.add(work)
        job = job_for(self.run, self.progress, attempt, floor.node.root, floor.node.files)
        step.orders.append(partial(floor.executor.run, work.process, job, floor.node.files.log(attempt)))

    def on_event(self, step: Step, work: Work, event: Event) -> None:
        if isinstance(event, Exited):
            status = BlockStatus.INTERRUPTED if event.is_our_fault else BlockStatus.FAILED
            self._close(step, work, *(work.verdict or (status, event.cause)))
        elif work.verdict:
            if isinstance(event, Finished):  # It swallowed the signal, so what it returned may be partial.
                step.orders.append(partial(self._floor.executor.release, event.process))
        elif isinstance(event, Finished):
            self._on_finished(step, work, event)
        elif isinstance(event, ChildRequested):
            self._on_child_requested(step, work, event)
        else:
            self._on_child_awaited(step, work, event)

    def on_child_ended(self, step: Step, work: Work, child: Run) -> None:
        failure = children.failure_of(child)
        if work.process is None:
            ending = work.verdict or (BlockStatus(child.status), failure)
            self._close(step, work, *ending, output=_child_output(child))
            return
        for call in [call for call, run_id in work.awaited.items() if run_id == child.id]:
            del work.awaited[call]
            self._reply(step, work, call, {"status": child.status, "failure": failure})
        if not work.awaited:
            self._floor.holding_capacity.add(work)
            self._update(step, work, status=BlockStatus.RUNNING)

    def on_time(self, step: Step) -> None:
        self.progress.release_retries(step.now)
        if self._deadline and self._deadline <= step.now and not self.ending:
            self._time_out(step)
        for work in list(self.work.values()):
            if work.deadline and work.deadline <= step.now:
                timeout = self.progress.pipeline.by_name[work.attempt.block].timeout or 0
                self._stop_work(step, work, BlockStatus.FAILED, f"timed out after {words.duration(timeout)}")

    def stop(self, step: Step, status: RunStatus, reason: str | None) -> None:
        if self.run.stop_status:
            return
        # Stored first, so that a crash while the processes die cannot bring the run back.
        self.run = runs.update(step.connection, self.run, stop_status=status, reason=reason)
        self._deadline = None
        self.progress.retry_at.clear()
        for work in list(self.work.values()):
            self._stop_work(step, work, BlockStatus.CANCELLED, f"the run was stopped: {reason}")

    def suspend(self, step: Step) -> None:
        """Stop executing, for the next server to resume."""
        self._is_suspended = True
        for work in list(self.work.values()):
            work.verdict = work.verdict or (BlockStatus.INTERRUPTED, "the server stopped")
            if work.process is None:
                self._close(step, work, *work.verdict)
            else:
                step.orders.append(partial(self._floor.executor.stop, work.process))

    def abandon(self, step: Step) -> None:
        """Kill its processes and store nothing: the run is no longer ours."""
        for work in list(self.work.values()):
            self._forget(work)
            if work.process is not None:
                step.orders.append(partial(self._floor.executor.stop, work.process))

    def _on_finished(self, step: Step, work: Work, event: Finished) -> None:
        status = BlockStatus.COMPLETED if event.error is None else BlockStatus.FAILED
        self._close(step, work, status, event.error, event.output)
        # A chain keeps its process and its capacity. A process that saw a failure is not trusted again.
        may_go_on = event.error is None and self.next_block()
        follower = may_go_on and self.progress.next_block(
            self.progress.pipeline.downstream[work.attempt.block]
        )
        if follower and follower.kind != "run_pipeline":
            self.start(step, follower, event.process)
        else:
            step.orders.append(partial(self._floor.executor.release, event.process))

    def _run_child(self, step: Step, work: Work, block: Block) -> None:
        child = self._start_child(step, work, {"pipeline": block.run_pipeline, "variables": block.variables})
        if isinstance(child, str):
            self._close(step, work, BlockStatus.FAILED, child)
        elif block.wait:
            self._await(step, work, None, child)
        else:
            self._close(step, work, BlockStatus.COMPLETED, None, _child_output(child))

    def _on_child_requested(self, step: Step, work: Work, event: ChildRequested) -> None:
        child = self._start_child(step, work, {"pipeline": event.pipeline, "variables": event.variables})
        answer = (
            {"refused": child} if isinstance(child, str) else {"run_id": child.id, "status": child.status}
        )
        self._reply(step, work, event.call, answer)

    def _on_child_awaited(self, step: Step, work: Work, event: ChildAwaited) -> None:
        child = runs.get(step.connection, event.run_id)
        if child is None or child.parent_run_id != self.run.id:
            self._reply(
                step, work, event.call, {"refused": "a block can wait only for a child of its own run"}
            )
            return
        self._floor.holding_capacity.discard(work)
        self._update(step, work, status=BlockStatus.WAITING)
        self._await(step, work, event.call, child)

    def _start_child(self, step: Step, work: Work, wanted: dict[str, object]) -> Run | str:
        """The child, or why there is none."""
        block, request = work.attempt.block, children.digest_of(wanted)
        work.calls[request] += 1
        call = f"{self.progress.try_of(block)}.{request}.{work.calls[request]}"
        try:
            return children.start_child(
                self._floor.node, step.connection, self.run, block, call, wanted, step.now
            )
        except TocsinError as refusal:
            return str(refusal)

    def _await(self, step: Step, work: Work, call: int | None, child: Run) -> None:
        work.awaited[call] = child.id
        if child.status.ended:
            self.on_child_ended(step, work, child)
        else:
            self._floor.waiting_for.setdefault(child.id, set()).add(work)

    def _reply(self, step: Step, work: Work, call: int | None, answer: dict[str, Any]) -> None:
        assert work.process is not None
        assert call is not None
        step.orders.append(partial(self._floor.executor.reply, work.process, call, answer))

    def _time_out(self, step: Step) -> None:
        self._deadline = None
        self.run = run = runs.update(step.connection, self.run, timed_out=True)
        reason = f"timed out after {words.duration(run.timeout or 0)}"
        goes_on = run.timeout_status is TimeoutStatus.WARNING
        cause = f"It {reason}, and {'is left to finish' if goes_on else f'ends as {run.timeout_status}'}."
        raise_alert(self._floor.node, step.connection, about_run(AlertKind.TIMEOUT, run, cause), step.now)
        if not goes_on:
            self.stop(step, RunStatus(run.timeout_status), reason)

    def _stop_work(self, step: Step, work: Work, status: BlockStatus, error: str) -> None:
        """The attempt stays open until its process, or the child that it stands for, is dead."""
        work.verdict, work.deadline = work.verdict or (status, error), None
        for child_id in work.awaited.values():
            if child := runs.get(step.connection, child_id):
                reason = f"run {self.run.id}, its parent, stopped waiting for it"
                cancel_family(self._floor.node, step.connection, child, reason, step.now)
        if work.process is not None:
            step.orders.append(partial(self._floor.executor.stop, work.process))

    def _close(
        self, step: Step, work: Work, status: BlockStatus, error: str | None, output: bytes | None = None
    ) -> None:
        self._update(step, work, status=status, error=error, output=output, finished_at=step.now)
        self._forget(work)

    def _update(self, step: Step, work: Work, **changes: Any) -> None:
        attempt = replace(work.attempt, **changes)
        if not attempts.update(step.connection, attempt):
            raise LostRunError
        work.attempt = attempt
        self.progress.record(attempt)

    def _forget(self, work: Work) -> None:
        del self.work[work.attempt.block]
        self._floor.holding_capacity.discard(work)
        self._floor.by_process.pop(work.process or 0, None)
        for child_id in work.awaited.values():
            waiters = self._floor.waiting_for.get(child_id, set())
            waiters.discard(work)
            if not waiters:
                self._floor.waiting_for.pop(child_id, None)


def _child_output(child: Run) -> bytes:
    return pickle.dumps(
        {"run_id": child.id, "pipeline": child.pipeline, "status": child.status.value}, protocol=5
    )
