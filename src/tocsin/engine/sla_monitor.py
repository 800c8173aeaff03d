"""Notices runs that have not ended by their SLA."""

from datetime import datetime

from tocsin.core.context import Node
from tocsin.core.run_lifecycle import miss_sla
from tocsin.store.runs import runs

RUNS_PER_BATCH = 100


class SlaWatch:
    def __init__(self, node: Node) -> None:
        self._node = node

    def step(self, now: datetime) -> datetime | None:
        with self._node.db.read() as connection:
            due_at = runs.next_sla(connection)
        if due_at is None or due_at > now:
            return due_at
        with self._node.db.write() as connection:
            for run in runs.past_sla(connection, now, RUNS_PER_BATCH):
                miss_sla(self._node, connection, run, now)
            return runs.next_sla(connection)
