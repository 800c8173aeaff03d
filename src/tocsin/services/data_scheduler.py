"""Firing a file or table trigger. Its changes pass to the run in the transaction that makes the run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from tocsin.model.alert import Alert, AlertKind
from tocsin.model.data_trigger import DataState, FileArrival, TableUpdate
from tocsin.model.run import UNFINISHED, Origin, trigger_lane
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import data_firing, words
from tocsin.rules.data_firing import Situation, Wait
from tocsin.rules.new_runs import RunOrder
from tocsin.rules.timetable import start_of
from tocsin.services import starting
from tocsin.services.node import Node
from tocsin.services.outbox import raise_alert
from tocsin.store import data_states, pending_files, runs, triggers
from tocsin.store.database import Connection
from tocsin.store.savepoints import failure_of

log = logging.getLogger(__name__)

_RETRY_BROKEN_AFTER = timedelta(minutes=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class _Handover:
    event: dict[str, Any]
    reason: str
    has_more: bool = False


@dataclass(frozen=True)
class _Changes:
    exist: bool
    unmet: str | None  # What it waits for, unless it has all that it needs.
    hand_over: Callable[[], _Handover]


def fire_on_data(
    node: Node,
    connection: Connection,
    trigger: Trigger,
    target: starting.Runnable | None,
    obstacle: str | None,
    now: datetime,
) -> None:
    error = failure_of(connection, lambda: _consider(node, connection, trigger, target, obstacle, now))
    if error is None:
        return
    # A fault of ours. This trigger's changes wait, and the others in the transaction go on.
    triggers.save(connection, replace(trigger, due_at=now + _RETRY_BROKEN_AFTER, next_at=None))
    reason = f"a run cannot be started ({type(error).__name__}); see the server's log"
    if (state := data_states.get(connection, trigger.id)) and state.waiting_for != reason:
        log.error("Trigger %s cannot be evaluated", trigger.label, exc_info=error)
        starting.record(node, connection, trigger, Decision(Outcome.ERROR, reason), now)
        data_states.save(connection, replace(state, waiting_for=reason))


def _consider(
    node: Node,
    connection: Connection,
    trigger: Trigger,
    target: starting.Runnable | None,
    obstacle: str | None,
    now: datetime,
) -> None:
    definition, state = trigger.definition, data_states.get(connection, trigger.id)
    assert definition is not None
    assert definition.timers is not None
    assert state is not None
    if definition.files:
        changes = _file_changes(connection, trigger.id, definition.files)
    else:
        assert definition.tables is not None
        changes = _table_changes(connection, trigger.id, definition.tables)

    if not changes.exist:
        state = replace(state, first_change_at=None, last_change_at=None)
        wait: Wait | None = Wait(changes.unmet or "")
    else:
        unfinished = runs.ids_in(connection, "lane", trigger_lane(trigger.id), UNFINISHED)
        is_busy = len(unfinished) >= (definition.settings.pipeline_run_limit or 1)
        if target and not obstacle and starting.queue_room(node, connection, target.name) <= 0:
            obstacle = "the pipeline's queue is full (max_queued_runs)"
        seen = Situation(changes.unmet, unfinished if is_busy else (), obstacle, start_of(definition))
        wait = data_firing.wait_before_firing(state, definition.timers, seen, now)

    due_at = wait.until if wait else now  # After a firing it looks again, to say what it waits for next.
    next_at = due_at if wait is None or wait.is_timer else due_at and now
    if triggers.save(connection, replace(trigger, due_at=due_at, next_at=next_at)) is None:
        return
    if wait is None:
        assert target is not None
        state = _start(node, connection, trigger, target, state, changes.hand_over(), now)
    elif changes.exist and wait.reason != state.waiting_for and not state.is_denied:
        starting.record(node, connection, trigger, Decision(Outcome.WAITING, wait.reason), now)
    data_states.save(connection, replace(state, waiting_for=wait.reason if wait else None))


def _start(
    node: Node,
    connection: Connection,
    trigger: Trigger,
    target: starting.Runnable,
    state: DataState,
    handover: _Handover,
    now: datetime,
) -> DataState:
    origin = Origin.FILE_ARRIVAL if "files" in handover.event else Origin.TABLE_UPDATE
    order = RunOrder(
        origin=origin,
        execution_date=now,
        trigger=trigger,
        key=f"version {trigger.version}",
        event=handover.event,
    )
    run = starting.create_run(node, connection, target, order, now)
    assert run is not None
    starting.record(node, connection, trigger, Decision(Outcome.FIRED, handover.reason, run_id=run.id), now)
    limit = node.settings.watch.max_firings_per_minute
    after = data_firing.fired(state, limit, handover.has_more, now)
    if after.backoff_seconds and not state.backoff_seconds:
        title = f"{trigger.pipeline}: trigger '{trigger.name}' fires too often"
        cause = (
            f"It fired more than {limit} times in a minute (watch.max_firings_per_minute), so its runs are "
            f"spaced out, up to {data_firing.MAX_BACKOFF_SECONDS} s apart. No change is lost. "
            "Does a pipeline write to what it watches, or do two feed each other?"
        )
        alert = Alert(
            AlertKind.TRIGGER_ERROR, f"rate:{run.id}", trigger.pipeline, title, cause, trigger_id=trigger.id
        )
        raise_alert(node, connection, alert, now)
    return after


def _file_changes(connection: Connection, trigger_id: int, wanted: FileArrival) -> _Changes:
    from tocsin.watch.locations import file_url  # On first use, like all that reads folders.

    def hand_over() -> _Handover:
        files = pending_files.take(connection, trigger_id, wanted.max_files_per_run)
        listed = [
            {
                "path": file.path,
                "url": file_url(file.location, file.path),
                "size": file.size,
                "modified_at": _iso_time(file.modified_ns),
            }
            for file in files
        ]
        has_more = pending_files.has_any(connection, trigger_id, released=True)
        return _Handover({"files": listed}, f"{words.counted(len(files), 'file')} arrived", has_more)

    if pending_files.has_any(connection, trigger_id, released=True):
        return _Changes(True, None, hand_over)
    if wanted.marker and pending_files.has_any(connection, trigger_id, released=False):
        return _Changes(True, f"files wait for the marker {wanted.marker}", hand_over)
    return _Changes(False, f"waiting for new files in {wanted.url}", hand_over)


def _table_changes(connection: Connection, trigger_id: int, wanted: TableUpdate) -> _Changes:
    watches = data_states.table_watches_of(connection, trigger_id)
    changed = list(filter(data_firing.has_changed, watches))

    def hand_over() -> _Handover:
        for watch in changed:
            data_states.save_table_watch(connection, data_firing.handed_over(watch))
        listed = [
            {
                "name": watch.name,
                "version": watch.version,
                "previous_version": watch.previous_version,
                "committed_at": watch.changed_at and watch.changed_at.isoformat(),
                "replaced": watch.was_replaced,
                "via": watch.via,
            }
            for watch in changed
        ]
        return _Handover({"tables": listed}, f"{', '.join(watch.name for watch in changed)} changed")

    return _Changes(bool(changed), data_firing.tables_awaited(wanted, watches), hand_over)


def _iso_time(nanoseconds: int) -> str:
    return (_EPOCH + timedelta(microseconds=nanoseconds // 1000)).isoformat()
