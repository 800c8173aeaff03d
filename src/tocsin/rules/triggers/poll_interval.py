"""How often a location or a table is polled."""

from collections.abc import Iterable
from datetime import timedelta

from tocsin.model.data_trigger import Timers, WatchSettings

DEFAULT_POLL = timedelta(seconds=5)
# Unless told how often, we spend at most about a twentieth of the time polling one place,
_REST_PER_POLL = 20
# and make at most 25 polls a second in all.
_SECONDS_PER_POLL = 0.04


def poll_interval(
    settings: WatchSettings, triggers: Iterable[Timers | None], has_events: bool, took: timedelta, polled: int
) -> timedelta:
    """`polled` is how many sources have no events to wake them."""
    usual = _usual_interval(settings, has_events, took, polled)
    asked = (timers.poll_seconds if timers else None for timers in triggers)
    return min((timedelta(seconds=seconds) if seconds else usual for seconds in asked), default=usual)


def _usual_interval(settings: WatchSettings, has_events: bool, took: timedelta, polled: int) -> timedelta:
    if has_events:
        return max(timedelta(seconds=settings.rescan_seconds), took * _REST_PER_POLL)
    if settings.poll_seconds:
        return timedelta(seconds=settings.poll_seconds)
    return max(DEFAULT_POLL, took * _REST_PER_POLL, timedelta(seconds=polled * _SECONDS_PER_POLL))
