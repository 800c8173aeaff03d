import json

import pytest

from tests.support.live import last_error
from tests.support.project import command, function


def test_a_string_runs_in_the_shell_and_a_list_as_it_is(project, live):
    project.pipeline(
        "etl",
        command("shell", "echo $TOCSIN_RUN_ID $TOCSIN_EXECUTION_DATE | tr T _; pwd >&2"),
        command("list", ["echo", "$TOCSIN_RUN_ID", "*"], ["shell"]),
    )
    assert live.printed(execution_date="2027-01-31").splitlines() == [
        "1 2027-01-31_00:00:00+00:00",
        str(project.root.resolve()),
        "$TOCSIN_RUN_ID *",
    ]


def test_variables_are_text_in_the_environment_and_never_executed(project, live):
    project.pipeline("etl", command("show", 'printf "%s\\n" "$TOCSIN_VAR_note" "$TOCSIN_VAR_sizes"'))
    note = "$(touch made); `touch made` ' \" é"

    assert live.printed(variables={"note": note, "sizes": [1, True]}).splitlines() == [note, "[1, true]"]
    assert not (project.root / "made").exists()


def test_what_the_environment_cannot_hold_is_in_the_context_file(project, live):
    project.pipeline("etl", command("copy", 'cp "$TOCSIN_CONTEXT" seen.json; echo $TOCSIN_VAR_small'))
    variables = {"small": "fits", "large": "x" * 200_000, "binary": "a\0b"}
    *notes, last = live.printed(variables=variables).splitlines()

    assert [note.split("'")[1] for note in notes] == ["binary", "large"]
    assert last == "fits"
    assert json.loads(project.read("seen.json"))["variables"] == variables | {"env": "prod"}


def test_json_passes_into_and_out_of_a_command(project, live):
    project.write(
        "steps.py", "def plain(): return {'rows': 2}\ndef odd(): return {1}\ndef show(value): print(value)"
    )
    project.pipeline(
        "etl",
        function("plain", "steps:plain"),
        function("odd", "steps:odd"),
        command("copy", 'cp "$TOCSIN_CONTEXT" seen.json; echo [1.5] > "$TOCSIN_OUTPUT"', ["plain", "odd"]),
        function("show", "steps:show", ["copy"]),
    )
    assert live.printed() == "[1.5]"
    assert json.loads(project.read("seen.json"))["inputs"] == {"plain": {"rows": 2}}
    assert not list(live.context.files.folder.rglob("*.json"))


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("exit 7", "the command exited with code 7"),
        ("kill -9 $$", "the command was killed by SIGKILL"),
        (["no-such-program"], "cannot start no-such-program: No such file or directory"),
        ('echo oops > "$TOCSIN_OUTPUT"', "what the command wrote to TOCSIN_OUTPUT is not JSON"),
    ],
)
def test_the_error_says_what_went_wrong(project, live, line, error):
    project.pipeline("etl", command("step", line))
    assert last_error(live.run(), "step").startswith(error)


def test_a_command_can_wait_for_a_daemon_that_it_stopped(project, live):
    script = "(sleep 600 & echo $! > pid); kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done"
    project.pipeline("etl", command("step", script))
    assert live.run().status == "completed"


def test_runs_inherit_the_environment_without_tocsins_settings(project, live, monkeypatch):
    given = {"WAREHOUSE": "w", "TOCSIN_ADMIN_TOKEN": "a", "TOCSIN_TOKEN": "t", "TOCSIN_VAR_stale": "s"}
    for name, value in (given | {"TOCSIN_CONCURRENCY": "2"}).items():
        monkeypatch.setenv(name, value)
    project.pipeline("etl", command("show", ["env"]))
    names = {line.partition("=")[0] for line in live.printed().splitlines()}

    assert names & {*given, "TOCSIN_CONCURRENCY"} == {"WAREHOUSE"}
