"""No origin makes a run whose variables do not fit, and a trigger that cannot fire loses nothing."""

from datetime import timedelta

import pytest

from tests.support.commands import data
from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, items, ok, refusal
from tocsin.operations.validate.validation import validate

SECRET = "hunter2-hunter2"
PARAMETERS = {
    "n": {"type": "integer", "minimum": 1},
    "version": {"type": "string", "default": "1"},
    "password": {"type": "string", "pattern": "^s-", "default": "s-the-usual-one"},
}
NEEDS_N = "its variables do not fit the pipeline's parameters: variables.n: is required"
DAYS = {"start_datetime": "2027-05-01", "end_datetime": "2027-05-02", "interval_type": "day"}
ROOT = "http://tocsin.test/api"


def require_n(rig, **schema):
    rig.project.pipeline("etl", parameters=PARAMETERS | {"n": PARAMETERS["n"] | schema})
    rig.sync()


def test_every_request_is_checked_and_its_text_is_typed(project, rig_at):
    project.settings(concurrency=20)
    project.pipeline("etl", parameters=PARAMETERS)
    project.triggers("etl", webhook())
    site = Site(rig := rig_at())
    hook, post = rig.trigger("hook"), site.admin.post
    job_id = ok(site.admin.get(f"{ROOT}/2.2/jobs/list"))["jobs"][0]["job_id"]
    mage = f"{ROOT}/pipeline_schedules/{hook.id}/pipeline_runs"
    origins = [
        lambda sent: post("/runs", json={"pipeline": "etl", "variables": sent}),
        lambda sent: post(f"/triggers/{hook.id}/run", json={"variables": sent}),
        lambda sent: site.client().post(f"{mage}/{hook.token}", json={"pipeline_run": {"variables": sent}}),
        lambda sent: post(mage, json={"pipeline_run": {"variables": sent}}),
        lambda sent: post(f"{ROOT}/2.2/jobs/run-now", json={"job_id": job_id, "job_parameters": sent}),
        lambda sent: post("/backfills", json={"pipeline": "etl", "variables": sent} | DAYS),
    ]
    only_refused = [
        lambda sent: post("/backfills/preview", json={"pipeline": "etl", "variables": sent} | DAYS),
        lambda sent: post(f"{ROOT}/pipelines/etl/backfills", json={"backfill": DAYS | {"variables": sent}}),
        lambda sent: post("/triggers", json={"pipeline": "etl", "variables": sent} | schedule("d", "@daily")),
    ]
    for send in origins + only_refused:
        assert refusal(send({})) == (400, "variables.n: is required")
        assert refusal(send({"n": "0", "password": SECRET})) == (
            400,
            "variables.n: must be at least 1; variables.password: must match ^s-",
        )
    rig.settle()
    assert rig.runs() == []
    assert [each.outcome for each in rig.decisions("hook")] == ["skipped", "skipped"]
    assert SECRET not in str(rig.decisions("hook"))

    for send in origins:
        ok(send({"n": "3", "version": "3.10"}))
    rig.settle()
    typed = {"n": 3, "version": "3.10", "password": "s-the-usual-one"}
    assert [run.variables for run in rig.runs()] == [typed] * 7
    assert rig.job(1)["variables"].items() >= typed.items()

    rig.finish_all()
    again = {"pipeline": "etl", "variables": {"n": "3", "version": "3.10"}, "only_missing": True} | DAYS
    assert ok(post("/backfills/preview", json=again))["to_run"] == 0

    shown = ok(site.user("bob", {"etl": "CAN_VIEW"}).get("/pipelines/etl"))
    assert shown["parameters"]["n"] == PARAMETERS["n"]
    assert "the-usual-one" not in str(shown)


def test_the_command_line_types_its_text(project):
    project.write("show.py", "def show(n, version):\n    print(repr((n, version)))\n")
    project.pipeline("etl", {"uuid": "only", "function": "show:show"}, parameters=PARAMETERS)
    refused = project.cli("run", "etl", "--var", "n=many")
    assert refused.returncode != 0
    assert "variables.n: must be a whole number" in refused.stderr
    done = project.cli("run", "etl", "--var", "n=3", "--var", "version=3.10")
    assert "(3, '3.10')" in done.stdout + done.stderr


def test_a_child_that_does_not_fit_fails_its_block_and_is_never_made(project, rig_at):
    project.pipeline("etl", parameters=PARAMETERS)
    project.pipeline("parent", {"uuid": "only", "run_pipeline": "etl", "variables": {"n": "many"}})
    [problem] = validate(project.root, at("09:00")).problems
    assert (problem.field, problem.line) == ("blocks[0].variables.n", 5)
    rig = rig_at()
    assert "variables.n: must be a whole number" in rig.run(rig.start_run("parent")).reason
    assert rig.runs(pipeline="etl") == []


def test_a_retry_is_checked_against_the_parameters_of_today(project, rig_at):
    project.pipeline("etl")
    site = Site(rig := rig_at())
    run_id = rig.start_run("etl", variables={"n": "7"})
    rig.finish(run_id, error="no")
    require_n(rig, maximum=5)
    again = {"pipeline": {"status": "retry", "pipeline_runs": [{"id": run_id}]}}
    for answer in (
        site.admin.post(f"/runs/{run_id}/retry"),
        site.admin.put(f"{ROOT}/pipelines/etl", json=again),
    ):
        assert refusal(answer) == (400, "variables.n: must be at most 5")
    assert [run.status for run in rig.runs()] == ["failed"]
    require_n(rig)
    ok(site.admin.post(f"/runs/{run_id}/retry"))
    rig.settle()
    assert rig.job(run_id)["variables"].items() >= {"n": 7, "version": "1"}.items()


def test_a_backfill_waits_while_the_parameters_do_not_take_its_variables(project, rig_at):
    project.pipeline("etl")
    site = Site(rig := rig_at())
    ok(site.admin.post("/backfills", json={"pipeline": "etl", "concurrency": 1} | DAYS))
    rig.settle()
    require_n(rig)
    rig.finish_all()
    [waiting] = items(site.admin, "/backfills")
    assert (waiting["status"], len(rig.runs())) == ("running", 1)
    assert waiting["reason"].endswith("variables.n: is required")
    require_n(rig, default=2)
    rig.advance(timedelta(seconds=5))
    assert [run.variables.get("n") for run in rig.runs()] == [None, 2]


@pytest.mark.usefixtures("on_each_database")
def test_triggers_that_do_not_fit_say_so_and_keep_their_input(project, rig_at):
    project.settings(concurrency=20)
    project.pipeline("etl")
    project.pipeline("extract")
    (project.root / "landing").mkdir()
    files, minutely = {"file_arrival": {"url": "landing"}}, "* * * * *"
    entries = [
        schedule("all", minutely, settings={"catch_up": "all"}),
        schedule("latest", minutely),
        schedule("once", "@once", start_time="2027-06-01 09:01"),
        schedule("gated", "2 9 * * *", when=files),
        {"name": "files"} | files,
        {"name": "after", "run_after": "extract"},
        {"name": "events", "schedule_type": "event", "status": "active", "event_matchers": [{"pattern": {}}]},
    ]
    project.triggers("etl", *entries, webhook())
    site, names = Site(rig := rig_at("09:00:50")), [entry["name"] for entry in entries]
    require_n(rig)
    assert [each.cause for each in rig.alerts()] == [NEEDS_N] * len(names)
    problems = validate(project.root, rig.now).problems
    assert [(each.field, each.message, each.severity) for each in problems] == [
        (f"triggers[{index}].variables.n", "is required", "error") for index in range(len(names))
    ]
    assert len({each.line for each in problems}) == len(names)

    project.write("landing/a.csv", "x")
    rig.poll()
    rig.finish(rig.start_run("extract"))
    assert len(ok(site.admin.post(f"{ROOT}/events", json={"source": "s3"}))["held"]) == 1
    rig.advance("09:02:10")
    rig.restart()
    rig.advance("09:03:10")
    assert rig.runs(pipeline="etl") == []
    assert len(rig.alerts()) == len(names)
    assert rig.shown("hook").error is None
    site = Site(rig)
    for name in names:
        assert rig.shown(name).error == NEEDS_N
        why = ok(site.admin.get(f"/triggers/{rig.trigger(name).id}/why"))
        assert why["answer"] == f"It cannot fire: {NEEDS_N}."
        assert why["next"].startswith("It waits until its variables")

    require_n(rig, default=2)
    rig.advance("09:03:20")
    made = {name: rig.runs(trigger_id=rig.trigger(name).id) for name in names}
    assert [run.execution_date for run in made.pop("all")] == [at("09:01"), at("09:02"), at("09:03")]
    assert {name: [run.variables["n"] for run in found] for name, found in made.items()} == {
        name: [2] for name in made
    }
    for name in ("files", "gated"):
        assert [file["path"] for file in rig.run(made[name][0].id).event["files"]] == ["a.csv"]
    [missed] = [each for each in rig.decisions("latest") if each.outcome == "missed"]
    assert (missed.count, missed.reason) == (
        2,
        "its variables did not fit the pipeline's parameters, and catch_up is latest",
    )


def test_an_edit_is_refused_only_for_what_it_brings_and_mends_the_trigger(project, rig_at):
    project.pipeline("etl", parameters=PARAMETERS)
    project.triggers("etl", schedule("hourly", "@hourly"))
    site = Site(rig := rig_at("09:59:58"))
    rig.advance("10:00:10")
    address = f"/triggers/{rig.trigger('hourly').id}"
    ok(site.admin.patch(address, json={"description": "Ask finance"}))
    refused = site.admin.patch(address, json={"variables": {"n": 0}})
    assert refused.json()["error"]["fields"] == {"variables.n": "must be at least 1"}
    assert ok(site.admin.patch(address, json={"variables": {"n": 4}}))["error"] is None
    rig.advance("10:00:20")
    assert [(run.execution_date, run.variables["n"]) for run in rig.runs()] == [(at("10:00"), 4)]
    assert len(rig.alerts()) == 1
    project.triggers("etl", schedule("hourly", "@hourly"))
    rig.sync()
    assert len(rig.alerts()) == 2


def test_a_signed_webhook_must_bring_all_that_its_sender_cannot(project, monkeypatch):
    monkeypatch.setenv("TOCSIN_WEBHOOK_HUB", "dummy")
    project.pipeline("etl", parameters={"n": {}, "github_event": {"enum": ["push"]}})
    project.triggers("etl", webhook(signature={"scheme": "github", "secret_env": "TOCSIN_WEBHOOK_HUB"}))
    assert [each.field for each in validate(project.root, at("09:00")).problems] == [
        "triggers[0].variables.n"
    ]


def test_the_simulator_starts_nothing_that_the_server_would_refuse(project):
    project.pipeline("etl", parameters=PARAMETERS)
    project.triggers(
        "etl", schedule("hourly", "@hourly"), schedule("fits", "@daily", variables={"n": 1}), webhook()
    )
    sent = [{"trigger": "hook"}, {"pipeline": "etl"}, {"trigger": "hook", "variables": {"n": "2"}}]
    project.write("events.yaml", {"events": [{"at": "2027-06-01 03:00"} | each for each in sent]})
    span = ("--from", "2027-06-01", "--to", "2027-06-02", "--events", "events.yaml", "--full")
    found = data(project.root, "simulate", *span)["items"]
    assert {(each["trigger"], each["outcome"], each["reason"]) for each in found} == {
        ("hourly", "waiting", NEEDS_N),
        ("fits", "fired", "on schedule"),
        ("hook", "skipped", "variables.n: is required"),
        (None, "skipped", "variables.n: is required"),
        ("hook", "fired", "API request"),
    }
