"""An import gives the same module, whatever was preloaded."""

import pytest

from tests.support.project import function
from tests.support.rig import at
from tests.support.waiting import until
from tocsin.operations.validate.validation import validate


def test_a_projects_module_is_its_own_whatever_is_preloaded(project, live):
    project.settings(preload=["csv", "email.utils"])
    live.chain("import sys\ndef look(): print('csv' in sys.modules)", "look")
    until(lambda: live.printed() == "True", "preloading")

    for file in ("csv.py", "resource.py", "email/__init__.py", "email/utils.py", "json/__init__.py"):
        project.write(file, "OWNER = 'project'")
    code = "import csv, email.utils, json, resource\ndef look(): print(*(each.OWNER for each in {}))"
    live.chain(code.format("(csv, email.utils, json, resource)"), "look")

    assert live.printed().split() == ["project"] * 4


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
