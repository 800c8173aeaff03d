"""Which value each parameter of a function gets."""

import pytest

from tests.support.live import last_error
from tests.support.project import command, function, webhook
from tests.support.rig import at
from tocsin.operations.validate.validation import validate

SOURCES = "def orders(): return 'ORDERS'\ndef shops(): return 'SHOPS'\n"
BINDINGS = {
    "region": {"region": "eu"},
    "region, rows": {"region": "eu", "rows": "ORDERS"},
    "ds, rows, more": {"ds": "2027-01-31", "rows": "ORDERS", "more": "SHOPS"},
    "env, rows": {"env": "prod", "rows": "ORDERS"},
    "shops, orders": {"shops": "SHOPS", "orders": "ORDERS"},
    "rows, orders": {"rows": "SHOPS", "orders": "ORDERS"},
    "*, shops": {"shops": "SHOPS"},
    "region, /, *rest": {"region": "eu", "rest": ("ORDERS", "SHOPS")},
    "asked": {"asked": "ORDERS"},
    "a, b, asked": {"a": "ORDERS", "b": "SHOPS", "asked": "by the caller"},
    "a, b, c=1, region=2, /": {"a": "ORDERS", "b": "SHOPS", "c": 1, "region": "eu"},
    "tier, rows": {"tier": "gold", "rows": "ORDERS"},
    "unset='default', *rest": {"unset": "default", "rest": ("ORDERS", "SHOPS")},
}


def define(project, *signatures, **keys):
    code = "".join(f"def f{number}({each}): print(locals())\n" for number, each in enumerate(signatures))
    project.write("steps.py", SOURCES + code)
    takers = [
        function(each, f"steps:f{number}", ["orders", "shops"]) for number, each in enumerate(signatures)
    ]
    sources = [function(name, f"steps:{name}") for name in ("orders", "shops")]
    project.pipeline("etl", *sources, *takers, **keys)


def test_names_come_first_and_outputs_fill_the_rest(project, live):
    define(project, *BINDINGS, variables={"region": "us"})
    project.triggers("etl", webhook(variables={"tier": "silver", "unset": 1}))
    asked = {"region": "eu", "tier": "gold"} | dict.fromkeys(("asked", "rows", "shops"), "by the caller")
    run = live.run(variables=asked, execution_date="2027-01-31")

    assert run.status == "completed", run.reason
    assert {each: eval(live.log(run, each)) for each in BINDINGS} == BINDINGS


def test_a_declared_variable_without_a_value_is_not_filled_with_an_output(project, live):
    define(project, "tier")
    project.triggers("etl", webhook(variables={"tier": "silver"}))
    assert "missing 1 required positional argument: 'tier'" in last_error(live.run(), "tier")


def test_a_trigger_that_goes_on_from_a_broken_file_still_declares_its_variables(project, rig_at):
    define(project, "tier")
    project.triggers("etl", webhook(variables={"tier": "silver"}))
    rig = rig_at()
    project.write("pipelines/etl/triggers.yaml", "triggers: [")
    rig.sync()
    assert "tier" in rig.job(rig.call(), "orders")["declared"]


def test_a_block_that_runs_a_pipeline_declares_its_variables(project, live):
    define(project, "tier, rows")
    project.pipeline("parent", {"uuid": "call", "run_pipeline": "etl", "variables": {"tier": "gold"}})
    child = live.get(live.run("parent").id + 1)
    assert eval(live.log(child)) == {"tier": "gold", "rows": "ORDERS"}


def test_validate_reports_a_name_that_could_be_two_things(project):
    project.write("steps.py", "def load(region, tier, event, rows): pass")
    sources = ["region", "tier", "event", "rows", "unnamed"]
    blocks = [command(name, "true") for name in sources]
    project.pipeline(
        "etl", *blocks, function("load", "steps:load", sources), variables={"region": 1, "unnamed": 1}
    )
    project.triggers("etl", webhook(variables={"tier": 1}))

    assert [each.message for each in validate(project.root, at("10:00")).problems] == [
        f"the parameter '{name}' gets the {kind}, not that block's output; rename one of them"
        for name, kind in (("region", "variable"), ("tier", "variable"), ("event", "built-in value"))
    ]


@pytest.mark.parametrize(
    ("signature", "displaced"),
    [
        ("region", ("region", "variable", "orders")),
        ("region, rows", ("region", "variable", "shops")),
        ("shops, tier", ("tier", "variable", "orders")),
        ("ds, orders", ("ds", "built-in value", "shops")),
        *((each, None) for each in ("region, a, b", "region, *rest", "*, region", "rows", "shops, ds, a")),
    ],
)
def test_validate_reports_a_variable_that_displaces_an_output(project, signature, displaced):
    define(project, signature, variables={"region": "eu"})
    project.pipeline("parent", {"uuid": "call", "run_pipeline": "etl", "variables": {"tier": "gold"}})
    wording = "the parameter '{}' gets the {}, and none gets the output of '{}'"

    said = [each.message.partition(";")[0] for each in validate(project.root, at("10:00")).problems]
    assert said == ([wording.format(*displaced)] if displaced else [])


def test_a_variable_displaces_nothing_after_blocks_that_return_nothing(project):
    project.write("steps.py", "def clean():\n  def inner(): return 1\n  return\ndef load(region): pass")
    before = command("copy", "true"), function("clean", "steps:clean")
    project.pipeline(
        "etl", *before, function("load", "steps:load", ["copy", "clean"]), variables={"region": 1}
    )
    assert validate(project.root, at("10:00")).problems == []


@pytest.mark.parametrize(("variables", "seen"), [({}, "dev dev prod"), ({"env": "test"}, "test test test")])
def test_env_defaults_to_the_servers_outside_mage_blocks(project, live, monkeypatch, variables, seen):
    monkeypatch.setenv("ENV", "dev")
    project.write("steps.py", "def show(env='unset'): print(env)")
    project.write("custom/mage.py", "@custom\ndef show(**kwargs): print(kwargs['env'])")
    project.pipeline(
        "etl",
        function("function", "steps:show"),
        command("command", "echo $TOCSIN_VAR_env", ["function"]),
        {"uuid": "mage", "upstream_blocks": ["command"]},
    )
    assert live.printed(variables=variables).split() == seen.split()
