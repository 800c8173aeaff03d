"""From a file to the model, in this process."""

import pickle
import sys
from textwrap import dedent

import pytest

import tocsin
from tocsin.model.settings import Settings
from tocsin.project.folder_source import open_source
from tocsin.project.python.files import PythonFiles

BLOCKS = """\
import datetime as dt, enum, typing, tocsin
@tocsin.block
def extract(): ...
@tocsin.block
def load(rows=None, table=None): ...
"""


@pytest.fixture
def read(project, monkeypatch):
    monkeypatch.syspath_prepend(project.root)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def definition(text, name="etl"):
        project.write("pipelines/etl.py", BLOCKS + dedent(text).lstrip("\n"))
        settings = Settings(pools={"crm": 1})
        files = PythonFiles(project.root, lambda: settings, in_process=True)
        return open_source(project.root, lambda: settings, files).read(name)

    yield definition
    for name in [name for name in sys.modules if name.partition(".")[0] == "pipelines"]:
        del sys.modules[name]


def body(*lines, keys="", parameters=""):
    return f"@tocsin.pipeline({keys})\ndef etl({parameters}):\n" + "".join(f"    {line}\n" for line in lines)


def graph_of(definition):
    assert definition.metadata.problems == []
    blocks = (each.written() for each in definition.metadata.pipeline.blocks)
    return {each.pop("uuid"): {key: each[key] for key in each if key != "runner"} for each in blocks}


def test_decorated_functions_are_plain_functions():
    assert add(1, 2) == add.with_options(retries=1)(1, b=2) == summing(1) == 3
    assert add.map([1, 2], b=10) == add.map([1, 2], a=10) == [11, 12]
    assert pickle.loads(pickle.dumps(add)) is add
    assert (add.__name__, add.__doc__) == ("add", "Adds.")


@tocsin.block(retries=2)
def add(a, b):
    """Adds."""
    return a + b


@tocsin.pipeline
def summing(a: int):
    return add(a, 2)


def test_keys_and_relations_reach_the_model(read):
    definition = read("""
        @tocsin.block(retries=2, retry_on=[OSError, 75], timeout=dt.timedelta(minutes=2), pool="crm")
        def is_full(): ...
        @tocsin.pipeline(tags="gold", concurrency_config={"block_run_limit": 2})
        def etl():
            '''The orders.'''
            full, rows = is_full.with_options(retry_config={"delay": 1})(), extract()
            both = [load.with_options(when=full)(rows, "all")]
            both += [load.with_options(when={full: False})(rows, "new")]
            built = tocsin.command(["dbt", "build"], rows, run_if="ALL_DONE", conditions=full)
            both >> built >> tocsin.child("report", {"day": dt.date(2027, 1, 2)}, wait=False)
            extract.with_options(name="tell", watches=built, run_on="failed")()
    """)

    assert graph_of(definition) == {
        "is_full": {
            "timeout": 120,
            "pool": "crm",
            "retry_config": {"retries": 2, "retry_on": ["OSError", 75], "delay": 1},
        },
        "extract": {},
        "load_all": {"upstream_blocks": ["extract"], "when": {"is_full": True}},
        "load_new": {"upstream_blocks": ["extract"], "when": {"is_full": False}},
        "dbt": {
            "command": ["dbt", "build"],
            "upstream_blocks": ["extract", "load_all", "load_new"],
            "run_if": "ALL_DONE",
            "conditions": ["is_full"],
        },
        "report": {
            "run_pipeline": "report",
            "variables": {"day": "2027-01-02"},
            "wait": False,
            "upstream_blocks": ["dbt"],
        },
        "tell": {"watches": "dbt", "run_on": ["failed"]},
    }
    pipeline = definition.metadata.pipeline
    assert (pipeline.description, pipeline.tags) == ("The orders.", ("gold",))
    assert pipeline.concurrency_config.block_run_limit == 2


def test_a_map_is_a_dynamic_block_and_a_reduction(read):
    assert graph_of(read(body("load.with_options(name='total')(load.map(extract()))"))) == {
        "extract": {"dynamic": True},
        "load": {"upstream_blocks": ["extract"], "reduce_output": True},
        "total": {"upstream_blocks": ["load"]},
    }


def test_calls_are_named_by_what_tells_them_apart_and_never_by_a_secret(read, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "hunter2hunter2")
    lines = ["load(1, 'hunter2hunter2')", "load(1, 'other')", "extract()", "extract()"]

    assert list(graph_of(read(body(*lines)))) == ["load", "load_2", "extract", "extract_2"]


def test_every_kind_of_trigger(read):
    definition = read("""
        @tocsin.pipeline
        def first(): extract()
        @tocsin.pipeline(schedule="0 6 * * 1-5", timezone="Europe/Oslo", triggers=[
            tocsin.trigger("often", schedule=dt.timedelta(minutes=90), status="inactive"),
            tocsin.trigger("q", schedule={"quartz_cron_expression": "0 0 6 * * ?", "timezone_id": "UTC"}),
            tocsin.trigger("hook", schedule_type="api"),
            tocsin.trigger("files", file_arrival={"url": "landing/"}),
            tocsin.trigger("table", table_update={"table_names": "a.b.c"}),
            tocsin.trigger("after", run_after=first),
            tocsin.trigger("either", when={"any": [{"run_after": first}, {"table_update": "a.b.c"}]}),
            tocsin.trigger("waits", schedule="@daily", when={"table_update": "a.b.c"}, deadline=dt.time(8),
                           fresh_within=dt.timedelta(hours=12), start_time=dt.date(2027, 1, 1)),
        ])
        def etl(): extract()
    """)

    assert definition.triggers.problems == []
    found = {name: each.definition for name, each in definition.triggers.entries.items()}
    assert [each.type for each in found.values()] == [
        *("schedule", "schedule", "schedule", "api", "file_arrival", "table_update"),
        *("run_after", "conditions", "schedule"),
    ]
    assert [name for name, each in found.items() if not each.starts_active] == ["often"]
    assert (found["etl"].zone, found["q"].zone) == ("Europe/Oslo", "UTC")
    assert (found["often"].frequency, found["after"].run_after.pipelines) == ("every 90 minutes", ("first",))


def test_annotations_and_defaults_are_the_parameters(read):
    definition = read("""
        class Tier(enum.Enum):
            GOLD = "gold"
        @tocsin.pipeline(timezone="Europe/Oslo", parameters={"limit": {"minimum": 1}})
        def etl(table: str, limit: "int | None" = 5, share=0.5, full=False, tier: Tier = Tier.GOLD,
                region: typing.Literal["eu", "us"] = None, days: list[dt.date] = [dt.date(2027, 1, 2)],
                sizes: typing.Annotated[dict[str, int], "By shop"] = {}, since=dt.datetime(2027, 1, 2)):
            extract()
    """)

    assert definition.metadata.pipeline.parameters == {
        "table": {"type": "string"},
        "limit": {"type": ["integer", "null"], "default": 5, "minimum": 1},
        "share": {"type": "number", "default": 0.5},
        "full": {"type": "boolean", "default": False},
        "tier": {"enum": ["gold"], "default": "gold"},
        "region": {"enum": ["eu", "us", None], "default": None},
        "days": {"type": "array", "items": {"type": "string", "format": "date"}, "default": ["2027-01-02"]},
        "sizes": {
            "type": "object",
            "additionalProperties": {"type": "integer"},
            "description": "By shop",
            "default": {},
        },
        "since": {"type": "string", "format": "date-time", "default": "2027-01-02T00:00:00+01:00"},
    }


MISTAKES = [
    (body("load()", keys="timezone='Mars/Base'"), 6, "Mars/Base"),
    (body("if extract(): load()"), 8, "write `load.with_options(when=extract())(...)`"),
    (body("for row in extract(): load(row)"), 8, "write `load.map(extract())`"),
    (body("load(extract() + 1)"), 8, "the result of extract has no value yet"),
    (body("load(extract().rows)"), 8, "Pass it to a block"),
    (body("load(f'raw_{region}')", parameters="region='eu'"), 8, "the parameter 'region' has no value yet"),
    (body("if region == 'eu': load()", parameters="region='eu'"), 8, "with_options(when={region: value})"),
    (body("tocsin.command(['echo', extract()])"), 8, "`command` is fixed before any run"),
    (body("load(extract)"), 8, "the block extract itself; call it"),
    (body("load(tabel='a')"), 8, "unexpected keyword argument 'tabel'"),
    (body("load.map(extract(), 'eu')"), 8, "pass a constant by keyword"),
    (body("load.map([1], [2])"), 8, "write load.product(a, b)"),
    (body("load.with_options(after=extract)()"), 8, "after takes what a block's call returned"),
    (body("load.with_options(when=True)()"), 8, "when takes a block's result"),
    (body("rows = extract()", "tocsin.block(lambda: rows)()"), 9, "pass it as an argument"),
    (body("tocsin.block(lambda regoin: 1)()", parameters="region='eu'"), 8, "did you mean 'region'?"),
    (body("tocsin.run_pipeline('other')"), 8, "write tocsin.child(...)"),
    (body("load.with_options(retrys=1)()"), 8, "unknown key 'retrys'; did you mean 'retries'?"),
    (body("load.with_options(", "  pool='crn')()"), 9, "load.pool: no pool is named 'crn'"),
    (body("load.with_options(retry_config={", "'zebra': 1})()"), 9, "load.retry_config.zebra: unknown key"),
    (body("load()", keys="catchup=False"), 6, "write catch_up in tocsin.trigger(..., settings={...})"),
    (
        body("load()", keys="triggers=[tocsin.trigger(schedule='@daily', settings={'x': 1})]"),
        6,
        "unknown key",
    ),
    (
        body("load()", keys="schedule='@daily', triggers=[tocsin.trigger(schedule='@hourly')]"),
        6,
        "two triggers",
    ),
    (body("load()", keys="\nschedule='61 * * * *'"), 7, "etl.schedule_interval"),
    (body("load()", parameters="limit: int = 'ten'"), 6, "parameters.limit.default"),
    (
        body("load()", parameters="frame: complex = 1"),
        6,
        "the parameter 'frame': a variable cannot be a complex",
    ),
    (body("load()", parameters="ds='x'"), 6, "'ds' is reserved"),
    (body("pass"), 6, "no blocks to run"),
    (body("yield load()"), 6, "write it without `async`"),
    (body("load()") + body("load()"), 6, "also defined in pipelines/etl.py:9"),
    ("for n in 'ab':\n @tocsin.pipeline\n def etl(): load()\n", 7, "give each its own, with name="),
    ("for n in 'ab':\n @tocsin.pipeline(name=n)\n def etl(): load(m)\n m = n\n", 7, "sets only later"),
    (
        "import functools\n@functools.cache\n@tocsin.block\ndef f(): ...\n" + body("f()"),
        12,
        "above the other",
    ),
    (body("load()") + "etl()\n", 9, "remove this call, which would run etl at each import"),
    ("load(extract())\n", 6, "extract would run at each import"),
    ("def broken(:\n", 6, "SyntaxError"),
    ("import sys; sys.exit(0)\n", 6, "SystemExit"),
    ("import no_such_library\n", 6, "import it inside the block's function"),
]


@pytest.mark.parametrize(("text", "line", "words"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_is_an_error_at_its_line(read, text, line, words):
    definition = read(text)

    [problem] = definition.metadata.problems + definition.triggers.problems
    assert (problem.file, problem.line, problem.severity) == ("pipelines/etl.py", line, "error")
    assert words in str(problem)
    assert not (
        definition.metadata.pipeline and all(e.definition for e in definition.triggers.entries.values())
    )


def test_a_mistake_in_one_function_leaves_the_files_other_pipelines(read):
    assert graph_of(read(body("1 / 0") + "@tocsin.pipeline\ndef other(): load()\n", "other")) == {"load": {}}


@pytest.mark.parametrize("file", ["metadata.yaml", "triggers.yaml"])
def test_yaml_for_the_same_name_is_an_error(read, project, file):
    project.write(f"pipelines/etl/{file}", "{}")

    assert f"pipelines/etl/{file}" in read(body("load()")).triggers.error
