"""Logs and outputs in an object store. Every call blocks, so the dispatcher makes none."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tocsin.model.errors import UnavailableError
from tocsin.model.observations import WatchError
from tocsin.runner.folders import make_folder_for
from tocsin.watch.object_stores import open_store, options_for, storage_errors

if TYPE_CHECKING:
    from obstore.store import ObjectStore

StorageOptions = Callable[[], Mapping[str, Mapping[str, Any]]]
_PIECE_BYTES = 8 * 2**20  # Each request has its own time limit, so a large object is read in pieces.
_DELETES_AT_ONCE = 1000


class StorageError(UnavailableError):
    """The place for logs and outputs cannot be used."""


class Bucket:
    def __init__(self, url: str, storage: StorageOptions) -> None:
        self.url = url
        self._storage = storage
        self._opened: tuple[dict[str, str], ObjectStore] | None = None

    def put(self, key: str, content: Path | bytes) -> None:
        with self._store("write to") as store:
            store.put(key, content)

    def read(self, key: str, offset: int, limit: int) -> bytes:
        with self._store("read") as store:
            end = min(self._size(store, key) or 0, offset + limit)
            return bytes(store.get_range(key, start=offset, end=end)) if offset < end else b""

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

    @staticmethod
    def _size(store: "ObjectStore", key: str) -> int | None:
        try:
            return store.head(key)["size"]
        except FileNotFoundError:
            # This answer does not tell a missing object from a missing bucket. A listing does.
            store.list_with_delimiter(key)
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
