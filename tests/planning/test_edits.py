"""What an edit through the API does to a trigger and to its file, and what its preview promises."""

from tests.support.project import schedule
from tests.support.rig import DAY
from tests.support.site import ok

FILE = """\
triggers:
- name: gated
  status: inactive
  tags:
  - finance  # asked for by accounts
  when:
    all:
    # Both must be there.
    - file_arrival: {url: inbox, include: "*.csv"}  # from the shops
    - run_after: other  # the slow one
"""


def patch(site, name, **changes):
    view = ok(site.admin.patch(f"/triggers/{site.rig.trigger(name).id}", json=changes))
    site.rig.settle()
    return view


def test_what_is_sent_back_as_it_was_read_stays_as_it_was_written(project, site_at):
    project.pipeline("etl")
    project.pipeline("other")
    file = project.root / "pipelines/etl/triggers.yaml"
    file.write_text(FILE)
    site = site_at()
    when = ok(site.admin.get(f"/triggers/{site.rig.trigger('gated').id}"))["definition"]["when"]
    patch(site, "gated", tags=["finance", "daily"], when=when | {"wait_after_last_change_seconds": 30})
    expected = (
        FILE.replace("accounts\n", "accounts\n  - daily\n") + "    wait_after_last_change_seconds: 30\n"
    )
    assert file.read_text() == expected


def test_a_finished_once_trigger_runs_again_only_if_it_is_enabled(project, site_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("once", "@once"))
    site = site_at()
    later = {"schedule_interval": "@once", "start_time": f"{DAY} 12:00"}

    def preview(**draft):
        view = ok(
            site.admin.post("/schedules/preview", json=draft | {"trigger_id": site.rig.trigger("once").id})
        )
        return len(view["next_times"]), view["obstacle"]

    assert preview(**later) == (0, "Its one run has started. Enable it when that has ended, to run again.")
    site.rig.finish(1)
    assert preview(**later) == (0, "It has had its one run. Enable it to run again.")
    assert preview(**later, status="active") == (1, None)
    patch(site, "once", **later, status="active")
    site.rig.advance("12:00")
    site.rig.finish(2)

    assert preview(schedule_interval="@hourly") == (5, "It is inactive, so nothing runs until it is enabled.")
    assert patch(site, "once", schedule_interval="@hourly")["status"] == "inactive"
    assert "inactive" in (project.root / "pipelines/etl/triggers.yaml").read_text()
    site.rig.restart("14:00")
    assert len(ok(type(site)(site.rig).admin.get("/runs"))["items"]) == 2
