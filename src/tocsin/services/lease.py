"""A node's lease: its right to the runs and the sources that it has claimed."""

import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin import __version__
from tocsin.model.errors import UnavailableError
from tocsin.model.node import LEASE, Member
from tocsin.services.node import Node
from tocsin.store import nodes
from tocsin.store.database import tell_others

log = logging.getLogger(__name__)

RENEW_EVERY = timedelta(seconds=3)
# Counted from before a renewal was sent. The rest of the lease is for the blocks to die in.
TRUSTED_FOR = timedelta(seconds=12)
_REMEMBER_ENDED_FOR = timedelta(days=1)


class Lease:
    """A term is a stretch without a lapse. Within one, no other node can have taken its runs."""

    def __init__(self, node: Node, is_server: bool = True) -> None:
        self.is_draining = False
        self._node = node
        self._is_server = is_server
        self._is_endless = is_server and not node.db.is_shared
        self._member: Member | None = None
        self._lock = threading.Lock()
        self._term = 0
        self._trusted_until = float("inf" if self._is_endless else "-inf")
        self._guarded: tuple[int, Callable[[float], None]] | None = None

    @property
    def term(self) -> int | None:
        """None while the lease has lapsed."""
        with self._lock:
            return self._term if self._node.ticks() < self._trusted_until else None

    def begin(self) -> datetime:
        """Returns since when some server has been watching the schedules."""
        node = self._node
        node.is_server = self._is_server
        node.db.listen()
        with node.db.write() as connection:
            sent_at, now = node.ticks(), node.lease_time(connection)
            if node.is_server:  # Only one server opens a SQLite file, so the one before it is dead.
                nodes.end_unleased(connection, now)
            nodes.forget_ended(connection, now - _REMEMBER_ENDED_FOR)
            self._member = Member(
                id=node.id,
                is_server=node.is_server,
                url=node.url,
                host=socket.gethostname(),
                pid=os.getpid(),
                version=__version__,
                started_at=now,
                watching_since=min(
                    [now, *(each.watching_since for each in nodes.live_servers(connection, now))]
                ),
                seen_at=now,
                lease_until=None if self._is_endless else now + LEASE,
            )
            nodes.save(connection, self._member)
        self._trust(sent_at)
        return self._member.watching_since

    def step(self, now: datetime) -> datetime | None:
        if self._is_endless or self._member is None:
            return None
        node, renew_at = self._node, self._member.seen_at + RENEW_EVERY
        if now < renew_at <= now + RENEW_EVERY and self.term and self._member.is_draining == self.is_draining:
            return renew_at
        with node.db.write_out_of_turn() as connection:
            sent_at, seen_at = node.ticks(), node.lease_time(connection)
            renewed = replace(
                self._member, seen_at=seen_at, lease_until=seen_at + LEASE, is_draining=self.is_draining
            )
            nodes.save(connection, renewed)
        self._member = renewed
        if self._trust(sent_at):
            log.warning("This node's lease had run out, which stops its blocks. It holds a new one now")
            node.wakeups.dispatcher.set()
        return now + RENEW_EVERY

    def guard(self, term: int, vouch: Callable[[float], None]) -> None:
        """Pass each renewal of this term on to an executor. Call it once what was lost has been let go."""
        with self._lock:
            if self._guarded != (term, vouch) and not self._is_endless:
                self._guarded = term, vouch
                if term == self._term:
                    vouch(self._trusted_until)

    def end(self) -> None:
        """Once the renewals have stopped and the blocks are dead: others need not wait the lease out."""
        if (member := self._member) is None:
            return
        node, self._member = self._node, None
        with suppress(UnavailableError), node.db.write() as connection:
            now = node.lease_time(connection)
            nodes.save(connection, replace(member, seen_at=now, lease_until=now, has_stopped=True))
            for signal in (node.wakeups.node_left, node.wakeups.dispatcher):
                tell_others(connection, signal)

    def _trust(self, sent_at: float) -> bool:
        """True if this begins a term."""
        if self._is_endless:
            return False
        with self._lock:
            has_lapsed = self._node.ticks() >= self._trusted_until
            self._term += has_lapsed
            self._trusted_until = sent_at + TRUSTED_FOR.total_seconds()
            if self._guarded and self._guarded[0] == self._term:
                self._guarded[1](self._trusted_until)
        return has_lapsed
