"""How long `tocsin.testing.run` takes for three blocks, alone and in a project of 200 pipelines."""

import statistics
import time

from figures import figure, milliseconds
from harness import scratch_project

from tocsin import testing

SAMPLES = 15
PYTHON = """
import tocsin

@tocsin.block
def step(before=0):
    return before + 1

@tocsin.pipeline(name="{name}")
def steps():
    step(step(step()))
"""
YAML = [
    {"uuid": f"b{n}", "function": "blocks:note", "upstream_blocks": [f"b{n - 1}"] if n else []}
    for n in range(3)
]


def seconds(root, name, **options):
    start, used = time.perf_counter(), time.process_time()
    assert testing.run(name, project=root, **options).status == "completed"
    return time.perf_counter() - start, time.process_time() - used


def report(what, samples):
    took, cpu = map(statistics.median, zip(*samples, strict=True))
    figure(
        f"`testing.run`, {what}",
        f"{milliseconds(took)}, with {milliseconds(cpu)} of the test's CPU",
        took,
        at_most=1,
        unit=" s",
    )


if __name__ == "__main__":
    for count in (2, 200):
        with scratch_project() as bench:
            for number in range(count // 2):
                bench.pipeline(f"yaml_{number}", YAML)
                bench.write(f"pipelines/python_{number}.py", PYTHON.format(name=f"python_{number}"))
            if count == 2:
                report("a process's first", [seconds(bench.root, "python_0")])
            for form, name in (("YAML", "yaml_0"), ("Python", "python_0")):
                samples = [seconds(bench.root, name) for _ in range(SAMPLES)]
                report(f"{form}, among {count} pipelines", samples)
            if count == 200:
                samples = [seconds(bench.root, "yaml_0", isolated=True) for _ in range(5)]
                report("YAML, isolated", samples)
