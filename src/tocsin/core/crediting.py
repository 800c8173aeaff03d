"""Settling which slot each change counts for, by the ledger's history of its feed."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial

from tocsin.model.data_trigger import DataState
from tocsin.model.ledger import Credit, Ending, Feed, Input, InputKind, Precedent
from tocsin.model.trigger import Trigger
from tocsin.rules.triggers.freshness import Crediting, arrival_time, waits_for_fresh_data
from tocsin.store.db.database import Connection
from tocsin.store.inputs import credits, run_endings


class Credits:
    """For what comes to one trigger in one transaction."""

    def __init__(self, connection: Connection, trigger: Trigger, state: DataState, now: datetime) -> None:
        self._since, self._now = state.since, now
        self._rule = Crediting(trigger, state.since, now)
        self._history = cache(partial(credits.history, connection, trigger.id))

    def arrival(self, stated: datetime | None) -> datetime:
        return arrival_time(stated, self._since, self._now)

    def of_change(self, feed: Feed, at: datetime, may_be_older: bool = False) -> Credit:
        def history() -> Sequence[Precedent]:
            return self._history(feed)

        return self._rule.of_change(at, history, may_be_older)

    def of_ending(self, ending: Ending) -> Credit:
        return self._rule.of_ending(
            ending, lambda: self._history(Feed(InputKind.UPSTREAM_RUN, ending.pipeline))
        )

    def of_row(self, row: Input, has_several_folders: bool) -> Credit:
        if row.kind is InputKind.UPSTREAM_RUN:
            return self.of_ending(run_endings.ending_of(row))
        key = row.meets.partition(" ")[0] if has_several_folders else ""
        return self.of_change(Feed(row.kind, row.source, key), row.arrived_at)


def credit_what_has_no_slot(
    connection: Connection, trigger: Trigger, state: DataState, now: datetime
) -> None:
    """Pending input after an edit of its slots, or after a migration. Neither makes anything late."""
    if not (trigger.definition and waits_for_fresh_data(trigger.definition)):
        return
    judge, several = Credits(connection, trigger, state, now), len(trigger.definition.needs.files) > 1
    rows = credits.without_slot(connection, trigger.id)
    credits.save(connection, [(row.id, judge.of_row(row, several)._replace(is_late=False)) for row in rows])
