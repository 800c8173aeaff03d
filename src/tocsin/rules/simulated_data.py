"""What has come for one trigger of a simulation: in memory, what the database holds for a real one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice
from posixpath import normpath

from tocsin.model.conditions import FileNeed, Needs
from tocsin.model.data_trigger import DataState, TableWatch
from tocsin.model.observations import FileInfo
from tocsin.model.run import Origin, RunStatus
from tocsin.rules import conditions, data_firing, watching
from tocsin.rules.arrivals import Sighting, intake
from tocsin.rules.conditions import Evidence, Standing
from tocsin.rules.following import MAX_ENDINGS_PER_RUN


def folder_key(url: str) -> str:
    """Equal for two spellings of one folder."""
    return normpath(url)


class SimulatedData:
    def __init__(self, needs: Needs, state: DataState, under: Mapping[str, Collection[str]]) -> None:
        """`under` holds the tables under each view."""
        self.needs, self.state = needs, state
        self.via: dict[str, list[str]] = {}
        for name in needs.tables:
            for table in {name, *under.get(name, ())}:
                self.via.setdefault(table, []).append(name)
        self._seen: dict[tuple[str, str], FileInfo] = {}  # By folder and path.
        # Files that no run holds, oldest first, by the condition that they meet.
        self._ready: dict[FileNeed, dict[tuple[str, str], None]] = {need: {} for need in needs.files}
        self._held: dict[FileNeed, dict[tuple[str, str], None]] = {need: {} for need in needs.files}
        self._changed: dict[str, datetime] = {}
        self._endings: list[tuple[str, RunStatus, frozenset[str]]] = []
        self._kinds_of_ending: set[tuple[str, RunStatus]] = set()

    def file_lands(self, folder: str, path: str, now: datetime) -> None:
        wanted = [need for need in self.needs.files if folder_key(need.wanted.url) == folder]
        place, time = (folder, path), int(now.timestamp() * 1e9)
        file, before = FileInfo(path, 1, time, time), self._seen.get(place)
        self._seen[place] = file
        is_pending = any(place in self._ready[need] or place in self._held[need] for need in wanted)
        found = intake(
            [Sighting(file, before)],
            wanted,
            None,
            lambda paths: paths if is_pending else (),
            lambda paths: {
                each: seen.arrived_ns for each in paths if (seen := self._seen.get((folder, each)))
            },
        )
        for need in (need for need in wanted if need.key in found.taken.get(file, ())):
            self._ready[need].pop(place, None)
            (self._held if found.unreleased else self._ready)[need][place] = None
        for need, below in found.releases:
            for each in [each for each in self._held[need] if not below or each[1].startswith(f"{below}/")]:
                self._ready[need][each] = self._held[need].pop(each)
        if found.taken or found.releases:
            self.state = data_firing.changed(self.state, now)

    def table_changes(self, table: str, now: datetime) -> None:
        self._changed[table] = now
        self.state = data_firing.changed(self.state, now)

    def run_ends(self, pipeline: str, status: RunStatus, causes: frozenset[str], now: datetime) -> None:
        self._endings.append((pipeline, status, causes))
        self._kinds_of_ending.add((pipeline, status))
        self.state = data_firing.changed(self.state, now)

    def standing(self) -> Standing:
        tables = [
            TableWatch(
                trigger_id=0, source=name, name=name, via=via, version=0, changed_at=self._changed.get(name)
            )
            for name, via in self.via.items()
        ]
        evidence = Evidence(
            with_files=[need for need, files in self._ready.items() if files],
            before_marker=[need for need, files in self._held.items() if files and not self._ready[need]],
            tables=tables,
            endings=self._kinds_of_ending,
        )
        return conditions.standing(self.needs, evidence)

    def hand_over(self) -> tuple[Origin, str, frozenset[str], bool]:
        """The run's origin, its reason, the pipelines that led to it, and whether more is left."""
        files = 0
        for need, ready in self._ready.items():
            for place in list(islice(ready, need.wanted.max_files_per_run)):
                files += 1
                for each in self._ready.values():
                    each.pop(place, None)
        tables, self._changed = sorted(self._changed), {}
        endings, self._endings = self._endings[:MAX_ENDINGS_PER_RUN], self._endings[MAX_ENDINGS_PER_RUN:]
        self._kinds_of_ending = {(pipeline, status) for pipeline, status, _ in self._endings}
        return (
            watching.origin_of(files, len(tables)),
            conditions.what_came(files, tables, [pipeline for pipeline, _, _ in endings]),
            frozenset(name for _, _, causes in endings for name in causes),
            bool(self._endings or any(self._ready.values())),
        )

    def own_run_ends(self, now: datetime) -> None:
        self.state = replace(self.state, last_run_ended_at=now)
