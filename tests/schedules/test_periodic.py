from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.schedules import Unit, periodic

TICK = timedelta(microseconds=1)
NEW_YORK = "America/New_York"


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("interval", "unit", "zone", "slots"),
    [
        pytest.param(
            90, "second", "UTC", ["2027-01-01 00:00:00.25", "2027-01-01 00:01:30.25"], id="fraction"
        ),
        pytest.param(2, "week", "UTC", ["2027-01-01 09:00:00.25", "2027-01-15 09:00:00.25"], id="weeks"),
        pytest.param(1, "month", "UTC", ["2028-01-31", "2028-02-29", "2028-03-31"], id="months do not drift"),
        pytest.param(2, "year", "UTC", ["2028-02-29", "2030-02-28", "2032-02-29"], id="leap day"),
        pytest.param(1, "month", "Asia/Tokyo", ["2027-02-28 15:00", "2027-03-31 15:00"], id="local date"),
        pytest.param(24, "hour", NEW_YORK, ["2027-03-13 14:00", "2027-03-14 14:00"], id="hours are real"),
        pytest.param(1, "day", NEW_YORK, ["2027-03-13 14:00", "2027-03-14 13:00"], id="days keep the clock"),
        pytest.param(
            1, "day", NEW_YORK, ["2027-03-13 07:30", "2027-03-14 07:00", "2027-03-15 06:30"], id="gap's end"
        ),
        pytest.param(
            1, "day", NEW_YORK, ["2027-11-06 05:30", "2027-11-07 05:30", "2027-11-08 06:30"], id="first pass"
        ),
        pytest.param(1, "day", NEW_YORK, ["2027-11-07 06:30", "2027-11-08 06:30"], id="second-pass anchor"),
    ],
)
def test_slots_start_at_the_anchor(interval, unit, zone, slots):
    expected = list(map(utc, slots))
    schedule = periodic(interval, unit, expected[0], zone)
    assert list(islice(schedule.slots_after(utc("2000-01-01")), len(slots))) == expected


@given(
    st.integers(1, 40),
    st.sampled_from(get_args(Unit)),
    st.timedeltas(timedelta(0), timedelta(days=4000)).map(utc("2015-01-01").__add__),
    st.sampled_from(["UTC", NEW_YORK, "Australia/Lord_Howe", "America/Sao_Paulo"]),
)
def test_walking_forwards_backwards_and_counting_agree(interval, unit, anchor, zone):
    schedule = periodic(interval, unit, anchor, zone)
    slots = list(islice(schedule.slots_after(anchor - TICK), 20))
    assert slots[0] == anchor
    assert schedule.last_before(anchor) is None
    for count, (earlier, later) in enumerate(pairwise(slots), 1):
        assert earlier < later
        assert schedule.last_before(later) == schedule.last_before(earlier + TICK) == earlier
        assert schedule.next_after(later - TICK) == later
        assert schedule.count_between(anchor, later) == count
        assert schedule.count_between(anchor - TICK, later - TICK) == count
        assert schedule.count_between(later, anchor) == 0


@pytest.mark.parametrize(("unit", "count"), [("second", 146_097 * 86_400), ("day", 146_097), ("month", 4800)])
def test_centuries_are_counted_without_visiting_slots(unit, count):
    anchor = utc("2027-01-01")
    assert periodic(1, unit, anchor, NEW_YORK).count_between(anchor, utc("2427-01-01")) == count


@pytest.mark.parametrize("unit", get_args(Unit))
def test_the_ends_of_the_calendar_do_not_overflow(unit):
    anchor, latest = utc("2027-01-01"), datetime.max.replace(tzinfo=UTC)
    schedule = periodic(1, unit, anchor, "Pacific/Kiritimati")
    assert schedule.last_before(datetime.min.replace(tzinfo=UTC)) is None
    assert schedule.next_after(latest) is None
    assert schedule.last_before(latest).year == 9998
    assert periodic(10**30, unit, anchor).next_after(anchor) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, "day", utc("2027-01-01")), "1 or more, not 0"),
        ((1, "DAYS", utc("2027-01-01")), "unknown unit 'DAYS'; use one of second, minute"),
        ((1, "day", utc("2027-01-01").replace(tzinfo=None)), "no time zone"),
        ((1, "day", utc("0001-01-01")), "outside the years 2 to 9998"),
        ((1, "day", utc("2027-01-01"), "Mars"), "unknown time zone"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        periodic(*arguments)
