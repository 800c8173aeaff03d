from contextlib import closing

import pytest

from tests.support.project import command, webhook
from tests.support.site import Site, ok
from tocsin.model.access import BUILT_IN_ADMIN, Caller, Level
from tocsin.queries.change_watch import ChangeWatch

ADA = Caller("ada", levels={"orders": Level.CAN_VIEW})
DAYS = {"start_datetime": "2027-01-01", "end_datetime": "2027-01-02", "interval_type": "day"}


@pytest.fixture
def site(project, rig_at):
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
    yield "a retry starts and ends between two looks"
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
    with closing(ChangeWatch(site.rig.context)) as watch:

        def look():
            return watch.may_have_changed() and watch.has_changed_for(caller)

        assert look()
        for step in work_on(site, pipeline):
            assert look() == is_told, step
            assert not watch.may_have_changed(), step
        ok(site.admin.post("/project/hold"))
        assert look()
