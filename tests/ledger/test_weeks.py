"""Weeks of late, missing, repeated and failing input, played against the real scheduler.

`WEEKS_SEEDS=100 pytest tests/ledger/test_weeks.py --timeout 0` plays more of them.
"""

import os
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from itertools import count
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tests.support.project import command, schedule
from tests.support.shop import CUSTOMERS, ORDERS, rows_of
from tests.support.site import Site, items
from tocsin.model.errors import ConflictError
from tocsin.model.requests import RetryRequest
from tocsin.operations.runs import cancel, dismiss, retry

DAYS = 16
DAY = timedelta(days=1)
# Each with a day on which its clocks change. Santiago's skip midnight, and Lord Howe's move half an hour.
ZONES = [
    ("America/New_York", date(2027, 11, 7)),
    ("Pacific/Auckland", date(2027, 9, 26)),
    ("Europe/London", date(2027, 10, 31)),
    ("America/Santiago", date(2027, 9, 5)),
    ("Australia/Lord_Howe", date(2027, 4, 4)),
    ("America/Los_Angeles", date(2027, 3, 14)),
]
WAITS = [
    {},
    {"deadline": "08:00"},
    {"deadline": "08:00", "at_deadline": "skip"},
    {"deadline": "2h", "at_deadline": "run"},
    {"deadline": "08:00", "at_deadline": "run", "on_late_data": "rerun"},
]
PIPELINES = ("midnight", "morning", "evening", "vendor", "stream", "report")


class Weeks:
    def __init__(self, seed, shop, rig_at):
        self.random, self.shop, self.project = Random(seed), shop, shop.project
        name, change = ZONES[seed % len(ZONES)]
        self.zone, first = ZoneInfo(name), change - self.random.randint(3, DAYS - 3) * DAY
        self.days = [first + number * DAY for number in range(DAYS)]
        self.day_of_row = {}
        self.on_time = set()  # The days whose orders came by any deadline.
        self.evenings = set()  # The days whose file came the evening before.
        self.deliveries = {}  # By path, the size of each content that it has had. No two sizes are equal.
        self.sizes = count(1)
        self.dismissed = set()
        self.told = {}  # By run, the built-ins of its first block.
        self._define(name)
        self.rig = rig_at(f"{self.at(first - DAY, 12):%F %T}")

    def _define(self, zone):
        for name in PIPELINES:
            self.project.pipeline(name, command("read", "true"), command("write", "true", ["read"]))
        self.project.write("evening/baseline.csv", "x")
        at_six = partial(schedule, interval="0 6 * * *", timezone=zone)
        entries = [
            schedule("midnight", "@daily", timezone=zone),
            at_six("morning", when={"table_update": ORDERS}, **self.random.choice(WAITS)),
            at_six("evening", when={"file_arrival": "evening"}, **self.random.choice(WAITS)),
            {"name": "vendor", "file_arrival": {"url": "landing"}},
            {
                "name": "stream",
                "table_update": {"table_names": CUSTOMERS},
                "settings": {"pipeline_run_limit": 3},
            },
            {"name": "report", "run_after": ["midnight", "morning"]},
        ]
        for entry in entries:
            self.project.triggers(entry["name"], entry)

    def at(self, day, hours):
        """By the local clock."""
        return (datetime.combine(day, time(), self.zone) + timedelta(hours=hours)).astimezone(UTC)

    def plan(self):
        """Each feed's first delivery is on time: until then, nothing says when it usually comes."""
        random = self.random
        for day in self.days:
            is_first = day == self.days[0]
            fate = (
                "on time"
                if is_first
                else random.choice(["on time", "on time", "corrected", "late", "missing"])
            )
            usual, later = random.uniform(6.8, 7.6), random.uniform(8.5, 17)
            for hours in {"on time": [usual], "corrected": [usual, later], "late": [later], "missing": []}[
                fate
            ]:
                yield self.at(day, hours), partial(self.add_order, day)
            self.on_time |= {day} if fate in ("on time", "corrected") else set()
            if is_first or random.random() < 0.75:
                self.evenings.add(day)
                yield (
                    self.at(day - DAY, random.uniform(16.5, 17.8)),
                    partial(self.deliver, f"evening/{day}.csv"),
                )
            actions = (
                [self.vendor_acts] * 3
                + [self.add_customer] * 3
                + [self.blocks_end] * 6
                + [self.operator_acts] * 2
            )
            for action in actions:
                yield self.at(day, random.uniform(0, 24)), action

    def play(self):
        for moment, action in sorted(self.plan(), key=lambda each: each[0]):
            self.rig.advance(moment - self.rig.now)
            self.note_what_runs_are_told()
            action()
        self.rig.advance(self.at(self.days[-1], 23.99) - self.rig.now)
        while self.rig.executing:
            self.blocks_end()

    def add_order(self, day):
        self.day_of_row[self.shop.add_row(self.rig)] = day

    def add_customer(self):
        self.shop.add_row(self.rig, CUSTOMERS)

    def deliver(self, path, is_repeat=False):
        sizes = self.deliveries.setdefault(path, [])
        sizes += [] if is_repeat else [next(self.sizes)]
        self.project.write(path, "x" * sizes[-1])
        self.rig.poll()

    def vendor_acts(self):
        known = [path for path in self.deliveries if path.startswith("landing/")][-4:]
        if known and (chance := self.random.random()) < 0.5:
            self.deliver(self.random.choice(known), is_repeat=chance < 0.2)
        else:
            self.deliver(f"landing/{len(self.deliveries)}.csv")

    def blocks_end(self):
        """Some go on, so runs overlap, and input waits behind them."""
        for _ in range(2):
            self.note_what_runs_are_told()
            for run_id, block in self.rig.executing:
                if (chance := self.random.random()) < 0.8:
                    self.rig.finish(run_id, block, error="it broke" if chance < 0.15 else None)

    def operator_acts(self):
        rig, chance = self.rig, self.random.random()
        owing = [run.id for status in ("failed", "cancelled") for run in rig.runs(status=status)]
        if chance < 0.1:
            rig.restart()
        elif chance < 0.2 and rig.executing:
            rig.do(cancel, self.random.choice(rig.executing)[0])
        elif owing and chance < 0.3:
            run_id = self.random.choice(owing)
            owed = items(Site(rig).admin, f"/triggers/{rig.run(run_id).trigger_id}/inputs", limit=1000)
            self.dismissed |= set(units_in([each for each in owed if each["run_id"] == run_id]))
            rig.do(dismiss, run_id)
        elif owing:
            with suppress(ConflictError):  # It is superseded.
                self.dismissed -= set(
                    units_of(rig.run(rig.do(retry, self.random.choice(owing), RetryRequest()).id))
                )

    def note_what_runs_are_told(self):
        for run_id, block in self.rig.executing:
            self.told.setdefault(run_id, self.rig.job(run_id, block)["built_ins"])

    def runs(self, pipeline, **wanted):
        return [self.rig.run(run.id) for run in self.rig.runs(pipeline=pipeline, **wanted)]

    def day_of(self, run):
        return run.execution_date.astimezone(self.zone).date()


def units_of(run):
    """Each row and each delivery of a file that the run is handed."""
    return [(table, row) for table in (ORDERS, CUSTOMERS) for row in rows_of(run, table)] + [
        ("file", each["size"]) for each in run.event.get("files", ())
    ]


def units_in(inputs):
    for each in inputs:
        details = each["details"]
        if each["kind"] == "file":
            yield "file", details["size"]
        elif each["kind"] == "range":
            yield from (
                (details["name"], row + 1) for row in range(details["previous_cursor"], details["cursor"])
            )


def each_slot_has_its_local_date(weeks):
    midnights = [weeks.told[run.id]["ds"] for run in weeks.runs("midnight") if run.id in weeks.told]
    assert midnights == [str(day) for day in weeks.days]
    for run in [*weeks.runs("morning"), *weeks.runs("evening"), *weeks.runs("report")]:
        day = weeks.day_of(run)
        assert (run.ds, run.execution_date) == (str(day), weeks.at(day, 6))
        if told := weeks.told.get(run.id):
            assert (told["ds"], told["hr"]) == (str(day), "06")
            assert told["interval_end_datetime"].startswith(f"{day + DAY}T06:00:00")
        for each in run.event.get("runs", ()):
            assert weeks.rig.run(each["id"]).ds == str(day)


def no_slot_is_satisfied_by_anothers_data(weeks):
    started = set()
    for run in weeks.runs("morning"):
        day, days = weeks.day_of(run), {weeks.day_of_row[row] for row in rows_of(run)}
        assert all(each <= day for each in days)
        # A retry may have left the range to a later run.
        if run.event["conditions_met"] and not run.retries:
            assert day in days
        started |= {day} if run.event["conditions_met"] else set()
    assert started >= weeks.on_time
    fed = [run for run in weeks.runs("evening") if run.event["conditions_met"]]
    assert [(weeks.day_of(run), run.created_at) for run in fed] == [
        (day, weeks.at(day, 6)) for day in sorted(weeks.evenings)
    ]
    assert all(run.event["files"][-1]["path"] == f"{run.ds}.csv" for run in fed)


def every_day_that_both_upstreams_completed_is_followed(weeks):
    ended = [{run.ds for run in weeks.runs(name, status="completed")} for name in ("midnight", "morning")]
    spoilt = {run.ds for status in ("failed", "cancelled") for run in weeks.runs("morning", status=status)}
    # A failure withdraws what came before it, until the next success.
    last_days = [max(each, default="") for each in ended]
    expected = {day for day in ended[0] & ended[1] if day < min(last_days)} - spoilt
    waits_for_a_success = "a later run did not complete" in (weeks.rig.shown("report").waiting_for or "")
    followed = {run.ds for run in weeks.runs("report")}
    assert followed <= ended[0] & ended[1]
    assert followed >= expected or waits_for_a_success


def all_input_is_in_one_completed_run_or_is_shown(weeks):
    admin, places = Site(weeks.rig).admin, Counter(weeks.dismissed)
    for name in ("morning", "evening", "vendor", "stream"):
        for run in weeks.runs(name, status="completed"):
            places.update(units_of(run))
        for state in ("owed", "pending"):
            shown = items(admin, f"/triggers/{weeks.rig.trigger(name).id}/inputs", state=state, limit=1000)
            assert state == "owed" or name in ("morning", "evening") or not shown
            places.update(units_in(shown))
    # Content that has been corrected need not be loaded, but never twice.
    corrected = {("file", size) for sizes in weeks.deliveries.values() for size in sizes[:-1]}
    expected = [(table, row + 1) for table, last in weeks.shop.last.items() for row in range(last)]
    expected += [("file", sizes[-1]) for sizes in weeks.deliveries.values()]
    assert {
        unit: number for unit, number in places.items() if unit not in corrected or number > 1
    } == dict.fromkeys(expected, 1)


SEEDS = int(os.environ.get("WEEKS_SEEDS", 3))


@pytest.mark.parametrize(
    ("on_each_database", "seed"),
    [("postgres" if seed % len(ZONES) == 2 else "sqlite", seed) for seed in range(SEEDS)],
    indirect=["on_each_database"],
)
def test_green_means_right(seed, shop, rig_at):
    weeks = Weeks(seed, shop, rig_at)
    weeks.play()
    assert {run.status for run in weeks.rig.runs()} >= {"completed", "failed"}
    each_slot_has_its_local_date(weeks)
    no_slot_is_satisfied_by_anothers_data(weeks)
    every_day_that_both_upstreams_completed_is_followed(weeks)
    all_input_is_in_one_completed_run_or_is_shown(weeks)
