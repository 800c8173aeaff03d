"""A server's engine inside the test's process: real blocks in real processes, and no HTTP."""

from tests.support.project import function
from tests.support.waiting import until
from tocsin.core.context import Context
from tocsin.engine.engine import Engine
from tocsin.model.requests import RetryRequest, RunRequest
from tocsin.operations import runs as run_operations
from tocsin.project.settings import require_settings
from tocsin.queries import build
from tocsin.store.runs import attempts, runs


class Live:
    """It starts with the first run, so a test can write its settings first."""

    def __init__(self, project):
        self.project = project
        self.root = project.root
        self._engine = None

    @property
    def context(self):
        if self._engine is None:
            self._engine = Engine(Context(self.root, require_settings(self.root, {})))
            self._engine.start()
        return self._engine.context

    @property
    def executor(self):
        return self._engine._executor

    def refresh(self, pipeline="etl"):
        """As a request does."""
        now = self.context.clock()
        self._engine.sync.refresh(pipeline, now)

    def start(self, pipeline="etl", **request):
        self.refresh(pipeline)
        return run_operations.start_manual(self.context, RunRequest(pipeline=pipeline, **request)).id

    def get(self, run_id):
        with self.context.db.read() as connection:
            return build.run_detail(connection, runs.get(connection, run_id))

    def ended(self, run_id):
        return until(lambda: (run := self.get(run_id)).status.ended and run, f"run {run_id}'s end")

    def run(self, pipeline="etl", **request):
        return self.ended(self.start(pipeline, **request))

    def retry(self, run, **request):
        self.refresh(run.pipeline)
        return self.ended(run_operations.retry(self.context, run.id, RetryRequest(**request)).id)

    def log_bytes(self, run, block=None):
        with self.context.db.read() as connection:
            tried = attempts.of_run(connection, run.id)
        return b"".join(
            self.context.files.read_log(each, 0, 2**26) for each in tried if block in (None, each.block)
        )

    def log(self, run, block=None):
        return self.log_bytes(run, block).decode()

    def printed(self, pipeline="etl", block=None, **request):
        """What a run that completes prints."""
        run = self.run(pipeline, **request)
        assert run.status == "completed", f"{run.reason}\n{self.log(run)}"
        return self.log(run, block).strip()

    def chain(self, code, *names):
        """Make the pipeline `etl`: these functions of `code`, one after the other."""
        self.project.write("steps.py", code)
        self.project.pipeline(
            "etl", *(function(name, f"steps:{name}", names[:index][-1:]) for index, name in enumerate(names))
        )

    def close(self):
        if self._engine:
            self._engine.close()
            self._engine.context.close()
            self._engine = None


def last_error(run, block):
    return next(each for each in run.blocks if each.name == block).attempts[-1].error
