"""Where an attempt's log and output are kept: in a folder, or in a bucket by way of one."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tocsin.executors.storage.bucket import Bucket, StorageError
from tocsin.model.errors import TocsinError
from tocsin.model.run import OPEN, Attempt
from tocsin.model.settings import Settings
from tocsin.project.locations import canonical, is_remote
from tocsin.runner.folders import make_folder_for


@dataclass(frozen=True)
class RunFiles:
    folder: Path  # What workers write to. With a bucket, it holds only what is in use or not yet uploaded.
    bucket: Bucket | None = None
    logs_in_use: set[str] = field(default_factory=set)  # This node writes them, so the bucket has no more.

    def log(self, attempt: Attempt) -> str:
        return f"{self._stem(attempt)}.log"

    def output(self, attempt: Attempt) -> str:
        return f"{self._stem(attempt)}.pickle"

    def key(self, file: str) -> str:
        """A file's name in the bucket."""
        return Path(file).relative_to(self.folder).as_posix()

    def read_log(self, attempt: Attempt, offset: int, limit: int) -> bytes:
        path = self.log(attempt)
        try:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(limit)
        except FileNotFoundError:
            if self.bucket is None or (path in self.logs_in_use and attempt.status in OPEN):
                return b""
            return self.bucket.read(self.key(path), offset, limit)
        except OSError as error:
            raise StorageError(f"cannot read the log {path}: {error.strerror}") from None

    def end_of_output(self, attempt: Attempt, size: int) -> bytes:
        """Its last bytes, or none if it is not here."""
        if attempt.output:
            return attempt.output[-size:]
        path = self.output(attempt)
        try:
            with open(path, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - size))
                return file.read(size)
        except FileNotFoundError:
            return self.bucket.read(self.key(path), -size, size) if self.bucket else b""
        except OSError as error:
            raise StorageError(f"cannot read the output {path}: {error.strerror}") from None

    def delete_run(self, run_id: int) -> None:
        """Remove a run's logs and outputs. It blocks, may be repeated, and raises StorageError."""
        if self.bucket:
            self.bucket.delete(str(run_id))
        try:
            with suppress(FileNotFoundError):
                shutil.rmtree(self.folder / str(run_id))
        except OSError as error:
            raise StorageError(f"cannot delete {error.filename}: {error.strerror}") from None

    def copy_to(self, target: "RunFiles") -> int:
        """Copy every log and output, and count them. It blocks, may be repeated, and raises StorageError."""
        if self._place == target._place:
            return 0
        count = 0
        try:
            for key, file in self._every_file():
                with suppress(FileNotFoundError):  # Pruned since it was listed.
                    target._take(key, file)
                    count += 1
        except OSError as error:
            raise StorageError(f"cannot copy {error.filename}: {error.strerror}") from None
        return count

    @property
    def _place(self) -> tuple[Path, str | None]:
        return self.folder.resolve(), self.bucket.url if self.bucket else None

    def _every_file(self) -> Iterator[tuple[str, Path]]:
        here = set()
        for file in self.folder.glob("*/*"):
            if file.suffix in (".log", ".pickle"):
                here.add(key := self.key(str(file)))
                yield key, file
        if self.bucket:
            with tempfile.TemporaryDirectory() as scratch:
                for key in self.bucket.keys():  # noqa: SIM118
                    if key not in here and re.fullmatch(r"\d+/[^/]+", key):
                        self.bucket.download(key, f"{scratch}/file")
                        yield key, Path(scratch, "file")
                        Path(scratch, "file").unlink(missing_ok=True)

    def _take(self, key: str, file: Path) -> None:
        if self.bucket:
            self.bucket.put(key, file)
        else:
            (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, self.folder / key)

    def _stem(self, attempt: Attempt) -> str:
        # A block's name is the user's text: only a tame part of it goes into a path.
        tame = re.sub(r"[^A-Za-z0-9_-]", "_", attempt.block)[:60]
        digest = hashlib.sha256(attempt.block.encode()).hexdigest()[:10]
        return f"{self.folder}/{attempt.run_id}/{tame}.{digest}.{attempt.number}"


def open_run_files(
    root: Path, state_folder: Path, database_id: str, settings: Callable[[], Settings]
) -> RunFiles:
    """The files of one database's runs, wherever `storage_url` puts them. It sends no request."""
    below, given = f"runs/{database_id}", settings().storage_url
    if not given:
        return RunFiles(state_folder / below)
    try:
        url = canonical(given, root)
    except ValueError as refusal:
        raise TocsinError(f"storage_url: {refusal}") from None
    if is_remote(url):
        return RunFiles(state_folder / below, Bucket(f"{url}/{below}", lambda: settings().storage))
    try:
        make_folder_for(f"{url}/{below}", levels=2)  # No higher: a missing parent may be a missing mount.
    except OSError as error:
        raise TocsinError(f"storage_url: cannot keep logs and outputs in {url}: {error.strerror}") from None
    return RunFiles(Path(url, below))
