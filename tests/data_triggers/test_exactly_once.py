"""Whatever happens in between, a new file that stays ends up in exactly one run."""

import itertools
from collections import Counter
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data_triggers.test_files import RESCAN, handed, watching
from tests.support.project import Project
from tests.support.rig import Rig
from tocsin.operations.triggers import edit, enable

ACTIONS = ["drop"] * 3 + ["overwrite", "remove", "pause", "hold", "restart", "end", "fail", "look", "wait"]
STEPS = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 9)), min_size=25, max_size=40)
OPTIONS = st.fixed_dictionaries(
    {
        "wait_after_last_change_seconds": st.sampled_from([0, 3]),
        "min_time_between_triggers_seconds": st.sampled_from([0, 3]),
        "max_files_per_run": st.sampled_from([2, 100]),
    }
)


@settings(max_examples=6, derandomize=True, deadline=None)
@given(OPTIONS, STEPS)
def test_every_new_file_that_stays_is_in_exactly_one_run_of_each_trigger(tmp_path_factory, options, steps):
    project = Project(tmp_path_factory.mktemp("project"))
    project.pipeline("load")
    project.write("landing/baseline.csv", "x")
    rig = Rig(project, "09:00")
    try:
        ids = [
            rig.do(edit.create, "load", definition).id
            for definition in (watching("plain"), watching("timed", on_change=False, **options))
        ]
        staying = _play(rig, ids, steps)
        rig.do(enable.set_hold, False)
        for trigger_id in ids:
            rig.do(edit.edit, trigger_id, {"status": "active"})
        rig.advance(2 * RESCAN)
        while rig.executing:
            rig.finish_all()
            rig.advance(timedelta(seconds=5))

        for trigger_id in ids:
            assert set(staying) <= set(itertools.chain(*handed(rig, trigger_id=trigger_id)))
        times = Counter(itertools.chain(*handed(rig, trigger_id=ids[1])))
        assert set(times.values()) <= {1}
        assert "baseline.csv" not in times
        # By default each content counts, and here each has a size of its own.
        events = [rig.run(run.id).event for run in rig.runs(trigger_id=ids[0])]
        contents = Counter((file["path"], file["size"]) for event in events for file in event["files"])
        assert set(contents.values()) <= {1}
        assert {
            (path, (project.root / "landing" / path).stat().st_size) for path in staying
        } <= contents.keys()
    finally:
        rig.close()


def _play(rig, ids, steps):
    staying = []
    for number, (action, choice) in enumerate(steps):
        if action == "drop":
            staying.append(f"{choice % 3}/{number}.csv")
            rig.project.write(f"landing/{staying[-1]}", "x")
        elif action == "overwrite":
            paths = ["baseline.csv", *staying]
            rig.project.write(f"landing/{paths[choice % len(paths)]}", "x" * (number + 2))
        elif action == "remove" and staying:
            (rig.project.root / "landing" / staying.pop(choice % len(staying))).unlink()
        elif action == "pause":
            status = "inactive" if choice < 6 else "active"
            rig.do(edit.edit, ids[choice % 2], {"status": status})
        elif action == "hold":
            rig.do(enable.set_hold, choice < 4)
        elif action == "restart":
            rig.restart()
        elif action in ("end", "fail") and rig.executing:
            rig.finish(*rig.executing[choice % len(rig.executing)], error="bad" if action == "fail" else None)
        elif action == "look":
            rig.poll()
        elif action == "wait":
            rig.advance(timedelta(seconds=choice))
    return staying
