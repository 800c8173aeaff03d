import subprocess
from datetime import datetime, timedelta
from functools import partial

import pytest

from tests.support.commands import data, printed, tocsin
from tests.support.lake import Delta
from tests.support.project import command, schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, ok

DAY = ("--from", "2027-06-01", "--to", "2027-06-02")


def starts(items):
    return [(each["trigger"], each["at"][11:16]) for each in items]


def play(rig, seconds, end, requests=()):
    """The real services, with each run taking its pipeline's time."""
    requests = list(requests)
    while True:
        ends = {
            run.id: run.started_at + timedelta(seconds=seconds[run.pipeline])
            for run in rig.runs(status="running")
        }
        moment = min([end, *ends.values(), *(time for time, _ in requests[:1])])
        due = [each.due_at for each in rig.triggers() if each.due_at]
        rig.advance(min([moment, *due]) - rig.now)
        if rig.now >= end:
            return
        for run_id in [run_id for run_id, time in ends.items() if time <= rig.now]:
            if (run_id, "only") in rig.executing:
                rig.finish(run_id)
        while requests and requests[0][0] <= rig.now:
            requests.pop(0)[1]()


def test_its_starts_and_skips_are_those_of_the_real_scheduler(project, rig_at):
    seconds = {"slow": 47.3, "quick": 6.1, "stream": 171.7, "serial": 23.9}
    project.settings(concurrency=3)
    for name in ("slow", "quick", "stream"):
        project.pipeline(name)
    project.pipeline("serial", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.triggers(
        "slow",
        schedule("skips", "* * * * * */30", settings={"skip_if_previous_running": True}),
        schedule("cut", "*/2 * * * * 7", settings={"timeout": 11.4}),
        schedule("once", "@once", start_time="2027-06-01 09:03:03"),
    )
    project.triggers(
        "quick",
        {"name": "often", "periodic": {"interval": 1, "unit": "MINUTES"}},
        schedule("initial", "@daily", settings={"create_initial_pipeline_run": True}),
        schedule("tokyo", "5 18 * * *", timezone="Asia/Tokyo"),
        schedule("off", "* * * * *", status="inactive"),
        schedule("elsewhere", "* * * * *", envs=["prod"]),
        webhook("hook"),
    )
    project.triggers("stream", schedule("always", "@always_on"))
    project.triggers("serial", schedule("a", "* * * * * 13"), schedule("b", "* * * * * 17"))
    project.write("events.yaml", {"events": [{"at": "2027-06-01 09:04:41", "trigger": "hook"}]})
    options = [f"--duration={name}={time}" for name, time in seconds.items()]
    span = ("--from", "2027-06-01 09:00:01", "--to", "2027-06-01 09:08")
    found = data(project.root, "simulate", *span, *options, "--events", "events.yaml", "--full")

    rig = rig_at("09:00:01")
    play(rig, seconds, at("09:08") - timedelta(microseconds=1), [(at("09:04:41"), rig.call)])

    real = [(run.trigger_name, run.started_at, run.execution_date) for run in rig.runs() if run.started_at]
    assert sorted(real) == sorted(
        (each["trigger"], *(datetime.fromisoformat(each[key]) for key in ("at", "execution_date")))
        for each in found["items"]
        if each["outcome"] == "fired"
    )
    assert {name for name, *_ in real} == {
        each.name for each in rig.triggers() if each.name not in ("off", "elsewhere")
    }
    skips = sum(each.count for each in rig.decisions("skips") if each.outcome == "skipped")
    assert found["totals"]["skips"] == skips > 0
    assert (
        found["totals"]["queued"]
        == sum(run.started_at > run.created_at for run in rig.runs() if run.started_at)
        > 0
    )
    assert found["totals"]["peak_concurrency"] == 3


@pytest.mark.parametrize("limit", ["pools", "workers"])
def test_its_pools_and_priorities_are_those_of_the_real_scheduler(project, rig_at, limit):
    seconds = {"bulk": 13.37, "urgent": 9.113, "mail": 17.71, "free": 3.019}
    project.settings(pools={"crm": 2, "smtp": 1}, concurrency=8 if limit == "pools" else 2)
    pools = {"bulk": "crm", "urgent": "crm", "mail": "smtp"} if limit == "pools" else {}
    for name in seconds:
        project.pipeline(name, command("only", "true", pool=pools.get(name)), priority=5 * (name == "urgent"))
    project.triggers(
        "bulk", schedule("a", "* * * * * 2/20"), schedule("last", "* * * * * 5", settings={"priority": -1})
    )
    project.triggers("urgent", schedule("b", "* * * * * 3/8"), schedule("c", "* * * * * 4/8"))
    project.triggers("mail", schedule("d", "* * * * * 6/16"))
    project.triggers("free", schedule("e", "* * * * * 9/30"))
    options = [f"--duration={name}={time}" for name, time in seconds.items()]
    found = data(
        project.root, "simulate", "--from", "2027-06-01 09:00:01", "--to", "2027-06-01 09:04", *options
    )

    rig = rig_at("09:00:01")
    play(rig, seconds, at("09:04") - timedelta(microseconds=1))

    real = [(run.started_at, run.trigger_name, run.execution_date) for run in rig.runs() if run.started_at]
    assert sorted(real) == sorted(
        (datetime.fromisoformat(each["at"]), each["trigger"], datetime.fromisoformat(each["execution_date"]))
        for each in found
    )
    waited = [each for each in found if each["queued_behind"]]
    assert {each["trigger"] for each in waited} >= {"a", "b", "c", "d", "last"}
    assert {each["queued_behind"].split()[0] for each in waited} == {"pool" if pools else "every"}


def test_a_run_holds_every_pool_of_its_blocks_and_the_timeline_says_who_waits(project):
    project.settings(pools={"crm": 1, "erp": 1})
    crm, erp = (command(pool, "true", pool=pool) for pool in ("crm", "erp"))
    for minute, (name, blocks) in enumerate(
        {"one": [erp], "both": [erp, crm], "other": [crm], "off": [crm | {"disabled": True}]}.items()
    ):
        project.pipeline(name, *blocks)
        project.triggers(name, schedule("t", f"{minute} 6 * * *"))

    lines = printed(project.root, "simulate", *DAY, "--duration", "10m").splitlines()
    assert [" ".join(line.split()) for line in lines[1:5]] == [
        "06:00:00 start one/t takes 10 min; 1 running; holds pool erp",
        "06:03:00 start off/t takes 10 min; 2 running",
        "06:10:00 start both/t takes 10 min; 2 running; holds pool crm; holds pool erp; "
        "queued for 9 min: pool 'erp' is full (its size is 1), held by one/t",
        "06:20:00 start other/t takes 10 min; 1 running; holds pool crm; "
        "queued for 18 min: pool 'crm' is full (its size is 1), held by both/t",
    ]


def test_a_run_that_its_limit_holds_back_leaves_the_slot_to_the_next_in_line(project):
    project.settings(pools={"crm": 2})
    block = command("only", "true", pool="crm")
    project.pipeline("serial", block, concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.pipeline("etl", block)
    project.triggers("serial", schedule("a", "1 6 * * *"), schedule("b", "2 6 * * *"))
    project.triggers(
        "etl", *(schedule(name, f"{minute} 6 * * *") for name, minute in {"x": 0, "y": 0, "z": 3}.items())
    )

    found = data(project.root, "simulate", *DAY, "--duration", "10m")
    assert starts(found)[2:] == [("a", "06:10"), ("z", "06:10"), ("b", "06:20")]


def test_runs_that_get_slots_together_all_say_that_they_waited_for_the_pool(project):
    project.settings(pools={"crm": 2})
    project.pipeline("etl", command("only", "true", pool="crm"))
    project.write(
        "events.yaml", {"events": [{"at": "2027-06-01 06:00", "pipeline": "etl"} for _ in range(4)]}
    )

    found = data(project.root, "simulate", *DAY, "--duration", "10m", "--events", "events.yaml")
    full = "pool 'crm' is full (its size is 2), held by etl"
    assert [each["queued_behind"] for each in found] == [None, None, full, full]


def test_its_data_triggers_start_when_the_real_ones_do(project, rig_at):
    seconds = {"files": 21.3, "gold": 9.7, "after": 4.1, "slots": 6.9}
    table = "main.silver.orders"
    orders = Delta(project.root / "lake/orders")
    orders.append(1)
    catalog = {"tables": {table: {"location": "lake/orders"}}, "views": {"main.gold.sales": [table]}}
    project.settings(catalog=catalog, concurrency=8)
    for name in seconds:
        project.pipeline(name)
    project.write("in/old.csv", "x")
    quiet = {"url": "in/", "include": "*.csv", "wait_after_last_change_seconds": 5, "max_files_per_run": 2}
    project.triggers(
        "files",
        {"name": "quiet", "file_arrival": quiet},
        {"name": "marked", "file_arrival": {"url": "./in", "marker": "_SUCCESS"}},
    )
    cooling = {"table_names": ["main.gold.sales"], "min_time_between_triggers_seconds": 40}
    project.triggers("gold", {"name": "view", "table_update": cooling})
    project.triggers("after", {"name": "both", "run_after": ["files", "gold"]})
    both = {"all": [{"table_update": table}, {"file_arrival": {"url": "in", "include": "b*"}}]}
    project.triggers(
        "slots",
        schedule("anyway", "* * * * *", when=both, deadline="25s", at_deadline="run"),
        schedule("only", "* * * * * 30", only_if={"run_after": "after"}),
    )
    outside = {"00:11": "a.csv", "00:13": "a.txt", "00:14": "c.csv", "00:15": "d.csv", "00:52": None}
    outside |= {"01:07": "b.csv", "01:19": None, "01:44": "_SUCCESS", "02:03": "a.csv", "03:02": "e/f.csv"}
    events = [
        {"at": f"2027-06-01 09:{time}"} | ({"file": f"in/{name}"} if name else {"table": table})
        for time, name in outside.items()
    ]
    project.write("events.yaml", {"events": events})
    options = [f"--duration={name}={time}" for name, time in seconds.items()]
    span = ("--from", "2027-06-01 09:00:01", "--to", "2027-06-01 09:04")
    found = data(project.root, "simulate", *span, *options, "--events", "events.yaml")

    rig = rig_at("09:00:01")

    def happen(time, name):
        project.write(f"in/{name}", time + name * len(rig.runs())) if name else orders.append(2)
        rig.poll()

    happenings = [(at(f"09:{time}"), partial(happen, time, name)) for time, name in outside.items()]
    play(rig, seconds, at("09:04") - timedelta(microseconds=1), happenings)
    real = [(run.trigger_name, run.started_at, run.execution_date) for run in rig.runs()]
    assert sorted(real) == sorted(
        (each["trigger"], *(datetime.fromisoformat(each[key]) for key in ("at", "execution_date")))
        for each in found
    )
    assert {name for name, *_ in real} == {each.name for each in rig.triggers()}


def test_from_the_files_alone_it_lists_the_slots_and_stores_nothing(project):
    project.pipeline("sales")
    project.triggers(
        "sales", schedule("twice", "0 0,12 * * *"), schedule("local", "30 1 * * *", timezone="Europe/London")
    )
    found = data(project.root, "simulate", *DAY)
    assert starts(found) == [("twice", "00:00"), ("local", "00:30"), ("twice", "12:00")]
    assert found[0].items() >= {"pipeline": "sales", "at": "2027-06-01T00:00:00+00:00"}.items()
    assert data(project.root, "simulate", "--from", "2027-06-01 02:00", "--to", "2027-06-01 03:00") == []
    assert not (project.root / ".tocsin").exists()


def test_the_timeline_shows_skips_queueing_and_slas_at_risk(project):
    project.pipeline("sales", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.triggers(
        "sales",
        schedule("load", "0,30 6 * * *", settings={"skip_if_previous_running": True}),
        schedule("report", "15 6 * * *", sla=3600),
    )
    lines = printed(project.root, "simulate", *DAY, "--duration", "40m", "--tz", "Europe/Paris").splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "Tue 2027-06-01 (Europe/Paris)",
        "08:00:00 start sales/load takes 40 min; 1 running",
        "08:30:00 skipped sales/load run 1 is still in progress (skip_if_previous_running)",
        "08:40:00 start sales/report takes 40 min; 1 running; queued for 25 min: "
        "run 1 is still in progress (pipeline_run_limit_all_triggers is 1); SLA AT RISK",
        "2 starts, 1 skipped, 1 queued, the longest for 25 min.",
        "Peak concurrency: 1, at Tue 2027-06-01 08:00 CEST.",
        "SLAs at risk: 1.",
    ]


def test_recorded_durations_and_the_uis_triggers_count(project, rig_at):
    project.pipeline("sales")
    project.pipeline("hidden")
    project.triggers(
        "sales",
        schedule("lands", "0 6 * * *", settings={"landing_time_enabled": True}, start_time="2027-06-02"),
    )
    project.triggers("hidden", schedule("secret", "0 9 * * *"))
    rig = rig_at("10:00")
    site = Site(rig)
    ok(site.admin.post("/triggers", json=schedule("by hand", "0 8 * * *", pipeline="sales", sla=10)))
    run_id = rig.start_run("sales")
    rig.advance(timedelta(seconds=20))
    rig.finish(run_id)

    found = data(project.root, "simulate", "--from", "2027-06-03", "--to", "2027-06-04", "--recorded")
    assert [(each["trigger"], each["at"][11:19], each["seconds"], each["sla_at_risk"]) for each in found] == [
        ("lands", "05:59:19", 20, False),
        ("by hand", "08:00:00", 20, True),
        ("secret", "09:00:00", None, False),
    ]
    viewer = site.user("viewer", {"sales": "CAN_VIEW"})
    body = {"start_datetime": "2027-06-03", "end_datetime": "2027-06-04"}
    answer = ok(viewer.post("/simulations", json=body | {"limit": 1}))
    assert (starts(answer["items"]), answer["truncated"], answer["totals"]["starts"]) == (
        [("lands", "05:59")],
        True,
        2,
    )
    assert starts(ok(viewer.post("/simulations", json=body | {"only_trouble": True}))["items"]) == [
        ("by hand", "08:00")
    ]


def test_diff_shows_what_an_edit_would_change(project):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=project.root.parent, text=True)

    project.pipeline("sales")
    project.triggers(
        "sales", schedule("moved", "0 6 * * *"), schedule("same", "0 1 * * *"), schedule("gone", "@hourly")
    )
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "Schedules")
    project.triggers("sales", schedule("moved", "0 7 * * *"), schedule("same", "0 1 * * *"))
    status = git("status", "--short")

    assert printed(project.root, "simulate", *DAY, "--diff", "HEAD").splitlines()[:7] == [
        "Against HEAD, the starts of 2 triggers change.",
        "sales/gone",
        "  - 24 starts: Tue 2027-06-01 00:00 UTC, Tue 2027-06-01 01:00 UTC, Tue 2027-06-01 02:00 UTC, ...",
        "sales/moved",
        "  - 1 start: Tue 2027-06-01 06:00 UTC",
        "  + 1 start: Tue 2027-06-01 07:00 UTC",
        "Starts: 26 -> 2",
    ]
    changes = data(project.root, "simulate", *DAY, "--diff", "HEAD")
    assert [(each["at"][11:16], each["change"]) for each in changes if each["trigger"] == "moved"] == [
        ("06:00", "removed"),
        ("07:00", "added"),
    ]
    assert git("status", "--short") == status
    code, _, err = tocsin(project.root, "simulate", *DAY, "--diff=--help")
    assert (code, "git says" in err) == (2, True)


def test_a_broken_trigger_is_left_out_and_named(project):
    project.pipeline("sales")
    project.triggers("sales", schedule("good", "@daily"), schedule("bad", "61 * * * *"))
    code, out, err = tocsin(project.root, "simulate", *DAY)
    assert (code, "sales/good" in out) == (1, True)
    assert "left out: pipelines/sales/triggers.yaml" in err


@pytest.mark.parametrize(
    ("options", "events", "cause"),
    [
        (["--to", "2028-06-01"], None, "at most 2,000,000 starts, and this has 31,622,400"),
        (["--to", "2027-05-01"], None, "must end after it begins"),
        (["--to", "soon"], None, "not a date or time"),
        (["--duration", "sale=5m"], None, "did you mean 'sales'"),
        (["--duration", "long"], None, "such as 90s"),
        (["--recorded"], None, "no database yet"),
        (["--events", "none.yaml"], None, "there is no file"),
        ([], "events:\n- at: 2027-06-01\n  trigger: hok", "events.yaml:3: events[0].trigger: no API trigger"),
        ([], "events:\n- at: 2027-06-01", "exactly one of"),
    ],
)
def test_bad_input_is_refused_before_any_output(project, options, events, cause):
    project.pipeline("sales")
    project.triggers("sales", schedule("each second", "* * * * * *"), webhook("hook"))
    if events:
        options = ["--events", project.write("events.yaml", events)]
    code, out, err = tocsin(project.root, "simulate", *DAY, *options)
    assert (code != 0, out) == (True, "")
    assert cause in err
