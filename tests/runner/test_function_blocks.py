import os
import shutil

import pytest

from tests.support.live import last_error
from tests.support.project import function


def test_outputs_arrive_unchanged_in_the_order_of_upstream_blocks(project, live):
    project.write(
        "etl/steps.py",
        """
        from fractions import Fraction
        def one(): return [7]
        def two(): return (Fraction(1, 3), {1: None})
        def three(): pass
        def join(*inputs): print(inputs)
        """,
    )
    sources = [function(name, f"etl.steps:{name}") for name in ("one", "two", "three")]
    project.pipeline("etl", *sources, function("join", "etl.steps:join", ["two", "three", "one"]))

    assert live.printed() == "((Fraction(1, 3), {1: None}), None, [7])"


def test_a_function_gets_the_keywords_that_it_names_or_all_of_them(live):
    live.chain(
        """
        def named(size, execution_date, *, env, absent="default", interval_seconds):
            print(size, execution_date.isoformat(), env, absent, interval_seconds)
        def everything(**kwargs):
            print(kwargs["size"], kwargs["other"], kwargs["ds"], kwargs["block_uuid"])
        """,
        "named",
        "everything",
    )
    printed = live.printed(variables={"size": [1, 2], "other": None}, execution_date="2027-03-01 01:00+02:00")

    assert printed.splitlines() == [
        "[1, 2] 2027-02-28T23:00:00+00:00 prod default None",
        "[1, 2] None 2027-02-28 everything",
    ]


def test_coroutines_and_generators_are_run_to_their_end(live):
    live.chain(
        """
        async def fetch(): return 3
        def count(upto): yield from range(upto)
        def show(numbers): print(numbers)
        """,
        "fetch",
        "count",
        "show",
    )
    assert live.printed() == "[0, 1, 2]"


def test_a_failure_shows_the_users_frames_only(live):
    live.chain(
        "def first():\n    print('before')\n    1 / 0\ndef second(): print('after')", "first", "second"
    )
    run = live.run()

    assert [block.status for block in run.blocks] == ["failed", "upstream_failed"]
    assert last_error(run, "first") == "ZeroDivisionError: division by zero"
    log = live.log(run)
    assert log.startswith("before\nTraceback")
    assert [line.rpartition("/")[2] for line in log.splitlines() if "File" in line] == [
        'steps.py", line 3, in first'
    ]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def other(): pass", "AttributeError: module 'steps' has no attribute 'step'"),
        ("import absent", "ModuleNotFoundError: No module named 'absent'"),
        ("def step(:", "SyntaxError"),
        ("def step(needed): pass", "missing 1 required positional argument: 'needed'"),
        ("import sys\ndef step(): sys.exit(3)", "SystemExit: 3"),
        ("def step(): raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("def step(): raise ValueError('\\0 \\udc80' + 'x' * 10**6)", "ValueError: \\0 \\udc80xxx"),
    ],
)
def test_the_error_says_what_went_wrong(live, code, error):
    live.chain(code, "step")
    cause = last_error(live.run(), "step")

    assert error in cause
    assert len(cause) < 2100


def test_a_script_may_parse_its_arguments_and_exit_with_zero(live):
    live.chain(
        """
        import argparse, sys
        def main():
            print(argparse.ArgumentParser().parse_args())
            sys.exit(0)
        """,
        "main",
    )
    assert live.printed() == "Namespace()"


def test_an_edit_of_the_same_size_in_the_same_second_takes_effect(project, live):
    project.pipeline("etl", function("say", "steps:say"))
    project.write("steps.py", "from lib.words import WORD\ndef say(): print(WORD)")
    for word in ("one", "two"):
        os.utime(project.write("lib/words.py", f"WORD = {word!r}"), (1e9, 1e9))
        assert live.printed() == word
    assert not list(project.root.rglob("__pycache__"))


def test_a_deployment_that_swaps_a_link_takes_effect(project, live, tmp_path):
    project.settings(state_dir=str(tmp_path / "state"))
    live.chain("def say(): print(open('word').read())", "say")
    project.write("word", "old")
    live.root = tmp_path / "current"
    live.root.symlink_to(project.root)
    assert live.printed() == "old"

    (shutil.copytree(project.root, tmp_path / "release") / "word").write_text("new")
    (tmp_path / "next").symlink_to(tmp_path / "release")
    (tmp_path / "next").replace(live.root)
    assert live.printed() == "new"
