"""Where a run stands, and which of its blocks may start next."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from tocsin.model.pipeline import Block, OnCrash, Pipeline, RetryConfig, RunIf
from tocsin.model.run import OPEN, Attempt, BlockStatus, RunStatus
from tocsin.rules import words

MAX_RESTARTS = 3
_FAILURES = (BlockStatus.FAILED, BlockStatus.UPSTREAM_FAILED, BlockStatus.CANCELLED)


class Progress:
    """Follows a run's attempts. Each event costs only as much as the block has neighbours.

    Attempts are all that is stored: replaying them gives the same state after a crash, and for display.
    """

    def __init__(
        self, pipeline: Pipeline, allow_blocks_to_fail: bool, attempts: Iterable[Attempt] = ()
    ) -> None:
        self.pipeline = pipeline
        self.status = dict.fromkeys(pipeline.by_name, BlockStatus.PENDING)
        self._latest: dict[str, Attempt] = {}
        self.retry_at: dict[str, datetime] = {}
        self.causes: list[str] = []  # Why blocks failed for good, in order.
        self._ready: dict[str, None] = {}
        self._open: set[str] = set()
        self._numbers: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self._crashes: Counter[str] = Counter()
        self._unsettled_upstreams = {block.uuid: len(set(block.upstream_blocks)) for block in pipeline.blocks}
        self._ready.update((name, None) for name, count in self._unsettled_upstreams.items() if count == 0)
        # A block that is there to handle a failure could not, if the failure ended the run.
        self._fails_fast = not allow_blocks_to_fail and all(
            block.run_if is RunIf.ALL_SUCCESS for block in pipeline.blocks
        )
        self._replay(attempts)

    @property
    def must_halt(self) -> bool:
        return self._fails_fast and bool(self.causes)

    @property
    def is_done(self) -> bool:
        return not (self._ready or self._open or self.retry_at)

    @property
    def result(self) -> RunStatus:
        return RunStatus.FAILED if self.causes else RunStatus.COMPLETED

    @property
    def cause(self) -> str | None:
        others = (
            f" ({words.counted(len(self.causes) - 1, 'other block')} failed too)"
            if len(self.causes) > 1
            else ""
        )
        return self.causes[0] + others if self.causes else None

    def completed_attempt(self, block: str) -> Attempt | None:
        return self._latest[block] if self.status[block] is BlockStatus.COMPLETED else None

    def next_block(self, among: Iterable[str] | None = None) -> Block | None:
        """A block that may start now."""
        limit = self.pipeline.concurrency_config.block_run_limit
        if self.must_halt or (limit and len(self._open) >= limit):
            return None
        name = next((name for name in (self._ready if among is None else among) if name in self._ready), None)
        return None if name is None else self.pipeline.by_name[name]

    def next_number(self, block: str) -> int:
        return self._numbers[block] + 1

    def try_of(self, block: str) -> int:
        """Stays the same when a crash restarts the block, and changes when it is retried."""
        return self._numbers[block] - self._crashes[block]

    def record(self, attempt: Attempt) -> None:
        """Take in an attempt that has started, or ended."""
        name = attempt.block
        self._ready.pop(name, None)
        self.retry_at.pop(name, None)
        self._numbers[name] = attempt.number
        self._latest[name] = attempt
        if attempt.status in OPEN:
            self._open.add(name)
            self.status[name] = attempt.status
            return
        self._open.discard(name)
        if attempt.status is BlockStatus.INTERRUPTED:
            self._after_crash(self.pipeline.by_name[name], attempt.error)
        elif attempt.status is BlockStatus.FAILED:
            self._after_failure(attempt)
        elif attempt.status is BlockStatus.COMPLETED:
            self._settle(name, BlockStatus.COMPLETED)
        elif self.pipeline.by_name[name].kind == "run_pipeline":
            # No retry: it would start again the child that someone has just cancelled.
            self.causes.append(f"block '{name}' failed: {attempt.error}")
            self._settle(name, BlockStatus.CANCELLED)
        else:
            self.status[name] = BlockStatus.CANCELLED

    def release_retries(self, now: datetime) -> None:
        for name in [name for name, at in self.retry_at.items() if at <= now]:
            del self.retry_at[name]
            self._make_ready(name)

    def _replay(self, attempts: Iterable[Attempt]) -> None:
        by_block = defaultdict(list)
        for attempt in attempts:
            by_block[attempt.block].append(attempt)
        for name in self.pipeline.order if by_block else ():
            for attempt in sorted(by_block[name], key=lambda attempt: attempt.number):
                self._numbers[name] = attempt.number
                if not attempt.superseded:
                    self.record(attempt)

    def _after_crash(self, block: Block, cause: str | None) -> None:
        self._crashes[block.uuid] += 1
        if block.kind == "run_pipeline":  # It only waited, and finds its child again.
            self._make_ready(block.uuid)
        elif block.on_crash is OnCrash.FAIL:
            self._fail(block.uuid, f"was lost, and on_crash is fail: {cause}")
        elif self._crashes[block.uuid] > MAX_RESTARTS:
            self._fail(block.uuid, f"was lost {MAX_RESTARTS + 1} times: {cause}")
        else:
            self._make_ready(block.uuid)

    def _after_failure(self, attempt: Attempt) -> None:
        name = attempt.block
        self._failures[name] += 1
        config = self.pipeline.retry_config.overlaid(self.pipeline.by_name[name].retry_config)
        if self._failures[name] > config.retries:
            times = f" {self._failures[name]} times" if config.retries else ""
            self._fail(name, f"failed{times}: {attempt.error}")
        else:
            self.status[name] = BlockStatus.WAITING
            self.retry_at[name] = (attempt.finished_at or attempt.started_at) + retry_delay(
                config, self._failures[name]
            )

    def _make_ready(self, name: str) -> None:
        self.status[name] = BlockStatus.PENDING
        self._ready[name] = None

    def _fail(self, name: str, how: str) -> None:
        self.causes.append(f"block '{name}' {how}")
        self._settle(name, BlockStatus.FAILED)

    def _settle(self, name: str, status: BlockStatus) -> None:
        self.status[name] = status
        settled = [name]
        while settled:
            for child in self.pipeline.downstream[settled.pop()]:
                self._unsettled_upstreams[child] -= 1
                if self._unsettled_upstreams[child] == 0:
                    block = self.pipeline.by_name[child]
                    if refusal := verdict(
                        block.run_if, [self.status[name] for name in block.upstream_blocks]
                    ):
                        self.status[child] = refusal
                        settled.append(child)
                    else:
                        self._make_ready(child)


def retry_delay(config: RetryConfig, failures: int) -> timedelta:
    growth = 2 ** min(failures - 1, 40) if config.exponential_backoff else 1
    # The cap holds back the doubling. It does not shorten a first delay that was asked for.
    return timedelta(seconds=min(config.delay * growth, max(config.max_delay, config.delay)))


def verdict(run_if: RunIf, upstreams: list[BlockStatus]) -> BlockStatus | None:
    """None if a block with these settled upstreams runs; otherwise how it ends without running."""
    if all(status is BlockStatus.EXCLUDED for status in upstreams):
        return BlockStatus.EXCLUDED
    failed = sum(status in _FAILURES for status in upstreams)
    match run_if:
        case RunIf.ALL_SUCCESS | RunIf.NONE_FAILED:
            return BlockStatus.UPSTREAM_FAILED if failed else None
        case RunIf.AT_LEAST_ONE_SUCCESS:
            return BlockStatus.UPSTREAM_FAILED if failed == len(upstreams) else None
        case RunIf.AT_LEAST_ONE_FAILED:
            return None if failed else BlockStatus.EXCLUDED
        case RunIf.ALL_FAILED:
            return None if failed == len(upstreams) else BlockStatus.EXCLUDED
        case RunIf.ALL_DONE:
            return None


def completed_blocks(attempts: Iterable[Attempt]) -> set[str]:
    return {each.block for each in attempts if each.status is BlockStatus.COMPLETED and not each.superseded}


def blocks_to_keep(earlier: Pipeline, pipeline: Pipeline, completed: set[str]) -> set[str]:
    """For a retry: the completed blocks whose inputs are the same blocks as before, and all stand."""
    standing: dict[str, BlockStatus] = {}
    for name in pipeline.order:
        block, was = pipeline.by_name[name], earlier.by_name.get(name)
        upstreams = block.upstream_blocks
        if was is None or upstreams != was.upstream_blocks or any(each not in standing for each in upstreams):
            continue
        is_excluded = upstreams and verdict(block.run_if, [standing[each] for each in upstreams])
        if name in completed and not is_excluded:
            standing[name] = BlockStatus.COMPLETED
        elif is_excluded and name not in completed:
            standing[name] = BlockStatus.EXCLUDED
    return completed & standing.keys()
