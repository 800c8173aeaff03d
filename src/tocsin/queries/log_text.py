"""A run's logs as one text, for a download."""

from collections.abc import Iterator

from tocsin.core.context import Context
from tocsin.executors.storage.bucket import StorageError
from tocsin.model.access import Caller
from tocsin.model.run import Attempt
from tocsin.queries import redact
from tocsin.queries.logs import PAGE_BYTES, LogChoice, chosen_attempts


def log_text(context: Context, caller: Caller, choice: LogChoice) -> Iterator[bytes]:
    """Each attempt's log under a heading. A wrong choice raises at once, and not when it is read."""
    chosen = chosen_attempts(context, choice)
    return (piece for attempt in chosen for piece in _of_attempt(context, caller, attempt))


def _of_attempt(context: Context, caller: Caller, attempt: Attempt) -> Iterator[bytes]:
    began = attempt.started_at.isoformat(" ", "seconds")
    yield f"==> {attempt.block}, attempt {attempt.number}: {attempt.status}, started {began} <==\n".encode()
    offset, last = 0, b"\n"
    notes = [redact.reason(caller, attempt.error)] if attempt.error else []
    try:
        while data := context.files.read_log(attempt, offset, PAGE_BYTES):
            yield data
            offset, last = offset + len(data), data[-1:]
    except StorageError as error:  # The answer has begun, so only its text can say so.
        notes.insert(0, f"The rest of this log is missing: {error}")
    yield (("" if last == b"\n" else "\n") + "".join(f"[tocsin] {note}\n" for note in notes) + "\n").encode()
