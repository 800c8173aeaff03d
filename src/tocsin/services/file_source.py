"""One watched location: looking at it, and storing what each of its triggers makes of the news."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from tocsin.model.data_trigger import FileArrival
from tocsin.model.observations import FileChanges, FileInfo, WatchError
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import data_firing
from tocsin.rules.arrivals import Sighting, filter_of, markers_above, sort_out
from tocsin.services.node import Node
from tocsin.services.sources import Report
from tocsin.store import data_states, decisions, pending_files, seen_files, triggers
from tocsin.store.database import Connection
from tocsin.watch.folder_events import FolderEvents
from tocsin.watch.locations import Location, open_location
from tocsin.watch.object_stores import options_for

# A file that was there before the trigger may need a later look to settle. It gets this long.
_BASELINE_PATIENCE = timedelta(seconds=10)
_IGNORED = "files were left out by include, ignore or the default ignores"
_RETURNED = "files came back as they were; to load one again, copy it in instead of moving it"
_OVERWRITTEN = "files were overwritten, and on_change is off"


class FileSource:
    def __init__(
        self, node: Node, location_id: int, url: str, events: FolderEvents, wake: Callable[[], None]
    ) -> None:
        self.name = url
        self._node = node
        self._location_id = location_id
        self._events = events
        self._wake = wake
        self._location: Location | None = None
        self._options: dict[str, str] | None = None
        self._baselines: dict[int, datetime] = {}  # Triggers that a whole look has covered, and when.

    def look(self, watchers: Mapping[int, Trigger], now: datetime, full: bool, report: Report) -> None:
        location, was_opened = self._opened()
        full = full or was_opened
        with self._node.db.read() as connection:
            watches = seen_files.watches(connection, self._location_id) if full else []
        for changes in location.look(now, full):
            try:
                with self._node.db.write() as connection:
                    report.changed |= self._store(connection, changes, max(now, self._node.clock()))
            except BaseException:
                self.close()  # It remembers files that the database does not.
                raise
            report.progress()
        self._baselines = {each.trigger_id: now for each in watches if each.baseline_until} | self._baselines
        self._end_baselines(location.recheck_at is None, now)
        report.has_events = location.has_events
        report.recheck_at = location.recheck_at

    def close(self) -> None:
        if self._location:
            self._location.close()
        self._location = None

    def _opened(self) -> tuple[Location, bool]:
        options = options_for(self.name, self._node.settings.storage)
        if self._location and options == self._options:
            return self._location, False
        self.close()
        state = self._node.state_folder
        if state.is_relative_to(self.name) and ".tocsin" not in state.relative_to(self.name).parts:
            raise WatchError(f"{self.name} holds Tocsin's own state, so every run would start another")
        with self._node.db.read() as connection:
            known = seen_files.present(connection, self._location_id)
            self._location, self._options = (
                open_location(self.name, options, known, self._events, self._wake),
                options,
            )
        return self._location, True

    def _end_baselines(self, is_settled: bool, now: datetime) -> None:
        if done := [
            each for each, at in self._baselines.items() if is_settled or now - at > _BASELINE_PATIENCE
        ]:
            with self._node.db.write() as connection:
                seen_files.end_baselines(connection, self._location_id, done)
            for each in done:
                del self._baselines[each]

    def _store(self, connection: Connection, changes: FileChanges, now: datetime) -> set[int]:
        """Returns the triggers that have something new to consider."""
        here, finished = self._location_id, changes.new + changes.changed
        known = seen_files.look_up(connection, here, [file.path for file in finished])
        sightings = [Sighting(file, *known.get(file.path, (None, False))) for file in finished]
        seen_files.save(connection, here, finished)
        seen_files.mark_gone(connection, here, changes.removed, now)
        returned = [each.file.path for each in sightings if each.has_returned]
        affects_all = pending_files.set_present(connection, here, changes.removed + changes.growing, False)
        affects_all |= pending_files.set_present(connection, here, returned, True)
        affected = set()
        # Paused triggers too: the location's memory is shared, so they hear of a file now or never.
        for watch in seen_files.watches(connection, here):
            trigger = triggers.get(connection, watch.trigger_id)
            wanted = trigger and trigger.definition and trigger.definition.files
            if not (trigger and wanted):
                continue
            baseline_ns = watch.baseline_until and int(watch.baseline_until.timestamp() * 1e9)
            has_news = self._take(connection, trigger.id, wanted, sightings, baseline_ns or None, now)
            state = data_states.get(connection, trigger.id)
            if state and (
                has_news or (state.first_change_at and any(map(filter_of(wanted), changes.growing)))
            ):
                data_states.save(connection, data_firing.changed(state, now))
            if has_news or affects_all:
                affected.add(trigger.id)
        return affected

    def _take(
        self,
        connection: Connection,
        trigger_id: int,
        wanted: FileArrival,
        sightings: list[Sighting],
        baseline_ns: int | None,
        now: datetime,
    ) -> bool:
        here, found = self._location_id, sort_out(sightings, wanted, baseline_ns)
        # A file that no run holds yet is handed over as it is now, whatever on_change says.
        waiting = pending_files.among(connection, trigger_id, here, [file.path for file in found.overwritten])
        taken = found.taken + [file for file in found.overwritten if file.path in waiting]
        pending_files.add(
            connection, trigger_id, here, taken, self._unreleased(connection, taken, wanted.marker)
        )
        for marker in found.markers:
            pending_files.release(connection, trigger_id, marker.path.rpartition("/")[0])
        for reason, count in (
            (_IGNORED, found.ignored),
            (_RETURNED, found.returned),
            (_OVERWRITTEN, len(found.overwritten) - len(waiting)),
        ):
            if count:
                decisions.record(connection, trigger_id, Decision(Outcome.SKIPPED, reason, count=count), now)
        return bool(taken or found.markers)

    def _unreleased(self, connection: Connection, files: list[FileInfo], marker: str | None) -> set[str]:
        """A listing may show a marker before a file that was written first, so earlier markers count too."""
        if marker is None:
            return set()
        places = {file.path: markers_above(file.path, marker) for file in files}
        known = seen_files.look_up(
            connection, self._location_id, list({path for each in places.values() for path in each})
        )
        written = {path: info.arrived_ns for path, (info, is_gone) in known.items() if not is_gone}
        return {
            file.path
            for file in files
            if not any(written.get(path, -1) >= file.arrived_ns for path in places[file.path])
        }
