"""Checks the evaluator against a minute-by-minute walk of the clock, and against two libraries."""

from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from random import Random
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter
from cronsim import CronSim

from tocsin.schedules import cron

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)

CLOCK_CHANGES = [
    ("America/New_York", "2027-03-14 07:00"),
    ("America/New_York", "2027-11-07 06:00"),
    ("Europe/Dublin", "2027-10-31 01:00"),  # winter is its "daylight saving"
    ("Australia/Lord_Howe", "2027-04-03 15:00"),  # half an hour
    ("Australia/Lord_Howe", "2027-10-02 15:30"),
    ("America/Sao_Paulo", "2018-02-18 02:00"),  # at midnight
    ("America/Sao_Paulo", "2018-11-04 03:00"),
    ("America/St_Johns", "2010-11-07 02:31"),  # back into the day before
    ("Antarctica/Troll", "2027-10-31 01:00"),  # two hours
    ("Pacific/Apia", "2011-12-30 10:00"),  # a whole day
]


@cache
def clock_readings(zone, change):
    """Each minute around the change, with what the zone's clock shows."""
    moments = [change + minutes * MINUTE for minutes in range(-30 * 60, 30 * 60)]
    return [(moment, moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)) for moment in moments]


def walk_the_clock(readings, matches, rule):
    if rule == "rhythm":
        return [moment for moment, wall in readings if matches(wall)]
    if rule == "quartz":
        return sorted({wall: moment for moment, wall in readings if matches(wall)}.values())
    slots, reached = [], readings[0][1] - MINUTE
    for moment, wall in readings:
        due = False
        while reached < wall:
            reached += MINUTE
            due |= matches(reached)
        if due:
            slots.append(moment)
    return slots


def random_case(rng, wall):
    """An expression that tends to fire near `wall`, and a plain test of what it matches."""

    def field(values, size):
        if rng.random() < 0.25:
            step = rng.choice([1, 2, 7])
            return f"*/{step}", range(0, size, step)
        chosen = rng.sample(values, rng.randint(1, 3))
        return ",".join(map(str, chosen)), chosen

    minute, minutes = field([0, 1, 15, 30, 45, 59], 60)
    hour, hours = field([(wall.hour + shift) % 24 for shift in range(-2, 3)], 24)
    day = rng.choice(["*", "*", wall.day, (wall + DAY).day])
    return (
        f"{minute} {hour} {day} * *",
        lambda time: time.minute in minutes and time.hour in hours and day in ("*", time.day),
    )


@pytest.mark.parametrize("dst", ["standard", "quartz"])
@pytest.mark.parametrize(("zone", "when"), CLOCK_CHANGES)
def test_every_question_agrees_with_walking_the_clock(zone, when, dst):
    rng, change = Random(when), datetime.fromisoformat(when).replace(tzinfo=UTC)
    readings = clock_readings(zone, change)
    (start, start_wall), (end, end_wall) = readings[0], readings[-1]
    assert end_wall - start_wall != end - start, "the clocks do not change here"

    for _ in range(25):
        expression, matches = random_case(rng, dict(readings)[change - MINUTE])
        rule = "rhythm" if dst == "standard" and "*/" in expression else dst
        slots = walk_the_clock(readings, matches, rule)
        schedule = cron(expression, zone, dst=dst)

        assert list(islice(schedule.slots_after(start - MINUTE), len(slots))) == slots, expression
        assert schedule.count_between(start - MINUTE, end) == len(slots), expression

        for _ in range(12):
            moment = change + rng.randint(-150, 150) * MINUTE + timedelta(seconds=rng.choice([0, -0.5, 0.5]))
            earlier = [slot for slot in slots if slot < moment]
            previous = schedule.last_before(moment)
            assert previous == earlier[-1] if earlier else previous < start, (expression, moment)
            assert schedule.count_between(start - MINUTE, moment) == sum(slot <= moment for slot in slots)

            later = [slot for slot in slots if slot > moment]
            if dst == "quartz":
                # Quartz looks only ahead on the clock's face, even when that hour is about to repeat.
                face = (moment + timedelta(seconds=1)).astimezone(ZoneInfo(zone)).replace(microsecond=0)
                later = [slot for slot in later if slot.astimezone(ZoneInfo(zone)) >= face]
            following = schedule.next_after(moment)
            assert following == later[0] if later else following > end, (expression, moment)
            assert schedule.count_between(moment, end) == len(later), (expression, moment)


def random_field(rng, low, high, *, star_steps=True):
    first, last = sorted(rng.sample(range(low, high + 1), 2))
    step = rng.randint(2, 5)
    forms = ["*", "*", f"{first}", f"{first},{last}", f"{first}-{last}", f"{first}-{last}/{step}"]
    return rng.choice([*forms, f"*/{step}"] if star_steps else forms)


def random_moment(rng):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.randrange(200_000_000))


def test_cronsim_agrees_in_both_directions():
    rng = Random(1)
    for _ in range(300):
        # cronsim reads a day field that starts with a star as "and"; Tocsin reads it as "or".
        fields = [random_field(rng, 0, 59), random_field(rng, 0, 23)]
        fields += [rng.choice(["L", random_field(rng, 1, 28, star_steps=False)]), random_field(rng, 1, 12)]
        fields += [rng.choice(["5L", "2#3", *[random_field(rng, 0, 7, star_steps=False)] * 4])]
        expression, moment = " ".join(fields), random_moment(rng)
        schedule, local = cron(expression, "Asia/Kathmandu"), moment.astimezone(ZoneInfo("Asia/Kathmandu"))
        expected = list(islice(CronSim(expression, local), 5))
        assert list(islice(schedule.slots_after(moment), 5)) == expected, expression
        assert schedule.last_before(moment) == next(CronSim(expression, local, reverse=True)), expression


def test_croniter_agrees_in_both_directions_with_seconds():
    rng = Random(2)
    for _ in range(300):
        bounds = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 7), (0, 59)]
        expression, moment = " ".join(random_field(rng, *ends) for ends in bounds), random_moment(rng)
        schedule, oracle = cron(expression), croniter(expression, moment)
        expected = [oracle.get_next(datetime) for _ in range(5)]
        assert list(islice(schedule.slots_after(moment), 5)) == expected, expression
        assert schedule.count_between(moment, expected[-1]) == 5, expression
        assert schedule.last_before(moment) == croniter(expression, moment).get_prev(datetime), expression
