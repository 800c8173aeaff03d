from contextlib import closing

import pytest

from tests.support.live import Live
from tests.support.project import function

GATE = """
import os, time
def wait():
    open("gate.started", "w").write("\\n")
    while not os.path.exists(os.environ["GATE"]):
        time.sleep(0.01)
"""


@pytest.fixture
def live(project):
    with closing(Live(project)) as opened:
        yield opened


@pytest.fixture
def across(live, project, tmp_path, monkeypatch):
    """Runs these blocks after a first, during which `deploy` is called and the server takes its edits."""
    monkeypatch.setenv("GATE", str(gate := tmp_path / "go"))
    project.write("gate.py", GATE)

    def run(deploy, *blocks):
        if blocks:
            after = [
                block | {"upstream_blocks": block.get("upstream_blocks") or ["gate"]} for block in blocks
            ]
            project.pipeline("etl", function("gate", "gate:wait"), *after)
        run_id = live.start()
        project.wait_for_file("gate.started")
        deploy()
        live.refresh()
        gate.touch()
        return live.ended(run_id)

    return run
