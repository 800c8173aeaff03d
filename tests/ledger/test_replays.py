"""Dismissing single files, and replaying files and ranges through their trigger."""

import pytest

from tests.support.shop import ORDERS, rows_of
from tocsin.model.data_trigger import TableWatch
from tocsin.model.errors import TocsinError
from tocsin.model.ledger import Input, InputKind, InputState
from tocsin.model.requests import DismissRequest, ReplayRequest, RetryRequest
from tocsin.operations import runs
from tocsin.operations.triggers import replays
from tocsin.rules.triggers.replays import plan

FILES = {"name": "t", "file_arrival": {"url": "landing"}}


@pytest.fixture
def rig_with(shop, project, rig_at):
    def open_with(entry):
        project.triggers("gold", entry)
        return rig_at("09:00")

    return open_with


def drop(rig, names):
    for name in names:
        rig.project.write(f"landing/{name}.csv", name)
    rig.poll()


def given(rig):
    """The files of the one run that executes."""
    [(run_id, _)] = rig.executing
    return "".join(each["path"][0] for each in rig.job(run_id)["built_ins"]["event"]["files"])


def replay(rig, key=None, **request):
    return [run.id for run in rig.do(replays.replay, 1, ReplayRequest(**request), "ada", key)]


def refusal(operation, *arguments, **options):
    with pytest.raises(TocsinError) as caught:
        operation(*arguments, **options)
    return str(caught.value)


def test_one_bad_file_does_not_cost_the_other_three(rig_with):
    rig = rig_with(FILES)
    drop(rig, "abcd")
    rig.finish(1, error="c is bad")
    assert refusal(rig.do, runs.dismiss, 1, "ada", ["a.csv", "x.txt"]).startswith(
        "files: no owed file is named 'x.txt'"
    )
    assert rig.do(runs.dismiss, 1, "ada", ["c.csv"]) == {"file": 1}
    assert (rig.run(1).owed, rig.run(1).actions[-1].details) == ({"file": 3}, {"files": ["c.csv"]})
    for error in ("by chance", None):
        rig.do(runs.retry, 1, RetryRequest())
        assert given(rig) == "abd"
        rig.finish(1, error=error)
    assert rig.shown("t").owed == {}

    rig.advance("2027-06-03 09:00")
    assert replay(rig, files=["c.csv"]) == [2]
    assert (given(rig), rig.run(2).ds, rig.run(2).started_by) == ("c", "2027-06-01", "ada")


def test_replayed_files_pass_to_their_runs_which_take_turns(rig_with):
    rig = rig_with(FILES)
    drop(rig, "abc")
    assert refusal(replay, rig, files=["a.csv"]) == "run 1 is working on 'a.csv'; wait for it"
    rig.finish(1, error="b is bad")
    assert "the trigger sees no file '../shop.db'" in refusal(replay, rig, files=["a.csv", "../shop.db"])
    chosen = {"files": ["b.csv", str(rig.project.root / "landing/a.csv")], "files_per_run": 1}
    assert replay(rig, "once", **chosen) == replay(rig, "once", **chosen) == [2, 3]
    drop(rig, "de")
    assert rig.do(runs.dismiss_all, 1, DismissRequest(files=["d.csv"], waiting=True)) == {"file": 1}
    assert replay(rig, files=["e.csv", "baseline.csv"]) == [4]
    for run_id, files, error in ((2, "a", None), (3, "b", "b is bad"), (4, "be", None)):
        assert given(rig) == files
        rig.finish(run_id, error=error)
    assert [rig.run(each).owed for each in (1, 3)] == [{"file": 1}] * 2
    assert (len(rig.runs()), rig.shown("t").pending_files) == (4, 0)
    rig.do(runs.retry, 1, RetryRequest())
    assert given(rig) == "c"


def test_a_replayed_range_settles_what_it_covers_and_moves_no_position(rig_with, shop):
    rig = rig_with({"name": "t", "table_update": {"table_names": ORDERS}})
    for run_id, error in ((1, None), (2, None), (3, "it broke")):
        shop.add_row(rig)
        assert "is working on some of those rows" in refusal(replay, rig, table=ORDERS)
        rig.finish(run_id, error=error)
    assert refusal(replay, rig, table=ORDERS, up_to=4).startswith("up_to: is at most 3")
    assert refusal(replay, rig, table=ORDERS, after="soon").startswith("after: 'soon' is not a number")
    assert replay(rig, table=ORDERS, after=1) == [4]
    assert (rows_of(rig.run(4)), rig.run(3).superseded_by) == ([2, 3], 4)
    rig.finish(4, error="it broke")
    shop.add_row(rig)
    assert (rows_of(rig.run(5)), rig.run(4).owed) == ([4], {"range": 1})


def test_snapshots_are_ordered_by_the_ledger_and_versions_by_number():
    def planned(source, versions, after):
        watch = TableWatch(
            trigger_id=1,
            source=source,
            name="t",
            via=["t"],
            version=versions[-1],
            previous_version=versions[-1],
            changes=3,
        )
        rows = [
            Input(
                id=number,
                kind=InputKind.RANGE,
                state=InputState.OWED,
                pipeline="p",
                arrived_at=None,
                item=str(number),
                rank=number + 1,
                details={
                    "previous_version": versions[number - 1],
                    "version": versions[number],
                    "replaced": False,
                },
            )
            for number in (1, 2)
        ]
        entry, covered = plan(watch, rows, after, None)
        return entry["previous_version"], entry["version"], [row.id for row in covered]

    assert planned("iceberg:t", [500, 900, 100], "900") == (900, 100, [2])
    assert refusal(planned, "iceberg:t", [500, 900, 100], "7").endswith("the latest did at 500, 900, 100")
    assert planned("delta:t", [2, 9, 12], "5") == (5, 12, [2])


def test_a_trigger_that_was_never_enabled_says_why_it_has_no_file(rig_with):
    rig = rig_with(FILES | {"status": "inactive"})
    drop(rig, "a")
    assert "has never been enabled" in refusal(replay, rig, files=["a.csv"])
