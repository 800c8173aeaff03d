"""`tocsin run --block --from-run`."""

import json
import re
import shutil
from contextlib import closing

import pytest

from tests.support.project import Project, command, function, schedule
from tests.support.server import Server

CODE = """
    import json
    import tocsin

    def small():
        tocsin.state["since"] = "moved"
        open("executed", "a").write("small\\n")
        return {"rows": 3}

    def large():
        return "x" * 3_000_000

    def load(small, large, **given):
        raise ValueError("a bug")

    def regions():
        return {"eu": 1, "us": 2, "uk": 0}

    def divide(item):
        return 10 // item

    def double(value):
        return 2 * value

    def total(values):
        return values
"""
MENDED = """
    def load(small, large, execution_date, logger, **given):
        print(given["password"])
        given |= {"small": small, "large": len(large), "date": execution_date, "state": dict(tocsin.state)}
        json.dump(given, open("seen.json", "w"), default=str)
        tocsin.state["since"] = "replayed"
        return "mended"
"""
PASSWORD = "Zq81-not-real-77x"
BLOCKS = [
    function("small", "etl:small"),
    function("large", "etl:large"),
    function("load", "etl:load", ["small", "large"]),
    command("report", "echo report >> executed", ["load"]),
    function("regions", "etl:regions", dynamic=True),
    function("divide", "etl:divide", ["regions"]),
    function("double", "etl:double", ["divide"], reduce_output=True),
    function("total", "etl:total", ["double"], run_if="ALL_DONE"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its run 1 has failed."""
    folder = tmp_path_factory.mktemp("served")
    project = Project(folder / "project")
    project.write("etl.py", CODE)
    project.pipeline("sales", *BLOCKS, variables={"limit": 5})
    project.pipeline("other")
    nightly = schedule(
        "nightly", "@daily", timezone="Asia/Tokyo", variables={"region": "jp"}, status="inactive"
    )
    project.triggers("sales", nightly)
    with closing(Server(project, folder / "log", TOCSIN_SECRET_DB=PASSWORD)) as started:
        assert project.cli("state", "set", "sales", "first:=1").returncode == 0
        run = project.cli(
            "triggers", "run", "nightly", "--date", "2027-06-01", "--var", f"password={PASSWORD}"
        )
        assert "Run 1 of sales failed" in run.stdout, run.stderr
        assert project.cli("state", "set", "sales", "first:=2").returncode == 0
        yield started


@pytest.fixture
def replay(project, server):
    """In a folder of its own, with mended code."""
    project.write("etl.py", CODE + MENDED)
    project.pipeline("sales", *BLOCKS, variables={"limit": 6, "added": True})

    def run(block, *options, run=1, pipeline="sales", token=server.token):
        words = "run", pipeline, "--block", block, "--from-run", run, "--url", server.url, "--token", token
        return project.cli(*words, *options)

    return run


def returned(result):
    return dict(re.findall(r"(\S+) \| \[tocsin\] It returned (.*)", result.stdout))


def test_one_block_runs_here_with_todays_code_on_that_runs_inputs(project, server, replay):
    def on_the_server():
        return server.get("/runs/1"), server.items("/runs"), server.project.cli_json("state", "show", "sales")

    before = on_the_server()
    result = replay("load", "--var", "region=kr")

    assert (result.returncode, returned(result)) == (0, {"load": "'mended'"}), result.stderr
    assert "load | ***\n" in result.stdout
    assert "Block load on the inputs of run 1 completed" in result.stdout
    expected = {"small": {"rows": 3}, "large": 3_000_000, "state": {"first": 1, "since": "moved"}}
    expected |= {"date": "2027-06-01 00:00:00+09:00", "interval_end_datetime": "2027-06-02 00:00:00+09:00"}
    expected |= {"region": "kr", "limit": 5, "added": True, "password": PASSWORD, "trigger_name": "nightly"}
    seen = json.loads(project.read("seen.json"))
    assert {key: seen[key] for key in expected} == expected
    assert on_the_server() == before
    assert {each.name for each in project.root.iterdir()} == {"etl.py", "pipelines", "seen.json"}


def test_items_run_together_or_alone_and_a_reduced_input_is_whole(replay):
    assert returned(replay("divide:us")) == {"divide:us": "5"}
    together = replay("double")
    assert returned(together) == {"double:eu": "20", "double:us": "10"}
    assert (
        "left out: block 'double:uk' needs 'divide:uk', which failed in run 1: ZeroDivision"
        in together.stderr
    )
    assert returned(replay("total")) == {"total": "[20, 10]"}


@pytest.mark.parametrize(
    ("block", "options", "error"),
    [
        ("report", {}, "block 'report' needs 'load', which failed in run 1: ValueError: a bug"),
        ("laod", {}, "pipeline 'sales' has no block 'laod'; did you mean 'load'?"),
        ("divide:fr", {}, "run 1 had no item 'divide:fr'"),
        ("load", {"run": 99}, "there is no run 99 in the server at"),
        ("later", {}, "block 'later' needs 'new', which was no block of run 1"),
        ("each", {}, "block 'small' was not dynamic in run 1"),
        ("only", {"pipeline": "other"}, "run 1 is of 'sales', not of 'other'"),
    ],
)
def test_what_cannot_run_says_why(project, replay, block, options, error):
    added = (
        command("new", "touch executed"),
        command("later", "true", ["new"]),
        command("each", "true", ["small"]),
    )
    project.pipeline("sales", BLOCKS[0] | {"dynamic": block == "each"}, *BLOCKS[1:], *added)
    project.pipeline("other")
    result = replay(block, **options)

    assert error in result.stderr
    assert result.returncode
    assert not (project.root / "executed").exists()


def test_a_mage_block_gets_what_it_asks_for_from_that_run(project, replay):
    project.write(
        "custom/peek.py",
        """
        from mage_ai.data_preparation.variable_manager import get_variable

        @custom
        def peek(**kwargs):
            return get_variable("sales", "small", "output_0")
        """,
    )
    project.pipeline("sales", *BLOCKS, {"uuid": "peek", "type": "custom"})
    assert returned(replay("peek")) == {"peek": "{'rows': 3}"}


def test_only_a_manager_may_read_a_runs_inputs(server, replay):
    server.post("/users", name="operator")
    server.http.put("/users/operator/grants/sales", json={"level": "CAN_MANAGE_RUN"})
    token = server.post("/users/operator/tokens")["token"]
    assert "this takes CAN_MANAGE on pipeline 'sales'" in replay("load", token=token).stderr

    server.http.put("/users/operator/grants/sales", json={"level": "CAN_MANAGE"})
    assert replay("load", token=token).returncode == 0


def test_with_no_server_it_reads_the_projects_database_and_a_lost_output_is_named(project):
    project.write("etl.py", CODE + MENDED)
    project.pipeline("sales", *BLOCKS[:3], variables={"password": "none"})
    assert project.cli("run", "sales").returncode == 0
    again = "run", "sales", "--block", "load", "--from-run", 1

    assert returned(project.cli(*again)) == {"load": "'mended'"}
    assert project.read("executed") == "small\n"
    shutil.rmtree(project.root / ".tocsin/runs")
    assert (
        "the output of block 'large' in run 1 is not in this server's storage" in project.cli(*again).stderr
    )


def test_an_output_comes_from_the_bucket(project, minio):
    project.settings(storage_url=f"{minio.url}/runs", storage=minio.storage)
    project.write("etl.py", CODE + MENDED)
    project.pipeline("sales", *BLOCKS[:3], variables={"password": "none"})
    assert project.cli("run", "sales").returncode == 0
    shutil.rmtree(project.root / ".tocsin/runs", ignore_errors=True)
    (project.root / "seen.json").unlink()

    assert project.cli("run", "sales", "--block", "load", "--from-run", 1).returncode == 0
    assert json.loads(project.read("seen.json"))["large"] == 3_000_000


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--block", "only"], "--block: needs --from-run"),
        (["--from-run", 1], "--from-run: needs --block"),
        (["--block", "only", "--from-run", 1, "--date", "2027-01-01"], "--date: cannot go with --from-run"),
        (["--pdb", "--no-wait"], "cannot go with --pdb"),
    ],
)
def test_options_that_do_not_go_together(project, options, error):
    result = project.cli("run", "sales", *options)
    assert (result.returncode, error in result.stderr) == (2, True)
