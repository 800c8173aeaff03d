"""Where conditions, run-after and the other kinds of trigger meet calendars and `why`."""

from datetime import timedelta

import pytest

from tests.explaining.test_why import DAY, ask
from tests.support.commands import tocsin
from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site
from tocsin.operations.triggers import edit
from tocsin.operations.validate.validation import validate

AFTER = {"run_after": "extract"}
DARK = [{"start": "07:00", "end": "09:00", "reason": "upgrade"}]
IN_THE_DARK = f"in a blackout: upgrade, until {DAY} 09:00 UTC"


@pytest.fixture(autouse=True)
def pipelines(project):
    for name in ("gold", "extract"):
        project.pipeline(name)


def extract(rig):
    rig.finish(rig.start_run("extract"))


def starts(rig, name):
    return [run.created_at for run in rig.runs(trigger_id=rig.trigger(name).id)]


def test_a_blackout_holds_up_a_waiting_slots_start_but_not_its_alert_or_skip(project, rig_at):
    def morning(name, *actions):
        keys = {"when": AFTER, "deadline": "08:00", "at_deadline": list(actions), "blackouts": DARK}
        return schedule(name, "0 6 * * *", **keys)

    project.triggers("gold", morning("runs", "alert", "run"), morning("skips", "skip"), morning("waits"))
    rig = rig_at("05:00")
    rig.advance("08:10")
    assert [each.created_at for each in rig.alerts()] == [at("08:00")] * 2
    assert rig.decisions("skips")[-1].outcome == "skipped"
    assert ask(rig, "runs").next == f"It fires at {DAY} 09:00 UTC, in 50 min."
    extract(rig)
    assert ask(rig, "waits").answer == f"The slot of {DAY} 06:00 UTC is open: {IN_THE_DARK}."
    rig.restart("08:30")
    rig.advance("10:00")
    assert [starts(rig, name) for name in ("runs", "skips", "waits")] == [[at("09:00")], [], [at("09:00")]]
    assert (rig.dates(pipeline="gold"), len(rig.alerts())) == ([at("06:00")] * 2, 2)


def test_nothing_waits_or_alerts_on_after_the_end_time(project, rig_at):
    ending = {"end_time": "2027-06-01 06:30"}
    project.triggers(
        "gold",
        schedule("last", "@hourly", when=AFTER, **ending),
        {"name": "follows", "alert_if_silent_for": "2h", **AFTER, **ending},
        schedule("always", "@always_on", **ending),
        webhook(**ending),
    )
    rig = rig_at("05:30")
    rig.advance("10:00")
    rig.finish_all()
    extract(rig)
    rig.advance("11:00")
    assert (len(rig.runs(pipeline="gold")), rig.alerts()) == (1, [])
    assert ask(rig, "last", "06:00").answer.startswith(f"It skipped {DAY} 06:00 UTC")
    assert ask(rig, "last").next.startswith("It has no slot left before its end_time")
    for name in ("follows", "always", "hook"):
        told = ask(rig, name)
        assert ("end_time" in told.answer, told.next) == (True, "Nothing fires until its end_time is moved.")
    assert len(validate(project.root, rig.now).problems) == 4

    rig.do(edit.edit, rig.trigger("follows").id, {"end_time": None}, None, actor="dana")
    rig.sync()
    assert starts(rig, "follows") == [at("11:00")]


def test_every_kind_of_trigger_waits_out_a_blackout(project, rig_at):
    project.triggers(
        "gold",
        {"name": "follows", "blackouts": DARK, **AFTER},
        schedule("once", "@once", blackouts=DARK),
        schedule("always", "@always_on", blackouts=DARK),
        webhook(blackouts=DARK),
    )
    rig = rig_at("08:00")
    extract(rig)
    assert ask(rig, "hook").answer == f"It cannot fire: {IN_THE_DARK}."
    assert ask(rig, "hook").next == f"From {DAY} 09:00 UTC, in 1 h, it fires on the next request."
    assert ask(rig, "follows").answer == f"I{IN_THE_DARK[1:]}."
    rig.restart("08:30")
    rig.advance("09:30")
    assert [starts(rig, name) for name in ("follows", "once", "always")] == [[at("09:00")]] * 3


def test_why_counts_the_spread_of_a_slot_with_conditions(project, rig_at):
    project.triggers("gold", schedule("t", "0 6 * * *", only_if=AFTER, spread="1h"))
    rig = rig_at("05:00")
    extract(rig)
    promised = ask(rig, "t").next
    rig.advance("07:00")
    [start] = starts(rig, "t")
    assert start > at("06:00")
    assert promised.startswith(f"It fires at {DAY} {start:%H:%M}")


def test_a_landing_time_keeps_to_working_days(project, rig_at):
    project.triggers("gold", schedule("t", "0 6 * * *", calendar={}, settings={"landing_time_enabled": True}))
    rig = rig_at("2027-06-04 05:00")
    rig.advance(timedelta(minutes=20))
    rig.finish_all()
    rig.advance("2027-06-07 05:59")
    assert rig.dates() == [at("2027-06-04 06:00"), at("2027-06-07 06:00")]
    assert at("2027-06-07 05:00") < starts(rig, "t")[1] <= at("2027-06-07 05:40")


def test_slots_after_a_blackout_longer_than_a_search_still_run(project, rig_at):
    project.triggers(
        "gold", schedule("t", "@daily", blackouts=[{"start": "2027-01-01", "end": "2030-12-31"}])
    )
    rig = rig_at("05:00")
    rig.restart("2030-12-31 12:00")
    rig.advance("2031-01-01 01:00")
    assert rig.dates() == [at("2031-01-01 00:00")]


def test_validate_warns_of_schedules_that_only_wait_for_each_other(project):
    def warnings(*more, **keys):
        project.triggers("gold", schedule("t", "@daily", when=AFTER))
        project.triggers("extract", schedule("t", "@daily", **{"when": {"run_after": "gold"}} | keys), *more)
        return [each.message for each in validate(project.root, at("05:00")).problems]

    assert warnings() == [
        "its conditions are not met until one of these is run by hand: extract -> gold -> extract"
    ]
    assert warnings(at_deadline="run") == warnings(webhook()) == []
    assert warnings(when={"any": [{"run_after": "gold"}, {"file_arrival": "landing"}]}) == []


def test_mages_route_refuses_a_cycle(project, rig_at):
    project.triggers("gold", {"name": "t", **AFTER})
    answer = Site(rig_at()).admin.post(
        "http://testserver/api/pipelines/extract/pipeline_schedules",
        json={"pipeline_schedule": {"name": "back", "run_after": "gold"}},
    )
    assert "in a cycle: extract -> gold -> extract" in answer.text


def test_excluded_slots_count_towards_a_simulations_limit(project):
    project.triggers("gold", schedule("t", "* * * * * *", blackouts=[{"start": "01-01", "end": "12-31"}]))
    code, _, error = tocsin(project.root, "simulate", "--from", "2027-01-01", "--to", "2028-01-01")
    assert (code != 0, "shorten the span" in error) == (True, True)
