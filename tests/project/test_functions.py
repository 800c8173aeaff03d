"""`tocsin validate` finds a block's missing function before its first run does."""

import pytest

from tests.support.commands import data
from tests.support.project import function

CODE = """
    import os
    from json import dumps as render
    raise SystemExit("validate must not import this")
    if os.name:
        def load(): ...
    class Jobs: ...
"""


@pytest.mark.parametrize(
    ("target", "told"),
    [
        ("etl.sales:load", None),
        ("etl.sales:render", None),
        ("etl.sales:Jobs.nightly", None),
        ("etl:anything", None),
        ("lazy:anything", None),
        ("time:monotonic", None),
        ("etl.sales:laod", "etl/sales.py has no function 'laod'; did you mean 'load'?"),
        ("etl.slaes:load", "there is no file etl/slaes.py; did you mean 'sales'?"),
        ("broken:load", "broken.py:2 is not valid Python: expected ':'"),
    ],
)
def test_a_function_is_looked_for_in_the_text_of_its_module(project, target, told):
    project.write("etl/sales.py", CODE)
    project.write("etl/__init__.py", "from etl.sales import *")
    project.write("lazy.py", "def __getattr__(name): ...")
    project.write("broken.py", "\n# A colon is missing.\ndef load()\n    pass")
    project.pipeline("etl", function("only", target))

    found = [(each["field"], each["message"]) for each in data(project.root, "validate")["problems"]]

    assert found == ([("blocks[0].function", told)] if told else [])
