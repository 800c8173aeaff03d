"""What the local and the remote observer share: which folders to skip, and how findings are handed over."""

from collections.abc import Iterable, Iterator
from typing import Literal

from tocsin.model.observations import Cause, FileChanges, FileInfo

BATCH_SIZE = 2000
SKIPPED_FOLDERS = frozenset({".git", ".tocsin", "lost+found"})

Finding = (
    tuple[Literal["new"], FileInfo]
    | tuple[Literal["changed"], FileInfo, Cause]
    | tuple[Literal["removed", "growing"], str]
)


def in_batches(findings: Iterable[Finding]) -> Iterator[FileChanges]:
    """What was found before a failure is handed over first, because the observer now takes it as known."""
    batch, size = FileChanges(), 0
    failure: Exception | None = None
    try:
        for finding in findings:
            getattr(batch, finding[0]).append(finding[1])
            if finding[0] == "changed":
                batch.causes[finding[1].path] = finding[2]
            size += 1
            if size == BATCH_SIZE:
                yield batch
                batch, size = FileChanges(), 0
    except Exception as error:
        failure = error
    if size:
        yield batch
    if failure:
        raise failure
