"""Many pipelines: the time to load them, to pick up one edit, and the cost of watching their files.

Usage: python benchmarks/loading.py [--pipelines 1000] [--python-files 200] [--idle-seconds 5]
"""

import argparse
import time

import yaml
from figures import figure
from harness import scratch_project, until
from measuring import cpu_seconds

from tocsin.core.context import Context, utc_now
from tocsin.engine.loader.loader import ProjectSync
from tocsin.project.settings import require_settings
from tocsin.store import pipelines

STEPS = {"extract": "data_loader", "clean": "transformer", "load": "data_exporter"}
AFTER = dict(zip(STEPS, [[], ["extract"], ["clean"]], strict=True))


def write(bench, file, content):
    bench.write(file, yaml.dump(content, Dumper=yaml.CSafeDumper))


def mage_project(bench, count):
    """Each of these writes a project, and returns a function that edits its first pipeline."""

    def pipeline(number, description):
        blocks = [
            {"uuid": name, "type": kind, "upstream_blocks": AFTER[name]} for name, kind in STEPS.items()
        ]
        write(bench, f"pipelines/p{number}/metadata.yaml", {"description": description, "blocks": blocks})

    bench.write("metadata.yaml", "")
    for name, kind in STEPS.items():
        bench.write(f"{kind}s/{name}.py", f"@{kind}\ndef {name}(*inputs):\n    pass\n")
    for number in range(count):
        pipeline(number, "first")
        trigger = {"name": "daily", "schedule_interval": f"{number % 60} 6 * * *", "status": "active"}
        write(bench, f"pipelines/p{number}/triggers.yaml", {"triggers": [trigger]})
    return lambda: pipeline(0, "edited")


PYTHON_FILE = """import tocsin

from steps import SHOP


@tocsin.block(retries=2)
def extract(ds, region):
    return [SHOP, ds, region]


@tocsin.block
def clean(rows):
    return rows


@tocsin.block
def load(rows):
    print(rows)


@tocsin.pipeline(schedule="{minute} 6 * * *", description="{description}")
def p{number}(region: str = "eu"):
    load(clean(extract()))
"""


def python_project(bench, count):
    def pipeline(number, description):
        text = PYTHON_FILE.format(number=number, minute=number % 60, description=description)
        bench.write(f"pipelines/p{number}.py", text)

    bench.write("steps.py", "SHOP = 'oslo'")
    for number in range(count):
        pipeline(number, "first")
    return lambda: pipeline(0, "edited")


def job(number, description):
    tasks = [
        {
            "task_key": name,
            "depends_on": [{"task_key": each} for each in AFTER[name]],
            "spark_python_task": {"python_file": "../step.py", "parameters": ["{{job.parameters.catalog}}"]},
        }
        for name in STEPS
    ]
    return {
        "description": description,
        "schedule": {"quartz_cron_expression": f"0 {number % 60} 6 * * ?", "timezone_id": "UTC"},
        "parameters": [{"name": "catalog", "default": "${var.catalog}"}],
        "tasks": tasks,
    }


def bundle(bench, count, per_file):
    def part(first, description):
        numbers = range(first, min(first + per_file, count))
        jobs = {f"p{number}": job(number, description if number == 0 else "first") for number in numbers}
        write(bench, f"resources/{first}.yml", {"resources": {"jobs": jobs}})

    bench.write("step.py", "")
    write(
        bench, "databricks.yml", {"include": ["resources/*.yml"], "variables": {"catalog": {"default": "a"}}}
    )
    for first in range(0, count, per_file):
        part(first, "first")
    return lambda: part(0, "edited")


def load_seconds(bench, count):
    """Into an empty database, without the server's own start."""
    node = Context(
        bench.root, require_settings(bench.root, {"state_dir": "loading"}), {"state_dir": "loading"}
    )
    start = time.monotonic()
    ProjectSync(node).load_all(utc_now())
    measured = time.monotonic() - start
    with node.db.read() as connection:
        assert len(pipelines.names(connection)) == count
    node.close()
    return measured


def measure(label, make, count, idle_seconds):
    with scratch_project() as bench:
        edit = make(bench, count)
        load = load_seconds(bench, count)
        start = time.monotonic()
        with bench.serving() as server:
            ready = time.monotonic() - start
            assert not any(each["error"] for each in bench.items("/pipelines"))
            time.sleep(2)
            before = cpu_seconds(server.pid)
            time.sleep(idle_seconds)
            idle = (cpu_seconds(server.pid) - before) / idle_seconds
            edit()
            start = time.monotonic()
            until(lambda: bench.http.get("/pipelines/p0").json()["description"] == "edited")
            edited = time.monotonic() - start
    also = f"a server is ready in {ready:.1f} s, shows an edit in {edited:.1f} s, and idles at {idle:.1%}"
    figure(f"Loading {count:,} pipelines: {label}", f"{load:.1f} s; {also}", load, at_most=5, unit=" s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=1000)
    parser.add_argument("--idle-seconds", type=float, default=5)
    parser.add_argument("--python-files", type=int, default=200)
    options = parser.parse_args()
    if options.python_files:
        measure("a Python file each", python_project, options.python_files, options.idle_seconds)
    for label, make in {
        "Mage project": mage_project,
        "bundle, a file a job": lambda bench, count: bundle(bench, count, 1),
        "bundle, all in one file": lambda bench, count: bundle(bench, count, count),
    }.items():
        if options.pipelines:
            measure(label, make, options.pipelines, options.idle_seconds)


if __name__ == "__main__":
    main()
