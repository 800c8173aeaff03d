import pytest

from tests.support.project import command
from tests.support.site import Site, items, ok

pytestmark = pytest.mark.usefixtures("on_each_database")


def test_a_retry_adds_no_idle_time_to_a_run_or_a_block(project, rig_at):
    project.pipeline("etl", command("pull", "true"), command("pull_more", "true", ["pull"]))
    site = Site(rig := rig_at("09:00"))
    run_id = rig.start_run("etl")
    rig.advance("09:02")
    rig.finish(run_id, "pull")
    rig.advance("09:03")
    rig.finish(run_id, "pull_more", error="it broke")
    rig.start_run("etl")  # It never ends.

    def plotted(**query):
        found = items(site.admin, "/pipelines/etl/durations", **query)
        return [(each["status"], each["seconds"], each["is_retried"]) for each in found]

    assert plotted() == [("failed", 180, False)]
    rig.advance("12:00")
    ok(site.admin.post(f"/runs/{run_id}/retry"))
    rig.settle()
    rig.advance("12:05")
    rig.finish(run_id, "pull_more")
    assert plotted() == plotted(block="pull_more") == [("completed", 300, True)]
    assert plotted(block="pull") == [("completed", 120, True)]
