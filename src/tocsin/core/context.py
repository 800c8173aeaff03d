"""An opened project: what every service and operation works on."""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tocsin.core import older_slips
from tocsin.core.clock import DatabaseClock
from tocsin.core.errands import Errands
from tocsin.core.hold import first_hold
from tocsin.core.metrics import Meter
from tocsin.executors.storage.run_files import open_run_files
from tocsin.model.catalog import CatalogSettings
from tocsin.model.errors import TocsinError
from tocsin.model.settings import Settings
from tocsin.project import layout
from tocsin.project.credentials import Credentials
from tocsin.project.settings import environment_name, read_settings
from tocsin.rules import outages
from tocsin.sources.catalog import Catalog
from tocsin.store import project_state
from tocsin.store.cluster import nodes
from tocsin.store.db.database import Connection, Database, Location, after_commit, location_of, tell_others


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Wakeups:
    """One for each loop. A wakeup carries nothing: the loop finds its work in the database.

    One that is set with `after_commit` is set on every node.
    """

    lease: threading.Event = field(default_factory=threading.Event)
    scheduler: threading.Event = field(default_factory=threading.Event)
    dispatcher: threading.Event = field(default_factory=threading.Event)
    sla: threading.Event = field(default_factory=threading.Event)
    backfills: threading.Event = field(default_factory=threading.Event)
    alerts: threading.Event = field(default_factory=threading.Event)
    watcher: threading.Event = field(default_factory=threading.Event)
    watches_changed: threading.Event = field(default_factory=threading.Event)
    # These tell the dispatcher that it has more to look at than new runs.
    stop_asked: threading.Event = field(default_factory=threading.Event)
    queue_changed: threading.Event = field(default_factory=threading.Event)
    node_left: threading.Event = field(default_factory=threading.Event)

    def recheck(self, connection: Connection, what: threading.Event) -> None:
        what.set()  # Before the commit, so that no step of the dispatcher can slip in between.
        tell_others(connection, what)
        after_commit(connection, self.dispatcher.set)

    def rewatch(self, connection: Connection) -> None:
        after_commit(connection, self.watches_changed.set)
        after_commit(connection, self.watcher.set)


class Context:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        overrides: Mapping[str, Any] | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        self.node_id = secrets.token_hex(6)
        self.is_server = False  # Until it begins a server's lease.
        self.root = root
        self.settings = settings  # Replaced whenever tocsin.yaml changes.
        self.credentials = Credentials(root, settings)
        self.settings_error: str | None = None
        self.overrides = overrides or {}
        self.clock = clock or DatabaseClock()
        # Seconds that no correction of the time of day moves.
        self.ticks = time.monotonic if clock is None else lambda: clock().timestamp()
        self.environment = environment_name()
        self.url = f"http://{settings.host}:{settings.port}"
        self.sends_alerts = True
        self.meter = Meter()
        self.wakeups = Wakeups()
        self._catalog: tuple[CatalogSettings, Catalog] | None = None
        # Held from reading a project file until the database agrees with it.
        self.files_lock = threading.RLock()
        self.state_folder = make_state_folder(root, settings)
        self.db = Database(database_location(root, settings), vars(self.wakeups))
        self.errands = Errands(self.db, self.wakeups.dispatcher)
        with self.db.write() as connection:
            self.lease_time(connection)  # Which sets the clock.
            is_new = project_state.get(connection, "hold") is None
            older_slips.admit(connection, read_settings(root, self.overrides, despite_slips=True)[1], is_new)
            if is_new:
                project_state.ensure(connection, "hold", first_hold(root, settings) or "")
            # Another database numbers its runs from 1 too, and must not find these logs.
            database_id = project_state.ensure(connection, "id", secrets.token_hex(4))
        self.files = open_run_files(root, self.state_folder, database_id, lambda: self.settings)

    @property
    def catalog(self) -> Catalog:
        """Kept for as long as its settings are, with the answers that it has cached."""
        settings = self.settings.catalog
        if self._catalog is None or self._catalog[0] != settings:
            self._catalog = settings, Catalog(settings, self.root, lambda: self.clock().timestamp())
        return self._catalog[1]

    def lease_time(self, connection: Connection) -> datetime:
        """What the database's clock says now, unless a clock was handed in."""
        clock = self.clock
        return clock.read_from(self.db, connection) if isinstance(clock, DatabaseClock) else clock()

    def judging_time(self, connection: Connection) -> datetime:
        """The time to hold other nodes' leases against. It stands still over an outage of the database."""
        now = self.lease_time(connection)
        return outages.judging_time(*nodes.renewals(connection), now) if self.db.is_shared else now

    def link(self, path: str) -> str:
        return (self.settings.public_url or self.url).rstrip("/") + path

    def close(self) -> None:
        self.db.close()


def make_state_folder(root: Path, settings: Settings) -> Path:
    folder = layout.state_folder(root, settings.state_dir)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise TocsinError(f"cannot keep state in {folder}: {error.strerror}; set state_dir") from None
    return folder


def database_location(root: Path, settings: Settings) -> Location:
    return (
        location_of(settings.db, root)
        if settings.db
        else layout.state_folder(root, settings.state_dir) / "tocsin.db"
    )


def database_file(root: Path, settings: Settings) -> Path | None:
    """None for PostgreSQL."""
    location = database_location(root, settings)
    return location if isinstance(location, Path) else None
