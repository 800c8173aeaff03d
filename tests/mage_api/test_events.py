"""Legacy event triggers."""

import pytest

from tests.support.site import ok, refusal
from tocsin.model.events import EventMatcher
from tocsin.project.triggers import read_triggers
from tocsin.services.triggers import trigger_switches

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

    rig.do(trigger_switches.set_hold, True)
    assert ok(ada.post("/events", json=UPLOAD))["pipeline_runs"] == []
    fired, full, held = rig.decisions("etl")
    assert (fired.outcome, fired.run_id, full.outcome, held.outcome) == ("fired", 1, "skipped", "skipped")
    assert "on hold" in held.reason
