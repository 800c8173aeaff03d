"""Commands in a project whose server is not running."""

import json
import re
import signal
from itertools import takewhile

import pytest

from tests.support.commands import data, in_background, printed, tocsin
from tests.support.project import command, function, gated, schedule
from tests.support.waiting import is_alive


@pytest.mark.parametrize("form", [(), ("--yaml",)])
def test_init_makes_a_project_that_is_valid_and_runs(tmp_path, form):
    assert "cd new\n  tocsin run hello" in printed(tmp_path, "init", "new", *form)
    root = tmp_path / "new"

    assert printed(root, "validate") == "1 pipeline, 2 triggers: 0 errors, 0 warnings\n"
    assert not (root / ".tocsin").exists()
    shown = printed(root / "pipelines", "run", "hello", "--var", "name=Ada", "--date", "2027-01-31")
    assert re.sub(r" in \d.*", "", shown).splitlines() == [
        "✓ compose completed",
        "deliver | Hello, Ada! This run is for Sunday 31 January 2027.",
        "✓ deliver completed",
        "sign_off | Greeted Ada in run 1",
        "✓ sign_off completed",
        "Run 1 of hello completed",
    ]


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "tocsin.yaml").write_text("port: 1")

    assert tocsin(tmp_path, "init") == (1, "", "error: tocsin.yaml already exists; nothing was written\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["port: 1"]


def test_validate_lists_every_problem_and_only_errors_fail_it(project):
    project.pipeline("etl", owner="ada")
    project.write("pipelines/etl/triggers.yml", "")
    assert printed(project.root, "validate").endswith("0 errors, 2 warnings\n")

    project.triggers("etl", schedule("nightly", "@dayly"))
    project.triggers("orphan", schedule("nightly", "@daily"))
    code, out, _ = tocsin(project.root.parent, "validate", "project", "--json")
    report = json.loads(out)

    assert (code, report["valid"]) == (1, False)
    assert [(each["file"], each["line"], each["severity"]) for each in report["problems"]] == [
        ("pipelines/etl/metadata.yaml", 5, "warning"),
        ("pipelines/etl/triggers.yaml", 3, "error"),
        ("pipelines/etl/triggers.yml", None, "warning"),
        ("pipelines/orphan/metadata.yaml", None, "error"),
    ]


def test_run_keeps_stdout_for_json_and_its_history_can_be_read_afterwards(project):
    project.write(
        "steps.py", "def check(size, zip):\n    print(repr(size), repr(zip))\n    assert size > 9, 'too few'"
    )
    project.pipeline("etl", function("check", "steps:check"))
    code, out, err = tocsin(project.root, "run", "etl", "--var", "size:=5", "--var", "zip=007", "--json")

    assert (code, json.loads(out)["status"]) == (1, "failed")
    assert "check | 5 '007'\n" in err
    assert re.sub(r" in [\d.]+ m?s", "", err).splitlines()[-2:] == [
        "✗ check failed: AssertionError: too few",
        "Run 1 of etl failed: block 'check' failed",
    ]
    assert err.count("Run 1 of etl") == 1
    assert [run["id"] for run in data(project.root, "runs", "--status", "failed")] == [1]
    assert re.search(r"check +failed +1 .* AssertionError: too few", printed(project.root, "runs", "show", 1))
    assert printed(project.root, "runs", "logs", 1, "--block", "check").startswith("5 '007'\nTraceback")


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("run elt", 2, "did you mean 'etl'?"),
        ("run etl --var size", 2, "write NAME=TEXT"),
        ("run etl --var size:=five", 2, "is not JSON"),
        ("run etl --var ds=1", 2, "reserved"),
        ("run etl --date tomorrow", 2, "is not a date"),
        ("run etl --project nowhere", 2, "is not a project"),
        ("run etl --no-wait", 1, "no server is running"),
        ("run broken", 1, "metadata.yaml:1: blocks"),
        ("runs show 5", 2, "there is no run 5"),
        ("runs --status done", 2, "status"),
        ("next @dayly", 2, "@daily"),
        ("next @daily --tz Europe/Londn", 2, "Europe/London"),
        ("next @daily -n 0", 2, "--count"),
    ],
)
def test_a_refusal_has_its_exit_code_and_leaves_no_run(project, arguments, code, cause):
    project.pipeline("etl")
    project.write("pipelines/broken/metadata.yaml", "blocks: 5")
    result = tocsin(project.root, *arguments.split())

    assert result[:2] == (code, "")
    assert cause in result[2]
    assert not (project.root / ".tocsin/runs").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_run_and_kills_its_blocks(project, number):
    project.pipeline("etl", gated("slow"))
    with in_background(project.root, "run", "etl") as process:
        shell = int(project.wait_for_file("slow.started"))
        process.send_signal(number)
        shown, _ = process.communicate()

    assert process.returncode == 130
    assert shown.splitlines()[1:] == ["Cancelling the run"]
    assert not is_alive(shell)
    assert data(project.root, "runs", "show", 1)["status"] == "cancelled"


def test_a_character_that_the_locale_lacks_does_not_end_the_run(project):
    project.pipeline("etl", command("say", "echo 5 €"))
    result = project.cli("run", "etl", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "say | 5 \\u20ac")


def test_a_character_that_the_locale_lacks_does_not_end_a_simulation(project):
    project.pipeline("etl")
    project.triggers("etl", {"name": "café", "schedule_interval": "@daily", "status": "active"})
    result = project.cli("simulate", "--from", "2027-06-01", "--to", "2027-06-03", PYTHONIOENCODING="ascii")
    assert (result.returncode, "etl/caf\\xe9" in result.stdout) == (0, True)


@pytest.mark.parametrize("arguments", [["--full"], ["--summary"], []])
def test_json_is_valid_in_an_ascii_locale(project, arguments):
    project.pipeline("Zoë")
    project.triggers("Zoë", schedule("Zoë 🔔", "@daily"))
    span = ("--from", "2027-06-01", "--to", "2027-06-03")
    result = project.cli("simulate", *span, *arguments, "--json", PYTHONIOENCODING="ascii")
    assert json.loads(result.stdout) == data(project.root, "simulate", *span, *arguments)


def test_run_fires_no_trigger(project):
    project.pipeline("etl", command("say", "echo said"))
    project.triggers("etl", schedule("at once", "@once"))
    printed(project.root, "run", "etl")
    assert [run["origin"] for run in data(project.root, "runs")] == ["manual"]


def test_next_explains_a_schedule_anywhere(tmp_path):
    shown = printed(
        tmp_path, "next", "30 2 * * *", "--tz", "America/New_York", "--after", "2027-03-13", "-n", 2
    )
    assert shown.splitlines()[2:] == [
        "  Sat 2027-03-13 02:30:00 EST  = 2027-03-13 07:30:00 UTC",
        "  Sun 2027-03-14 03:00:00 EDT  = 2027-03-14 07:00:00 UTC",
    ]
    assert "02:30" in shown.splitlines()[0]


@pytest.mark.parametrize(
    ("expression", "dialect", "first"),
    [
        ("@weekly", "unix", "2027-01-04T00:00:00+00:00"),
        ("0 0 6 ? * 6L 2027", "quartz", "2027-01-29T06:00:00+00:00"),
        ("every 90 minutes", None, "2027-01-01T01:30:00+00:00"),
    ],
)
def test_next_takes_each_kind_of_schedule(tmp_path, expression, dialect, first):
    answer = data(tmp_path, "next", expression, "--after", "2027-01-01")
    assert (answer["dialect"], answer["next"][0], len(answer["next"])) == (dialect, first, 5)


def test_the_demo_shows_a_finished_run_and_stops_on_ctrl_c(tmp_path):
    with in_background(tmp_path, "demo", "--port", 0) as process:
        tour = "".join(takewhile(lambda line: "In another terminal" not in line, process.stdout))
        process.send_signal(signal.SIGINT)
        rest, _ = process.communicate()

    assert re.search(r"Run \d+ of orders completed", tour), tour
    assert process.returncode == 0
    assert "Traceback" not in tour + rest
    assert printed(tmp_path, "validate", "tocsin-demo").endswith("0 errors, 0 warnings\n")
