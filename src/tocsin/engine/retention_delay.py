"""Which retention is in force: a change that would delete much waits, and so does a leap in time."""

import logging
from datetime import datetime, timedelta

from tocsin.core import clock
from tocsin.core.context import Context
from tocsin.model.operating import RetentionSettings
from tocsin.rules import words
from tocsin.rules.runs import retention
from tocsin.rules.runs.retention import Policy, Standing
from tocsin.store.db.database import Connection
from tocsin.store.retention import old_records, old_runs, policies

log = logging.getLogger(__name__)

NOTICE = "retention"
_AFTER_A_CORRECTION = timedelta(days=1)


def begin(context: Context) -> None:
    """Settings that were there before any run are no change."""
    if (settings := context.settings.retention).is_on:
        with context.db.write() as connection:
            if old_runs.pipeline_after(connection, "") is None:
                policies.save(connection, Standing(Policy(settings, context.clock())))


def is_suspended(context: Context) -> bool:
    """While the clock is in doubt, and for as long as a correction may yet be taken back."""
    reading = clock.read(context.clock)
    since = reading.corrected_at
    is_recent = since is not None and reading.ticks - since < _AFTER_A_CORRECTION.total_seconds()
    return is_recent or reading.doubted is not None


def policy_in_force(context: Context, settings: RetentionSettings, now: datetime) -> Policy | None:
    """What a pass may go by now. None while these settings wait."""
    wanted, losses = Policy(settings, now), []
    with context.db.read() as connection:
        stored = policies.get(connection)
        standing = retention.after_waiting(stored, wanted)
        if retention.is_a_change(standing.applied, wanted):
            losses = _large_losses(connection, standing.applied, wanted)
    standing = Standing(standing.applied, standing.waiting or wanted) if losses else Standing(wanted)
    if standing != stored and (settings.is_on or settings != stored.applied.settings or stored.waiting):
        with context.db.write() as connection:
            policies.save(connection, standing)
    _tell(context, standing, losses, is_new=standing.waiting != stored.waiting)
    return standing.applied if standing.applied.settings == settings else None


def _large_losses(connection: Connection, applied: Policy, wanted: Policy) -> list[str]:
    """What `wanted` reaches and `applied` does not, wherever that is much."""
    losses, pipeline = [], ""
    while (following := old_runs.pipeline_after(connection, pipeline)) is not None:
        pipeline = following
        kept, left = (old_runs.count_kept(connection, pipeline, each) for each in (applied, wanted))
        if retention.is_much(kept - left, kept):
            losses.append(f"{kept - left:,} of the {words.counted(kept, 'run')} of {pipeline}")
    for kinds, begins in (
        (old_records.HISTORY, Policy.history_begins),
        (old_records.LONG_LIVED, Policy.records_begin),
    ):
        for records in kinds:
            kept, left = (records.count_since(connection, begins(each)) for each in (applied, wanted))
            if retention.is_much(kept - left, kept):
                losses.append(f"{kept - left:,} of the {kept:,} rows of {records.table.name}")
    return losses


def _tell(context: Context, standing: Standing, losses: list[str], is_new: bool) -> None:
    if standing.waiting is None:
        context.notices.pop(NOTICE, None)
        return
    more = f" and more in {words.counted(len(losses) - 3, 'other place')}" if len(losses) > 3 else ""
    cause, remedy = (
        ("The time has moved on by more than a day, so retention", "set the clock right")
        if standing.waiting.settings == standing.applied.settings
        else ("The new retention", "change it back")
    )
    notice = (
        f"{cause} would delete up to {', '.join(losses[:3])}{more}. It waits until "
        f"{words.moment(standing.waiting.waits_until)}. If that is a mistake, {remedy} before then"
    )
    if is_new or NOTICE not in context.notices:
        log.warning(notice)
    context.notices[NOTICE] = notice
