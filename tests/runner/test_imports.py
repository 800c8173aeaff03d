"""An import gives the same module, whatever was preloaded."""

import os
import venv

import pytest

from tests.support.project import function
from tests.support.rig import at
from tests.support.waiting import until
from tocsin.operations.validate.validation import validate
from tocsin.runner import compiled


def test_a_projects_module_is_its_own_whatever_is_preloaded(project, live):
    project.settings(preload=["csv", "email.utils"])
    live.chain("import sys\ndef look(): print('csv' in sys.modules)", "look")
    until(lambda: live.printed() == "True", "preloading")

    for file in ("csv.py", "resource.py", "email/__init__.py", "email/utils.py", "json/__init__.py"):
        project.write(file, "OWNER = 'project'")
    code = "import csv, email.utils, json, resource\ndef look(): print(*(each.OWNER for each in {}))"
    live.chain(code.format("(csv, email.utils, json, resource)"), "look")

    assert live.printed().split() == ["project"] * 4


def test_a_module_is_compiled_again_only_when_its_text_has_changed(project, live):
    helper = project.write("helper.py", "WORD = 'old'")
    live.chain(
        """
        import sys
        def look():
            sys.addaudithook(lambda event, _: event == "compile" and print("compiled"))
            import helper
            print(helper.WORD)
            helper.WORD = "changed by a block"
        """,
        "look",
    )
    assert live.printed() == "compiled\nold"
    until(lambda: live.printed() == "old", "a worker that has the code")

    before = helper.stat()
    project.write("helper.py", "WORD = 'new'")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert live.printed() == "compiled\nnew"
    until(lambda: live.printed() == "new", "a worker that has the new code")


def test_the_oldest_compiled_code_makes_room_and_a_huge_file_is_not_kept(tmp_path, monkeypatch):
    for name, value in {"is_shared": True, "_kept": {}, "_MAX_SOURCE_BYTES": 100}.items():
        monkeypatch.setattr(compiled, name, value)

    def is_compiled(name, size=40):
        (tmp_path / name).write_text("#" * size)
        compiled.code_of(str(tmp_path / name))
        if new := compiled.take_new():
            compiled.keep(new)
        return bool(new)

    assert [is_compiled(name) for name in "abacba"] == [True, True, False, True, False, True]
    assert not is_compiled("huge", 101)
    assert [os.path.basename(path) for path in compiled._kept] == ["c", "a"]


def test_a_package_that_is_installed_while_the_server_runs_is_found(project, live):
    venv.create(project.root / "env", symlinks=True)
    project.settings(python="env")
    live.chain("from importlib.util import find_spec\ndef look(): print(bool(find_spec('fresh')))", "look")
    assert live.printed() == "False"

    (next(project.root.glob("env/lib/*/site-packages")) / "fresh.py").touch()

    assert live.printed() == "True"


def test_a_folder_of_data_hides_no_module(project, live):
    project.write("json/rows.json", "[]")
    live.chain("import json\ndef look(): print(json.dumps([1]))", "look")
    assert live.printed() == "[1]"


@pytest.mark.parametrize(
    ("is_mage", "hidden"),
    [
        (False, ["site/__init__.py", "time.py", "tocsin.py"]),
        (True, ["csv.py", "time.py", "tocsin.py", "yaml.py"]),
    ],
)
def test_validate_names_the_modules_that_no_import_can_reach(project, is_mage, hidden):
    for file in ("csv.py", "time.py", "tocsin.py", "yaml.py", "site/__init__.py", "steps.py", "os/rows.csv"):
        project.write(file, "def step(): pass")
    if is_mage:
        project.write("metadata.yaml", {"project_type": "standalone"})
    project.pipeline("etl", function("step", "steps:step"))

    problems = validate(project.root, at("10:00")).problems

    assert [each.file for each in problems] == hidden
    assert "`import time` gives another module, never this one; rename it" in {p.message for p in problems}
