from datetime import UTC, datetime, timedelta, timezone
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from tocsin.schedules import cron


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def assert_slots(schedule, after, expected):
    assert list(islice(schedule.slots_after(utc(after)), len(expected))) == list(map(utc, expected))


@pytest.mark.parametrize(
    ("preset", "slot"),
    [
        ("@hourly", "2027-06-02 11:00"),
        ("@daily", "2027-06-03"),
        ("@Midnight", "2027-06-03"),
        (" @WEEKLY ", "2027-06-07"),
        ("@monthly", "2027-07-01"),
        ("@yearly", "2028-01-01"),
        ("@annually", "2028-01-01"),
    ],
)
def test_presets_fire_as_their_period_starts_and_weeks_start_on_monday(preset, slot):
    assert_slots(cron(preset), "2027-06-02 10:30", [slot])


def test_presets_follow_the_time_zone():
    assert_slots(cron("@daily", "Asia/Kolkata"), "2027-06-01", ["2027-06-01 18:30"])


def test_a_late_evening_keeps_its_local_weekday_and_its_spelling():
    schedule = cron("0 23  * * 1", "America/Chicago")
    assert_slots(schedule, "2027-05-02", ["2027-05-04 04:00"])
    assert schedule.expression == "0 23  * * 1"


def test_each_dialect_numbers_weekdays_its_own_way():
    assert_slots(cron("0 6 * * 1"), "2027-06-01", ["2027-06-07 06:00"])
    for sunday in (cron("0 6 * * 0"), cron("0 6 * * 7"), cron("0 0 6 ? * 1", dialect="quartz")):
        assert_slots(sunday, "2027-06-01", ["2027-06-06 06:00"])


def test_a_sixth_unix_field_is_seconds():
    assert_slots(cron("5 6 * * * 15,45"), "2027-06-01", ["2027-06-01 06:05:15", "2027-06-01 06:05:45"])


@pytest.mark.parametrize(
    ("day_fields", "days"),
    [
        ("10 * MON", [7, 10, 14, 21, 28]),
        ("*/10 * MON", [1, 7, 11, 14, 21, 28]),
        ("*/10 * 0-6", [1, 11, 21]),
        ("10 * 0-6", list(range(1, 31))),
        ("? * MON", [7, 14, 21, 28]),
        ("10 * ?", [10]),
        ("1,L * *", [1, 30]),
        ("28-L * *", [28, 29, 30]),
        ("29-2 * *", [1, 2, 29, 30]),
        ("5-5 * *", [5]),
        ("5W * *", [4]),
        ("W6 * *", [7]),
        ("* * 5#3", [18]),
        ("* * 1#1,fri#3", [7, 18]),
        ("* * 1-3#2", [8, 9, 14]),
        ("1 * 5#3", [1, 18]),
        ("* * L5", [25]),
        ("* * 7L", [27]),
        ("* * SAT-SUN", [5, 6, 12, 13, 19, 20, 26, 27]),
        ("* * 5-1/2", [4, 6, 11, 13, 18, 20, 25, 27]),
        ("* * 3/2", [2, 4, 9, 11, 16, 18, 23, 25, 30]),
    ],
)
def test_unix_day_fields_in_june_2027(day_fields, days):
    slots = islice(cron(f"0 12 {day_fields}").slots_after(utc("2027-06-01")), 31)
    assert [slot.day for slot in slots if slot < utc("2027-07-01")] == days


def test_a_unix_step_wider_than_its_field_leaves_the_first_value():
    assert_slots(cron("*/60 */24 * * *"), "2027-06-01", ["2027-06-02", "2027-06-03"])


def test_nearest_weekday_skips_months_without_that_day():
    # 30 April 2027 is a Friday, which Quartz itself mistakes for the weekday nearest the 31st.
    assert_slots(cron("0 0 0 31W * ?", dialect="quartz"), "2027-04-01", ["2027-05-31"])


@pytest.mark.parametrize(
    ("expression", "dst", "after", "expected"),
    [
        ("30 2 * * *", "standard", "2027-03-14", ["2027-03-14 07:00", "2027-03-15 06:30"]),
        ("0,30 2,3 * * *", "standard", "2027-03-14", ["2027-03-14 07:00", "2027-03-14 07:30"]),
        ("0 */2 * * *", "standard", "2027-03-14 04:30", ["2027-03-14 05:00", "2027-03-14 08:00"]),
        ("30 1 * * *", "standard", "2027-11-07", ["2027-11-07 05:30", "2027-11-08 06:30"]),
        ("30 1 * * *", "standard", "2027-11-07 06:10", ["2027-11-08 06:30"]),
        ("30 2 * * *", "quartz", "2027-03-14", ["2027-03-15 06:30"]),
        ("30 1 * * *", "quartz", "2027-11-07", ["2027-11-07 06:30", "2027-11-08 06:30"]),
        ("5 1 * * *", "quartz", "2027-11-07 05:10", ["2027-11-08 06:05"]),
    ],
)
def test_both_dialects_treat_new_york_clock_changes_alike(expression, dst, after, expected):
    assert_slots(cron(expression, "America/New_York", dst=dst), after, expected)
    assert_slots(cron(f"0 {expression[:-1]}?", "America/New_York", "quartz", dst), after, expected)


def test_an_hourly_schedule_keeps_its_rhythm_as_clocks_go_back():
    expected = ["2027-10-31 00:30", "2027-10-31 01:30", "2027-10-31 02:30"]
    assert_slots(cron("30 * * * *", "Europe/Helsinki"), "2027-10-31", expected)


def test_the_last_hour_of_the_last_year_still_has_both_passes():
    schedule = cron("0 */30 1 7 11 ? 2027", "America/New_York", "quartz")
    expected = ["2027-11-07 05:00", "2027-11-07 05:30", "2027-11-07 06:00", "2027-11-07 06:30"]
    assert list(schedule.slots_after(utc("2027-01-01"))) == list(map(utc, expected))
    assert schedule.last_before(utc("2027-11-07 06:00")) == utc("2027-11-07 05:30")


def test_a_microsecond_decides_which_side_of_a_slot_a_moment_is_on():
    schedule, slot, tick = cron("@daily"), utc("2027-06-01"), timedelta(microseconds=1)
    assert schedule.next_after(slot - tick) == schedule.last_before(slot + tick) == slot
    assert schedule.next_after(slot) == utc("2027-06-02")
    assert schedule.last_before(slot) == utc("2027-05-31")
    assert schedule.count_between(slot - tick, slot) == 1
    assert schedule.count_between(slot, slot + tick) == schedule.count_between(slot + tick, slot - tick) == 0


def test_a_moment_in_any_zone_gives_a_slot_in_utc():
    second_pass = datetime(2027, 11, 7, 1, 10, tzinfo=ZoneInfo("America/New_York"), fold=1)
    slot = cron("30 * * * *", "America/New_York").next_after(second_pass)
    assert slot.isoformat() == "2027-11-07T06:30:00+00:00"


def test_naive_moments_are_refused():
    schedule, aware = cron("@daily"), utc("2027-06-01")
    for ask in (schedule.next_after, schedule.last_before, lambda end: schedule.count_between(aware, end)):
        with pytest.raises(ValueError, match="no time zone"):
            ask(aware.replace(tzinfo=None))


@pytest.mark.parametrize("dst", ["standard", "quartz"])
@pytest.mark.parametrize("zone", ["UTC", "Pacific/Kiritimati", "America/New_York"])
def test_the_ends_of_the_calendar_do_not_overflow(zone, dst):
    schedule = cron("* * * * *", zone, dst=dst)
    earliest = datetime.min.replace(tzinfo=timezone(timedelta(hours=14)))
    latest = datetime.max.replace(tzinfo=timezone(timedelta(hours=-12)))
    assert schedule.last_before(earliest) is None
    assert schedule.next_after(latest) is None
    assert schedule.last_before(schedule.next_after(earliest)) is None
    assert schedule.next_after(schedule.last_before(latest)) is None
    assert schedule.count_between(latest, earliest) == 0


@pytest.mark.parametrize("expression", ["0 0 30 2 *", "* * 31 4,6 * *", "* 2 * 3 0#2"])
def test_an_expression_that_never_fires_has_no_next_slot(expression):
    schedule = cron(expression, "America/New_York")
    assert schedule.next_after(utc("2027-01-01")) is None
    assert schedule.count_between(utc("2027-01-01"), utc("2030-01-01")) == 0


def test_a_rare_slot_is_found_decades_away():
    schedule = cron("0 0 * 2 1#5")
    assert schedule.next_after(utc("2072-03-01")) == utc("2112-02-29")
    assert schedule.last_before(utc("2112-02-29")) == utc("2072-02-29")


def test_a_year_of_seconds_is_counted_without_visiting_them():
    schedule = cron("* * * * * *", "Europe/London")
    assert schedule.count_between(utc("2027-01-01"), utc("2028-01-01")) == 365 * 86_400
