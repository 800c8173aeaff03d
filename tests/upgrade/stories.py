"""Days of work on a clock that is moved by hand, before an upgrade and after it.

As a script, it plays each story's `before` with the rig that is on the path: a released commit's own.
"""

import os
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.project import Project, command, schedule
from tests.support.rig import Rig, at
from tocsin.model.errors import ConflictError
from tocsin.model.requests import RetryRequest

if __name__ == "__main__":  # The release has other names.
    from tocsin.services import run_operations as runs
    from tocsin.watch import cursor_query as sql_tables

    Rig.poll = Rig.look
else:
    from tocsin.operations import runs
    from tocsin.sources.tables import sql as sql_tables


class Story:
    """It has a project of its own, whose pipeline `load` has the trigger `it`."""

    blocks = (command("only", "true"),)
    upgraded_at = "2027-06-04 12:00"

    def define(self, project, **settings):
        project.settings(**settings)
        project.pipeline("load", *self.blocks)
        project.triggers("load", self.trigger)
        project.write("landing/baseline.csv", "x")


def deliver(rig, *paths):
    for path in paths:
        file = rig.project.write(f"landing/{path}", "x" * rig.now.day)
        os.utime(file, (rig.now.timestamp(),) * 2)
    rig.poll()


class EveningFiles(Story):
    """17:00 is in the first half of the gap. Only the history says that it is for the next 06:00."""

    when = (("file_arrival", "landing"),)

    @property
    def trigger(self):
        return schedule("it", "0 6 * * *", when=dict(self.when), deadline="08:00", at_deadline="skip")

    def feed(self, rig):
        deliver(rig, f"{rig.now.day}.csv")

    def night(self, rig, day):
        rig.restart(f"2027-06-{day:02} 17:00")
        self.feed(rig)
        rig.restart(f"2027-06-{day + 1:02} 05:59")
        rig.advance(f"2027-06-{day + 1:02} 06:00")
        rig.finish_all()

    def before(self, rig):
        for day in (1, 2, 3):
            self.night(rig, day)

    def after(self, rig):
        for day in (4, 5):
            self.night(rig, day)
        started = [(run.execution_date, run.created_at) for run in rig.runs(pipeline="load")]
        assert started == [(at(f"2027-06-0{day} 06:00"),) * 2 for day in range(2, 7)]


class EveningRows(EveningFiles):
    when = (("table_update", "shop.public.orders"),)

    def define(self, project, **settings):
        table = {"format": "sql", "url": "sqlite:///shop.db", "cursor_query": "SELECT count(*) FROM orders"}
        super().define(project, catalog={"tables": {"shop.public.orders": table}}, **settings)
        self.execute(project, "CREATE TABLE orders (id)")

    def execute(self, project, statement):
        with closing(sqlite3.connect(project.root / "shop.db")) as database, database:
            database.execute(statement)

    def feed(self, rig):
        self.execute(rig.project, "INSERT INTO orders VALUES (1)")
        with patch.object(sql_tables, "datetime", wraps=datetime) as clock:  # It times the change.
            clock.now.return_value = rig.now
            rig.poll()


class EveningUpstreamRuns(EveningFiles):
    when = (("run_after", "extract"),)

    def define(self, project, **settings):
        super().define(project, **settings)
        project.pipeline("extract")

    def feed(self, rig):
        rig.finish(rig.start_run("extract"))


class PendingCorrection(EveningFiles):
    """What is pending at the upgrade belongs to a slot too."""

    def before(self, rig):
        for time in ("06-02 07:10", "06-03 07:10", "06-04 07:10", "06-04 11:15"):
            rig.restart(f"2027-{time}")
            deliver(rig, f"{time}.csv")
            rig.finish_all()

    def after(self, rig):
        rig.restart("2027-06-05 07:10")
        assert len(rig.runs()) == 3
        deliver(rig, "own.csv")
        assert [file["path"] for file in rig.run(4).event["files"]] == ["06-04 11:15.csv", "own.csv"]


class RunsInAZone(Story):
    """London's midnight is 23:00 of the day before in UTC."""

    blocks = (command("a", "true"), command("b", "true", ["a"]))
    trigger = schedule("it", "@daily", timezone="Europe/London", settings={"pipeline_run_limit": 1})
    upgraded_at = "2027-06-03 01:00"

    def before(self, rig):
        rig.advance("2027-06-01 23:00")
        assert rig.job(1, "a")["built_ins"]["ds"] == "2027-06-01"
        rig.finish(1, "a")
        rig.advance("2027-06-02 23:00")
        assert [run.status for run in rig.runs()] == ["running", "queued"]

    def after(self, rig):
        told = []
        for block in ((1, "b"), (2, "a"), (2, "b")):
            told.append(rig.job(*block)["built_ins"]["ds"])
            rig.finish(*block)
        assert told == ["2027-06-01", "2027-06-03", "2027-06-03"]


def standing(rig, run_id):
    run = rig.run(run_id)
    return run.superseded_by, run.owed


def assert_retry_needs_force(rig, run_id):
    with pytest.raises(ConflictError, match="superseded"):
        rig.do(runs.retry, run_id, RetryRequest())
    rig.do(runs.retry, run_id, RetryRequest(force=True))
    rig.finish(run_id)


class DatesRunAgain(Story):
    """Three days fail. The first is run again as it was, and the second with other variables."""

    trigger = schedule("it", "0 6 * * *")

    def before(self, rig):
        for run_id in (1, 2, 3):
            rig.advance(f"2027-06-0{run_id + 1} 06:00")
            rig.finish(run_id, error="broken")
        rig.finish(rig.start_run("load", execution_date=at("2027-06-02 06:00")))
        rig.finish(rig.start_run("load", execution_date=at("2027-06-03 06:00"), variables={"only": "eu"}))

    def after(self, rig):
        assert [standing(rig, run_id) for run_id in (1, 2, 3)] == [(4, {}), *[(None, {"slot": 1})] * 2]
        assert_retry_needs_force(rig, 1)


class FilesCorrected(Story):
    """Two slots fail. The third loads corrections of the first one's file, and of one of the second's."""

    trigger = schedule("it", "0 6 * * *", only_if={"file_arrival": {"url": "landing", "on_change": True}})

    def before(self, rig):
        for run_id, paths in enumerate([["a.csv"], ["b.csv", "c.csv"], ["a.csv", "b.csv"]], start=1):
            rig.restart(f"2027-06-0{run_id + 1} 05:50")
            deliver(rig, *paths)
            rig.advance(f"2027-06-0{run_id + 1} 06:00")
            rig.finish(run_id, error=None if run_id == 3 else "broken")

    def after(self, rig):
        assert [standing(rig, run_id) for run_id in (1, 2)] == [(3, {}), (None, {"file": 1, "slot": 1})]
        rig.finish(rig.do(runs.retry, 2, RetryRequest()).id)
        assert [file["path"] for file in rig.run(2).event["files"]] == ["c.csv"]
        assert_retry_needs_force(rig, 1)


STORIES = [
    EveningFiles,
    EveningRows,
    EveningUpstreamRuns,
    PendingCorrection,
    RunsInAZone,
    DatesRunAgain,
    FilesCorrected,
]


if __name__ == "__main__":
    for each in STORIES:
        project = Project.__new__(Project)  # Its folder exists already.
        project.root = Path(sys.argv[1], each.__name__)
        with closing(Rig(project, "12:00")) as old:
            each().before(old)
