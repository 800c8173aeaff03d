"""Gathers the events below one folder into the paths that its next poll must visit."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tocsin.model.observations import Cause
from tocsin.sources.files import linux
from tocsin.sources.files.findings import SKIPPED_FOLDERS
from tocsin.sources.files.folder_events import FolderEvents
from tocsin.sources.files.linux import Event
from tocsin.sources.files.settling import GROWTH_INTERVAL, Activity
from tocsin.sources.files.snapshot import join

# Past this many paths a full poll is asked for, which needs no memory.
MOST_PATHS = 50_000


@dataclass
class Touched:
    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)  # Each with all that is below it.
    finished: set[str] = field(default_factory=set)  # Those of the files that were closed or renamed in.


class TreeEvents:
    """Paths are relative to the root, which is the empty path."""

    def __init__(self, root: str, events: FolderEvents, wake: Callable[[], None]) -> None:
        self._root = root
        self._events = events
        self._wake = wake
        self._listener = self._hear
        self._folder_of: dict[int, str] = {}
        self._doubted: set[int] = set()
        self._touched = Touched()
        self._finished_before_poll: set[str] = set()
        self._unfinished: dict[str, Activity] = {}
        self._causes: dict[str, Cause] = {}
        self._last_move: tuple[int, Activity | None] = (0, None)
        self._has_woken = False
        self._last_growth_wake = float("-inf")
        self._is_closed = False

    def take(self) -> Touched:
        """What was touched since the last call."""
        with self._events.lock:
            self._has_woken = True  # The caller is awake.
            self._events.catch_up()
            touched, self._touched = self._touched, Touched()
            self._finished_before_poll = touched.finished
            self._has_woken = False
            return touched

    def activity(self, path: str) -> Activity | None:
        """Includes what happened since `take`, because a poll can be long."""
        if activity := self._unfinished.get(path):
            return activity
        is_finished = path in self._finished_before_poll or path in self._touched.finished
        return Activity.FINISHED if is_finished else None

    def take_cause(self, path: str) -> Cause:
        """What was done to a file since this was last asked."""
        with self._events.lock:
            self._events.catch_up()
            return self._causes.pop(path, Cause.UNKNOWN)

    def forget(self, path: str) -> None:
        """For a file that is gone, or finished."""
        self._drop(path, self._unfinished)
        self.forget_cause(path)

    def forget_cause(self, path: str) -> None:
        """For a file that is as it is known."""
        self._drop(path, self._causes)

    def watch(self, folder: str) -> bool:
        with self._events.lock:
            if self._is_closed:
                return False
            watch = self._events.watch(os.path.join(self._root, folder), self._listener)
            if watch is None:
                return False
            self._folder_of[watch] = folder
            self._doubted.discard(watch)
            return True

    def doubt(self, is_rescanned: Callable[[str], bool]) -> None:
        """Until it is watched again, each of these folders is taken to have left the tree."""
        with self._events.lock:
            watched = self._folder_of.copy()
        doubted = {watch for watch, folder in watched.items() if is_rescanned(folder)}
        with self._events.lock:
            self._doubted = doubted

    def drop_doubted(self) -> None:
        with self._events.lock:
            for watch in self._doubted:
                self._folder_of.pop(watch, None)
                self._events.unwatch(watch, self._listener)
            self._doubted = set()

    def close(self) -> None:
        with self._events.lock:
            self._is_closed = True
            self._doubted = set(self._folder_of)
            self.drop_doubted()

    def _drop(self, path: str, notes: dict[str, Activity] | dict[str, Cause]) -> None:
        if path in notes:
            with self._events.lock:
                if path not in self._touched.files:
                    notes.pop(path, None)

    def _hear(self, event: Event) -> None:
        folder = self._folder_of.get(event.watch, "")
        path = join(folder, event.name)
        if event.kind & linux.WATCH_ENDED:
            self._folder_of.pop(event.watch, None)
        if event.kind & linux.IS_FOLDER and event.kind & (linux.ATTRIBUTES_SET | linux.WRITTEN):
            return  # Copying tools set the times of folders, which is no reason to list them.
        if not event.name:  # After an overflow too, which belongs to no watch and so to the root.
            self._touched.folders.add(folder)
        elif event.kind & linux.IS_FOLDER:
            if event.name in SKIPPED_FOLDERS:
                return
            if event.kind & linux.CREATED:
                self.watch(path)  # At once, to hear as much as possible of its first files.
            self._touched.folders.add(path)
        else:
            self._note_file(path, event)
            if event.kind & linux.WRITTEN and not self._is_growth_news():
                return
        if len(self._touched.files) + len(self._touched.folders) > MOST_PATHS:
            self._touched = Touched(folders={""})
            self._causes = {}
        if not self._has_woken:
            self._has_woken = True
            self._wake()

    def _note_file(self, path: str, event: Event) -> None:
        self._touched.files.add(path)
        if not event.kind & linux.CLOSED_AFTER_WRITING:  # Which says nothing: `touch` opens for writing too.
            cause = _cause_of(event)
            self._causes[path] = max(cause, self._causes.get(path, cause))
        if event.kind & linux.ATTRIBUTES_SET:
            return
        before = self._unfinished.get(path)
        unfinished = None
        if event.kind & linux.CREATED:
            unfinished = Activity.CREATED
        elif event.kind & linux.WRITTEN:
            unfinished = Activity.WRITTEN
        elif event.kind & linux.MOVED_OUT:
            self._last_move = (event.move, before)
        elif event.kind & linux.MOVED_IN and event.move == self._last_move[0]:
            unfinished = self._last_move[1]

        if unfinished:
            self._unfinished[path] = unfinished
            return
        if event.kind & (linux.CLOSED_AFTER_WRITING | linux.MOVED_IN):
            self._touched.finished.add(path)
        self._unfinished.pop(path, None)

    def _is_growth_news(self) -> bool:
        """A poll that finds a file growing asks for the next one itself, so most writes need not wake."""
        now = time.monotonic()
        if now - self._last_growth_wake < GROWTH_INTERVAL.total_seconds():
            return False
        self._last_growth_wake = now
        return True


def _cause_of(event: Event) -> Cause:
    if event.kind & linux.ATTRIBUTES_SET:
        return Cause.TOUCHED
    return Cause.RECREATED if event.kind & (linux.DELETED | linux.MOVED_OUT) else Cause.WRITTEN
