from datetime import timedelta

import pytest

from tocsin.model.data_trigger import Timers, WatchSettings
from tocsin.rules.triggers.poll_interval import poll_interval


@pytest.mark.parametrize(
    ("settings", "asked", "has_events", "took", "polled", "seconds"),
    [
        ({}, [None], False, 0, 1, 5),
        ({}, [None], False, 2, 1, 40),
        ({}, [None], False, 0, 1000, 40),
        ({}, [None], True, 0, 1000, 60),
        ({}, [None], True, 10, 1, 200),
        ({"poll_seconds": 1}, [None], False, 2, 1000, 1),
        ({"poll_seconds": 1, "rescan_seconds": 30}, [None], True, 0, 1, 30),
        ({"poll_seconds": 1}, [600], False, 0, 1, 600),
        ({}, [600, 2, None], True, 10, 1, 2),
        ({}, [600, None], False, 0, 1, 5),  # A patient trigger does not slow its neighbour.
    ],
)
def test_the_time_between_looks(settings, asked, has_events, took, polled, seconds):
    timers = [Timers(poll_seconds=each) for each in asked]

    interval = poll_interval(WatchSettings(**settings), timers, has_events, timedelta(seconds=took), polled)

    assert interval == timedelta(seconds=seconds)
