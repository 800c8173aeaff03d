"""What a dispatcher knows of the other nodes' work. With SQLite there is none."""

from datetime import datetime

from tocsin.core.context import Context
from tocsin.rules.sharing import COURTESY, Load, share
from tocsin.store.cluster import nodes
from tocsin.store.db.database import Connection
from tocsin.store.runs import claims


class Sharing:
    def __init__(self, context: Context) -> None:
        self.elsewhere = Load()
        self.holds_back_until: datetime | None = None
        self._context = context
        self._courteous_until: datetime | None = None
        self._share: int | None = None

    def look(self, connection: Connection, now: datetime, here: int, queued: int) -> None:
        """In a write transaction, what it finds holds until the commit."""
        context = self._context
        self.elsewhere = claims.load_elsewhere(connection, context.node_id)
        servers = {each.id for each in nodes.live_servers(connection, now) if not each.is_draining}
        has_peers = context.node_id in servers and len(servers) > 1
        self._share = (
            share(context.settings.concurrency, here, self.elsewhere, queued, len(servers))
            if has_peers
            else None
        )

    def leaves_to_others(self, here: int, now: datetime) -> bool:
        """Whether to pass over the queued runs for now."""
        if self._share is None or here < self._share:
            return False
        self._courteous_until = self._courteous_until or now + COURTESY
        return now < self._courteous_until

    def end_step(self, has_left_some: bool, has_more: bool) -> None:
        """One courtesy covers all that is queued, however many steps it takes to start it."""
        self.holds_back_until = self._courteous_until if has_left_some else None
        if not (has_left_some or has_more):
            self._courteous_until = None
