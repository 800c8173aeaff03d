"""What a run's progress owes on any graph: a replay gives the same state, at a cost linear in its size."""

import sys
from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from tests.support.answers import items
from tests.support.graphs import random_graph, random_summary
from tests.support.project import command
from tests.support.rig import at
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Attempt, BlockStatus
from tocsin.rules.runs import instances
from tocsin.rules.runs.progress import Progress, attempts_to_redo

NOW = at("09:00")
ENDINGS = [BlockStatus.COMPLETED] * 8 + [BlockStatus.FAILED, BlockStatus.INTERRUPTED]


def begin(progress, instance):
    number = progress.next_number(instance.name)
    attempt = Attempt(
        run_id=1, block=instance.name, number=number, status=BlockStatus.RUNNING, started_at=NOW
    )
    progress.record(attempt)
    return attempt


def state(progress):
    each = progress.instances.by_name.values()
    found = {one.name: (one.status, progress.is_ready(one), progress.pauses.get(one.name)) for one in each}
    return found, progress.is_done, progress.result, sorted(progress.causes)


def test_replaying_the_attempts_gives_the_live_state_at_every_step(monkeypatch):
    monkeypatch.setattr(instances, "MAX_ITEMS", 4)
    seen = set()
    for seed in range(300):
        random = Random(seed)
        pipeline = Pipeline.model_validate({"blocks": random_graph(random)})
        progress, stored, running = Progress(pipeline, True), {}, []
        while not progress.is_done:
            progress.end_pauses(NOW)
            if (instance := progress.next_block()) and (not running or random.random() < 0.7):
                running.append(attempt := begin(progress, instance))
            else:
                attempt = running.pop(random.randrange(len(running)))
                block = progress.instances.by_name[attempt.block].block
                summary = random_summary(random, block.dynamic) | (
                    {"outcome": True} if block.check_every else {}
                )
                progress.record(attempt := replace(attempt, status=random.choice(ENDINGS), summary=summary))
            stored[attempt.block, attempt.number] = attempt
            replayed = Progress(pipeline, True, stored.values())
            for each in (progress, replayed):
                each.end_pauses(NOW + timedelta(days=1))
            assert state(replayed) == state(progress), seed

        assert all(map(progress.instances.has_ended, pipeline.by_name)), seed
        for name in pipeline.by_name:
            indexes = [each.place.index for each in progress.instances.of_block(name) if each.latest]
            assert len(set(indexes)) == len(indexes), seed
        seen |= {each.status for each in progress.instances.by_name.values()}
        seen |= {"limit" for cause in progress.causes if "multiply" in cause}
        if all(each.status is not BlockStatus.FAILED for each in progress.instances.by_name.values()):
            assert attempts_to_redo(pipeline, pipeline, stored.values(), ()) == set(), seed
    assert seen == {"completed", "failed", "upstream_failed", "excluded", "condition_failed", "limit"}


def chain(size):
    return [command(f"b{n}", "x", [f"b{n - 1}"] if n else []) for n in range(size)]


def star(size):
    return [
        *(command(f"b{n}", "x") for n in range(size)),
        command("end", "x", [f"b{n}" for n in range(size)]),
    ]


def fan(_):
    return [
        command("list", "x", dynamic=True),
        command("each", "x", ["list"], reduce_output=True),
        command("tell", "x", watches="each"),
        command("sum", "x", ["each"]),
    ]


def lines_to_run_and_retry(shape, size):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        pipeline = Pipeline.model_validate({"blocks": shape(size)})
        progress, stored = Progress(pipeline, False), []
        while instance := progress.next_block():
            summary = {"items": items(*range(size))} if instance.block.dynamic else None
            stored.append(replace(begin(progress, instance), status=BlockStatus.COMPLETED, summary=summary))
            progress.record(stored[-1])
        assert Progress(pipeline, False, stored).is_done
        assert not attempts_to_redo(pipeline, pipeline, stored, ())
    finally:
        sys.settrace(outer)
    return count


@pytest.mark.parametrize("shape", [chain, star, fan])
def test_ten_times_the_blocks_or_items_cost_ten_times_the_work(shape):
    lines_to_run_and_retry(shape, 1)
    assert lines_to_run_and_retry(shape, 500) < 10.2 * lines_to_run_and_retry(shape, 50)
