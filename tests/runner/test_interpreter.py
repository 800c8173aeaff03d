import sys
import venv

import psutil
import pytest

from tests.support.live import last_error
from tests.support.project import command, function
from tests.support.waiting import until


@pytest.fixture
def packages(project, monkeypatch):
    """The site-packages folder of a bare virtual environment, `env` in the project."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(project.root / "env", symlinks=True)
    return next(project.root.glob("env/lib/*/site-packages"))


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_user_code_runs_in_its_own_interpreter_without_our_dependencies(
    project, live, packages, start_method
):
    (packages / "pydantic.py").write_text("VERSION = 'their own'")
    project.settings(python="env", start_method=start_method)
    project.write(
        "steps.py",
        """
        import importlib.util, pydantic
        from tocsin import run_pipeline
        def look():
            print(pydantic.VERSION, importlib.util.find_spec("sqlalchemy"), run_pipeline("child").status)
        """,
    )
    project.pipeline("child")
    project.pipeline("etl", function("look", "steps:look"), command("which", "command -v python", ["look"]))

    assert live.printed().splitlines() == ["their own None completed", f"{project.root}/env/bin/python"]


def test_a_new_python_setting_takes_effect_without_a_restart(project, live, packages):
    live.chain("import sys\ndef which(): print(sys.prefix)", "which")
    assert live.printed() == sys.prefix

    project.settings(python="env/bin/python")
    until(lambda: live.context.settings.python, "the setting is read")
    assert live.printed() == str(project.root / "env")


def test_a_program_that_is_no_python_fails_the_run_and_is_named(project, live):
    project.write("broken", "#!/bin/sh\nexit 9\n").chmod(0o755)
    project.settings(python="./broken")
    project.pipeline("etl")
    assert last_error(live.run(), "only") == f"the fork-server ({project.root}/broken) exited with code 9"


def test_a_fork_server_that_is_killed_while_it_starts_only_interrupts_its_blocks(project, live):
    waits = "echo $$ > starting; until [ -e go ]; do sleep 0.02; done"
    project.write("slow", f'#!/bin/sh\n{waits}\nexec {sys.executable} "$@"\n').chmod(0o755)
    project.settings(python="./slow")
    project.pipeline("etl")
    run_id = live.start()
    until(lambda: live.get(run_id).blocks[0].attempts, "the block's attempt")

    psutil.Process(int(project.wait_for_file("starting"))).kill()
    project.write("go", "")

    [block] = live.ended(run_id).blocks
    assert [each.status for each in block.attempts] == ["interrupted", "completed"]


def test_a_library_that_runs_use_gets_preloaded(live):
    live.chain(
        """
        import os, sys
        def draw():
            was_loaded = "numpy" in sys.modules
            import numpy
            print(was_loaded, os.getppid())
        """,
        "draw",
    )
    was_loaded, first_fork_server = live.printed().split()
    assert was_loaded == "False"

    until(lambda: not psutil.pid_exists(int(first_fork_server)), "a successor takes over")
    assert live.printed().startswith("True")


def test_preloaded_generators_are_seeded_anew_for_each_run(project, live):
    project.settings(preload=["numpy.random", "random", "not_installed"])
    live.chain(
        """
        import sys
        def draw():
            if "numpy.random" in sys.modules:
                print(sys.modules["numpy.random"].random(), sys.modules["random"].random())
        """,
        "draw",
    )
    draws = [*until(live.printed, "preloading").split(), *live.printed().split()]
    assert len(set(draws)) == 4


def test_an_upgraded_library_is_not_served_from_memory(project, live, packages):
    (packages / "library.py").write_text("import os\nVERSION, LOADED_BY = 1, os.getpid()")
    project.settings(python="env", preload="library")
    live.chain(
        "import library, os\ndef show(): print(library.VERSION, library.LOADED_BY != os.getpid())", "show"
    )
    until(lambda: live.printed() == "1 True", "preloading")

    (packages / "library.py").write_text("import os\nVERSION, LOADED_BY = 22, os.getpid()")
    assert live.printed().startswith("22 ")
