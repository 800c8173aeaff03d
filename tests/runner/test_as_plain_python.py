"""The same scripts as a chain of blocks, and each under plain Python: effects and results must be equal."""

import os
import pickle
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.runner.scripts import HEADER, SCRIPTS
from tests.support.project import Project, function
from tocsin.store.runs import attempts

# What a person would write around a `main`. The result goes down a pipe of its own.
PLAIN = """
import importlib, os, sys, types
result = importlib.import_module(sys.argv.pop()).main()
if isinstance(result, types.GeneratorType):
    result = list(result)
elif isinstance(result, (types.CoroutineType, types.AsyncGeneratorType)):
    import asyncio
    async def collected(items): return [each async for each in items]
    result = asyncio.run(result if isinstance(result, types.CoroutineType) else collected(result))
os.write(0, repr(result).encode())
"""
# A block's result is made text in the block's own process, as it is above.
AS_TEXT = ("looks_around", "looks_around_again", "pickles_its_own_class")


def write_scripts(project, folder="", ending=""):
    for name, code in SCRIPTS.items():
        text = HEADER.format(name=name) + dedent(code)
        if name in AS_TEXT:
            text += "\ndef main(main=main): return repr(main())"
        project.write(f"{folder}{name}.py", text + ending)
    project.write("common.py", "seen = []")
    for name in ("csv", "resource"):
        project.write(f"{name}.py", "OWNER = 'the project'")


def make_effects(folder):
    for name in SCRIPTS:
        (folder / name).mkdir(parents=True)
    return str(folder)


def outcome(folder, has_completed, printed, result):
    files = {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")
    }
    return {"files": files} | ({"printed": printed, "result": result} if has_completed else {"failed": True})


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    project = Project(folder / "project")
    project.settings()
    write_scripts(project)
    environment = os.environ | {"EFFECTS": make_effects(folder / "effects")}
    found = {}
    for name in SCRIPTS:
        reader, writer = os.pipe()
        with open(reader) as result, open(writer, "w") as their_end:
            done = subprocess.run(
                [sys.executable, "-c", PLAIN, name],
                cwd=project.root,
                env=environment,
                stdin=their_end,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
            their_end.close()
            text = result.read() or "None"
        found[name] = outcome(folder / "effects" / name, not done.returncode, done.stdout, text)
    return found


@pytest.mark.parametrize(
    ("kind", "start_method"), [("function", "fork"), ("function", "spawn"), ("mage", "fork")]
)
def test_scripts_do_in_a_chain_what_they_do_alone(
    project, live, plain, tmp_path, monkeypatch, kind, start_method
):
    monkeypatch.setenv("EFFECTS", make_effects(tmp_path / "effects"))
    project.settings(start_method=start_method)
    names = list(SCRIPTS)
    blocks = [
        function(name, f"{name}:main", names[:index][-1:], run_if="ALL_DONE")
        for index, name in enumerate(names)
    ]
    if kind == "mage":
        write_scripts(project, "custom/", "\n@custom\ndef block(): return main()")
        blocks = [each | {"function": None, "type": "custom"} for each in blocks]
    else:
        write_scripts(project, ending="\ndef block(): return main()")
        blocks = [each | {"function": f"{each['uuid']}:block"} for each in blocks]
    project.pipeline("etl", *blocks)

    run = live.run()

    with live.context.db.read() as connection:
        tried = attempts.of_run(connection, run.id)
    found = {
        each.block: outcome(
            tmp_path / "effects" / each.block,
            each.status == "completed",
            live.log_bytes(run, each.block),
            each.output and repr(pickle.loads(each.output)),
        )
        for each in tried
    }
    assert {name: (found[name], plain[name]) for name in SCRIPTS if found[name] != plain[name]} == {}
    assert sum("failed" in each for each in plain.values()) == 5
