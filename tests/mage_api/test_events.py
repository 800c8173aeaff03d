"""Legacy event triggers."""

import pytest

from tests.support.rig import at
from tests.support.site import ok, refusal
from tocsin.model.event_matchers import EventMatcher
from tocsin.operations.triggers import enable
from tocsin.project.triggers import read_triggers

UPLOAD = {"source": "s3", "detail": {"bucket": "raw", "key": "a.csv"}}


def listener(name, *patterns, status="active"):
    matchers = [{"pattern": pattern, "event_type": "aws_event"} for pattern in patterns]
    return {"name": name, "schedule_type": "event", "status": status, "event_matchers": matchers}


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ({}, True),
        ({"source": ["sqs", "s3"], "detail": {"bucket": ["raw"]}}, True),
        ({"source": ["s3"], "detail": {"bucket": ["gold"]}}, False),
        ({"source": "s3"}, False),
        ({"source": {"s3": ["s3"]}}, False),
        ({"absent": [None]}, False),
        ({"source": [{"prefix": "s"}]}, False),
        (None, False),
    ],
)
def test_a_pattern_lists_exact_values(pattern, matches):
    assert EventMatcher(pattern=pattern).matches(UPLOAD) is matches


def test_a_pattern_that_cannot_match_draws_a_warning(project):
    project.triggers(
        "etl", listener("a", {"source": ["s3"]}, {"detail": {"key": [{"prefix": "a"}]}}), listener("b")
    )
    assert [problem.field for problem in read_triggers(project.root, "etl").problems] == [
        "event_matchers[1].pattern.detail.key",
        "schedule_type",
    ]


def test_an_event_fires_what_it_matches_and_the_caller_may_run(project, rig_at, site_of):
    project.settings(max_queued_runs=1)
    for pipeline in ("etl", "seen", "hidden"):
        project.pipeline(pipeline)
        project.triggers(pipeline, listener(pipeline, {"source": ["s3"]}, {"detail": {"bucket": ["raw"]}}))
    project.pipeline("off")
    project.triggers("off", listener("off", {"source": ["s3"]}, status="inactive"))
    site = site_of(rig := rig_at())
    ada = site.at_mage(
        site.user("ada", {"etl": "CAN_MANAGE_RUN", "off": "CAN_MANAGE_RUN", "seen": "CAN_VIEW"})
    )
    viewer = site.at_mage(site.user("bob", {"etl": "CAN_VIEW"}))

    assert refusal(viewer.post("/events", json=UPLOAD)) == (
        403,
        "this takes CAN_MANAGE_RUN on pipeline 'etl'",
    )
    assert ok(ada.post("/events", json={"source": "sqs"})) == {
        "event": {"source": "sqs"},
        "pipeline_runs": [],
        "held": [],
        "skipped": [],
    }
    assert ada.post("/events", json=[]).status_code == 400

    answer, repeated = (
        ok(ada.post("/events", json=UPLOAD, headers={"Idempotency-Key": "k"})) for _ in range(2)
    )
    assert answer == repeated
    assert [run["pipeline_uuid"] for run in answer["pipeline_runs"]] == ["etl"]
    assert {each["pipeline_uuid"]: each["reason"] for each in answer["skipped"]} == {
        "seen": "this takes CAN_MANAGE_RUN on pipeline 'seen'",
        "off": "the trigger is disabled",
    }
    # The run still waits in its queue, which is thereby full: the other pipelines start nothing either.
    assert site.mage.post("/events", json=UPLOAD).status_code == 429
    rig.settle()
    assert [rig.job(run.id)["built_ins"]["event"] for run in rig.runs()] == [UPLOAD]
    assert [each.outcome for each in rig.decisions("etl")] == ["fired", "skipped"]


def test_what_is_accepted_during_a_hold_runs_on_release(project, rig_at, site_of):
    project.settings(max_queued_runs=3, start_held=True)
    project.pipeline("etl")
    project.triggers(
        "etl", listener("etl", {"source": ["s3"]}) | {"settings": {"skip_if_previous_running": True}}
    )
    site = site_of(rig := rig_at("09:00"))

    def send(number, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        return site.mage.post("/events", json={"source": "s3", "number": number}, headers=headers)

    for number, key in ((1, "k"), (1, "k"), (2, None), (3, None)):
        answer = ok(send(number, key))
        assert (answer["pipeline_runs"], answer["skipped"]) == ([], [])
        assert answer["held"] == [{"pipeline_schedule_id": 1, "pipeline_uuid": "etl"}]
    assert send(4).status_code == 429
    assert "It keeps 3 events that came during a hold." in ok(site.admin.get("/triggers/1/why"))["details"]

    rig.restart("10:00")
    assert rig.runs() == []
    for _ in range(2):
        rig.do(enable.set_hold, False)
    assert [rig.run(run.id).event["number"] for run in rig.runs()] == [1, 2, 3]
    assert rig.dates() == [at("09:00")] * 3
    site = site_of(rig)
    assert [run["id"] for run in ok(send(1, "k"))["pipeline_runs"]] == [1]


def test_a_trigger_that_is_disabled_at_the_release_keeps_its_events(project, rig_at, site_of):
    project.settings(start_held=True)
    project.pipeline("etl")
    project.triggers("etl", listener("etl", {"source": ["s3"]}))
    site = site_of(rig := rig_at())
    ok(site.mage.post("/events", json={"source": "s3"}))
    ok(site.admin.patch("/triggers/1", json={"status": "inactive"}))
    assert ok(site.mage.post("/events", json={"source": "s3"}))["held"] == []
    rig.do(enable.set_hold, False)
    assert rig.runs() == []
    ok(site.admin.patch("/triggers/1", json={"status": "active"}))
    assert len(rig.runs()) == 1
