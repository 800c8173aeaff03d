"""Whose files define a pipeline, when nodes have different versions of them."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto

from tocsin.model.node import LEASE, Member


class Verdict(Enum):
    APPLY = auto()
    WAIT = auto()
    DROP = auto()


def on_going_back(holders: Sequence[Member], offered_at: datetime | None, now: datetime) -> Verdict:
    """A node offers an earlier version. `holders` are those whose files are the version in use.

    It is a rollback once they have all moved on or been stopped, and until then only a node that lags.
    `offered_at` is None for a fresh offer.
    """
    if any(each.is_alive(now) for each in holders):
        return Verdict.WAIT
    if offered_at is None or not holders:
        return Verdict.APPLY
    last = max(holders, key=lambda each: each.seen_at)
    if not last.has_stopped:  # A crash after the offer is nobody's decision.
        return Verdict.DROP if last.seen_at > offered_at else Verdict.APPLY
    return Verdict.APPLY if now >= last.seen_at + LEASE else Verdict.WAIT  # It may only be restarting.
