"""What table names and volume paths stand for, and who may read them. `tocsin.yaml` comes before Unity."""

import hashlib
import json
import os
import posixpath
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tocsin.model.catalog import (
    MAX_VIEW_DEPTH,
    CatalogSettings,
    Privilege,
    TableSettings,
    table_name,
    volume_name,
)
from tocsin.model.errors import suggestion
from tocsin.model.observations import WatchError
from tocsin.project import plugins
from tocsin.project.locations import canonical, is_relative, is_remote
from tocsin.sources.tables.registry import (
    DeltaSource,
    IcebergSource,
    PluginSource,
    QuerySource,
    Source,
    TableRef,
    UnknownTableError,
)

if TYPE_CHECKING:
    from tocsin.sources.unity import Unity

__all__ = ["Catalog", "TableRef", "UnknownTableError"]

_VOLUME_PATH = re.compile(r"(?:dbfs:)?/Volumes(?:/(.*))?", re.DOTALL)
_UNITY_VIEW_TYPES = ("VIEW", "METRIC_VIEW")


class Catalog:
    def __init__(
        self,
        settings: CatalogSettings,
        root: Path,
        clock: Callable[[], float] = time.monotonic,
        timeout: float = 10.0,
    ) -> None:
        self._settings, self._root = settings, root
        self._unity: Unity | None = None
        if settings.unity:
            from tocsin.sources import unity

            self._unity = unity.Unity(settings.unity, clock, timeout)

    def location_of(self, url: str) -> str:
        """The canonical folder or URL, with a volume's path resolved."""
        if (in_volume := _split_volume_path(url)) is None:
            return self._canonical(url, "The location")
        volume, below = in_volume
        return self._canonical(posixpath.join(self._volume_location(volume), below), "The location")

    def moves_with_project(self, url: str) -> bool:
        """For a url that has a location: whether that is a relative folder, or in a volume that is one."""
        in_volume = _split_volume_path(url)
        return is_relative(self._settings.volumes.get(in_volume[0], "/") if in_volume else url)

    def tables_of(self, name: str) -> list[TableRef]:
        """The table itself, or every table underneath a view."""
        found: dict[str, TableRef] = {}
        walked: set[str] = set()

        def walk(name: str, views_above: tuple[str, ...]) -> None:
            if name in views_above:
                raise WatchError(f"The view {name} reads itself: {' -> '.join([*views_above, name])}")
            if len(views_above) > MAX_VIEW_DEPTH:
                raise WatchError(f"Views nest more than {MAX_VIEW_DEPTH} deep under {views_above[0]}")
            if name in walked:
                return
            walked.add(name)
            entry = self._entry(name)
            if isinstance(entry, TableRef):
                found.setdefault(entry.key, entry)
            else:
                for source in entry:
                    walk(source, (*views_above, name))

        walk(_spelled(table_name, name), ())
        return list(found.values())

    def missing_for_table(self, principal: str, name: str) -> str | None:
        """Which grants the principal lacks to read a table or view, if any."""
        name = _spelled(table_name, name)
        unity = None if self._settings.defines(name) else self._unity
        return self._missing(principal, Privilege.SELECT, "table", name, unity)

    def missing_for_location(self, principal: str, url: str) -> str | None:
        """Which grants the principal lacks to list a location, if any."""
        if in_volume := _split_volume_path(url):
            volume = in_volume[0]
            unity = None if volume in self._settings.volumes else self._unity
            if missing := self._missing(principal, Privilege.READ_VOLUME, "volume", volume, unity):
                return missing
            # A link that leads out of the volume is not covered by the volume's grants.
            if _contains(self._volume_location(volume), self.location_of(url)):
                return None
        location = self.location_of(url)
        refused = []
        for name, may_read in self._external_locations_around(location, principal):
            if may_read:
                return None
            refused.append(name)
        if refused:
            return f"{principal} lacks READ FILES on the external location {' or '.join(refused)}"
        return (
            f"{principal} cannot read {_real(location)}: no external location contains it;"
            " add one under catalog.external_locations and grant READ FILES on it"
        )

    def _canonical(self, url: str, what: str) -> str:
        try:
            # Hadoop, and so Unity, writes file:/path.
            return canonical(re.sub(r"^file:/(?!/)", "file:///", url), self._root)
        except ValueError as error:
            raise WatchError(f"{what} {error}") from None

    def _volume_location(self, name: str) -> str:
        location = self._settings.volumes.get(name)
        if location is None and self._unity and (volume := self._unity.volume(name)):
            location = volume.storage_location
        if location is None:
            where = "in Unity Catalog or " if self._unity else ""
            hint = suggestion(name, self._settings.volumes) or "; add it"
            raise WatchError(f"There is no volume {name} {where}under catalog.volumes in tocsin.yaml{hint}")
        return self._canonical(location, f"The location of the volume {name}")

    def _entry(self, name: str) -> TableRef | tuple[str, ...]:
        """A table, or the names that a view reads."""
        if table := self._settings.stored_table(name):
            return TableRef(name, self._source(name, table))
        if name in self._settings.views:
            return self._settings.views[name]
        if self._unity:
            return self._unity_entry(self._unity, name)
        hint = suggestion(name, self._settings.table_names()) or "; add it"
        raise WatchError(f"There is no table {name} under catalog.tables in tocsin.yaml{hint}")

    def _source(self, name: str, table: TableSettings) -> Source:
        if table.url and table.cursor_query:
            return QuerySource(table.url, table.cursor_query, table.timeout_seconds, self._root)
        if table.catalog:
            identifier = table.identifier or name.partition(".")[2]
            properties = self._settings.iceberg_catalogs[table.catalog]
            return IcebergSource(table.catalog, identifier, self._root, properties)
        if (location := table.location) and _VOLUME_PATH.fullmatch(location):
            location = self.location_of(location)
        elif location:
            location = self._canonical(location, f"The location of {name}")
        if location and table.format == DeltaSource.format:
            return DeltaSource(location)
        try:
            options = plugins.options_of(plugins.Kind.TABLE_FORMAT, table.format, table.options)
        except plugins.PluginError as error:
            raise WatchError(f"Cannot read {name}: {error}") from None
        # With `${VARIABLE}` not filled in, so a new password keeps the key.
        digest = hashlib.sha256(json.dumps([name, location, table.options], sort_keys=True).encode())
        key = f"{table.format}:{digest.hexdigest()[:24]}"
        return PluginSource(table.format, key, self._root, location, options)

    def _unity_entry(self, unity: "Unity", name: str) -> TableRef | tuple[str, ...]:
        table = unity.table(name)
        if table is None:
            hint = suggestion(name, self._settings.table_names())
            raise UnknownTableError(f"There is no table {name} in Unity Catalog or in tocsin.yaml{hint}")
        if table.table_type in _UNITY_VIEW_TYPES:
            if not table.sources:
                raise WatchError(
                    f"Unity Catalog lists no tables under the view {name}; add it to catalog.views"
                )
            return tuple(_spelled(table_name, source) for source in table.sources)
        if table.data_source_format == "ICEBERG":
            catalog, _, identifier = name.partition(".")
            return TableRef(
                name, IcebergSource(catalog, identifier, self._root, unity.iceberg_properties(catalog))
            )
        if table.data_source_format not in ("DELTA", None):
            raise WatchError(
                f"{name} is a {table.data_source_format:.20} table, which has no commits to watch;"
                " use a file arrival trigger on its location"
            )
        if not table.storage_location:
            raise WatchError(f"Unity Catalog gives no storage location for {name}; add it to catalog.tables")
        return TableRef(name, DeltaSource(self._canonical(table.storage_location, f"The location of {name}")))

    def _missing(
        self, principal: str, privilege: Privilege, kind: str, name: str, unity: "Unity | None"
    ) -> str | None:
        catalog, schema = name.partition(".")[0], name.rpartition(".")[0]
        levels = [
            ("catalog", catalog, Privilege.USE_CATALOG),
            ("schema", schema, Privilege.USE_SCHEMA),
            (kind, name, privilege),
        ]
        held: set[str] = set()  # What is held at one level is inherited by those below.
        lacking = []
        for level, securable, needed in levels:
            held |= self._granted_in_file(principal, securable)
            if unity and Privilege.ALL not in held:
                is_owner = unity.owner_of(level, securable) == principal
                held |= {Privilege.ALL} if is_owner else unity.granted(principal, level, securable)
            if not held & {needed, Privilege.ALL}:
                lacking.append(f"{needed} on {securable}")
        if not lacking:
            return None
        return f"{principal} lacks {' and '.join(filter(None, [', '.join(lacking[:-1]), lacking[-1]]))}"

    def _granted_in_file(self, principal: str, securable: str) -> set[str]:
        return set(self._settings.grants.get(principal, {}).get(securable, ()))

    def _external_locations_around(self, location: str, principal: str) -> Iterator[tuple[str, bool]]:
        """The name of each, and whether the principal may read it."""
        enough = {Privilege.READ_FILES, Privilege.ALL}
        for name, url in self._settings.external_locations.items():
            if _contains(self._canonical(url, f"The external location {name}"), location):
                yield name, bool(enough & self._granted_in_file(principal, name))
        if not self._unity:
            return
        for external in self._unity.external_locations():
            name, is_around = external.name.lower(), False
            with suppress(WatchError):  # The server may know kinds of storage that cannot be watched.
                is_around = _contains(self._canonical(external.url, name), location)
            if is_around and name not in self._settings.external_locations:
                held = self._granted_in_file(principal, name)
                held |= self._unity.granted(principal, "external_location", external.name)
                yield name, external.owner == principal or bool(enough & held)


def _spelled(spelling: Callable[[str], str], name: str) -> str:
    try:
        return spelling(name)
    except ValueError as error:
        raise WatchError(str(error)) from None


def _split_volume_path(url: str) -> tuple[str, str] | None:
    """The volume's name and the path below it, if this is a volume's path."""
    if not (path := _VOLUME_PATH.fullmatch(url)):
        return None
    parts = [part for part in (path[1] or "").split("/") if part]
    if len(parts) < 3 or "." in "".join(parts[:3]):
        raise WatchError(
            "A volume's path has the form /Volumes/catalog/schema/volume/folder;"
            " for a disk mounted under /Volumes, write file:///Volumes/..."
        )
    volume = _spelled(volume_name, ".".join(parts[:3]))
    below = posixpath.normpath("/".join(parts[3:]))
    if below.partition("/")[0] == "..":
        raise WatchError(f"The path leaves the volume {volume}; take out the `..`")
    return volume, "" if below == "." else below


def _real(location: str) -> str:
    if not is_remote(location):
        return os.path.realpath(location)
    return re.sub(r"^abfs:", "abfss:", re.sub(r"^s3a:", "s3:", location))


def _contains(outer: str, inner: str) -> bool:
    return f"{_real(inner)}/".startswith(f"{_real(outer).rstrip('/')}/")
