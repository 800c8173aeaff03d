"""Notices runs that have not ended by their SLA."""

from datetime import datetime

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import miss_sla
from tocsin.store.db.locks import TRY_AGAIN_AFTER
from tocsin.store.runs import runs

RUNS_PER_BATCH = 100


class SlaWatch:
    def __init__(self, context: Context) -> None:
        self._context = context

    def step(self, now: datetime) -> datetime | None:
        with self._context.db.read() as connection:
            due_at = runs.next_sla(connection)
        if due_at is None or due_at > now:
            return due_at
        with self._context.db.write_rows(is_loop=True) as connection:
            for run in (late := runs.past_sla(connection, now, RUNS_PER_BATCH)):
                miss_sla(self._context, connection, run, now)
        return now if late else now + TRY_AGAIN_AFTER
