"""Skips and writes in random graphs: the order of the endings, and a replay, change nothing."""

from dataclasses import replace
from random import Random

from tests.support.graphs import random_graph, random_summary
from tests.support.rig import at
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Attempt, BlockStatus
from tocsin.rules.runs.progress import Progress, attempts_to_redo

NOW = at("09:00")


def play(pipeline, seed, order):
    """Each instance ends as its name decides. Gives the attempts, and what each saw as it began."""
    progress, ended, running, saw = Progress(pipeline, True), [], [], {}
    while not progress.is_done:
        if (instance := progress.next_block()) and (not running or order.random() < 0.7):
            begun = Attempt(
                run_id=1, block=instance.name, number=1, status=BlockStatus.RUNNING, started_at=NOW
            )
            saw[instance.name] = progress.writes.seen_by(instance)
            running.append(begun)
            progress.record(begun)
            continue
        begun = running.pop(order.randrange(len(running)))
        own, block = Random(f"{seed}{begun.block}"), progress.instances.by_name[begun.block].block
        summary = random_summary(own, block.dynamic) | {"state": {begun.block: "1"}, "is_final": True}
        status = BlockStatus(own.choice(["completed"] * 6 + ["skipped"] * 2 + ["failed"]))
        ended.append(replace(begun, status=status, summary=summary, finished_at=NOW))
        progress.record(ended[-1])
    return progress, ended, saw


def statuses(progress):
    return {name: each.status for name, each in progress.instances.by_name.items()}


def test_what_a_block_sees_and_how_it_ends_depend_on_the_graph_alone():
    for seed in range(150):
        pipeline = Pipeline.model_validate({"blocks": random_graph(Random(seed))})
        (live, ended, saw), (other, _, saw_too) = (play(pipeline, seed, Random(each)) for each in (1, 2))
        replayed = Progress(pipeline, True, ended)

        assert statuses(live) == statuses(other) == statuses(replayed), seed
        assert (
            saw
            == saw_too
            == {name: replayed.writes.seen_by(replayed.instances.by_name[name]) for name in saw}
        )
        assert live.writes.all().keys() == {each.block for each in ended if each.status != "failed"}
        if not any(each.status == "failed" for each in ended):
            assert (live.result, attempts_to_redo(pipeline, pipeline, ended, ())) == ("completed", set())
