from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest

from tocsin.schedules import zone


def test_letter_case_does_not_matter():
    assert zone("utc") is zone("UTC") is UTC
    assert zone("europe/london") is ZoneInfo("Europe/London")


@pytest.mark.parametrize(
    ("name", "hours"),
    [("GMT+2", 2), ("gmt-08", -8), ("UTC+05:30", 5.5), ("UTC-0330", -3.5), ("+02:00", 2), ("Etc/GMT+2", -2)],
)
def test_fixed_offsets(name, hours):
    assert zone(name).utcoffset(None) == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("name", "meant"),
    [("Europe/Londn", "Europe/London"), ("America/New York", "America/New_York"), ("tokyo", "Asia/Tokyo")],
)
def test_a_misspelling_is_told_the_nearest_name(name, meant):
    with pytest.raises(ValueError, match=f"did you mean '{meant}'"):
        zone(name)


@pytest.mark.parametrize(
    "name", ["", "Europe", "Europe/", "../UTC", "/zones/UTC", "zone.tab", "localtime", "a\0b", "+19", "+2:60"]
)
def test_odd_names_are_plain_errors(name):
    with pytest.raises(ValueError, match="unknown time zone"):
        zone(name)
