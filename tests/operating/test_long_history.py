"""What keeps pages quick on a long history leaves their answers as they are."""

from itertools import product

import pytest

from tests.operating.test_retention import prune
from tests.support.project import webhook
from tocsin.engine import pruner
from tocsin.store.runs import run_filters, run_totals


def history(project, rig_at):
    """Two triggers and manual runs take turns, and every fourth run fails."""
    project.pipeline("etl")
    project.triggers("etl", webhook("a"), webhook("b"))
    rig = rig_at()
    for number in range(11):
        run_id = rig.call("ab"[number % 3]) if number % 3 < 2 else rig.start_run("etl")
        rig.finish(run_id, error=None if number % 4 else "broken")
    return rig


def totals(rig):
    with rig.context.db.read() as connection:
        return run_totals.of_triggers(connection, [1, 2]), run_totals.batch_end(connection, 1)


@pytest.mark.usefixtures("on_each_database")
def test_totals_survive_tallying_and_pruning_and_filters_find_the_same_runs(project, rig_at, monkeypatch):
    monkeypatch.setattr(pruner, "TALLY_BATCH", 3)
    monkeypatch.setattr(run_filters, "_SAMPLE", 2)
    rig = history(project, rig_at)
    everything = rig.runs()
    choices = {"trigger_id": [1, 99], "pipeline": ["etl"], "status": ["failed"], "origin": ["api", "manual"]}
    for values in product(*([None, *each] for each in choices.values())):
        wanted = {name: value for name, value in zip(choices, values, strict=True) if value}
        assert rig.runs(**wanted) == [run for run in everything if wanted.items() <= vars(run).items()]

    assert totals(rig) == ({1: 4, 2: 4}, 1)
    prune(rig, nodes=2)
    assert totals(rig) == ({1: 4, 2: 4}, 10)

    rig.finish(rig.call("a"))
    project.settings(retention={"max_runs": 1})
    rig.sync()
    prune(rig, nodes=2)
    assert [run.id for run in rig.runs()] == [11, 12]
    assert totals(rig) == ({1: 5, 2: 4}, 11)
