"""What someone meets who brings a bundle: the hold, and the bundle's own words and rules."""

from dataclasses import replace

import pytest

from tests.support.bundle import job, problems, task, write_jobs
from tests.support.outbox import deliver
from tests.support.receivers import mail_receiver, webhook_receiver
from tests.support.rig import at
from tests.support.site import Site, ok
from tocsin.model.errors import NotFoundError
from tocsin.model.pipeline import RunIf
from tocsin.model.trigger import TriggerDefinition
from tocsin.operations.triggers import enable
from tocsin.project.layout import find_project
from tocsin.store.triggers import triggers

HOURLY = {"quartz_cron_expression": "0 0 * * * ?", "timezone_id": "UTC"}
JOBS = "http://tocsin.test/api/2.2/jobs"


@pytest.mark.parametrize("kind", ["bundle", "mage", "mage without its metadata.yaml"])
def test_another_schedulers_project_is_held_once_whatever_settings_it_has(project, rig_at, kind):
    if kind == "bundle":
        write_jobs(project, etl=job(schedule=HOURLY))
    else:
        project.write("data_loaders/load.py", "")
        project.pipeline("etl", {"uuid": "load", "type": "data_loader"})
        project.triggers("etl", {"name": "hourly", "schedule_interval": "@hourly", "status": "active"})
    if kind == "mage":
        project.write("metadata.yaml", "project_type: standalone")
    project.settings(concurrency=4)
    rig = rig_at("09:30")
    rig.advance("10:30")
    assert rig.runs() == []
    rig.do(enable.set_hold, False)
    rig.restart()
    rig.advance("11:00")
    assert rig.dates() == [at("11:00")]


def test_a_release_does_not_carry_over_to_another_target(project, rig_at, monkeypatch):
    write_jobs(project, top={"targets": {"dev": {"default": True}, "prod": {}}}, etl=job(schedule=HOURLY))
    rig = rig_at("09:30")
    rig.do(enable.set_hold, False)
    monkeypatch.setenv("TOCSIN_TARGET", "prod")
    rig.restart()
    rig.advance("10:30")
    assert rig.runs() == []
    rig.do(enable.set_hold, False)
    rig.restart()
    rig.advance("11:00")
    assert rig.dates() == [at("11:00")]


def test_a_file_given_alone_is_told_for_what_it_is(project):
    project.write("pipeline.yaml", {"blocks": [], "settings": {"triggers": None}})
    project.write("triggers.yaml", {"triggers": []})
    for file, place in (("pipeline.yaml", "metadata.yaml"), ("triggers.yaml", "triggers.yaml")):
        [only] = problems(project, bundle=file)
        assert f"is not a job's file; keep it as pipelines/<name>/{place}" in only
    project.pipeline("etl")
    with pytest.raises(NotFoundError, match="is a file; give the folder of its project"):
        find_project(project.root / "pipelines/etl/metadata.yaml")

    write_jobs(project, "part.yml", etl=job(name="${var.name}"))
    assert "if it is part of a bundle" in problems(project, bundle="part.yml")[0]
    targets = {"dev": {"default": True}, "prod": {"resources": {"jobs": {"etl": job()}}}}
    project.write("databricks.yml", {"targets": targets})
    assert "without the variables and targets of the bundle" in problems(project, bundle="part.yml")[0]
    assert problems(project, bundle="databricks.yml")[0].endswith(
        "in target 'dev'; choose prod with --target"
    )


def test_records_name_the_bundle(project, rig_at):
    viewer = [{"user_name": "ada", "level": "CAN_VIEW"}]
    write_jobs(project, a=job(schedule=HOURLY, permissions=viewer), b=job(schedule=HOURLY))
    rig = rig_at()
    write_jobs(project, a=job())
    rig.sync()
    admin = Site(rig).admin
    assert {each["actor"] for each in ok(admin.get("/audit"))["items"]} == {"the bundle"}
    reasons = [ok(admin.get(f"/triggers/{number}/decisions"))["items"][0]["reason"] for number in (1, 2)]
    assert [reason.partition(",")[0] for reason in reasons] == [
        "it is no longer in the bundle",
        "its job is no longer in the bundle",
    ]


def test_run_now_is_skipped_at_the_limit_when_the_queue_is_off(project, rig_at):
    write_jobs(project, etl=job(queue={"enabled": False}))
    rig = rig_at()
    admin = Site(rig).admin
    job_id = ok(admin.get(f"{JOBS}/list"))["jobs"][0]["job_id"]

    def run_now(**keys):
        run_id = ok(admin.post(f"{JOBS}/run-now", json={"job_id": job_id} | keys))["run_id"]
        state = ok(admin.get(f"{JOBS}/runs/get", params={"run_id": run_id}))["state"]
        return run_id, state["life_cycle_state"], state.get("result_state")

    assert run_now() == (1, "QUEUED", None)
    for _ in range(2):
        assert run_now(idempotency_token="once") == (2, "SKIPPED", "MAXIMUM_CONCURRENT_RUNS_REACHED")
    assert run_now(queue={"enabled": True}) == (3, "QUEUED", None)


@pytest.mark.parametrize(
    ("error", "result", "ran"),
    [
        (None, "completed", {"first", "ALL_DONE", "alone", "AT_LEAST_ONE_SUCCESS", "NONE_FAILED"}),
        ("it broke", "failed", {"first", "ALL_DONE", "alone", "AT_LEAST_ONE_FAILED"}),
    ],
)
def test_a_disabled_task_and_those_after_it(project, rig_at, error, result, ran):
    tasks = [
        task("first"),
        task("off", ["first"], disabled=True, sql_task={}),
        task("alone", ["off"], run_if="ALL_DONE"),
        task("stranded", ["off"], run_if="NONE_FAILED"),
        *(task(rule.value, ["first", "off"], run_if=rule.value) for rule in RunIf),
    ]
    write_jobs(project, etl=job(*tasks))
    rig = rig_at()
    run_id, admin = rig.start_run("etl"), Site(rig).admin
    assert len(rig.executing) == 1
    rig.finish(run_id, "first", error=error)
    for name in ran - {"first"}:
        rig.finish(run_id, name)
    run = ok(admin.get(f"/runs/{run_id}"))
    assert (run["status"], {each["name"] for each in run["blocks"] if each["attempts"]}) == (result, ran)


def test_notifications_arrive(project, rig_at):
    emails, hooks = {"on_failure": ["a+x@example.com", "b@example.com"]}, {"on_success": [{"id": "chat"}]}
    write_jobs(project, etl=job(email_notifications=emails, webhook_notifications=hooks))
    with webhook_receiver() as hook, mail_receiver() as mail:
        project.settings(
            destinations={
                "email": f"mailto://{mail.address}?from=t@example.com",
                "chat": f"json://{hook.address}",
            }
        )
        rig = rig_at()
        rig.finish(rig.start_run("etl"))
        rig.finish(rig.start_run("etl"), error="it broke")
        assert deliver(rig) == []
    assert sorted(each["To"] for each in mail.accepted) == emails["on_failure"]
    assert all("failed" in each["Subject"] for each in mail.accepted)
    [posted] = hook.accepted
    assert "completed" in posted["title"]


@pytest.mark.parametrize(("keys", "runs"), [({}, 0), ({"on_change": None}, 0), ({"on_change": True}, 1)])
def test_an_overwrite_starts_nothing_unless_the_bundle_asks(project, rig_at, keys, runs):
    project.write("landing/a.csv", "old")
    write_jobs(project, etl=job(trigger={"file_arrival": {"url": "landing"} | keys}))
    rig = rig_at()
    rig.do(enable.set_hold, False)

    project.write("landing/a.csv", "corrected")
    rig.poll()

    assert len(rig.runs()) == runs


def test_a_file_trigger_that_was_stored_without_on_change_starts_nothing_on_an_overwrite(project, rig_at):
    project.write("landing/a.csv", "old")
    write_jobs(project, etl=job(trigger={"file_arrival": {"url": "landing"}}))
    rig = rig_at()
    rig.do(enable.set_hold, False)
    trigger = rig.trigger("file_arrival")
    written = trigger.definition.written() | {"file_arrival": {"url": "landing"}}
    with rig.context.db.write() as connection:
        triggers.save(connection, replace(trigger, definition=TriggerDefinition.model_validate(written)))
    rig.close()

    project.write("landing/a.csv", "corrected")
    project.write("landing/b.csv", "new")
    rig.start()

    assert [file["path"] for file in rig.run(1).event["files"]] == ["b.csv"]
