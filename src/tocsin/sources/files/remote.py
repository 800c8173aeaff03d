"""Observes a URL, by comparing one listing of its file source with the last."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Protocol

from tocsin.model.observations import Cause, FileChanges, FileInfo, WatchError
from tocsin.model.times import as_nanoseconds, from_nanoseconds
from tocsin.project import plugins
from tocsin.sources.files.digests import ReadError, Reading
from tocsin.sources.files.findings import SKIPPED_FOLDERS, Finding, in_batches
from tocsin.sources.files.settling import LONGEST_PAUSE, listed_settling_time
from tocsin.sources.files.snapshot import Snapshot, fingerprint, join

PAGE_SIZE = 1000
_ETAG_OF_CONTENT = re.compile(r"[0-9a-f]{32}(-\d+)?")  # An MD5, of the object or of its parts.
# Downloads cost money, so an archive is left alone.
_LARGEST_DOWNLOAD = 256 * 2**20
_OLDEST_DOWNLOAD = timedelta(days=30)


class FileSource(Protocol):
    """It is made of a URL and its options from `storage`. Its methods may block, and raise WatchError."""

    appears_whole: bool = False  # Otherwise a file counts once it has stayed as it is for a while.

    def files(self) -> Iterable[FileInfo]:
        """All below the URL, at any depth. It must raise rather than leave one out, which counts as gone."""

    def read(self, file: FileInfo, start: int, end: int) -> bytes:
        """Raises ReadError unless the bytes are of this very version."""

    def folders_among(self, paths: list[str]) -> Collection[str]:
        """Of new and empty files, those that stand for a folder."""
        return ()


class RemoteFolder:
    unfinished = ()
    # MD5, to be comparable with the ETags that are one.
    reading = Reading("md5", chunk_bytes=4 * 2**20, overhead_bytes=2**20, largest_file=_LARGEST_DOWNLOAD)

    def __init__(self, url: str, options: dict[str, str], known: Iterable[FileInfo]) -> None:
        self.recheck_at: datetime | None = None
        self.has_events = False
        self._url = url
        self._options = options
        self._snapshot = Snapshot(known)
        self._source: FileSource | None = None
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
        return timedelta(0) if self._opened().appears_whole else listed_settling_time(file.size, written_for)

    def may_continue(self, before: FileInfo, file: FileInfo) -> bool:
        pause = from_nanoseconds(file.modified_ns) - from_nanoseconds(before.modified_ns)
        return not self._opened().appears_whole and before.size < file.size and pause < LONGEST_PAUSE

    def still_has(self, file: FileInfo) -> bool:
        return self._has_listed

    def is_worth_reading(self, file: FileInfo, now: datetime) -> bool:
        is_recent = file.modified_ns > as_nanoseconds(now - _OLDEST_DOWNLOAD)
        return is_recent and not _ETAG_OF_CONTENT.fullmatch(file.stamp)

    def read(self, file: FileInfo, start: int, end: int) -> bytes:
        try:
            return self._opened().read(file, start, end)
        except (OSError, WatchError):
            raise ReadError(is_lasting=False) from None

    def close(self) -> None:
        self._source = None

    def _opened(self) -> FileSource:
        if (source := self._source) is None:
            kind, scheme = plugins.Kind.FILE_SOURCE, self._url.partition(":")[0]
            try:
                options = plugins.options_of(kind, scheme, self._options, is_filled_in=True)
            except plugins.PluginError as error:
                raise WatchError(f"Cannot read {self._url}: {error}") from None
            source = self._source = plugins.load(kind, scheme)(self._url, options)
        return source

    def _poll(self, progress: Callable[[], None]) -> Iterator[Finding]:
        source = self._opened()
        for files in self._snapshot.folders.values():
            files.mark_all_unseen()
        markers: set[tuple[str, bytes]] = set()
        listing = iter(source.files())
        while page := list(islice(listing, PAGE_SIZE)):
            if any(file.digest for file in page):  # What follows would be taken for its content's digest.
                raise WatchError(f"Cannot read {self._url}: its file source gives a tag with a space in it")
            differing = [file for file in page if _may_be_file(file) and self._differs(file)]
            markers |= self._markers_among(differing, source)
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

    def _markers_among(self, files: list[FileInfo], source: FileSource) -> set[tuple[str, bytes]]:
        empty = {_identity(file) for file in files if file.size == 0}
        folders = source.folders_among([path for path, _ in empty - self._markers])
        return {each for each in empty if each in self._markers or each[0] in folders}


def _may_be_file(file: FileInfo) -> bool:
    *folders, name = file.path.split("/")
    return bool(name) and SKIPPED_FOLDERS.isdisjoint(folders)


def _fingerprint(file: FileInfo) -> bytes:
    return fingerprint(file.size, file.modified_ns, file.stamp)


def _identity(file: FileInfo) -> tuple[str, bytes]:
    return file.path, _fingerprint(file)
