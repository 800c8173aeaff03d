from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.project import command, webhook
from tests.support.site import Site, ok
from tests.support.waiting import until
from tocsin.model.access import BUILT_IN_ADMIN, Caller, Level
from tocsin.queries.change_watch import ChangeWatch
from tocsin.queries.stream_watch import StreamWatch
from tocsin.store.runs import attempts
from tocsin.store.schema.tables import runs

ADA = Caller("ada", levels={"orders": Level.CAN_VIEW})
DAYS = {"start_datetime": "2027-01-01", "end_datetime": "2027-01-02", "interval_type": "day"}


@pytest.fixture
def site(project, rig_at, monkeypatch):
    # These delay a change, which would then show between any two looks.
    monkeypatch.setattr("tocsin.store.db.postgres_listener.CHANGES_TOLD_EVERY", -1)
    monkeypatch.setattr("tocsin.queries.stream_watch._QUEUED_REASON_SECONDS", 0)
    for name in ("orders", "payroll"):
        project.pipeline(name, command("first", "true"), command("second", "true", after=["first"]))
    made = Site(rig_at())
    made.user("ada", {"orders": "CAN_VIEW"})
    return made


def work_on(site, pipeline):
    """Yields after each step that a page would show."""
    rig = site.rig
    hook = ok(site.admin.post("/triggers", json=webhook(pipeline=pipeline)))
    yield "a trigger is made"
    ok(site.admin.patch(f"/triggers/{hook['id']}", json={"status": "inactive"}))
    yield "it is switched"
    run_id = rig.start_run(pipeline)
    yield "a run starts"
    rig.finish(run_id, "first")
    yield "a block ends"
    rig.finish(run_id, "second", error="it broke")
    yield "the run ends"
    ok(site.admin.post(f"/runs/{run_id}/retry"))
    rig.settle()
    rig.finish(run_id, "second")
    yield "a retry starts and ends between two polls"
    backfill = ok(site.admin.post("/backfills", json={"pipeline": pipeline} | DAYS))
    yield "a backfill is made"
    ok(site.admin.post(f"/backfills/{backfill['id']}/cancel"))
    yield "it is cancelled"
    rig.project.pipeline(pipeline, description="new")
    rig.sync()
    yield "the pipeline is edited"
    ok(site.admin.delete(f"/triggers/{hook['id']}"))
    yield "the trigger is deleted"


@pytest.mark.parametrize(
    ("caller", "pipeline", "is_told"),
    [(ADA, "orders", True), (ADA, "payroll", False), (BUILT_IN_ADMIN, "payroll", True)],
)
def test_a_reader_is_told_of_what_they_may_see_and_nothing_else(site, caller, pipeline, is_told):
    watch, seen = ChangeWatch(site.rig.context), [None]
    with closing(StreamWatch(site.rig.context)) as streams:

        def may_have_changed():
            seen.append(streams.stamps([None])[None])
            return seen[-1] != seen[-2]

        def poll():
            return may_have_changed() and watch.has_changed_for(caller)

        assert poll()
        for step in work_on(site, pipeline):
            assert poll() == is_told, step
            assert not may_have_changed(), step
        ok(site.admin.post("/project/hold"))
        assert poll()


@pytest.mark.parametrize("pipeline", ["orders", "payroll"])
def test_a_run_that_commits_after_one_with_a_higher_id_is_a_change_for_its_own_readers(site, pipeline):
    rig = site.rig
    rig.start_run("orders")
    rig.finish_all()
    with rig.context.db.read() as connection:
        ended = connection.execute(runs.select()).one()._asdict()
    watch = ChangeWatch(rig.context)

    def is_told_of(run_id, pipeline):
        with rig.context.db.write() as connection:
            connection.execute(
                runs.insert(), ended | {"id": run_id, "pipeline": pipeline, "created_at": rig.now}
            )
        return watch.has_changed_for(ADA)

    assert is_told_of(10, "orders")
    rig.now += timedelta(hours=1)
    assert not is_told_of(20, "payroll")  # Nor is it a change that her earlier runs have grown old.
    assert is_told_of(30, "orders")
    rig.now += timedelta(seconds=10)
    assert not is_told_of(40, "payroll")
    assert is_told_of(15, pipeline) == (pipeline == "orders")


def test_the_followers_of_a_run_are_woken_by_all_that_it_does_and_nothing_else(site):
    rig, seen = site.rig, []
    run_id = rig.start_run("orders")
    with closing(StreamWatch(rig.context)) as streams:

        def is_woken():
            seen.append(streams.stamps([run_id])[run_id])
            return len(seen) == 1 or seen[-1] != seen[-2]

        assert is_woken()
        for step in work_on(site, "payroll"):
            assert not is_woken(), step
        with rig.context.db.read() as connection:
            log = Path(rig.context.files.log(attempts.of_run(connection, run_id)[0]))
        log.parent.mkdir(parents=True, exist_ok=True)
        for act in (
            lambda: log.write_text("one\n"),
            lambda: log.write_text("one\ntwo\n"),
            lambda: rig.finish(run_id, "first"),
            lambda: rig.finish(run_id, "second", error="it broke"),
            lambda: ok(site.admin.post(f"/runs/{run_id}/retry")),
            rig.settle,
        ):
            act()
            assert (is_woken(), is_woken()) == (True, False)


def test_they_are_woken_by_a_log_that_another_node_uploads(project, rig_at, minio, monkeypatch):
    monkeypatch.setattr("tocsin.queries.stream_watch._ASK_THE_BUCKET_SECONDS", 0)
    project.settings(storage_url=f"{minio.url}/followed", storage=minio.storage)
    project.pipeline("orders")
    rig = rig_at()
    run_id, files = rig.start_run("orders"), rig.context.files
    with rig.context.db.read() as connection:
        key = files.key(files.log(attempts.of_run(connection, run_id)[0]))
    with closing(StreamWatch(rig.context)) as streams:
        seen = [streams.stamps([run_id])[run_id]]
        for text in (b"one", b"two"):
            files.bucket.put(key, text)
            seen.append(until(lambda: (stamp := streams.stamps([run_id])[run_id]) not in seen and stamp))
        assert streams.stamps([run_id])[run_id] == seen[-1]


def test_a_look_that_comes_after_the_close_opens_nothing(site):
    streams = StreamWatch(site.rig.context)
    streams.close()
    assert streams.stamps([None]) == {}
