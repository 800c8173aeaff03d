"""Which of a backfill's slots "only missing" passes over."""

from datetime import datetime

from tocsin.model.backfill import Backfill
from tocsin.rules.backfills import Coverage
from tocsin.store import pruned, runs
from tocsin.store.database import Connection


def coverage(connection: Connection, backfill: Backfill, first: datetime, last: datetime) -> Coverage:
    if not backfill.request.only_missing:
        return Coverage()
    source = (backfill.pipeline, backfill.request.trigger_id)
    # In this order: a run that is pruned between the two reads is then in one of them.
    done = runs.covered_dates(connection, *source, first, last)
    if (span := pruned.span(connection, *source)) is None:
        return Coverage(done)
    span = max(span[0], first), min(span[1], last)
    return Coverage(done, span, pruned.dates_on_record(connection, *source, *span) - done)
