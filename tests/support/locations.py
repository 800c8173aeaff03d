"""A location with a stand-in for its caller, which keeps what the looks report and checks that they agree."""

import threading
from datetime import UTC, datetime, timedelta

from tocsin.model.observations import FileChanges
from tocsin.project.locations import is_in_object_store
from tocsin.sources.files.locations import open_location


class Watched:
    def __init__(self, url, events, options=None, known=()):
        self.files = {file.path: file for file in known}
        self.is_polled = is_in_object_store(str(url))
        self.woken = threading.Event()
        self.location = open_location(str(url), options or {}, iter(known), events, self.woken.set)
        # Behind every file's change time, so that files settle only as a test moves it.
        self.now = datetime(2020, 1, 1, tzinfo=UTC)

    def poll(self, *, full=False, after=0):
        """The paths of each kind that was found. They stay in `found` if the look fails."""
        self.now += timedelta(seconds=after)
        self.found, self.batch_sizes = {}, []
        for batch in self.location.poll(self.now, full or self.is_polled):
            self._keep(batch)
        assert self.location.file_count == len(self.files)
        return self.found

    def _keep(self, batch: FileChanges):
        assert not any(file.path in self.files for file in batch.new)
        assert all(file.path in self.files for file in batch.changed)
        self.files.update((file.path, file) for file in batch.new + batch.changed)
        for path in batch.removed:
            del self.files[path]
        kinds = {kind: getattr(batch, kind) for kind in ("new", "changed", "removed", "growing")}
        self.batch_sizes.append(sum(map(len, kinds.values())))
        for kind, entries in kinds.items():
            if paths := [getattr(entry, "path", entry) for entry in entries]:
                self.found[kind] = sorted(self.found.get(kind, []) + paths)
