"""Which runs retention may remove."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from tocsin.model.operating import RetentionSettings
from tocsin.model.run import Origin, RunStatus


@dataclass(frozen=True, slots=True)
class PastRun:
    """As much of a run as it takes to judge it, and to remember it."""

    id: int
    pipeline: str
    origin: Origin
    queue: str
    key: str | None
    status: RunStatus
    trigger_id: int | None
    backfill_id: int | None
    parent_run_id: int | None
    execution_date: datetime
    created_at: datetime
    finished_at: datetime | None


@dataclass(frozen=True)
class Limits:
    """Where one pipeline's history begins."""

    ended_before: datetime | None
    last_surplus_id: int | None  # The newest of the runs that are beyond `max_runs`.

    def is_surplus(self, run: PastRun) -> bool:
        return self.last_surplus_id is not None and run.id <= self.last_surplus_id

    def is_old(self, moment: datetime) -> bool:
        return self.ended_before is not None and moment < self.ended_before

    def may_reach(self, run: PastRun) -> bool:
        return self.is_surplus(run) or self.is_old(run.created_at)


def days_before(now: datetime, days: int | None) -> datetime | None:
    return None if days is None else now - timedelta(days=days)


def history_begins(settings: RetentionSettings, now: datetime) -> datetime:
    """For decisions, alerts and backfills, which `max_runs` alone would never bound."""
    return now - timedelta(days=settings.days or settings.record_days)


def may_prune(family: Sequence[PastRun], limits: Limits, needed: Collection[int], now: datetime) -> bool:
    """A run goes together with all below it, so a lineage is whole or gone. The outermost comes first."""
    if any(run.id in needed or _is_spared(run, now) for run in family):
        return False
    return limits.is_surplus(family[0]) or all(
        limits.is_old(run.finished_at or run.created_at) for run in family
    )


def has_callers_key(run: PastRun) -> bool:
    """Other keys name a slot or a change, which a cursor keeps from firing again."""
    return run.key is not None and run.origin in (Origin.API, Origin.MANUAL)


def _is_spared(run: PastRun, now: datetime) -> bool:
    # After an early start to land on time, an edit moves the cursor back: only this run stops a second.
    is_ahead = run.execution_date > now
    return not run.status.ended or is_ahead
