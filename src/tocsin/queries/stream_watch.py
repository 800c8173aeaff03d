"""Whether anything that open streams follow may have changed, at a cost that their number does not raise."""

import logging
import os
import threading
import time
from collections.abc import Collection, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from tocsin.core.context import Context
from tocsin.executors.storage.bucket import Bucket, StorageError
from tocsin.model.errors import UnavailableError
from tocsin.model.run import Attempt
from tocsin.store import changes
from tocsin.store.changes import RunState
from tocsin.store.db.backend import Commits

log = logging.getLogger(__name__)

Topic = int | None  # A run, or the whole project.

_QUEUED_REASON_SECONDS = 3  # Why a run waits depends on other runs, so any commit may change it.
_ASK_THE_BUCKET_SECONDS = 0.5


class StreamWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._commits: Commits | None = None
        self._mark: Hashable = None
        self._slow_mark: tuple[float, Hashable] = (float("-inf"), None)
        self._runs: dict[int, RunState] = {}
        self._uploaded: dict[str, _UploadedLog] = {}
        self._askers = ThreadPoolExecutor(4, "tocsin-log-stamps")
        self._in_use = threading.Lock()  # A look outlasts the cancelling of its task.
        self._is_closed = False

    def stamps(self, topics: Collection[Topic]) -> dict[Topic, Hashable]:
        """Only their equality means anything."""
        try:
            with self._in_use:
                return {} if self._is_closed else self._stamps([each for each in topics if each is not None])
        except Exception as error:
            if not isinstance(error, UnavailableError):
                log.exception("Looking for the news of open streams failed")
            self._mark = None
            return dict.fromkeys(topics, object())  # Each stream then looks for itself.

    def close(self) -> None:
        with self._in_use:
            self._is_closed = True
            self._askers.shutdown(wait=False, cancel_futures=True)
            if self._commits:
                self._commits.close()

    def _stamps(self, run_ids: list[int]) -> dict[Topic, Hashable]:
        context = self._context
        self._commits = self._commits or context.db.commits()
        mark = (self._commits.mark(), context.settings, context.settings_error, (*context.notices.values(),))
        if run_ids and (mark != self._mark or not self._runs.keys() >= {*run_ids}):
            with context.db.read() as connection:
                self._runs = changes.states_of_runs(connection, run_ids)
            self._mark = mark
        if time.monotonic() >= self._slow_mark[0] + _QUEUED_REASON_SECONDS:
            self._slow_mark = time.monotonic(), mark
        earlier, self._uploaded = self._uploaded, {}
        stamps: dict[Topic, Hashable] = {None: mark}
        for run_id in run_ids:
            run = self._runs[run_id]
            logs = tuple(self._stamp_of_log(attempt, earlier) for attempt in run.open_attempts)
            stamps[run_id] = run.stamp, logs, run.is_queued and self._slow_mark[1]
        return stamps

    def _stamp_of_log(self, attempt: Attempt, earlier: dict[str, "_UploadedLog"]) -> Hashable:
        files = self._context.files
        path = files.log(attempt)
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # NFS revalidates only at an open.
            found = os.fstat(file.fileno())
            return found.st_size, found.st_mtime_ns
        if files.bucket is None or path in files.logs_in_use:
            return None
        uploaded = self._uploaded[path] = earlier.get(path) or _UploadedLog(files.bucket, files.key(path))
        return uploaded.stamp(self._askers)


class _UploadedLog:
    """Another node's. It is asked for aside, so that a slow bucket holds up no other stream."""

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket, self._key = bucket, key
        self._stamp: Hashable = None
        self._asking: Future[None] | None = None
        self._ask_at = float("-inf")

    def stamp(self, askers: ThreadPoolExecutor) -> Hashable:
        if time.monotonic() >= self._ask_at and (self._asking is None or self._asking.done()):
            self._asking = askers.submit(self._ask)
        return self._stamp

    def _ask(self) -> None:
        try:
            self._stamp = self._bucket.stamp(self._key)
        except StorageError:
            self._stamp = "unreadable"
        self._ask_at = time.monotonic() + _ASK_THE_BUCKET_SECONDS
