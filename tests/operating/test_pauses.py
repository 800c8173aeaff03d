"""An operator's pause outlasts deploys, and with `write_files: false` the server changes no file."""

import pytest
import yaml

from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, items, ok, refusal

FILE = "pipelines/etl/triggers.yaml"
HOURLY = schedule("hourly", "@hourly")
NOTE = "the warehouse is down"


@pytest.fixture
def site(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", HOURLY, webhook(token="a-token-in-the-file"))
    return Site(rig_at("09:10"))


def deploy(site, *entries):
    site.rig.project.triggers("etl", *entries)
    site.rig.sync()


def pause(client, **keys):
    return ok(client.patch("/triggers/1", json={"status": "inactive"} | keys))["pause"]


def test_a_pause_holds_through_deploys_until_an_operator_ends_it(on_each_database, site, project):
    rig, dana = site.rig, site.user("dana", {"etl": "CAN_MANAGE"})
    shown = {"by": "dana", "at": at("09:10").isoformat(), "note": NOTE, "file_disagrees": False}
    assert pause(dana, note=NOTE) == shown
    assert yaml.safe_load(project.read(FILE))["triggers"][0]["status"] == "inactive"
    rig.sync()
    assert rig.alerts() == []

    for entry in (HOURLY, HOURLY | {"status": "inactive"}, HOURLY | {"sla": 60}):
        deploy(site, entry)
    rig.restart("09:20")
    site = Site(rig)
    assert ok(site.admin.get("/triggers/1"))["pause"] == shown | {"file_disagrees": True}
    assert pause(site.admin) == shown
    deploy(site, HOURLY)
    rig.advance("10:30")
    assert (rig.runs(), rig.shown("hourly").status) == ([], "inactive")
    [alert] = rig.alerts()
    assert all(word in alert.cause for word in ("dana", NOTE))

    assert ok(site.admin.patch("/triggers/1", json={"status": "active"}))["pause"] is None
    rig.advance("11:00")
    assert rig.dates() == [at("11:00")]
    deploy(site, HOURLY | {"status": "inactive"})
    deploy(site, HOURLY)
    assert rig.trigger("hourly").active


@pytest.mark.parametrize(
    "request_it",
    [
        lambda client: client.post("/triggers/disable", json={"name": "hourly", "note": NOTE}),
        lambda client: client.patch("/triggers/1", json={"status": "inactive", "sla": 9, "note": NOTE}),
        lambda client: client.put(
            "http://tocsin.test/api/pipeline_schedules/1",
            json={"pipeline_schedule": {"status": "inactive", "note": NOTE}},
        ),
    ],
)
def test_every_route_that_disables_pauses(site, request_it):
    ok(request_it(site.admin))
    deploy(site, HOURLY)
    mage = ok(site.admin.get("http://tocsin.test/api/pipeline_schedules/1"))["pipeline_schedule"]
    assert (mage["status"], mage["pause"]["note"], mage["pause"]["file_disagrees"]) == (
        "inactive",
        NOTE,
        True,
    )
    [job] = ok(site.admin.get("http://tocsin.test/api/2.2/jobs/list"))["jobs"]
    job = ok(site.admin.get("http://tocsin.test/api/2.2/jobs/get", params={"job_id": job["job_id"]}))
    assert job["settings"]["trigger"] == {"pause_status": "PAUSED"}

    assert not ok(site.admin.post("/triggers/1/save_in_code"))["pause"]["file_disagrees"]
    assert "inactive" in site.rig.project.read(FILE)
    again = {"pipeline_schedule": mage | {"status": "active"}}
    ok(site.admin.put("http://tocsin.test/api/pipeline_schedules/1", json=again))
    assert site.rig.trigger("hourly").active


def test_a_pause_and_a_jobs_id_outlast_a_deploy_that_renames_the_pipeline(site, project):
    [job] = ok(site.admin.get("http://tocsin.test/api/2.2/jobs/list"))["jobs"]
    in_git = project.read(FILE)
    pause(site.admin)
    site.rig.sync()
    project.write(FILE, in_git).parent.rename(project.root / "pipelines/gold")
    site.rig.sync()
    job = ok(site.admin.get("http://tocsin.test/api/2.2/jobs/get", params={"job_id": job["job_id"]}))
    assert (job["settings"]["name"], job["settings"]["trigger"]) == ("gold", {"pause_status": "PAUSED"})


def test_a_note_goes_with_a_pause_and_can_be_changed(site):
    for body in ({"status": "active", "note": "x"}, {"note": "x"}, {"status": "inactive", "note": "x" * 501}):
        code, message = refusal(site.admin.patch("/triggers/1", json=body))
        assert (code, message.startswith("note: ")) == (400, True)
    assert site.rig.trigger("hourly").active
    assert pause(site.admin)["note"] is None
    assert pause(site.admin, note=NOTE)["note"] == NOTE
    assert items(site.admin, "/audit", trigger_id=1)[0]["changes"] == {"note": {"old": None, "new": NOTE}}
    deploy(site, HOURLY)
    answer = ok(site.admin.get("/triggers/1/why"))["answer"]
    assert all(words in answer for words in ("admin turned it off", NOTE, "file says that it is active"))


def test_with_write_files_false_no_request_changes_a_file(site, project):
    def files():
        found = [project.root / "tocsin.yaml", *(project.root / "pipelines").rglob("*")]
        return {each: each.stat().st_mtime_ns for each in found}

    def offered(response):
        assert refusal(response) == (409, f"write_files is false, so change {FILE} at its source")
        return yaml.safe_load(response.json()["error"]["yaml"])["triggers"]

    project.settings(write_files=False)
    site.rig.sync()
    admin, before, daily = site.admin, files(), schedule("daily", "@daily")
    assert offered(admin.patch("/triggers/1", json={"sla": 60})) == [HOURLY | {"sla": 60}]
    assert offered(admin.patch("/triggers/2", json={"sla": 60})) == [webhook(sla=60)]
    assert offered(admin.post("/triggers", json=daily | {"pipeline": "etl", "in_code": True})) == [daily]
    made = ok(admin.post("/triggers", json=daily | {"pipeline": "etl"}))["id"]
    assert offered(admin.post(f"/triggers/{made}/save_in_code")) == [daily]
    assert refusal(admin.delete("/triggers/1"))[0] == 409
    assert pause(admin)["file_disagrees"]
    assert offered(admin.post("/triggers/1/save_in_code")) == [HOURLY | {"status": "inactive"}]
    ok(admin.post("/triggers/2/rotate_token"))
    ok(admin.post("/triggers/disable"))
    assert files() == before
    assert [(each.name, each.in_code, each.active, each.definition.sla) for each in site.rig.triggers()] == [
        ("hourly", True, False, 0),
        ("hook", True, False, 0),
        ("daily", False, False, 0),
    ]


def test_the_offered_entry_names_no_hidden_pipeline(site, project):
    project.pipeline("secret")
    project.settings(write_files=False)
    deploy(site, {"name": "after", "run_after": {"pipelines": ["secret"]}})
    dana = site.user("dana", {"etl": "CAN_MANAGE"})
    text = dana.patch(f"/triggers/{site.rig.trigger('after').id}", json={"sla": 60}).json()["error"]["yaml"]
    assert ("sla: 60" in text, "secret" in text) == (True, False)
