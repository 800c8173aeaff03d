"""One node at a time observes each folder and table: whichever claimed it, for as long as its lease lasts."""

from collections.abc import Collection, Hashable, Mapping
from datetime import datetime

from tocsin.core.context import Context
from tocsin.model.errors import UnavailableError
from tocsin.store.cluster import source_claims
from tocsin.store.db.database import Connection

_PER_TRANSACTION = 200


class SourceClaims:
    """With SQLite, the one server holds every source and nothing is stored."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._held: dict[str, int] = {}
        self._reported: dict[str, int] = {}
        self._summary: Hashable = None

    def holds(self, source: str) -> bool:
        return source in self._held or not self._context.db.is_shared

    def take_moved(self) -> set[str]:
        """The sources that were won, lost, or lost and won again, since this was last asked."""
        before, self._reported = self._reported, dict(self._held)
        return {source for source, _ in before.items() ^ self._held.items()}

    def fence(self, source: str) -> int | None:
        return self._held.get(source)

    def require(self, connection: Connection, fence: int | None) -> None:
        """Before storing what a poll found, with the fence from before that poll."""
        if self._context.db.is_shared and not source_claims.stands(connection, fence):
            raise UnavailableError("another node observes this source now")

    def take_free(self, connection: Connection, sources: Collection[str]) -> None:
        """Should the commit fail, the fence refuses these claims, and the next review corrects them."""
        if not (sources and self._context.db.is_shared):
            return
        self._summary = None
        claims = source_claims.claims(connection, self._context.judging_time(connection), sources)
        for source in sources:
            if (claim := claims.get(source)) and claim.node == self._context.node_id:
                self._held[source] = claim.id
            elif not (claim and claim.is_alive):
                self._held[source] = source_claims.take(connection, source, self._context.node_id, claim)

    def review(self, wanted: Collection[str]) -> bool:
        """Notice lost claims, give up needless ones, and take free ones.

        True if a node that is gone observed something that this one does not know.
        """
        context = self._context
        with context.db.read() as connection:
            summary = source_claims.summary(connection, now := context.judging_time(connection))
            if summary == self._summary and all(source in wanted for source in self._held):
                return False
            claims = source_claims.claims(connection, now)
        self._held = {source: claim.id for source, claim in claims.items() if claim.node == context.node_id}
        free = [
            each
            for each in wanted
            if each not in self._held and not (each in claims and claims[each].is_alive)
        ]
        needless = [
            source
            for source, claim in claims.items()
            if source not in wanted and (source in self._held or not claim.is_alive)
        ]
        for start in range(0, max(len(free), len(needless)), _PER_TRANSACTION):
            with context.db.write() as connection:
                self.take_free(connection, free[start : start + _PER_TRANSACTION])
                for source in needless[start : start + _PER_TRANSACTION]:
                    source_claims.release(connection, claims[source].id)
                    self._held.pop(source, None)
        self._summary = None if free or needless else summary
        return any(claims[source].node != context.node_id for source in needless)

    def errors_of(
        self, connection: Connection, sources: Collection[str], ours: Mapping[str, str | None], now: datetime
    ) -> list[str | None] | None:
        """Each source's fault, whoever observes it. None if it is not for this node to say."""
        if not (sources and self._context.db.is_shared):
            return list(ours.values())
        claims = source_claims.claims(connection, now, sources)
        if not ours or any(each not in claims or claims[each].id != self._held.get(each) for each in ours):
            return None
        for source, error in ours.items():
            if error != claims[source].error:
                source_claims.set_error(connection, claims[source].id, error)
        return [ours.get(each, claims[each].error) for each in sources if each in claims]
