"""Random pipelines that use every way in which one block can bear on another."""

from tests.support.answers import items
from tests.support.project import command
from tocsin.model.pipeline import RunIf

ROLES = [{}, {"check_every": 1}, {"dynamic": True}, {"dynamic": True}, {"reduce_output": True}]


def random_graph(random):
    blocks, callbacks = [], []
    run_ifs = random.choice([["ALL_SUCCESS"], list(map(str, RunIf))])

    def some(chance):
        return [block["uuid"] for block in blocks if random.random() < chance]

    for name in "abcdef"[: random.randint(2, 6)]:
        role = random.choice(ROLES)
        keys = {
            "run_if": random.choice(run_ifs),
            "retry_config": {"retries": random.randint(0, 1), "delay": 1},
            "when": {other: random.random() < 0.7 for other in some(0.1)},
            "conditions": some(0.1),
            "reads": some(0.1),
        }
        blocks.append(command(name, "true", some(0.5), **keys, **role))
        if random.random() < 0.2:
            callbacks.append(command(f"after_{name}", "true", watches=name))
    return blocks + callbacks


def random_summary(random, is_dynamic):
    return {"outcome": random.random() < 0.7} | (
        {"items": items(*range(random.randint(0, 3)))} if is_dynamic else {}
    )
