"""`tocsin.testing.run`."""

import importlib
import os
import sys
import tempfile
import threading
from datetime import date, datetime
from unittest import mock
from zoneinfo import ZoneInfo

import psutil
import pytest

import tocsin
from tests.support.project import command, function, schedule
from tocsin import testing
from tocsin.testing import TocsinError

ETL = """
    import os, time
    import tocsin

    def fetch():
        raise AssertionError("this would reach production")

    def extract():
        print("fetching")
        return fetch()

    def total(extract, logger, factor=1):
        logger.info("adding up")
        return sum(extract) * factor

    def given(**values):
        return values | {"logger": None}

    def regions():
        return {"eu": 1, "us": 2}

    def double(item):
        return 2 * item

    def broken():
        raise ValueError("no such column")

    def second_time(retry):
        assert retry["attempts"] > 1
        return "at last"

    def never():
        return False

    def sleep():
        time.sleep(600)

    def environment():
        os.chdir("/")
        return dict(os.environ)

    def process():
        return os.getpid()

    def advance():
        tocsin.state["since"] = tocsin.state.get("since", 0) + 1
        return tocsin.state["since"]

    def parent(block_uuid):
        tocsin.state[block_uuid] = 1
        return tocsin.run_pipeline("child", {"factor": 3}).status, dict(tocsin.state)

    def parents():
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda n: tocsin.run_pipeline("child", {"factor": n}).status, range(3)))

    def secret():
        print(tocsin.secret("crm"))
        return tocsin.secret("crm")
"""
SUM = function("extract", "etl:extract"), function("total", "etl:total", ["extract"])


@pytest.fixture
def run(project):
    project.write("etl.py", ETL)

    def run_blocks(*blocks, keys=None, **options):
        project.pipeline("sales", *blocks, **keys or {})
        return testing.run("sales", project=project.root, **options)

    return run_blocks


@pytest.fixture
def etl(project, run, monkeypatch):
    """The module, as a test imports it."""
    monkeypatch.syspath_prepend(project.root)
    yield importlib.import_module("etl")
    del sys.modules["etl"]


def test_a_patch_reaches_the_block_and_a_mock_records_its_calls(run, etl):
    threads = []
    with mock.patch(
        "etl.fetch", side_effect=lambda: threads.append(threading.current_thread()) or [1, 2]
    ) as fetch:
        result = run(*SUM, variables={"factor": 10})

    assert result.status == "completed"
    assert result.outputs == {"extract": [1, 2], "total": 30}
    assert result.logs == {"extract": "fetching\n", "total": "INFO adding up\n"}
    fetch.assert_called_once_with()
    assert threads == [threading.current_thread()]


def test_a_patch_reaches_a_module_that_the_test_knows_by_another_name(project, run, monkeypatch):
    monkeypatch.syspath_prepend(project.root.parent)
    monkeypatch.setattr(importlib.import_module("project.etl"), "fetch", lambda: [4])
    project.write("shop/__init__.py", "from . import prices")
    project.write("shop/prices.py", "")
    shop = importlib.import_module("project.shop")
    try:
        assert run(*SUM).outputs["total"] == 4
        assert shop.prices
    finally:
        for name in ("", ".etl", ".shop", ".shop.prices"):
            del sys.modules[f"project{name}"]
    assert "etl" not in sys.modules


def test_patches_of_what_tocsin_uses_too_do_no_harm(run):
    with mock.patch("sqlite3.connect"), mock.patch("time.sleep"), mock.patch("subprocess.run"):
        assert run(function("nap", "etl:sleep")).status == "completed"


def test_a_patch_of_open_leaves_logs_and_outputs_alone(run, etl, monkeypatch):
    monkeypatch.setattr(etl, "fetch", lambda: [int(open("rows").read())] * 10_000)  # noqa: SIM115
    with mock.patch("builtins.open", mock.mock_open(read_data="2")):
        result = run(*SUM)
    assert (result.outputs["total"], result.logs["extract"]) == (20_000, "fetching\n")


def test_a_failure_is_a_result_that_says_why(run):
    result = run(function("load", "etl:broken"), command("report", "true", ["load"]))

    assert repr(result) == (
        "<sales failed: block 'load' failed: ValueError: no such column "
        "[load failed, report upstream_failed]>"
    )
    assert result.errors == {"load": "ValueError: no such column"}
    assert isinstance(result.exceptions["load"], ValueError)
    assert 'raise ValueError("no such column")' in result.logs["load"]
    with pytest.raises(KeyError, match="block 'load' has no output: it failed: ValueError: no such column"):
        result.outputs["load"]
    with pytest.raises(KeyError, match="the run has no block 'laod'; did you mean 'load'"):
        result.outputs["laod"]


def test_nothing_of_the_project_is_touched_and_nothing_is_left(project, run, monkeypatch, tmp_path):
    project.settings(db="real.db", storage_url="real-storage", executor="ray", pools={"crm": 1})
    project.write(".env", "FROM_FILE=yes\n")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("TOCSIN_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("TOCSIN_STATE_DIR", str(project.root / "real-state"))
    blocks = (
        function("look", "etl:environment", pool="crm", env={"REGION": "eu"}),
        command("sh", "echo $FROM_FILE"),
    )
    project.pipeline("sales", *blocks)

    def process_and_files():
        threads = {each.name for each in threading.enumerate() if each.name.startswith("tocsin")}
        process = dict(os.environ), os.getcwd(), [*sys.path], [*sys.meta_path], "etl" in sys.modules
        return process, threads, set(psutil.Process().children()), set(tmp_path.rglob("*"))

    before = process_and_files()
    for _ in range(2):
        result = run(*blocks)
        assert result.outputs["look"].items() >= {"REGION": "eu", "FROM_FILE": "yes"}.items()
        assert "TOCSIN_URL" not in result.outputs["look"]
        assert result.logs["sh"] == "yes\n"
    assert process_and_files() == before


def test_the_date_event_and_zone_are_given(run):
    given = run(function("b", "etl:given"), date="2027-06-01 00:30", timezone="Asia/Tokyo", event={"id": 7})
    assert given.outputs["b"]["execution_date"].isoformat() == "2027-06-01T00:30:00+09:00"
    assert (given.outputs["b"]["ds"], given.outputs["b"]["event"]) == ("2027-06-01", {"id": 7})

    aware = run(function("b", "etl:given"), date=datetime(2027, 6, 1, tzinfo=ZoneInfo("Europe/Paris")))
    assert aware.outputs["b"]["execution_date"].isoformat() == "2027-06-01T00:00:00+02:00"


def test_a_trigger_gives_its_variables_zone_and_interval(project, run):
    project.triggers(
        "sales", schedule("nightly", "@daily", timezone="Europe/London", variables={"region": "uk"})
    )
    given = run(function("b", "etl:given"), trigger="nightly", date=date(2027, 6, 1)).outputs["b"]

    assert (given["region"], given["trigger_name"]) == ("uk", "nightly")
    assert given["interval_end_datetime"].isoformat() == "2027-06-02T00:00:00+01:00"


def test_the_state_is_given_and_moves_only_with_a_completed_run(run):
    advance = function("advance", "etl:advance")
    assert run(advance, state={"since": 4}, date="2020-01-01").state == {"since": 5}
    assert run(advance).state == {"since": 1}
    assert run(advance, function("load", "etl:broken", ["advance"]), state={"since": 4}).state == {"since": 4}


def test_a_secret_is_given_and_stays_out_of_what_is_printed(run, capsys):
    result = run(function("b", "etl:secret"), secrets={"crm": "Zq81-not-real-77x"})
    assert result.outputs["b"] == "Zq81-not-real-77x"
    assert result.logs["b"] == capsys.readouterr().out == "***\n"


def test_outputs_stand_in_for_blocks_of_every_kind(project, run):
    project.pipeline("child", *SUM)
    result = run(
        command("extract", "exit 1"),
        function("total", "etl:total", ["extract"]),
        {"uuid": "unwanted", "run_pipeline": "missing"},
        {"uuid": "wanted", "run_pipeline": "child"},
        outputs={"extract": [1, 2], "unwanted": None, "child/extract": [5]},
    )
    assert (result.status, result.outputs["total"]) == ("completed", 3)
    assert [child.outputs["total"] for child in result.children] == [5]


def test_an_exception_stands_in_for_a_failure(run):
    assert run(*SUM, outputs={"extract": TimeoutError("slow")}).errors == {"extract": "TimeoutError: slow"}


def test_items_have_outputs_and_can_be_replaced(run):
    blocks = function("regions", "etl:regions", dynamic=True), function("double", "etl:double", ["regions"])
    result = run(*blocks, outputs={"double:us": 0})
    assert (result.outputs["double"], result.outputs["double:eu"]) == ([2, 0], 2)
    assert run(*blocks, outputs={"regions": []}).outputs["double"] == []
    with pytest.raises(TocsinError, match="the run had no item 'double:usa'; did you mean 'double:us'"):
        run(*blocks, outputs={"double:usa": 0})


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (
            {"outputs": {"extarct": 1}},
            "outputs: pipeline 'sales' has no block 'extarct'; did you mean 'extract'",
        ),
        ({"outputs": {"sale/extract": 1}}, "no pipeline is named 'sale'"),
        ({"date": "soon"}, "date: 'soon' is not a date"),
        ({"timezone": "Mars"}, "timezone: unknown time zone"),
        ({"trigger": "nightly"}, "trigger: pipeline 'sales' has none named 'nightly'"),
        ({"variables": {"ds": 1}}, "'ds' is reserved"),
        ({"state": {"since": object()}}, "state"),
        ({"keys": {"timeout": "long"}}, "pipeline 'sales' is invalid: pipelines/sales/metadata.yaml"),
        ({"keys": {"requirements": ["left-pad"]}}, "isolated: block 'extract' has an environment of its own"),
    ],
)
def test_a_mistake_is_an_error_before_any_block_runs(run, etl, options, error):
    with mock.patch("etl.fetch") as fetch, pytest.raises(TocsinError, match=error):
        run(*SUM, **options)
    fetch.assert_not_called()


def test_retries_and_sensors_do_not_wait(run):
    result = run(function("flaky", "etl:second_time", retry_config={"retries": 1, "delay": 3600}))
    assert (result.outputs["flaky"], result.attempts["flaky"]) == ("at last", 2)

    result = run(function("ready", "etl:never", check_every=600, timeout=3600))
    assert result.errors == {"ready": "timed out after 1 h"}


def test_what_would_go_on_for_ever_ends(run, monkeypatch):
    monkeypatch.setattr("tocsin.testing.pace.MAX_TRIES", 3)
    assert "timed out" in run(function("ready", "etl:never", check_every=1, timeout=86400)).errors["ready"]
    with pytest.raises(TocsinError, match="the sensor 'ready' is still false after 3 checks"):
        run(function("ready", "etl:never", check_every=1))
    with pytest.raises(TocsinError, match="block 'load' still fails after 3 attempts"):
        run(function("load", "etl:broken", retry_config={"retries": "unlimited"}))


def test_a_timeout_stops_a_block(run):
    assert "timed out" in run(function("nap", "etl:sleep", timeout=0.1)).errors["nap"]


def test_what_ends_a_test_is_not_retried(run, etl):
    with (
        mock.patch("etl.fetch", side_effect=lambda: pytest.fail("it was called")) as fetch,
        pytest.raises(pytest.fail.Exception, match="it was called"),
    ):
        run(*SUM, keys={"retry_config": {"retries": 3}})
    assert fetch.call_count == 1


def test_blocks_wait_for_children_side_by_side(project, run, etl, monkeypatch):
    monkeypatch.setattr(etl, "fetch", lambda: [1])
    project.pipeline("child", *SUM)
    result = run(function("a", "etl:parent"), function("b", "etl:parent"), function("c", "etl:parents"))

    assert [result.outputs[name] for name in "ab"] == [("completed", {name: 1}) for name in "ab"]
    assert sorted(child.outputs["total"] for child in result.children) == [0, 1, 2, 3, 3]


def test_isolated_blocks_have_processes_of_their_own(run):
    result = run(function("a", "etl:process"), *SUM, outputs={"extract": [2]}, isolated=True)
    assert result.outputs["a"] != os.getpid()
    assert result.outputs["total"] == 2


def test_a_mage_block_runs_here_too(project, run):
    project.write(
        "data_loaders/load.py",
        """
        import os
        from mage_ai.data_preparation.decorators import data_loader

        @data_loader
        def load(**kwargs):
            return os.getpid()
        """,
    )
    assert run({"uuid": "load", "type": "data_loader"}).outputs["load"] == os.getpid()
    assert "mage_ai" not in sys.modules


def test_the_project_is_found_from_the_working_directory_or_the_test(project, monkeypatch, tmp_path):
    project.pipeline("sales")
    project.write("pipelines/other/metadata.yaml", "blocks: [")
    monkeypatch.chdir(project.root / "pipelines")
    assert testing.run("sales", outputs={"only": 1}).status == "completed"

    monkeypatch.chdir(tmp_path)
    call = compile(
        "testing.run('sales', outputs={'only': 1})", str(project.root / "tests/test_it.py"), "eval"
    )
    assert eval(call).status == "completed"
    with pytest.raises(TocsinError, match="Give its folder as project="):
        testing.run("sales")


ORDERS = """
    import tocsin

    def fetch():
        raise AssertionError("this would reach production")

    @tocsin.block(pool="crm")
    def extract(region):
        return [region, fetch()]

    @tocsin.pipeline(schedule="0 6 * * *")
    def orders(region: str = "eu"):
        extract(region)
"""


def test_a_python_pipeline_is_run_by_its_function_or_its_name(project, monkeypatch):
    project.settings(pools={"crm": 1})
    project.write("pipelines/orders.py", ORDERS)
    monkeypatch.syspath_prepend(project.root)
    module = importlib.import_module("pipelines.orders")
    monkeypatch.setattr(module, "fetch", lambda: "patched")
    try:
        assert testing.run(module.orders, {"region": "us"}).outputs == {"extract": ["us", "patched"]}
        assert testing.run("orders", project=project.root).outputs == {"extract": ["eu", "patched"]}
        assert "reach production" in testing.run(module.orders, isolated=True).errors["extract"]
        assert [each.time for each in testing.starts(module.orders, "2027-03-01", "2027-03-02")] == [
            "2027-03-01 06:00"
        ]
        with pytest.raises(TocsinError, match="region"):
            testing.run(module.orders, {"region": ["eu"]})
    finally:
        del sys.modules["pipelines"], sys.modules["pipelines.orders"]


def test_a_pipeline_may_be_defined_in_the_test_itself():
    seen = []

    @tocsin.block
    def note(word):
        seen.append(word)

    @tocsin.pipeline
    def inner(word: str):
        note(word)

    @tocsin.pipeline
    def outer():
        inner(word="hello")

    result = testing.run(outer)
    assert result.status == "completed"
    assert seen == ["hello"]
    with pytest.raises(TocsinError, match="give a name or a function with @tocsin"):
        testing.run(note)
