"""File events for every watched folder of a server, from one inotify instance and one thread.

Events only make things sooner. Where there are none, watching gives nothing and polls find the changes.
"""

import logging
import os
import select
import threading
from collections.abc import Callable

from tocsin.sources.files import linux
from tocsin.sources.files.linux import Event

logger = logging.getLogger(__name__)

Listener = Callable[[Event], None]

# While we pause, the kernel merges a busy writer's events into one.
_PAUSE_SECONDS = 0.005


class FolderEvents:
    def __init__(self) -> None:
        # Held while listeners are called, so they may guard their own state with it.
        self.lock = threading.RLock()
        self._listeners: dict[int, tuple[Listener, ...]] = {}
        self._inotify: int | None = None
        self._closed = threading.Event()
        self._stop: Callable[[], None] = lambda: None

    def subscribe(self, folder: str, on_event: Callable[[], None]) -> "Subscription":
        """Calls `on_event`, which must not block, when the folder appears or an entry of it changes."""
        subscription = Subscription(self, folder, on_event)
        subscription.rearm()
        return subscription

    def watch(self, folder: str, listener: Listener) -> int | None:
        """The number that the folder's events will carry, or None if it cannot be watched.

        Call it only once `linux.sees_every_write` has answered for the folder: a mount that hangs must
        hang there, and not here with the lock held.
        """
        with self.lock:
            if self._closed.is_set():
                return None
            try:
                if self._inotify is None:
                    self._inotify = self._start()
                watch = linux.add_watch(self._inotify, folder)
            except OSError:
                return None
            if listener not in (listeners := self._listeners.get(watch, ())):
                self._listeners[watch] = (*listeners, listener)
            return watch

    def unwatch(self, watch: int, listener: Listener) -> None:
        with self.lock:
            if others := tuple(other for other in self._listeners.pop(watch, ()) if other != listener):
                self._listeners[watch] = others
            elif self._inotify is not None:
                linux.remove_watch(self._inotify, watch)

    def catch_up(self) -> None:
        """Delivers the events of everything that has happened so far."""
        with self.lock:
            if self._inotify is None:
                return
            for event in linux.queued_events(self._inotify):
                for listener in self._audience(event):
                    try:
                        listener(event)
                    except Exception:
                        logger.exception("A file event could not be delivered")

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            inotify, self._inotify = self._inotify, None
        if inotify is not None:
            self._stop()
            os.close(inotify)

    def _audience(self, event: Event) -> tuple[Listener, ...]:
        if event.kind & linux.OVERFLOWED:
            return tuple({listener for listeners in self._listeners.values() for listener in listeners})
        if event.kind & linux.WATCH_ENDED:
            return self._listeners.pop(event.watch, ())
        return self._listeners.get(event.watch, ())

    def _start(self) -> int:
        inotify = linux.open_inotify()
        stopped, stopper = os.pipe()

        def deliver() -> None:
            poller = select.poll()
            poller.register(inotify, select.POLLIN)
            poller.register(stopped, select.POLLIN)
            while not self._closed.wait(_PAUSE_SECONDS):
                poller.poll()
                self.catch_up()

        def stop() -> None:
            os.write(stopper, b"\0")
            thread.join()
            os.close(stopper)
            os.close(stopped)

        thread = threading.Thread(target=deliver, name="folder-events", daemon=True)
        thread.start()
        self._stop = stop
        return inotify


class Subscription:
    """To one folder. While that is missing, the nearest folder above is watched for the next step down."""

    def __init__(self, events: FolderEvents, folder: str, on_event: Callable[[], None]) -> None:
        self._events = events
        self._folder = folder
        self._on_event = on_event
        self._watch: int | None = None
        self._awaited_name: str | None = None
        self._is_closed = False

    @property
    def has_events(self) -> bool:
        """Whether events cover the folder, or its coming."""
        return self._watch is not None

    def rearm(self) -> bool:
        """Follows the folder that has the name now; call it before each read. Gives `has_events`."""
        armed = None
        # More of the path may appear before its parent is watched.
        while armed != (nearest := self._nearest_folder()):
            armed = nearest
            self._arm(*nearest)
        return self.has_events

    def suspend(self) -> None:
        """Until the next `rearm`."""
        with self._events.lock:
            self._replace_watch(None)

    def close(self) -> None:
        with self._events.lock:
            self._is_closed = True
            self._replace_watch(None)

    def _nearest_folder(self) -> tuple[str, str | None]:
        folder, awaited_name = os.path.abspath(self._folder), None
        while not os.path.isdir(folder):
            folder, awaited_name = os.path.split(folder)
        return folder, awaited_name

    def _arm(self, folder: str, awaited_name: str | None) -> None:
        has_events = linux.sees_every_write(folder)
        with self._events.lock:
            self._awaited_name = awaited_name
            is_wanted = has_events and not self._is_closed
            self._replace_watch(self._events.watch(folder, self._hear) if is_wanted else None)

    def _replace_watch(self, watch: int | None) -> None:
        if self._watch is not None and self._watch != watch:
            self._events.unwatch(self._watch, self._hear)
        self._watch = watch

    def _hear(self, event: Event) -> None:
        if event.kind & linux.WATCH_ENDED:
            self._watch = None
        if self._awaited_name is None or event.name in ("", self._awaited_name):
            self._on_event()
