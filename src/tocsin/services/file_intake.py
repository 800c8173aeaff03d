"""Storing what a look at a location found, and what each of its triggers makes of it."""

from datetime import datetime

from tocsin.model.data_trigger import FileArrival
from tocsin.model.observations import FileChanges, FileInfo
from tocsin.model.trigger import Decision, Outcome
from tocsin.rules import data_firing
from tocsin.rules.arrivals import Sighting, Sorted, filter_of, markers_above, sort_out
from tocsin.store import data_states, decisions, pending_files, seen_files, triggers
from tocsin.store.database import Connection

_IGNORED = "files were left out by include, ignore or the default ignores"
_RETURNED = "files came back as they were; to load one again, copy it in instead of moving it"
_OVERWRITTEN = "files were overwritten, and on_change is off"


def store_changes(connection: Connection, here: int, changes: FileChanges, now: datetime) -> set[int]:
    """`here` is the location's id. Returns the triggers that have something new to consider."""
    finished = changes.new + changes.changed
    known = seen_files.look_up(connection, here, [file.path for file in finished])
    sightings = [Sighting(file, *known.get(file.path, (None, False))) for file in finished]
    seen_files.save(connection, here, finished)
    seen_files.mark_gone(connection, here, changes.removed, now)
    returned = [each.file.path for each in sightings if each.has_returned]
    affects_all = pending_files.set_present(connection, here, changes.removed + changes.growing, False)
    affects_all |= pending_files.set_present(connection, here, returned, True)
    affected = set()
    # Paused triggers too: the location's memory is shared, so they hear of a file now or never.
    for trigger_id, baseline_until in seen_files.watches(connection, here):
        if wanted := _wanted_by(connection, trigger_id):
            found = sort_out(sightings, wanted, _nanoseconds(baseline_until) if baseline_until else None)
            has_news = _take(connection, trigger_id, here, found, wanted.marker, now)
            if has_news or any(map(filter_of(wanted), changes.growing)):
                _restart_quiet_time(connection, trigger_id, has_news, now)
            if has_news or affects_all:
                affected.add(trigger_id)
    return affected


def catch_up(connection: Connection, trigger_id: int, here: int, since: datetime, now: datetime) -> None:
    """For a trigger that is new here: what looks for its neighbours have found since it was made."""
    if wanted := _wanted_by(connection, trigger_id):
        for files in seen_files.arrived_after(connection, here, _nanoseconds(since)):
            found = sort_out([Sighting(file) for file in files], wanted, None)
            if _take(connection, trigger_id, here, found, wanted.marker, now):
                _restart_quiet_time(connection, trigger_id, True, now)


def _wanted_by(connection: Connection, trigger_id: int) -> FileArrival | None:
    trigger = triggers.get(connection, trigger_id)
    return trigger.definition.files if trigger and trigger.definition else None


def _restart_quiet_time(connection: Connection, trigger_id: int, has_news: bool, now: datetime) -> None:
    """A file that is still growing only prolongs a wait; it begins none."""
    if (state := data_states.get(connection, trigger_id)) and (has_news or state.first_change_at):
        data_states.save(connection, data_firing.changed(state, now))


def _take(
    connection: Connection, trigger_id: int, here: int, found: Sorted, marker: str | None, now: datetime
) -> bool:
    # A file that no run holds yet is handed over as it is now, whatever on_change says.
    waiting = pending_files.among(connection, trigger_id, here, [file.path for file in found.overwritten])
    taken = found.taken + [file for file in found.overwritten if file.path in waiting]
    unreleased = _unreleased(connection, here, taken, marker) if marker else set()
    pending_files.add(connection, trigger_id, here, taken, unreleased)
    for file in found.markers:
        pending_files.release(connection, trigger_id, file.path.rpartition("/")[0])
    for reason, count in (
        (_IGNORED, found.ignored),
        (_RETURNED, found.returned),
        (_OVERWRITTEN, len(found.overwritten) - len(waiting)),
    ):
        if count:
            decisions.record(connection, trigger_id, Decision(Outcome.SKIPPED, reason, count=count), now)
    return bool(taken or found.markers)


def _unreleased(connection: Connection, here: int, files: list[FileInfo], marker: str) -> set[str]:
    """A listing may show a marker before a file that was written first, so earlier markers count too."""
    places = {file.path: markers_above(file.path, marker) for file in files}
    known = seen_files.look_up(connection, here, list({path for each in places.values() for path in each}))
    written = {path: info.arrived_ns for path, (info, is_gone) in known.items() if not is_gone}
    return {
        file.path
        for file in files
        if not any(written.get(path, -1) >= file.arrived_ns for path in places[file.path])
    }


def _nanoseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1e9)
