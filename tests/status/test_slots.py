"""The state of each slot, after histories that the real loops have played."""

from datetime import timedelta

from tests.support.commands import printed, tocsin
from tests.support.project import schedule
from tests.support.rig import at
from tests.support.site import Site, items, ok, refusal
from tests.support.slots import DAILY, after, end_all, june, play
from tocsin.engine.pruner import Pruner
from tocsin.model.access import BUILT_IN_ADMIN
from tocsin.model.backfill import BackfillRequest
from tocsin.model.repair import RepairRequest
from tocsin.model.requests import RetryRequest
from tocsin.model.trigger import TriggerStatus
from tocsin.operations import backfills, repairs, runs
from tocsin.operations.triggers import enable
from tocsin.queries.status import slots as slot_queries
from tocsin.queries.status.project_map import project_map
from tocsin.queries.status.slots import rows_between


def rows(rig, first=1, names=None):
    with rig.context.db.read() as connection:
        found = rows_between(connection, at(june(first, "00:00")), rig.now, rig.now, names)
    return {f"{row.pipeline}/{row.trigger.name if row.trigger else ''}": row.slots for row in found}


def states(rig, **options):
    return {name: " ".join(slot.state for slot in slots) for name, slots in rows(rig, **options).items()}


def backfill(rig, pipeline, start, end=None, **keys):
    request = BackfillRequest(pipeline=pipeline, start_datetime=start, end_datetime=end or start, **keys)
    rig.do(backfills.start, request)


def define(project, **triggers):
    for name, entries in triggers.items():
        project.pipeline(name, variables={"region": "eu"})
        project.triggers(name, *(entries if isinstance(entries, list) else [entries]))


def test_a_bad_week_in_a_chain_and_what_mends_it(project, rig_at):
    define(project, a=schedule("daily", DAILY), b=after("a"), c=after("b"), d=after("a", outcome="failure"))
    rig = rig_at(june(1, "00:00"))
    play(rig, 1)
    play(rig, 2, failing=["a"])
    play(rig, 3, failing=["b"])
    rig.restart(june(5, "07:00"))
    assert states(rig) == {
        "a/daily": "completed failed completed missing running",
        "b/after": "completed missing failed missing waiting",
        "c/after": "completed missing missing missing waiting",
        "d/after": "completed",
    }
    found = rows(rig)
    assert found["a/daily"][3].reason == "the scheduler was not running, and catch_up is latest"
    assert found["b/after"][1].reason == "it follows pipeline 'a', whose slot has failed"
    assert found["c/after"][1].reads == (("b", at(june(2, "06:00"))),)
    assert states(rig, first=4, names=["c"]) == {"c/after": "missing waiting"}

    end_all(rig)
    rig.do(runs.retry, found["a/daily"][1].run_id, RetryRequest())
    end_all(rig)
    rig.do(runs.dismiss, found["b/after"][2].run_id)
    backfill(rig, "a", june(4, "06:00"))
    end_all(rig)
    backfill(rig, "a", june(1, "06:00"))
    end_all(rig)
    assert states(rig, names=["a", "b", "c"]) == {
        "a/daily": "completed completed completed completed completed",
        "b/after": "stale completed dismissed missing completed",
        "c/after": "completed completed skipped missing completed",
    }
    assert rows(rig)["b/after"][0].upstream == "a"

    backfill(rig, "b", june(1, "06:00"), interval_type="day")
    end_all(rig)
    assert [states(rig)[name].split()[0] for name in ("b/after", "c/after")] == ["completed", "stale"]
    backfill(rig, "a", june(5, "06:00"))
    end_all(rig, failing=["a"])
    assert states(rig, first=5)["a/daily"] == "failed"


def test_each_trigger_has_its_own_slots_and_other_work_stands_apart(project, rig_at):
    east = schedule("east", "0 8,20 * * *", timezone="Asia/Tokyo", variables={"region": "jp"})
    define(project, a=[schedule("west", DAILY), east])
    rig = rig_at(june(1, "00:00"))
    play(rig, 1, failing=["a"])
    play(rig, 2)
    assert states(rig) == {"a/west": "failed completed", "a/east": "failed completed completed"}

    rig.start_run("a", execution_date=june(1, "06:00"), variables={"region": "us"})
    rig.start_run("a")
    end_all(rig)
    assert states(rig, first=1)["a/west"] == "failed completed"
    assert states(rig)["a/"] == "completed"
    rig.start_run("a", execution_date="2027-06-01")  # A bare date stands for that day's slot.
    rig.do(runs.cancel, rig.start_run("a", execution_date=june(1, "09:00")))
    end_all(rig)
    assert states(rig) == {
        "a/west": "completed completed",
        "a/east": "failed completed completed",
        "a/": "completed owed",
    }


def test_what_was_left_out_on_purpose_is_not_missing(project, rig_at):
    waits = {"when": {"run_after": "never"}}
    define(
        project,
        paused=schedule("paused", DAILY),
        off=schedule("off", DAILY, calendar={"days_off": ["2027-06-02"]}),
        follower=after("off"),
        optional=schedule("optional", DAILY, only_if={"run_after": "never"}),
        meant=schedule("meant", DAILY, deadline="1h", at_deadline="skip", **waits),
        late=schedule("late", DAILY, **waits),
        never=schedule("never", DAILY, status="inactive"),
    )
    rig = rig_at(june(1, "00:00"))
    play(rig, 1)
    for day, status in enumerate((TriggerStatus.INACTIVE, TriggerStatus.ACTIVE, TriggerStatus.INACTIVE), 2):
        rig.do(enable.switch, "ann", "paused", [rig.trigger("paused")], status)
        play(rig, day)
    assert states(rig) == {
        "paused/paused": "completed paused completed paused",
        "off/off": "completed skipped completed completed",
        "follower/after": "completed completed completed",
        "optional/optional": "skipped skipped skipped skipped",
        "meant/meant": "skipped skipped skipped skipped",
        "late/late": "missing missing missing waiting",
        "never/never": "",
    }


def test_an_edited_schedule_keeps_the_slots_that_it_had(project, rig_at):
    define(project, a=schedule("t", DAILY))
    rig = rig_at(june(1, "00:00"))
    play(rig, 1)
    rig.restart(june(4, "07:00"))
    end_all(rig)
    project.triggers("a", {"name": "t", "schedule": {"quartz_cron_expression": "0 0 9 * * ?"}})
    rig.sync()
    play(rig, 4)
    found = [(f"{slot.date.execution_date:%d %H}", slot.state) for slot in rows(rig)["a/t"]]
    assert found == [
        ("01 06", "completed"),
        ("02 06", "missing"),
        ("03 06", "missing"),
        ("04 06", "completed"),
        ("04 09", "completed"),
    ]


def test_upstreams_of_other_times_and_paces_make_nothing_stale_by_themselves(project, rig_at):
    define(
        project,
        a=schedule("t", DAILY),
        b=schedule("t", "0 7 * * *"),
        often=schedule("t", "0 */4 * * *"),
        both=after("a", "b"),
        either={"name": "t", "when": {"any": [{"run_after": "a"}, {"run_after": "b"}]}},
        waits=schedule("t", "30 5 * * *", when={"run_after": "a"}),
        sums=schedule("t", "0 8 * * *", when={"run_after": "often"}),
    )
    rig = rig_at(june(1, "00:10"))
    for hours in range(1, 37):
        rig.advance(f"{at(june(1, '00:10')) + timedelta(hours=hours):%Y-%m-%d %H:%M}")
        end_all(rig)
    names = ["both", "either", "waits", "sums"]
    twice = "completed completed"
    assert states(rig, names=names) == {
        "both/after": twice,
        "either/t": f"{twice} {twice}",
        "waits/t": twice,
        "sums/t": twice,
    }
    backfill(rig, "a", june(1, "06:00"))
    backfill(rig, "often", june(2, "04:00"))
    end_all(rig)
    assert states(rig, names=names) == {
        "both/after": "stale completed",
        "either/t": f"stale completed {twice}",
        "waits/t": "stale completed",
        "sums/t": "completed stale",
    }


def test_files_stay_owed_when_a_backfill_completes_their_date(project, rig_at):
    (project.root / "landing").mkdir()
    files = {"name": "t", "file_arrival": {"url": "landing"}}
    define(project, a=schedule("t", DAILY, when={"file_arrival": "landing"}), b=files)
    rig = rig_at(june(1, "05:58"))
    project.write("landing/one.csv", "1")
    rig.poll()
    rig.advance(june(1, "06:01"))
    rig.poll()
    end_all(rig, failing=["a", "b"])
    failed = rows(rig)["a/t"][0].run_id
    assert states(rig) == {"a/t": "failed", "b/t": "failed"}
    backfill(rig, "a", june(1, "06:00"))
    end_all(rig)
    [slot] = rows(rig)["a/t"]
    assert (slot.state, slot.run_id, slot.owing) == ("owed", failed, (failed,))
    assert slot.reason.endswith(f"run {failed} still owes 1 file")


def test_pruned_history_is_unknown_but_its_debts_stay(project, rig_at):
    project.settings(retention={"max_runs": 1, "delay_hours": 0})
    define(project, a=schedule("t", DAILY), b=after("a"))
    rig = rig_at(june(1, "00:00"))
    for day in range(1, 5):
        play(rig, day, failing=["a"] * (day == 2))
    pruner = Pruner(rig.context)
    for _ in range(20):
        rig.now += timedelta(seconds=2)
        pruner.step(rig.now)
    assert states(rig) == {
        "a/t": "unknown owed unknown completed",
        "b/after": "unknown unknown unknown completed",
    }


def test_a_row_with_too_many_slots_keeps_its_newest(on_each_database, project, rig_at, monkeypatch):
    monkeypatch.setattr(slot_queries, "MAX_SLOTS", 50)
    define(project, a=schedule("t", "* * * * *"))
    rig = rig_at(june(1, "00:00"))
    rig.restart(june(2, "00:00"))
    with rig.context.db.read() as connection:
        [row] = rows_between(connection, at(june(1, "00:00")), rig.now, rig.now)
    assert 40 < len(row.slots) <= 50
    assert row.cut_before <= row.slots[0].date.execution_date
    assert row.slots[-1].state == "running"


def test_the_days_after_a_weekly_slot_are_read_by_the_next_one(project, rig_at):
    define(project, a=schedule("t", DAILY), weekly=schedule("t", "0 8 * * 2", when={"run_after": "a"}))
    rig = rig_at(june(1, "00:00"))
    for day in (1, 2):
        play(rig, day)
    assert states(rig, names=["weekly"]) == {"weekly/t": "completed"}


def test_a_healthy_project_has_nothing_to_repair_over_a_weekend_when_the_clocks_change(project, rig_at):
    def at_home(cron, **keys):
        return schedule("t", cron, timezone="America/New_York", **keys)

    define(
        project,
        daily=at_home(DAILY),
        twice=at_home("0 6,8 * * *"),
        weekdays=at_home("0 7 * * 1-5", when={"run_after": "daily"}),
        between=at_home("0 7 * * *", when={"run_after": "twice"}),
    )
    rig = rig_at("2027-03-12 00:00")
    for day in (12, 13, 14, 15):
        for hour in (10, 11, 12, 13):
            rig.advance(f"2027-03-{day} {hour}:10")
            end_all(rig, failing=["daily"] * (day == 15))
        if day == 14:
            assert repairs.preview(rig.context, RepairRequest()).total == 0
    rig.advance("2027-03-16 11:05")  # Monday's slot is given up, and Sunday's run is not enough for it.
    plan = repairs.preview(rig.context, RepairRequest(pipelines=("weekdays",)))
    assert (plan.total, plan.held_back) == (1, 1)


def test_a_missing_slot_is_dismissed_until_a_run_comes_for_it(on_each_database, project, rig_at):
    define(project, a=schedule("t", DAILY, timezone="Asia/Tokyo"), b=after("a"))
    rig = rig_at(june(1, "00:00"))
    rig.restart(june(3, "22:00"))  # Tokyo's 2nd and 3rd have passed.
    end_all(rig)
    site, path = Site(rig), f"/triggers/{rig.trigger('t').id}/dismiss"
    ann, day = site.user("ann", {"a": "CAN_MANAGE_RUN"}), {"since": "2027-06-02", "until": "2027-06-02"}
    assert [ok(ann.post(path, json={"missing": day}))["dismissed"] for _ in range(2)] == [{"slot": 1}, {}]
    assert states(rig) == {"a/t": "dismissed missing completed", "b/after": "skipped missing completed"}
    assert rows(rig)["a/t"][0].reason == "it was missing, and ann dismissed it"
    assert [each["action"] for each in items(site.admin, "/audit", actor="ann")] == ["slots dismissed"]
    assert repairs.preview(rig.context, RepairRequest()).total == 2
    assert [each.name for each in project_map(rig.context, 7, BUILT_IN_ADMIN).nodes if each.is_cause] == ["a"]
    for wrong in ({"missing": day, "waiting": True}, {"missing": day | {"since": "0001-01-01"}}):
        assert refusal(ann.post(path, json=wrong))[0] == 400

    backfill(rig, "a", june(2, "06:00"), only_missing=True)
    end_all(rig)
    assert states(rig)["a/t"] == "completed missing completed"


def test_the_command_dismisses_the_missing_slots_of_a_range(project, rig_at):
    define(project, a=schedule("t", DAILY))
    rig = rig_at("2024-06-01 00:00")
    rig.restart("2024-06-03 07:00")
    dismiss = ("runs", "dismiss", "--missing", "--trigger", "a/t", "--since", "2024-06-01")
    assert tocsin(project.root, *dismiss)[0] == 2
    assert printed(project.root, *dismiss, "--until", "2024-06-03") == "Dismissed 2 slots.\n"
    assert tocsin(project.root, "status", "--to", "2024-06-03")[0] == 0
