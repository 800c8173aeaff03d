"""Restoring a backup, so that nothing runs a second time before someone has been told of it."""

import tempfile
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from tocsin.core import audit
from tocsin.core.backfill_state import require_backfill
from tocsin.core.context import Context, database_file, database_location, make_state_folder, utc_now
from tocsin.core.run_lifecycle import end_run, require_run
from tocsin.core.trigger_changes import change_trigger
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.watcher.watcher import Watcher
from tocsin.model.access import ADMIN, Subject
from tocsin.model.errors import TocsinError
from tocsin.model.requests import TriggerFilter
from tocsin.model.run import RunStatus
from tocsin.model.settings import Settings
from tocsin.model.trigger import ONCE, Trigger
from tocsin.project.server_file import sole_server
from tocsin.queries import build
from tocsin.queries.views import Moment, View
from tocsin.rules.triggers.state import paused
from tocsin.store import project_state, restored
from tocsin.store.db import restore as files
from tocsin.store.db.database import Connection, Database, Location, direct_url
from tocsin.store.inputs import ledger
from tocsin.store.runs import attempts, backfills
from tocsin.store.triggers import data_states, triggers

RESTORED = "the project was restored from a backup, and is on hold until `tocsin release`"
_CANCELLED = "it had not ended when the backup was taken, and may have since"
# For when the ids given out since the backup are unknown. They grow with time faster than a project can
# use them, so a second restore of the same backup leaps past the first one's too.
_LEAP, _LEAP_PER_SECOND = 1_000_000, 100
_STEPS_OF_A_LOOK = 10_000


class Repeat(View):
    """What a trigger would run once the hold ends."""

    trigger: str
    once: bool
    inputs: dict[str, int]
    names: list[str]
    error: str | None


class Restored(View):
    last_activity: Moment | None
    replaced: str | None
    is_continuous: bool  # The replaced database told of the ids, pauses and revoked tokens since.
    next_run_id: int
    cancelled_runs: list[int]
    cancelled_backfills: list[int]
    would_run: list[Repeat] = Field(default_factory=list)
    error: str | None = None  # Why the project's files could not be read.


@dataclass(frozen=True)
class _Replaced:
    """What the database knew last."""

    id: str | None
    last_ids: dict[str, int]
    triggers: dict[int, Trigger]
    token_digests: set[str]


def restore(root: Path, settings: Settings, overrides: dict[str, Any], file: Path) -> Restored:
    state_folder, location = make_state_folder(root, settings), database_location(root, settings)
    folder = location.parent if isinstance(location, Path) else state_folder
    kept = folder / f"replaced-{utc_now():%Y%m%dT%H%M%S%f}.{'db' if isinstance(location, Path) else 'dump'}"
    with sole_server(state_folder, database_file(root, settings)):
        try:
            files.require_backup_for(location, file)
            earlier = _read(location, settings)
            with tempfile.TemporaryDirectory(prefix=".tocsin-restore-", dir=folder) as scratch:
                files.replace(location, direct_url(settings.db_direct), file, Path(scratch), kept)
        except OSError as error:
            raise TocsinError(f"nothing was restored: {error.filename}: {error.strerror}") from None
        with closing(Context(root, settings, overrides, is_restoring=True)) as context:
            with context.db.write() as connection:
                report = _make_safe(context, connection, earlier, file)
            report.replaced = str(kept) if kept.exists() else None
            try:
                _look_around(context)
            except TocsinError as error:
                report.error = str(error)
            with context.db.read() as connection:
                report.would_run = _repeats(connection)
            return report


def _read(location: Location, settings: Settings) -> _Replaced | None:
    """None if it is gone, damaged, or from a newer version."""
    if isinstance(location, Path) and not location.exists():
        return None
    with (
        suppress(TocsinError),
        closing(Database(location, direct=direct_url(settings.db_direct))) as database,
        database.read() as connection,
    ):
        if not project_state.get(connection, files.UNFINISHED):
            return _Replaced(
                project_state.get(connection, "id"),
                restored.last_ids(connection),
                {each.id: each for each in _all_triggers(connection)},
                restored.token_digests(connection),
            )
    return None


def _make_safe(context: Context, connection: Connection, earlier: _Replaced | None, file: Path) -> Restored:
    now, since, own = context.clock(), restored.last_activity(connection), restored.last_ids(connection)
    later = earlier.last_ids if earlier else dict.fromkeys(own, 0)
    # A database that has gone on from the backup knows all that has happened since.
    if earlier and (earlier.id != project_state.get(connection, "id") or later["audit"] < own["audit"]):
        earlier = None
    leap = 0 if earlier else _LEAP + _LEAP_PER_SECOND * int(max((now - (since or now)).total_seconds(), 0))
    last = {table: max(own[table] + leap, later[table]) for table in own}
    # A database that was once put back by hand does not know of all the runs that have left logs.
    logged = (int(each.name) for each in context.files.folder.glob("*") if each.name.isdecimal())
    last["runs"] = max([last["runs"], *logged])
    restored.set_last_ids(connection, last)
    restored.forget_what_was_under_way(connection)
    project_state.set_hold(connection, RESTORED)
    audit.happened(
        connection, ADMIN, Subject.PROJECT, "restored", context.root.name, now, new={"from": file.name}
    )
    if earlier:
        _keep_guards(context, connection, earlier, now)
    report = Restored(
        last_activity=since,
        replaced=None,
        is_continuous=earlier is not None,
        next_run_id=last["runs"] + 1,
        cancelled_runs=restored.unfinished_runs(connection),
        cancelled_backfills=backfills.running(connection),
    )
    # A hold would not keep these from going on, and so from executing blocks a second time.
    for backfill_id in report.cancelled_backfills:
        backfill = require_backfill(connection, backfill_id)
        backfills.save(
            connection, replace(backfill, status=RunStatus.CANCELLED, reason=_CANCELLED, finished_at=now)
        )
    for run_id in report.cancelled_runs:
        attempts.interrupt(connection, run_id, now)
        run = replace(require_run(connection, run_id), sla_at=None)
        end_run(context, connection, run, RunStatus.CANCELLED, _CANCELLED, now)
    project_state.put(connection, files.UNFINISHED, "")
    return report


def _keep_guards(context: Context, connection: Connection, earlier: _Replaced, now: datetime) -> None:
    """A token that was revoked or rotated since the backup stays so, and so does a pause."""
    restored.revoke_tokens(connection, restored.token_digests(connection) - earlier.token_digests)
    for before in _all_triggers(connection):
        if latest := earlier.triggers.get(before.id):
            after = replace(before, token=latest.token, file_token_digest=latest.file_token_digest)
            change_trigger(
                context,
                connection,
                ADMIN,
                before,
                paused(after, latest.pause) if latest.pause else after,
                now,
            )


def _look_around(context: Context) -> None:
    """Read the project's files, and look once at all that its triggers watch, as a server would."""
    lease = Lease(context, is_server=False)
    lease.begin()
    try:
        ProjectSync(context).load_all(context.clock())
        with closing(Watcher(context, spawn=lambda look: look())) as watcher:
            for _ in range(_STEPS_OF_A_LOOK):
                context.wakeups.watcher.clear()
                lease.step(context.clock())
                due = watcher.step(context.clock())
                if not (context.wakeups.watcher.is_set() or (due and due <= context.clock())):
                    break
    finally:
        lease.end()


def _repeats(connection: Connection) -> list[Repeat]:
    found = []
    for trigger in _all_triggers(connection):
        if not (trigger.active and trigger.definition):
            continue
        pending = [each for each in ledger.pending(connection, trigger.id) if each.is_ready]
        state = data_states.get(connection, trigger.id)
        repeat = Repeat(
            trigger=trigger.label,
            once=trigger.definition.preset == ONCE and not trigger.spent,
            inputs=Counter(each.kind.value for each in pending),
            names=[build.input_view(each, trigger.zone).name for each in pending],
            error=state and state.error,
        )
        if repeat.once or repeat.inputs or repeat.error:
            found.append(repeat)
    return found


def _all_triggers(connection: Connection) -> list[Trigger]:
    return triggers.matching(connection, TriggerFilter(), None, None)
