"""Whether an Iceberg table's data changed, told from its metadata."""

from collections import Counter
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from tocsin.model.observations import TablePoll
from tocsin.model.times import EPOCH

if TYPE_CHECKING:
    from pyiceberg.table.metadata import TableMetadata
    from pyiceberg.table.snapshots import Snapshot

NO_SNAPSHOT = -1  # The format's own word for the version of a table that was never written.

# Writers leave out a count of zero.
_ROW_COUNTS = (
    "added-records",
    "deleted-records",
    "added-position-deletes",
    "removed-position-deletes",
    "added-equality-deletes",
    "removed-equality-deletes",
)
_DELETE_FILE_COUNTS = ("added-delete-files", "removed-delete-files")


class _Position(NamedTuple):
    """A cursor."""

    uuid: str | None = None
    snapshot: int = NO_SNAPSHOT
    sequence: int = 0
    replaced: bool = False  # Kept until the new table's first data change has been reported.


def poll_of(metadata: "TableMetadata | None", cursor: dict[str, Any] | None, since: datetime) -> TablePoll:
    seen = _Position(**{key: value for key, value in (cursor or {}).items() if key in _Position._fields})
    if metadata is None:
        # The position stays, so that a table that comes back is known again.
        return TablePoll(seen._asdict(), None)
    uuid = _identity(metadata)
    lineage = _lineage(metadata, metadata.current_snapshot_id)
    if cursor is None:
        seen = _Position(uuid, _current_at(metadata, lineage, since))
    elif seen.uuid != uuid:
        seen = _Position(uuid, replaced=seen.uuid is not None)
    version = lineage[0].snapshot_id if lineage else NO_SNAPSHOT
    sequence = (lineage[0].sequence_number or 0) if lineage else 0
    change = _change_after(seen, metadata, lineage)
    if change is None:
        position = _Position(uuid, version, sequence, seen.replaced)
        return TablePoll(position._asdict(), version, was_replaced=seen.replaced)
    milliseconds, before = change
    return TablePoll(
        _Position(uuid, version, sequence)._asdict(),
        version,
        changed_at=_time(milliseconds),
        version_before=None if seen.replaced or before == NO_SNAPSHOT else before,
        was_replaced=seen.replaced,
    )


def _identity(metadata: "TableMetadata") -> str:
    # For a version 1 table without an id, pyiceberg makes up a new one at every load.
    return str(metadata.table_uuid) if "table_uuid" in metadata.model_fields_set else metadata.location


def _lineage(metadata: "TableMetadata", wanted: int | None) -> list["Snapshot"]:
    """A snapshot and those of its ancestors that have not expired, newest first."""
    by_id: dict[int | None, Snapshot] = {snapshot.snapshot_id: snapshot for snapshot in metadata.snapshots}
    lineage = []
    while snapshot := by_id.pop(wanted, None):
        lineage.append(snapshot)
        wanted = snapshot.parent_snapshot_id
    return lineage


def _current_at(metadata: "TableMetadata", lineage: list["Snapshot"], moment: datetime) -> int:
    history = metadata.snapshot_log[::-1] or lineage
    return next((entry.snapshot_id for entry in history if _time(entry.timestamp_ms) <= moment), NO_SNAPSHOT)


def _change_after(
    seen: _Position, metadata: "TableMetadata", lineage: list["Snapshot"]
) -> tuple[int, int | None] | None:
    """If data changed: when it last did, and the snapshot from before it first did."""
    ids = [snapshot.snapshot_id for snapshot in lineage]
    unread = lineage[: ids.index(seen.snapshot)] if seen.snapshot in ids else lineage
    changes = _changes_among(unread, metadata)
    if seen.snapshot in ids or _follows(seen, metadata, lineage):
        if not changes:
            return None
        return changes[0].timestamp_ms, changes[-1].parent_snapshot_id or seen.snapshot
    if _differs_by_no_rows(seen, metadata, lineage):
        return None
    # A rollback, or snapshots that expired unseen.
    log = metadata.snapshot_log
    return log[-1].timestamp_ms if log and lineage else metadata.last_updated_ms, seen.snapshot


def _differs_by_no_rows(seen: _Position, metadata: "TableMetadata", lineage: list["Snapshot"]) -> bool:
    """Whether a rollback undid no change of data, and none was made since."""
    both = [*_lineage(metadata, seen.snapshot), *lineage]
    times = Counter(snapshot.snapshot_id for snapshot in both)
    apart = [snapshot for snapshot in both if times[snapshot.snapshot_id] == 1]
    return len(apart) < len(both) and not _changes_among(apart, metadata)


def _follows(seen: _Position, metadata: "TableMetadata", lineage: list["Snapshot"]) -> bool:
    """Whether the oldest snapshot left came straight after the position."""
    if not lineage:
        return seen.snapshot == NO_SNAPSHOT
    oldest = lineage[-1]
    if seen.snapshot == NO_SNAPSHOT:
        return _changes_data(oldest, None) or not _has_any(oldest, "total-records")
    if oldest.parent_snapshot_id is not None:
        return oldest.parent_snapshot_id == seen.snapshot
    # Expiry may erase the link to the parent; sequence numbers still tell.
    has_expired = metadata.snapshot_by_id(seen.snapshot) is None
    return has_expired and seen.sequence > 0 and oldest.sequence_number == seen.sequence + 1


def _changes_among(snapshots: list["Snapshot"], metadata: "TableMetadata") -> list["Snapshot"]:
    totals: dict[int | None, str | None] = {
        each.snapshot_id: each.summary["total-records"]
        for each in metadata.snapshots
        if each.summary is not None
    }
    return [each for each in snapshots if _changes_data(each, totals.get(each.parent_snapshot_id))]


def _changes_data(snapshot: "Snapshot", total_before: str | None) -> bool:
    """Rows decide, not files. Every count is optional, and what a writer does not count may have changed."""
    summary = snapshot.summary
    if summary is None:
        return True
    if summary.operation.value == "replace":
        return False
    if any(_has_any(snapshot, key) for key in _ROW_COUNTS):
        return True
    if summary["total-records"] is None:
        return summary.operation.value != "append" or summary["added-records"] is None
    counts_deletes = None not in (summary["total-position-deletes"], summary["total-equality-deletes"])
    if not counts_deletes and any(_has_any(snapshot, key) for key in _DELETE_FILE_COUNTS):
        return True
    return total_before not in (None, summary["total-records"])


def _has_any(snapshot: "Snapshot", key: str) -> bool:
    return snapshot.summary is not None and str(snapshot.summary[key] or 0) != "0"


def _time(milliseconds: int) -> datetime:
    return EPOCH + timedelta(milliseconds=milliseconds)
