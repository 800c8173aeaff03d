import datetime as datetime_module
from datetime import datetime, timedelta
from textwrap import dedent

import pytest

from tests.support.live import last_error
from tests.support.project import function, schedule, webhook
from tests.support.waiting import until
from tocsin.model.backfill import BackfillRequest
from tocsin.model.requests import RunOptions, TriggerFilter
from tocsin.operations import backfills
from tocsin.operations.runs import start_by_api
from tocsin.runner.context import keywords
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers

GUARD = """\
if '{kind}' not in globals():
    from mage_ai.data_preparation.decorators import {kind}
if 'test' not in globals():
    from mage_ai.data_preparation.decorators import test
"""


def block(project, name, code, kind="data_loader", after=(), **keys):
    folder = kind if kind == "custom" else f"{kind}s"
    project.write(f"{folder}/{name}.py", GUARD.format(kind=kind) + dedent(code))
    return {"uuid": name, "type": kind, "upstream_blocks": list(after)} | keys


def test_every_kind_runs_with_inputs_as_arguments_and_as_globals(project, live):
    project.pipeline(
        "etl",
        block(project, "load", "@data_loader\ndef first(): return 2\n@data_loader\ndef second(): return 0"),
        block(
            project,
            "double",
            "@transformer\ndef f(n, *args, **kwargs): return 2 * n",
            "transformer",
            ["load"],
        ),
        block(
            project, "add", "@custom\ndef f(*args): return args[0] + args[1]", "custom", ["load", "double"]
        ),
        block(
            project,
            "save",
            "@data_exporter\ndef f(a, b): print(a, b, df_1, df_2, add, load, '__file__' in globals())",
            "data_exporter",
            ["add", "load"],
        ),
    )
    assert live.printed() == "6 2 6 2 6 2 True"


RETURNS = [  # What a block returns, the next block's argument, and the arguments of its tests.
    ("{'a': 1}", "{'a': 1}", "({'a': 1},)"),
    ("'text'", "'text'", "('text',)"),
    ("None", "[]", "()"),
    ("[]", "[]", "()"),
    ("1, 2, 3", "[1, 2, 3]", "(1, 2, 3)"),
    ("[1, 2, 3]", "[1, 2, 3]", "(1, 2, 3)"),
    ("[7]", "7", "(7,)"),
    ("[[1, 2]]", "[1, 2]", "([1, 2],)"),
    ("1, {'key': 2}", "[1, {'key': 2}]", "(1, {'key': 2})"),
    ("list(range(12))", str(list(range(12))), str(tuple(range(12)))),
    ("(n for n in (1, 2))", "[1, 2]", "(1, 2)"),
    ("{1: Decimal('NaN')}", "{1: Decimal('NaN')}", "({1: Decimal('NaN')},)"),
]


def test_a_list_or_tuple_is_that_many_outputs(project, live):
    sources = [
        block(
            project,
            f"source_{index}",
            f"from decimal import Decimal\n@data_loader\ndef f(): return {returned}\n"
            "@test\ndef t(*outputs): print(outputs)",
        )
        for index, (returned, _, _) in enumerate(RETURNS)
    ]
    names = [source["uuid"] for source in sources]
    code = """
        @custom
        def f(*inputs, **kwargs):
            assert "key" not in kwargs
            for each in inputs: print(repr(each))
        """
    project.pipeline("etl", *sources, block(project, "show", code, "custom", names))
    run = live.run()

    assert live.log(run, "show").splitlines() == [argument for _, argument, _ in RETURNS]
    assert [live.log(run, name).splitlines()[0] for name in names] == [tested for _, _, tested in RETURNS]


def test_only_between_mage_blocks_are_lists_unwrapped(project, live):
    project.write("steps.py", "def give(): return [7]\ndef show(value): print(value)")
    project.pipeline(
        "etl",
        function("give", "steps:give"),
        block(project, "relay", "@custom\ndef f(value): print(value); return value", "custom", ["give"]),
        function("show", "steps:show", ["relay"]),
    )
    assert live.printed() == "[7]\n[7]"


def test_an_object_of_a_blocks_own_class_reaches_the_blocks_after_it(project, live):
    code = """
        class Count:
            n = 0
        @custom
        def f(count=None):
            count = count or Count()
            count.n += 1
            print(count.n, isinstance(count, Count))
            return count
        """
    project.pipeline(
        "etl",
        block(project, "v1.2/count-up", code, "custom"),
        {"uuid": "again", "replicated_block": "v1.2/count-up", "upstream_blocks": ["v1.2/count-up"]},
        block(project, "show", "@custom\ndef f(count): print(count.n)", "custom", ["again"]),
    )
    assert live.printed().splitlines() == ["1 True", "2 True", "2"]


def test_every_test_runs_and_a_failure_fails_the_block(project, live):
    code = """
        @data_loader
        def f(): pass
        @test
        def needs_an_output(output, *args): pass
        @test
        def has_rows(*args): assert False, "no rows"
        @test
        def passes(*args, **kwargs): print("ran for", kwargs["block_uuid"])
        """
    project.pipeline("etl", block(project, "load", code))
    run = live.run()

    assert last_error(run, "load").startswith("2 of 3 tests failed: needs_an_output (")
    assert last_error(run, "load").endswith("has_rows (no rows)")
    assert "ran for load" in live.log(run)


@pytest.mark.parametrize(
    ("tests", "status", "attempts"),
    [
        (["raise tocsin.Skip('why')", "pass"], "skipped", 1),
        (["assert False", "raise tocsin.Fail('why')"], "failed", 1),
        (["raise tocsin.Skip('why')", "assert False, 'why'"], "failed", 2),
    ],
)
def test_a_test_may_skip_the_block_or_fail_it_for_good(project, live, tests, status, attempts):
    code = "import tocsin\n@data_loader\ndef f(): pass\n"
    code += "".join(f"@test\ndef t{index}(*_): {line}\n" for index, line in enumerate(tests))
    project.pipeline("etl", block(project, "load", code), retry_config={"retries": 1, "delay": 0})
    run = live.run()

    assert (run.blocks[0].status, len(run.blocks[0].attempts)) == (status, attempts)
    assert "why" in run.reason


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def f(): pass", "data_loaders/load.py has no function decorated with @data_loader"),
        ("@transformer\ndef f(): pass", "has no function decorated with @data_loader"),
        ("@data_loader\ndef f(size): pass", "missing 1 required positional argument: 'size'"),
    ],
)
def test_a_block_that_cannot_be_called_fails(project, live, code, error):
    project.pipeline("etl", block(project, "load", code), variables={"size": 1})
    assert error in last_error(live.run(), "load")


def test_a_preprocesser_runs_first_and_a_file_may_have_a_bom(project, live):
    project.pipeline("etl", {"uuid": "load"})
    code = "@data_loader\r\ndef f(): print('é')\r\n@preprocesser\r\ndef p(**kwargs): print('first')\r\n"
    project.write("data_loaders/load.py", code.encode("utf-8-sig"))
    assert live.printed() == "first\né"


SHOW_KEYWORDS = """
    @data_loader
    def f(**kwargs):
        kwargs.pop("logger").info("logged")
        print(repr(kwargs))
    """


def keywords_seen(live, run_id):
    logged, printed = live.log(live.ended(run_id)).splitlines()
    assert logged == "INFO logged"
    return eval(printed, {"datetime": datetime_module})


def test_the_keywords_of_an_api_run(project, live):
    project.pipeline(
        "etl",
        block(project, "load", SHOW_KEYWORDS, configuration={"limit": 5}),
        variables={"a": "pipeline", "b": "pipeline", "c": "pipeline"},
    )
    project.triggers("etl", webhook(variables={"b": "trigger", "c": "trigger"}))
    with live.context.db.read() as connection:
        [hook] = triggers.matching(connection, TriggerFilter(), None, None)
    event = {"top": 1, "a": "event", "ds": "event"}
    options = RunOptions(variables={"c": "run"}, execution_date="2027-03-01 14:30:00.25")
    run = start_by_api(live.context, hook.id, hook.token, options, event, None)

    assert keywords_seen(live, run.id) == {
        "top": 1,
        "a": "pipeline",
        "b": "trigger",
        "c": "run",
        "execution_date": datetime.fromisoformat("2027-03-01 14:30:00.25"),
        "ds": "2027-03-01",
        "hr": "14",
        "env": "prod",
        "event": event,
        "execution_partition": f"{hook.id}/20270301T143000_250000",
        "pipeline_run_id": run.id,
        "trigger_name": "hook",
        "pipeline_uuid": "etl",
        "block_uuid": "load",
        "repo_path": str(project.root),
        "configuration": {"limit": 5},
        "context": {},
        "retry": {"attempts": 1},
    }


def test_the_interval_of_a_daily_backfill(project, live):
    project.pipeline("etl", block(project, "load", SHOW_KEYWORDS))
    days = {"start_datetime": "2024-01-01", "end_datetime": "2024-01-02", "interval_type": "day"}
    backfills.start(live.context, BackfillRequest(pipeline="etl", **days))

    def second_run():
        with live.context.db.read() as connection:
            return runs.get(connection, 2)

    assert interval(keywords_seen(live, until(second_run).id)) == (
        "2024-01-01 00:00:00",
        "2024-01-02 00:00:00",
        "2024-01-03 00:00:00",
        "86400",
    )


def interval(given):
    names = ("start_datetime_previous", "start_datetime", "end_datetime", "seconds")
    return tuple(str(given[f"interval_{name}"]) for name in names)


@pytest.mark.parametrize(
    ("frequency", "slot", "previous", "end", "seconds"),
    [
        ("@daily", "2026-12-25 00:00:00", "2026-12-24 00:00:00", "2026-12-26 00:00:00", "86400"),
        ("30 14 * * 1-5", "2026-12-25 14:30:00", "2026-12-24 14:30:00", "2026-12-28 14:30:00", "259200"),
        ("@monthly", "2026-12-01 00:00:00", "2026-11-01 00:00:00", "2027-01-01 00:00:00", "2678400"),
    ],
)
def test_a_slots_interval_points_forward(project, rig_at, frequency, slot, previous, end, seconds):
    project.pipeline("etl")
    project.triggers("etl", schedule("timed", frequency))
    rig = rig_at(str(datetime.fromisoformat(slot) - timedelta(seconds=1)))
    rig.advance(slot)
    given = keywords(rig.job(1), naive=True)

    assert interval(given) == (previous, slot, end, seconds)
    assert str(given["execution_date"]) == slot
    assert given["execution_partition"] == f"1/{given['execution_date']:%Y%m%dT%H%M%S}"


@pytest.mark.parametrize("frequency", ["@once", "@always_on"])
def test_a_run_without_a_rhythm_has_an_empty_interval(project, rig_at, frequency):
    project.pipeline("etl")
    project.triggers("etl", schedule("timed", frequency))
    assert interval(keywords(rig_at().job(1), naive=True)) == ("None",) * 4


def test_the_context_is_not_shared_between_blocks(project, live):
    code = "@custom\ndef f(*args, **kwargs):\n    print(kwargs['context'])\n    kwargs['context']['seen'] = 1"
    project.pipeline("etl", block(project, "a", code, "custom"), block(project, "b", code, "custom", ["a"]))
    assert live.printed() == "{}\n{}"
