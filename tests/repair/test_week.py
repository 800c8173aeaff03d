"""Ten chained pipelines, a bad week, and one repair."""

from tests.support.project import schedule
from tests.support.repairing import (
    QUIET,
    after,
    backfill,
    define,
    label,
    live,
    not_green,
    repair,
    shown,
    work,
)

UPSTREAMS = {
    "clean": ["ingest"],
    "enrich": ["clean"],
    "prices": ["vendor"],
    "merge": ["enrich", "prices"],
    "sales": ["merge"],
    "stock": ["merge"],
    "report": ["sales", "stock"],
    "publish": ["report"],
}
BELOW_MERGE = ["merge", "sales", "stock", "report", "publish"]


def deliver(rig, day):
    rig.project.write(f"landing/{day}.csv", "x")
    rig.poll()


def test_one_repair_leaves_a_bad_week_green_with_each_slot_run_once_and_in_order(
    on_each_database, project, rig_at
):
    project.settings(**QUIET)
    project.write("landing/old.csv", "x")
    define(
        project,
        ingest=schedule("", "0 2 * * *"),
        vendor=schedule(
            "", "0 4 * * *", timezone="Europe/London", when={"file_arrival": "landing/"}, deadline="1h"
        ),
        publish=schedule("", "0 1 * * *", timezone="America/New_York", when={"run_after": "report"}),
        **{name: after(*above) for name, above in UPSTREAMS.items() if name != "publish"},
    )
    rig = rig_at("2027-06-01 00:00")
    for day, failing in ((1, []), (2, ["clean 2"]), (3, ["prices 3", "enrich 3"])):
        live(rig, f"2027-06-0{day} 02:30", failing)
        deliver(rig, day)
        live(rig, f"2027-06-0{day} 12:00", failing)
    rig.restart("2027-06-06 02:30")  # The 4th and the 5th are missed.
    deliver(rig, 6)
    live(rig, "2027-06-07 02:30", ["stock 6"])
    deliver(rig, 7)
    live(rig, "2027-06-07 12:00")
    backfill(
        rig,
        "prices",
        "2027-06-01",
        trigger_id=rig.trigger("prices").id,
        interval_type="day",
        start_datetime="2027-06-01 03:00",
    )  # A late correction, which nothing follows.
    work(rig)
    wrong = not_green(rig)
    assert {"failed", "missing", "stale"} <= set(wrong.values()), wrong

    repair_id = repair(rig)
    ran = work(rig, most=15)
    rig.restart()
    ran += work(rig)

    expected = {
        1: BELOW_MERGE,
        2: ["clean", "enrich", *BELOW_MERGE],
        3: ["enrich", "prices", *BELOW_MERGE],
        4: ["ingest", "vendor", *UPSTREAMS],
        5: ["ingest", "vendor", *UPSTREAMS],
        6: ["stock", "report", "publish"],
    }
    assert sorted(ran) == sorted(f"{name} {day}" for day, names in expected.items() for name in names), wrong
    assert not_green(rig) == {}
    view = shown(rig, repair_id)
    assert (view.status, view.total, view.runs["completed"]) == ("completed", len(ran), len(ran))
    last = {label(rig.run(run.id)): run for run in sorted(rig.runs(), key=lambda run: run.finished_at)}
    for name, day in map(str.split, ran):
        for above in UPSTREAMS.get(name, ()):
            assert last[f"{above} {day}"].finished_at <= last[f"{name} {day}"].started_at
    for name in UPSTREAMS:
        assert (own := [each for each in ran if each.startswith(name)]) == sorted(own)

    live(rig, "2027-06-08 01:00")
    deliver(rig, 8)
    assert sorted(live(rig, "2027-06-08 12:00")) == sorted(f"{n} 8" for n in ["ingest", "vendor", *UPSTREAMS])
