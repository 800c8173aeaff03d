"""One engine and one index serve these tests."""

import itertools
import os

import pytest

from tests.support.live import Live, last_error
from tests.support.project import Project, command
from tests.support.wheels import Index


@pytest.fixture(scope="package")
def index(tmp_path_factory):
    opened = Index(tmp_path_factory.mktemp("index"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("UV_")]:
            patch.delenv(name)
        for name, value in opened.variables.items():
            patch.setenv(name, value)
        patch.setenv("UV_SYSTEM_PYTHON", "1")  # As in many images. It must not send a build elsewhere.
        yield opened
    opened.close()


@pytest.fixture(scope="package")
def live(index, tmp_path_factory):
    opened = Live(Project(tmp_path_factory.mktemp("environments") / "project"))
    opened.project.settings(max_memory="1000MiB", destinations={"ops": "json://127.0.0.1/${OPS_HOOK_TOKEN}"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPS_HOOK_TOKEN", "t0ken-of-the-alerts")
        patch.setenv("WAREHOUSE_DSN", "postgres://me:pa55-of-the-warehouse@db/x")
        yield opened
        opened.close()


@pytest.fixture(scope="package")
def error_of(live):
    """That of a command, in a pipeline with these keys."""
    numbers = itertools.count()

    def run(**keys):
        live.project.pipeline(name := f"failing_{next(numbers)}", command("only", "true"), **keys)
        return last_error(live.run(name), "only")

    return run
