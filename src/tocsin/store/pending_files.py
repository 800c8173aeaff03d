"""Files that a trigger has taken and that no run holds yet."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select, tuple_

from tocsin.model.observations import FileInfo
from tocsin.store.rows import upsert
from tocsin.store.schema.watch_tables import locations, pending_files, seen_files

_c = pending_files.c
_OF_TRIGGER = _c.trigger_id == bindparam("trigger")
_AT_PATHS = (_c.location_id == bindparam("location")) & _c.path.in_(bindparam("paths", expanding=True))
_UPSERT = upsert(pending_files)
_AMONG = select(_c.path).where(_OF_TRIGGER, _AT_PATHS)
_SET_PRESENT = pending_files.update().where(_AT_PATHS)
_IS_PRESENT = _c.is_present == bindparam("yes", True)
_MEETS = _c.meets.contains(bindparam("key"))
_ANY = (
    select(_c.path).where(_OF_TRIGGER, _IS_PRESENT, _c.is_released == bindparam("released"), _MEETS).limit(1)
)
_READY = (
    select(_c.location_id, _c.path)
    .where(_OF_TRIGGER, _IS_PRESENT, _c.is_released == bindparam("released", True), _MEETS)
    .order_by(_c.modified_ns, _c.path)
    .limit(bindparam("limit"))
)
_IS_HELD_BACK = (
    (_c.location_id == bindparam("location"))
    & ~_c.is_present
    & exists().where(
        seen_files.c.location_id == _c.location_id,
        seen_files.c.path == _c.path,
        seen_files.c.gone_at.is_(None),
    )
)
_STOP_HOLDING_BACK = (
    pending_files.update()
    .where(_IS_HELD_BACK, _c.path == bindparam("at"))
    .values(is_present=True)
    .returning(_c.trigger_id)
)
_LOCATION_URL = select(locations.c.url).where(locations.c.id == bindparam("id"))


class PendingFile(NamedTuple):
    location: str
    path: str
    size: int
    modified_ns: int


def add(
    connection: Connection,
    trigger_id: int,
    location_id: int,
    files: Mapping[FileInfo, Sequence[str]],
    unreleased: Collection[str],
) -> None:
    """Each file with the keys of the conditions that it meets."""
    shared = {"trigger_id": trigger_id, "location_id": location_id, "is_present": True}
    rows = [
        shared
        | {
            "path": file.path,
            "size": file.size,
            "modified_ns": file.modified_ns,
            "is_released": file.path not in unreleased,
            "meets": " ".join(keys),
        }
        for file, keys in files.items()
    ]
    if rows:
        connection.execute(_UPSERT, rows)


def among(connection: Connection, trigger_id: int, location_id: int, paths: Sequence[str]) -> set[str]:
    values = {"trigger": trigger_id, "location": location_id, "paths": paths}
    return set(connection.scalars(_AMONG, values)) if paths else set()


def set_present(connection: Connection, location_id: int, paths: Sequence[str], is_present: bool) -> bool:
    """A file that is gone, or is being written again, is held back. True if any of these was pending."""
    values = {"location": location_id, "paths": paths, "is_present": is_present}
    return bool(paths and connection.execute(_SET_PRESENT, values).rowcount)


def held_back(connection: Connection, location_id: int) -> set[str]:
    """The files that are still there, but were being written again."""
    return set(connection.scalars(select(_c.path).where(_IS_HELD_BACK), {"location": location_id}))


def stop_holding_back(connection: Connection, location_id: int, paths: Collection[str]) -> set[int]:
    """Returns the triggers that had any of them pending."""
    return {
        trigger_id
        for path in paths
        for trigger_id in connection.scalars(_STOP_HOLDING_BACK, {"location": location_id, "at": path})
    }


def release(connection: Connection, trigger_id: int, folder: str = "", key: str | None = None) -> None:
    """All files in a folder and below it. With `key`, here and below, only those that meet that condition."""
    its_own = pending_files.update().where(_c.trigger_id == trigger_id, _c.meets.contains(key or ""))
    statement = its_own.values(is_released=True)
    # `0` is the byte after `/`.
    connection.execute(
        statement.where(_c.path > f"{folder}/", _c.path < f"{folder}0") if folder else statement
    )


def has_any(connection: Connection, trigger_id: int, released: bool, key: str | None = None) -> bool:
    return (
        connection.scalar(_ANY, {"trigger": trigger_id, "released": released, "key": key or ""}) is not None
    )


def count(connection: Connection, trigger_ids: Collection[int]) -> dict[int, int]:
    query = select(_c.trigger_id, func.count()).where(_c.trigger_id.in_(trigger_ids), _IS_PRESENT)
    return dict(connection.execute(query.group_by(_c.trigger_id)).all())


def take(
    connection: Connection,
    trigger_id: int,
    limit: int,
    key: str | None = None,
    other_than: Collection[str] = (),
) -> list[PendingFile]:
    """Remove the oldest files that are ready, for the run that is made in this transaction."""
    ready = _READY.where(*(~_c.meets.contains(each) for each in other_than))
    statement = (
        pending_files.delete()
        .where(_OF_TRIGGER, tuple_(_c.location_id, _c.path).in_(ready))
        .returning(_c.location_id, _c.path, _c.size, _c.modified_ns)
    )
    rows = connection.execute(statement, {"trigger": trigger_id, "limit": limit, "key": key or ""}).all()
    urls = {each: connection.scalars(_LOCATION_URL, {"id": each}).one() for each in {row[0] for row in rows}}
    return sorted(PendingFile(urls[row[0]], *row[1:]) for row in rows)
