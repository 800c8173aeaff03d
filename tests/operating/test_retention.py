"""Retention removes old history, and nothing that is still needed."""

from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, select

from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, ok, refusal
from tocsin.engine import pruner
from tocsin.engine.pruner import Pruner
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs
from tocsin.rules.runs.retention import Policy, Standing
from tocsin.store.retention import old_runs, policies
from tocsin.store.runs import attempts
from tocsin.store.schema import tables
from tocsin.store.schema.access_tables import audit

DAYS = {"interval_type": "day", "pipeline": "etl"}


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(pruner, "BATCH", 3)


def prune(rig, nodes=1):
    """One whole pass by each node's pruner, in turns, as if they had always had these settings."""
    with rig.context.db.write() as connection:
        policies.save(connection, Standing(Policy(rig.context.settings.retention, rig.now)))
    active = [Pruner(rig.context) for _ in range(nodes)]
    rig.now += pruner.AFTER_START
    while active := [each for each in active if each.step(rig.now) < rig.now + pruner.BETWEEN_PASSES]:
        rig.now += pruner.BETWEEN_BATCHES
    rig.settle()


def run_to_end(rig, pipeline="etl", error=None, **request):
    rig.finish(run_id := rig.start_run(pipeline, **request), error=error)
    return run_id


def run_days(rig, count):
    for _ in range(count):
        rig.now += timedelta(days=1)
        rig.settle()
        rig.finish_all()


def ids(rig, **wanted):
    return [run.id for run in rig.runs(**wanted)]


def count(rig, table):
    with rig.context.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def files_of(rig, run_id):
    with rig.context.db.read() as connection:
        [attempt] = attempts.of_run(connection, run_id)
    files = [Path(rig.context.files.log(attempt)), Path(rig.context.files.output(attempt))]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("text")
    return files


def test_without_the_setting_all_is_kept(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()
    run_to_end(rig)
    rig.restart("2037-01-01")
    prune(rig)
    assert ids(rig) == [1]


@pytest.mark.usefixtures("on_postgres")
def test_old_runs_go_with_their_files_and_no_slot_fires_again(project, rig_at):
    project.settings(retention={"days": 3})
    project.pipeline("etl")
    project.triggers("etl", schedule("daily", "0 6 * * *", settings={"catch_up": "all"}))
    rig = rig_at()
    run_days(rig, 10)
    old, young = files_of(rig, 7), files_of(rig, 8)
    prune(rig, nodes=2)
    assert ids(rig) == [each.run_id for each in rig.decisions("daily")] == [8, 9, 10]
    assert [file.exists() for file in old + young] == [False, False, True, True]
    assert count(rig, tables.attempts) == 3
    rig.restart()
    run_days(rig, 1)
    assert rig.dates() == [at(f"2027-06-{day:02} 06:00") for day in (9, 10, 11, 12)]


def test_a_count_holds_for_each_pipeline_and_spares_what_is_unfinished(project, rig_at):
    project.settings(retention={"max_runs": 2})
    project.pipeline("etl")
    project.pipeline("rare")
    project.triggers("etl", schedule("once", "@once"))
    rig = rig_at()
    rig.finish(1)
    rare, running = run_to_end(rig, "rare"), rig.start_run("etl")
    ended = [run_to_end(rig) for _ in range(8)]
    prune(rig)
    assert ids(rig) == [1, rare, running, *ended[-2:]]


def test_a_key_outlives_its_run_until_record_days(project, rig_at):
    project.settings(retention={"max_runs": 1, "record_days": 10})
    project.pipeline("etl")
    project.triggers("etl", webhook())
    rig = rig_at()
    site, trigger = Site(rig), rig.trigger("hook")
    manual = {"url": "/runs", "json": {"pipeline": "etl"}}
    by_url = {"url": f"http://tocsin.test/api/pipeline_schedules/{trigger.id}/pipeline_runs/{trigger.token}"}

    def send():
        return [site.admin.post(**each, headers={"Idempotency-Key": "a"}) for each in (manual, by_url)]

    send()
    rig.now += timedelta(minutes=1)
    rig.call()
    rig.finish_all()
    prune(rig)
    assert list(map(refusal, send())) == [
        (409, f"this idempotency key started run {run_id}, which retention has since removed")
        for run_id in (1, 2)
    ]
    assert (ids(rig), count(rig, audit)) == ([3], 2)
    rig.now += timedelta(days=11)
    prune(rig)
    assert count(rig, audit) == 0
    assert all(each.is_success for each in send())


def test_files_that_no_run_has_processed_stay_on_record_and_none_fires_twice(project, rig_at):
    project.settings(retention={"max_runs": 1})
    project.pipeline("etl")
    project.write("landing/README", "")
    project.triggers("etl", {"name": "files", "file_arrival": {"url": "landing/"}})
    rig = rig_at()
    for run_id, error in enumerate(["it broke", None, None], 1):
        project.write(f"landing/{run_id}.csv", "x")
        while not rig.executing:
            rig.poll()
            rig.advance(timedelta(seconds=5))
        rig.finish(run_id, error=error)
    prune(rig)
    rig.restart()
    rig.poll()
    rig.advance(timedelta(minutes=1))
    assert ids(rig) == [1, 3]
    rig.do(runs.retry, 1, RetryRequest())
    rig.finish(1)
    prune(rig)
    assert ids(rig) == [3]


def test_a_family_goes_whole_or_not_at_all(project, rig_at):
    project.settings(retention={"days": 1})
    project.pipeline("child")
    project.pipeline("etl", *({"uuid": f"c{n}", "run_pipeline": "child", "wait": False} for n in range(4)))
    rig = rig_at()
    rig.start_run("etl")
    for child in (2, 3, 4):
        rig.finish(child)
    rig.restart("2027-06-03")
    prune(rig)
    assert ids(rig) == [1, 2, 3, 4, 5]
    rig.advance(timedelta(seconds=5))
    rig.finish(5)
    prune(rig)
    assert ids(rig) == [1, 2, 3, 4, 5]
    rig.now += timedelta(days=2)
    prune(rig)
    assert ids(rig) == []


def test_a_landing_time_keeps_its_history_and_its_early_run(project, rig_at):
    project.settings(retention={"max_runs": 1})
    project.pipeline("etl")
    project.triggers("etl", schedule("lands", "0 6 * * *", settings={"landing_time_enabled": True}))
    rig = rig_at()
    rig.finish_all()
    run_days(rig, 3)
    before, starts_at = ids(rig), rig.shown("lands").starts_at
    future = run_to_end(rig, error="no", execution_date="2027-07-01")
    run_to_end(rig, error="no")
    last = run_to_end(rig, error="no")
    prune(rig)
    assert len(before) > 2
    assert (ids(rig), rig.shown("lands").starts_at) == ([*before, future, last], starts_at)


def test_files_are_deleted_after_a_crash_or_a_failure(project, rig_at, monkeypatch, caplog):
    project.settings(retention={"max_runs": 1})
    project.pipeline("etl")
    rig = rig_at()
    files = files_of(rig, run_to_end(rig))
    run_to_end(rig)

    def refuse(self, run_id):
        raise PermissionError("not now")

    with monkeypatch.context() as patch:
        patch.setattr(type(rig.context.files), "delete_run", refuse)
        prune(rig)
    assert (ids(rig), files[0].exists()) == ([2], True)
    assert "will try again: not now" in caplog.text
    project.settings()
    rig.restart()
    prune(rig)
    assert not files[0].parent.exists()


def test_a_run_that_is_retried_at_the_last_moment_stays(project, rig_at, monkeypatch):
    project.settings(retention={"max_runs": 1})
    project.pipeline("etl")
    rig = rig_at()
    run_to_end(rig, error="no")
    run_to_end(rig)
    read = old_runs.oldest

    def read_then_retry(*arguments):
        page = read(*arguments)
        runs.retry(rig.context, 1, RetryRequest())
        return page

    monkeypatch.setattr(old_runs, "oldest", read_then_retry)
    prune(rig)
    assert ids(rig) == [1, 2]


def test_only_missing_passes_over_pruned_slots_and_says_so(project, rig_at):
    project.settings(retention={"max_runs": 2})
    project.pipeline("etl")
    rig = rig_at()
    admin = Site(rig).admin
    for day, error in [(2, None), (5, None), (3, "no"), (7, None)]:
        run_to_end(rig, error=error, execution_date=f"2027-01-0{day}")
    prune(rig)
    request = DAYS | {"start_datetime": "2027-01-01", "end_datetime": "2027-01-07", "only_missing": True}
    plan = ok(admin.post("/backfills/preview", json=request))
    assert (plan["total"], plan["to_run"], plan["unknown"]) == (7, 3, 3)
    assert [slot[:10] for slot in plan["first_slots"]] == ["2027-01-01", "2027-01-03", "2027-01-06"]
    ok(admin.post("/backfills", json=request))
    rig.settle()
    assert rig.dates(backfill_id=1) == [at(slot[:10]) for slot in plan["first_slots"]]
    rig.finish(5)
    prune(rig)
    assert ids(rig) == [5, 6, 7]
    rig.finish_all()
    prune(rig)
    shown = ok(admin.get("/backfills/1"))
    assert ids(rig) == [6, 7]
    assert [shown[key] for key in ("already_done", "unknown", "not_started")] == [1, 3, 0]
    assert shown["runs"]["completed"] == 3
    assert shown["reason"] == "3 slots passed over as unknown: retention has pruned their history"


@pytest.mark.usefixtures("on_each_database")
def test_nothing_else_grows_for_ever_and_a_lasting_error_is_not_alerted_again(project, rig_at):
    project.settings(retention={"days": 2})
    project.pipeline("etl")
    project.write("pipelines/broken/metadata.yaml", "blocks: 3")
    project.triggers("broken", schedule("daily", "@daily"))
    project.triggers("etl", webhook())
    rig = rig_at()
    admin = Site(rig).admin
    ok(admin.post("/backfills", json=DAYS | {"start_datetime": "2027-01-01", "end_datetime": "2027-01-01"}))
    rig.settle()
    rig.finish(1, error="no")
    ok(admin.patch(f"/triggers/{rig.trigger('hook').id}", json={"status": "inactive"}))
    trigger = rig.trigger("hook")
    url = f"http://tocsin.test/api/pipeline_schedules/{trigger.id}/pipeline_runs/{trigger.token}"
    assert admin.post(url).status_code == 409
    project.pipeline("etl", description="edited")
    rig.sync()
    ok(admin.post(f"/triggers/{trigger.id}/run"))
    rig.settle()
    rig.finish_all()
    run_days(rig, 4)
    kept = (tables.backfills, tables.graphs, tables.alerts, tables.decisions)
    assert [count(rig, table) for table in kept] == [1, 2, 2, 3]
    prune(rig)
    assert [count(rig, table) for table in kept] == [0, 1, 1, 2]
    alerts = rig.alerts()
    run_days(rig, 1)
    assert rig.alerts() == alerts


def test_totals_the_calendar_and_why_know_what_was_pruned(project, rig_at):
    project.settings(retention={"max_runs": 1})
    project.pipeline("etl")
    project.triggers("etl", schedule("daily", "0 6 * * *"))
    rig = rig_at()
    admin = Site(rig).admin
    run_days(rig, 3)
    prune(rig)

    def calendar(day):
        [start] = ok(admin.get("/calendar", params={"date": f"2027-06-0{day}", "tz": "UTC"}))["items"]
        return start["status"], "pruned" in start.get("reason", "")

    def why(day):
        return ok(admin.get("/triggers/1/why", params={"at": f"2027-06-0{day} 07:00"}))["answer"]

    assert ok(admin.get("/triggers/1"))["run_count"] == 3
    assert list(map(calendar, (1, 3, 4))) == [("not_enabled", False), ("unknown", True), ("completed", False)]
    assert ["pruned" in why(day) for day in (1, 3, 4)] == [False, True, False]
