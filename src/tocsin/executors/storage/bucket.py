"""Logs and outputs in an object store. Every call blocks, so the dispatcher makes none."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tocsin.model.errors import UnavailableError
from tocsin.model.observations import WatchError
from tocsin.runner.folders import make_folder_for
from tocsin.sources.object_stores import open_store, options_for, storage_errors

if TYPE_CHECKING:
    from obstore.store import ObjectStore

StorageOptions = Callable[[], Mapping[str, Mapping[str, Any]]]
_PIECE_BYTES = 8 * 2**20  # Each request has its own time limit, so a large object is read in pieces.
_DELETES_AT_ONCE = 1000
_READS_AT_ONCE = 8
_READ_QUEUE_SECONDS = 2
_REST_SECONDS = 2


class StorageError(UnavailableError):
    """The place for logs and outputs cannot be used."""


class Bucket:
    def __init__(self, url: str, storage: StorageOptions) -> None:
        self.url = url
        self._storage = storage
        self._opened: tuple[dict[str, str], ObjectStore] | None = None
        self._is_there = False
        self._readers = threading.Semaphore(_READS_AT_ONCE)
        self._failed_read: tuple[float, str] = (0, "")

    def put(self, key: str, content: Path | bytes) -> None:
        with self._store("write to") as store:
            store.put(key, content)

    def read(self, key: str, offset: int, limit: int) -> bytes:
        """A negative offset counts from the end.

        Requests to the API call this, and a bucket that hangs must not use up their threads.
        """
        retry_at, cause = self._failed_read
        if time.monotonic() < retry_at:
            raise StorageError(cause)
        if not self._readers.acquire(timeout=_READ_QUEUE_SECONDS):
            raise self._read_failed(f"cannot read {self.url} (storage_url): it is slow to answer")
        try:
            with self._store("read") as store:
                size = self._size(store, key) or 0
                start = max(0, size + offset) if offset < 0 else offset
                end = min(size, start + limit)
                return bytes(store.get_range(key, start=start, end=end)) if start < end else b""
        except StorageError as error:
            raise self._read_failed(str(error)) from None
        finally:
            self._readers.release()

    def stamp(self, key: str) -> Hashable:
        """It changes whenever the object is written."""
        with self._store("read") as store, suppress(FileNotFoundError):
            found = store.head(key)
            return found["size"], found["e_tag"]
        return None

    def download(self, key: str, path: str) -> None:
        """The file appears whole or not at all. A missing object leaves it missing."""
        with self._store("read") as store:
            if (size := self._size(store, key)) is None:
                return
            make_folder_for(path)
            partial = Path(f"{path}.{secrets.token_hex(4)}.part")
            try:
                with partial.open("wb") as file:
                    for start in range(0, size, _PIECE_BYTES):
                        file.write(store.get_range(key, start=start, end=min(size, start + _PIECE_BYTES)))
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)

    def keys(self, folder: str | None = None) -> Iterator[str]:
        with self._store("list") as store:
            for batch in store.list(folder):
                yield from (each["path"] for each in batch)

    def delete(self, folder: str) -> None:
        keys = iter(list(self.keys(folder)))
        with self._store("delete from") as store:
            while batch := list(islice(keys, _DELETES_AT_ONCE)):
                with suppress(FileNotFoundError):  # Another node came first.
                    store.delete(batch)

    def _read_failed(self, cause: str) -> StorageError:
        self._failed_read = time.monotonic() + _REST_SECONDS, cause
        return StorageError(cause)

    def _size(self, store: "ObjectStore", key: str) -> int | None:
        try:
            return store.head(key)["size"]
        except FileNotFoundError:
            if not self._is_there:  # That answer is the same for a missing bucket. A listing's is not.
                store.list_with_delimiter(key)
                self._is_there = True
            return None

    @contextmanager
    def _store(self, verb: str) -> Iterator["ObjectStore"]:
        try:
            options = options_for(self.url, self._storage())
            if self._opened is None or self._opened[0] != options:
                self._opened = options, open_store(self.url, options)
            with storage_errors(self.url, options):
                yield self._opened[1]
        except WatchError as error:
            cause = str(error).removeprefix(f"Cannot read {self.url}: ")
            raise StorageError(f"cannot {verb} {self.url} (storage_url): {cause}") from None
