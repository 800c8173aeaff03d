"""One engine serves all of these tests. It executes locally, unless `test_on_ray` started this process."""

import os
import re

import pytest

from tests.support import waiting
from tests.support.live import Live
from tests.support.project import Project, function
from tests.support.ray_cluster import RayCluster
from tests.support.waiting import until

IS_ON_RAY = os.environ.get("TEST_EXECUTOR") == "ray"


class Bench(Live):
    """Each test has its own pipeline and module. Blocks leave word in `meeting`, outside the project."""

    name = "etl"

    def steps(self, code, *blocks, **keys):
        """A block may be just the name of a function in `code`, which then follows the block before it."""
        self.project.write(f"{self.name}.py", code)
        listed = []
        for block in blocks:
            after = [each["uuid"] for each in listed[-1:]]
            listed.append(self.step(block, after) if isinstance(block, str) else block)
        self.project.pipeline(self.name, *listed, variables={"meeting": str(self.meeting)}, **keys)

    def step(self, name, after=(), **keys):
        return function(name, f"{self.name}:{name}", after, **keys)

    def start(self, pipeline=None, **request):
        return super().start(pipeline or self.name, **request)

    def run(self, pipeline=None, **request):
        return super().run(pipeline, **request)

    def printed(self, pipeline=None, block=None, **request):
        return super().printed(pipeline, block, **request)

    def define(self, pipeline, *blocks, **keys):
        self.project.pipeline(pipeline, *blocks, **keys)
        node = self.context
        self._engine.sync.refresh(pipeline, node.clock())

    def numbers(self, file, line=0):
        """Those on a line of a file in `meeting`, once a block has written it."""
        path = self.meeting / file
        lines = until(lambda: path.exists() and path.read_text().split("\n")[line:-1], file)
        return [int(word) for word in lines[0].split()]

    def reason(self, run_id, pattern):
        return until(lambda: re.search(pattern, (run := self.get(run_id)).reason or "") and run, pattern)


@pytest.fixture(scope="session")
def cluster():
    opened = RayCluster(os.environ.get("TEST_RAY_FOLDER"))
    yield opened
    opened.close()


@pytest.fixture(scope="package")
def shared_bench(request, tmp_path_factory):
    bench = Bench(Project(tmp_path_factory.mktemp("executors") / "project"))
    bench.settings = {"max_log_bytes": 4000, "preload": []}
    with pytest.MonkeyPatch.context() as patch:
        if IS_ON_RAY:
            cluster = request.getfixturevalue("cluster")
            bench.settings |= {"executor": "ray", "ray": {"address": cluster.address, "timeout_seconds": 12}}
            patch.setattr(waiting, "PATIENCE_SECONDS", 240)  # Each of Ray's processes is slow to start.
            for name, value in cluster.environment.items():
                patch.setenv(name, value)
        bench.project.settings(**bench.settings)
        try:
            if IS_ON_RAY:
                bench.project.pipeline("early")
                bench.early = bench.get(bench.start("early"))
                if "TEST_RAY_FOLDER" not in os.environ:
                    bench.early = bench.reason(bench.early.id, "cannot be used")
                    cluster.start()
            yield bench
        finally:
            bench.close()


@pytest.fixture
def bench(shared_bench, request, tmp_path):
    shared_bench.name = re.sub(r"\W", "_", request.node.name)
    shared_bench.meeting = tmp_path
    return shared_bench
