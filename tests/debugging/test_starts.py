"""`tocsin.testing.starts`."""

from datetime import timedelta

import pytest

from tests.support.project import schedule
from tocsin import testing
from tocsin.testing import TocsinError


def times(project, pipeline="sales", start="2027-03-26", end="2027-03-31", **options):
    return [each.time for each in testing.starts(pipeline, start, end, project.root, **options)]


def test_a_schedule_keeps_its_zone_and_its_calendar(project):
    project.settings(calendars={"market": {"days_off": ["2027-03-30"]}})
    project.pipeline("sales")
    project.triggers("sales", schedule("morning", "0 6 * * 1-5", timezone="Europe/London", calendar="market"))

    assert times(project) == ["2027-03-26 06:00", "2027-03-29 05:00"]
    assert times(project, timezone="Europe/London") == ["2027-03-26 06:00", "2027-03-29 06:00"]
    assert not (project.root / ".tocsin").exists()


def test_files_tables_and_other_runs_start_it(project):
    project.settings(
        catalog={"tables": {"main.silver.orders": {"format": "delta", "location": "lake/orders"}}}
    )
    project.pipeline("sales")
    project.pipeline("report")
    project.triggers(
        "sales",
        {"name": "drop", "status": "active", "file_arrival": {"url": "landing"}},
        {"name": "orders", "status": "active", "table_update": {"table_names": ["main.silver.orders"]}},
    )
    project.triggers("report", {"name": "after", "status": "active", "run_after": "sales"})
    events = [
        {"at": "2027-03-26 09:00", "file": "landing/a.csv"},
        {"at": "2027-03-26 10:00", "file": "elsewhere/a.csv"},
        {"at": "2027-03-27 09:00", "table": "main.silver.orders"},
    ]

    found = testing.starts("sales", "2027-03-26", "2027-03-31", project.root, events=events)
    assert [(each.time, each.trigger) for each in found] == [
        ("2027-03-26 09:00", "drop"),
        ("2027-03-27 09:00", "orders"),
    ]
    assert times(project, "report", events=events, durations={"sales": timedelta(minutes=20)}) == [
        "2027-03-26 09:20",
        "2027-03-27 09:20",
    ]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"pipeline": "sale"}, "no pipeline is named 'sale'"),
        ({"durations": {"sale": 1}}, "no pipeline is named 'sale'"),
        ({"end": "2027-03-01"}, "the span must end after it begins"),
        ({"events": [{"at": "2027-03-27"}]}, "exactly one of file, table"),
        ({"events": [{"at": "2027-03-27", "trigger": "hook"}]}, "no API trigger is named 'hook'"),
        ({"events": [{"at": "2026-03-27", "file": "a"}]}, r"events\[0\].at: is outside the span"),
    ],
)
def test_a_mistake_is_an_error_and_not_an_empty_list(project, options, error):
    project.pipeline("sales")
    with pytest.raises(TocsinError, match=error):
        times(project, **options)


def test_a_broken_trigger_is_an_error_and_not_an_empty_list(project):
    project.pipeline("sales")
    project.triggers("sales", schedule("morning", "61 6 * * *"))
    with pytest.raises(TocsinError, match="pipelines/sales/triggers"):
        times(project)
