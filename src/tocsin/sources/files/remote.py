"""Observes a prefix in an object store. An object appears whole, except in Azure."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from tocsin.model.observations import Cause, FileChanges, FileInfo, WatchError
from tocsin.model.times import as_nanoseconds, from_nanoseconds
from tocsin.project.locations import CLOUD_OF_SCHEME
from tocsin.sources.files.digests import ReadError, Reading
from tocsin.sources.files.findings import SKIPPED_FOLDERS, Finding, in_batches
from tocsin.sources.files.settling import LONGEST_PAUSE, azure_settling_time
from tocsin.sources.files.snapshot import Snapshot, fingerprint, join
from tocsin.sources.object_stores import open_store, storage_errors

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

_PAGE_SIZE = 1000
_REQUESTS_AT_ONCE = 8
_HADOOP_FOLDER_SUFFIX = "_$folder$"
_ETAG_OF_CONTENT = re.compile(r"[0-9a-f]{32}(-\d+)?")  # An MD5, of the object or of its parts.
# Downloads cost money, so an archive is left alone.
_LARGEST_DOWNLOAD = 256 * 2**20
_OLDEST_DOWNLOAD = timedelta(days=30)


class RemoteFolder:
    unfinished = ()
    # MD5, to be comparable with the ETags that are one.
    reading = Reading("md5", chunk_bytes=4 * 2**20, overhead_bytes=2**20, largest_file=_LARGEST_DOWNLOAD)

    def __init__(self, url: str, options: dict[str, str], known: Iterable[FileInfo]) -> None:
        self.recheck_at: datetime | None = None
        self.has_events = False
        self._url = url
        self._is_azure = CLOUD_OF_SCHEME[url.partition(":")[0]] == "azure"
        self._options = options
        self._snapshot = Snapshot(known)
        self._store: ObjectStore | None = None
        self._has_listed = False  # To the end, in the last poll.
        self._markers: set[tuple[str, bytes]] = set()  # Remembered, to ask about each only once.

    @property
    def file_count(self) -> int:
        return self._snapshot.file_count

    def poll(
        self, now: datetime, full: bool, progress: Callable[[], None] = lambda: None
    ) -> Iterator[FileChanges]:
        """There are no events, so a partial poll has nothing to visit."""
        self._has_listed = False
        return in_batches(self._poll(progress) if full else ())

    def settling_time(self, file: FileInfo, written_for: timedelta) -> timedelta:
        return azure_settling_time(file.size, written_for) if self._is_azure else timedelta(0)

    def may_continue(self, before: FileInfo, file: FileInfo) -> bool:
        pause = from_nanoseconds(file.modified_ns) - from_nanoseconds(before.modified_ns)
        return self._is_azure and before.size < file.size and pause < LONGEST_PAUSE

    def still_has(self, file: FileInfo) -> bool:
        return self._has_listed

    def is_worth_reading(self, file: FileInfo, now: datetime) -> bool:
        is_recent = file.modified_ns > as_nanoseconds(now - _OLDEST_DOWNLOAD)
        return is_recent and not _ETAG_OF_CONTENT.fullmatch(file.stamp)

    def read(self, file: FileInfo, start: int, end: int) -> bytes:
        try:
            with storage_errors(self._url, self._options):
                answer = self._opened().get(file.path, options={"range": (start, end)})
                if _file_of(answer.meta).stamp == file.stamp:
                    return bytes(answer.bytes())
        except WatchError as error:
            raise ReadError(is_lasting="403 Forbidden" in str(error)) from None
        raise ReadError(is_lasting=False)

    def close(self) -> None:
        self._store = None

    def _opened(self) -> "ObjectStore":
        store = self._store = self._store or open_store(self._url, self._options)
        return store

    def _poll(self, progress: Callable[[], None]) -> Iterator[Finding]:
        store = self._opened()
        for files in self._snapshot.folders.values():
            files.mark_all_unseen()
        markers: set[tuple[str, bytes]] = set()
        pages = iter(store.list(chunk_size=_PAGE_SIZE))
        while True:
            with storage_errors(self._url, self._options):
                if (page := next(pages, None)) is None:
                    break
                differing = [
                    file for file in map(_file_of, page) if _may_be_file(file) and self._differs(file)
                ]
                markers |= self._markers_among(differing, store)
            progress()
            for file in differing:
                if _identity(file) not in markers:
                    yield self._record(file)
        self._markers = markers
        for folder, files in list(self._snapshot.folders.items()):
            for name in files.unseen():
                files.remove(name)
                yield "removed", join(folder, name)
            if not files.count:
                del self._snapshot.folders[folder]
        self._has_listed = True

    def _differs(self, file: FileInfo) -> bool:
        folder, _, name = file.path.rpartition("/")
        return self._snapshot.files_in(folder).see(name) != _fingerprint(file)

    def _record(self, file: FileInfo) -> Finding:
        folder, _, name = file.path.rpartition("/")
        files = self._snapshot.files_in(folder)
        is_known = files.see(name) is not None
        files.put(name, _fingerprint(file))
        return ("changed", file, Cause.WRITTEN) if is_known else ("new", file)

    def _markers_among(self, files: list[FileInfo], store: "ObjectStore") -> set[tuple[str, bytes]]:
        """The client drops the slash that ends a folder marker's name, so it looks like an empty file.

        A listing of that folder tells them apart: it holds at least the marker.
        """

        def is_folder(path: str) -> bool:
            return bool(next(iter(store.list(path, chunk_size=1)), None))

        empty = {_identity(file) for file in files if file.size == 0}
        unknown = list(empty - self._markers)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            answers = pool.map(is_folder, [path for path, _ in unknown])
            return empty - {file for file, is_marker in zip(unknown, answers, strict=True) if not is_marker}


def _file_of(entry: "ObjectMeta") -> FileInfo:
    modified_ns = as_nanoseconds(entry["last_modified"])
    return FileInfo(entry["path"], entry["size"], modified_ns, modified_ns, (entry["e_tag"] or "").strip('"'))


def _may_be_file(file: FileInfo) -> bool:
    *folders, name = file.path.split("/")
    return bool(name) and not name.endswith(_HADOOP_FOLDER_SUFFIX) and SKIPPED_FOLDERS.isdisjoint(folders)


def _fingerprint(file: FileInfo) -> bytes:
    return fingerprint(file.size, file.modified_ns, file.stamp)


def _identity(file: FileInfo) -> tuple[str, bytes]:
    return file.path, _fingerprint(file)
