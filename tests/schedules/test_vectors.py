import json
from datetime import datetime
from itertools import islice
from pathlib import Path

import pytest

from tocsin.schedules import cron

FILES = [
    pytest.param("unix", {"dialect": "unix"}, id="unix"),
    pytest.param("quartz", {"dialect": "quartz"}, id="quartz"),
    pytest.param("quartz-dst", {"dialect": "quartz", "dst": "quartz"}, id="quartz-dst"),
]


def read_cases(name):
    lines = (Path(__file__).parent / "vectors" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def valid_cases(name, options):
    for case in read_cases(name):
        if not case.get("invalid"):
            schedule = cron(case["expr"], case["tz"], **options)
            yield (
                schedule,
                datetime.fromisoformat(case["after"]),
                list(map(datetime.fromisoformat, case["next"])),
            )


def is_accepted(expression, dialect):
    try:
        cron(expression, dialect=dialect)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(("name", "options"), FILES)
def test_slots_match(name, options):
    wrong = [
        (schedule, after)
        for schedule, after, slots in valid_cases(name, options)
        if list(islice(schedule.slots_after(after), 8)) != slots
    ]
    assert wrong == []


@pytest.mark.parametrize(("name", "options"), FILES)
def test_walking_back_and_counting_find_the_same_slots(name, options):
    for schedule, after, slots in valid_cases(name, options):
        assert [schedule.last_before(slot) for slot in slots[1:]] == slots[:-1], (schedule, after)
        if slots:
            assert schedule.count_between(after, slots[-1]) == len(slots), (schedule, after)


@pytest.mark.parametrize(("dialect", "count"), [("unix", 60), ("quartz", 150)])
def test_invalid_expressions_are_refused(dialect, count):
    invalid = [case["expr"] for case in read_cases(dialect) if case.get("invalid")]
    assert len(invalid) == count
    assert [expression for expression in invalid if is_accepted(expression, dialect)] == []


@pytest.mark.parametrize(("name", "options"), FILES[:2])
def test_every_valid_expression_has_a_description(name, options):
    for schedule, _, _ in valid_cases(name, options):
        assert schedule.describe().startswith(("At ", "Every "))


@pytest.mark.parametrize(
    ("written_in", "read_as", "key"),
    [("quartz", "unix", "quartz_cron_expression"), ("unix", "quartz", "schedule_interval")],
)
def test_no_expression_is_read_as_the_other_dialect(written_in, read_as, key):
    for schedule, _, _ in valid_cases(written_in, {"dialect": written_in}):
        with pytest.raises(ValueError, match=key):
            cron(schedule.expression, dialect=read_as)
