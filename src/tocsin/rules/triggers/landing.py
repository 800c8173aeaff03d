"""How early to start a run that must finish by a deadline."""

from collections.abc import Sequence
from datetime import timedelta
from math import ceil

HISTORY = 50

# Of a full history this is the second longest run, so one freak run does not set the lead.
_PERCENTILE = 97
_MARGIN = 0.05


def lead_time(durations: Sequence[timedelta]) -> timedelta | None:
    """How long before its deadline to create a run, or None with no history to judge by.

    `durations` are those of completed runs from creation to end, newest first. The lead is the 97th
    percentile of the latest `HISTORY`, plus 5%, plus 1/n for a history of n runs: a short history
    has probably not met its slow days yet.
    """
    recent = durations[:HISTORY]
    return slow(recent) * (1 + _MARGIN + 1 / len(recent)) if recent else None


def slow(durations: Sequence[timedelta]) -> timedelta:
    # A clock set back during a run can record a negative duration.
    return max(sorted(durations)[ceil(len(durations) * _PERCENTILE / 100) - 1], timedelta(0))
