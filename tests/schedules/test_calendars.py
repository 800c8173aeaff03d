"""Business calendars against an oracle that walks from day to day."""

import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import holidays
import pytest

from tocsin.project.triggers import check_trigger
from tocsin.rules.triggers.exclusions import excluded_slots
from tocsin.rules.triggers.timetable import TICK, describe, timetable

DAY = timedelta(days=1)
NAMES = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
# Clock changes (Santiago's are at midnight), month ends, a leap day and year ends.
EDGES = [
    ("America/New_York", date(2027, 3, 14)),
    ("America/New_York", date(2027, 11, 7)),
    ("Europe/Berlin", date(2027, 3, 28)),
    ("Europe/Berlin", date(2027, 10, 31)),
    ("America/Santiago", date(2027, 9, 5)),
    ("America/Santiago", date(2027, 4, 4)),
    ("Pacific/Auckland", date(2027, 12, 31)),
    ("Asia/Kolkata", date(2028, 2, 29)),
]


def checked(**keys):
    return check_trigger({"name": "t", "schedule_interval": "0 6 * * *"} | keys)


def slots_of(**keys):
    definition, faults = checked(**keys)
    assert not faults
    return timetable(definition, datetime(2027, 1, 1, tzinfo=UTC))


def days_after(start, count, **keys):
    slots, found = slots_of(**keys), [datetime.fromisoformat(start).replace(tzinfo=UTC)]
    while len(found) <= count and (slot := slots.next_after(found[-1])):
        found.append(slot)
    return [f"{slot:%m-%d}" for slot in found[1:]]


def reached(day, clock, zone):
    """The first instant at which the clock shows that time, or more."""
    wall = datetime.combine(day, clock)
    while wall.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != wall:
        wall += timedelta(minutes=15)
    return wall.replace(tzinfo=zone).astimezone(UTC)


@pytest.mark.parametrize("seed", range(32))
def test_slots_agree_with_a_walk_from_day_to_day(seed):
    pick = random.Random(seed)
    name, edge = EDGES[seed % len(EDGES)]
    zone, days = ZoneInfo(name), [edge + DAY * count for count in range(-70, 70)]
    mode = ["skip", "next", "previous", "numbered"][seed // len(EDGES) % 4]
    hours, weekend = sorted(pick.sample([0, 1, 2, 9, 23], 2)), pick.sample(range(7), pick.randint(0, 3))
    weekdays = range(7) if mode == "numbered" else pick.sample(range(7), pick.choice([2, 7]))
    listed, public = pick.sample(days[55:85], 5), holidays.country_holidays("DE", subdiv="BY")
    numbers, dark_day = pick.sample([1, 3, -1, -2], 2), pick.randrange(7)
    frozen = pick.choice(days[60:80])
    slots = slots_of(
        schedule_interval=f"30 {hours[0]},{hours[1]} * * {','.join(NAMES[each] for each in weekdays)}",
        timezone=name,
        calendar={"holidays": "de-by", "days_off": listed, "weekend": [NAMES[each] for each in weekend]},
        blackouts=[
            {"days": NAMES[dark_day], "start": "23:00", "end": "01:15"},
            {"start": frozen, "end": frozen + DAY},
        ],
        **({"working_day": numbers} if mode == "numbered" else {"on_day_off": mode}),
    )

    def works(day):
        return day.weekday() not in weekend and day not in listed and day not in public

    dark = [(reached(frozen, time(), zone), reached(frozen + 2 * DAY, time(), zone))] + [
        (reached(day, time(23), zone), reached(day + DAY, time(1, 15), zone))
        for day in days
        if day.weekday() == dark_day
    ]
    expected, left_out = set(), set()
    for day in (each for each in days if each.weekday() in weekdays):
        month = [each for each in days if each.month == day.month and works(each)]
        if mode == "numbered" and day not in [month[n - (n > 0)] for n in numbers if len(month) > 3]:
            continue
        target = day
        while mode in ("next", "previous") and not works(target):
            target += DAY if mode == "next" else -DAY
        for clock in (time(hour, 30) for hour in hours):
            slot = reached(target, clock, zone)
            runs = works(target) and not any(start <= slot < end for start, end in dark)
            expected |= {slot} if runs else set()
            left_out |= set() if runs and target == day else {reached(day, clock, zone)}

    start, end = reached(days[40], time(), zone), reached(days[100], time(), zone)
    inside = sorted(slot for slot in expected if start <= slot < end)
    assert inside
    assert [slot for slot, _ in excluded_slots(slots, start - TICK, end - TICK)] == sorted(
        slot for slot in left_out if start <= slot < end
    )
    assert slots.count_between(start - TICK, end - TICK) == len(inside)
    assert [slots.next_after(slot) for slot in [start - TICK, *inside[:-1]]] == inside
    assert [slots.last_up_to(slot - TICK) for slot in [*inside[1:], end]] == inside
    for _ in range(5):
        after, until = sorted(start + timedelta(minutes=30 * pick.randrange(2800)) for _ in range(2))
        assert slots.count_between(after, until) == sum(after < slot <= until for slot in inside)


@pytest.mark.parametrize(
    ("start", "keys", "days"),
    [
        ("2027-03-25", {"calendar": {"holidays": "NYSE"}}, ["03-25", "03-29"]),  # Good Friday.
        ("2027-06-03", {"calendar": {"holidays": "IL"}}, ["06-03", "06-06"]),  # Its own weekend.
        ("2025-01-24", {"calendar": {"holidays": "CN"}}, ["01-24", "01-26"]),  # A Sunday made up for.
        ("2027-07-01", {"working_day": "last"}, ["07-30", "08-31"]),
        ("2027-12-30", {"blackouts": {"start": "12-31", "end": "01-02"}}, ["12-30", "01-03"]),
        ("2027-06-04", {"calendar": {"blackouts": {"days": "sun"}}, "on_day_off": "run"}, ["06-04", "06-05"]),
        ("2027-06-04", {"end_time": "2027-06-04"}, ["06-04"]),
        ("2027-06-04", {"end_time": "2027-06-05 05:59"}, ["06-04"]),
        ("2027-07-02", {"schedule_interval": "@monthly", "on_day_off": "previous"}, ["07-30", "09-01"]),
        ("2100-12-30", {"calendar": {"holidays": "GB"}}, ["12-30", "12-31"]),
        ("2101-01-01", {"calendar": {"holidays": "GB"}}, []),
        ("2036-01-01", {"calendar": {"holidays": "IN"}}, []),  # The package has only some of its holidays.
    ],
)
def test_the_days_that_have_slots(start, keys, days):
    assert days_after(start, 2, **keys) == days


def test_the_summary_names_all_that_shapes_the_slots():
    definition, _ = checked(
        calendar={"holidays": "US"}, working_day=["last", 3], end_time="2030-01-31", spread="5m"
    )
    assert describe(definition, datetime.now(UTC)).endswith(
        "on the 3rd and last working day of the month (US), until 2030-01-31, starting within 5m"
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"calendar": {"holidays": "Germany"}}, "did you mean 'DE'?"),
        ({"calendar": {"holidays": "US-XX"}}, "US has no subdivision 'XX'"),
        ({"calendar": {"holidays": False}}, 'for Norway write "NO"'),
        ({"calendar": {"holidays": ["2027-12-24"]}}, "dates go in days_off"),
        ({"calendar": {"days_off": ["24.12.2027"]}}, "is not a date"),
        ({"calendar": {"weekend": NAMES}}, "leaves no working day"),
        ({"working_day": 0}, "must be last, a number"),
        ({"working_day": 1, "schedule_interval": "@monthly"}, "needs a schedule for every day"),
        ({"working_day": 1, "on_day_off": "next"}, "cannot be combined with working_day"),
        ({"on_day_off": "next", "schedule_interval": "* * * * *"}, "at most 100 slots a day"),
        ({"blackouts": {"start": "02:00"}}, "is required"),
        ({"blackouts": {"start": "02:00", "end": "2027-01-01"}}, "in the same way as start"),
        ({"blackouts": {"start": "2027-02-01", "end": "2027-01-01"}}, "later than start"),
        ({"blackouts": {"start": "02-30", "end": "03-01"}}, "is not a date"),
        ({"start_time": "2027-02-01", "end_time": "2027-01-01"}, "is before start_time"),
        ({"spread": "2d"}, "at most 24h"),
        ({"spread": "30m", "sla": 600}, "shorter than the sla"),
        ({"spread": "1m", "settings": {"landing_time_enabled": True}}, "landing time"),
        ({"spread": "1m", "schedule_interval": "@once"}, "needs a recurring schedule"),
    ],
)
def test_a_mistake_is_named(keys, message):
    definition, faults = checked(**keys)
    assert definition is None
    assert [message in fault.message for fault in faults] == [True], faults
