"""Which runs retention may remove."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tocsin.model.operating import RetentionSettings
from tocsin.model.run import Origin, RunStatus
from tocsin.model.times import EPOCH

_MUCH_SHARE, _MUCH_ROWS = 0.1, 1000
_LONGEST_GAP = timedelta(days=1)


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


@dataclass(frozen=True)
class Policy:
    """The settings, and the time that their days count back from."""

    settings: RetentionSettings
    as_of: datetime

    @property
    def waits_until(self) -> datetime:
        return self.as_of + timedelta(hours=self.settings.delay_hours)

    def runs_begin(self) -> datetime | None:
        return None if self.settings.days is None else self._days_before(self.settings.days)

    def history_begins(self) -> datetime:
        """For decisions, alerts and backfills, which `max_runs` alone would never bound."""
        return self._days_before(self.settings.days or self.settings.record_days)

    def records_begin(self) -> datetime:
        return self._days_before(self.settings.record_days)

    def _days_before(self, days: int) -> datetime:
        return self.as_of - timedelta(days=days) if self.settings.is_on else EPOCH


@dataclass(frozen=True)
class Standing:
    applied: Policy
    waiting: Policy | None = None  # As of when it was first seen.


def after_waiting(standing: Standing, wanted: Policy) -> Standing:
    """A wait that is over admits what it announced, and the time that it took. Any other change ends it."""
    applied, waiting = standing.applied, standing.waiting
    if waiting is None or waiting.settings != wanted.settings or waiting.as_of > wanted.as_of:
        return Standing(replace(applied, as_of=min(applied.as_of, wanted.as_of)))
    if wanted.as_of < waiting.waits_until:
        return standing
    return Standing(replace(waiting, as_of=waiting.waits_until))


def is_a_change(applied: Policy, wanted: Policy) -> bool:
    """Passes follow each other closely, so a longer gap was downtime, or a clock that is wrong."""
    is_other = wanted.settings != applied.settings or wanted.as_of - applied.as_of > _LONGEST_GAP
    return is_other and wanted.settings.is_on and wanted.settings.delay_hours > 0


def is_much(lost: int, total: int) -> bool:
    return lost > min(total * _MUCH_SHARE, _MUCH_ROWS)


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
