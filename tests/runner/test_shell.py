"""A command's text runs as in a careful shell."""

import shutil
import sys

import pytest

from tests.support.live import last_error
from tests.support.project import command

# A script, its exit code, and the last line that it prints.
SCRIPTS = [
    ("echo begun\ncp absent there 2>/dev/null\necho copied", 1, "begun"),
    ("echo begun; false | cat", 1, "begun"),
    ("echo begun; (exit 3) | cat | cat; echo went on", 3, "begun"),
    ("echo begun; rows=$(false; echo 1); echo went on", 1, "begun"),
    ("load() { false; echo loaded; }; echo begun; load", 1, "begun"),
    ("false | cat || echo handled", 0, "handled"),
    ("if false; then :; fi; set +e; false; echo went on", 0, "went on"),
    ("echo $# arguments", 0, "0 arguments"),
    ("cat <<END\nunended\nEND", 0, "unended"),
    ("exec > >(sleep 0.1; cat); echo copied late", 0, "copied late"),
    # A reader that has had enough fails nothing, and excuses nothing else.
    ("yes | head -1", 0, "y"),
    ("if yes | grep -q y; then echo found; else echo missing; fi", 0, "found"),
    ("yes | cat | grep -E -iq 'x|y' && echo found || echo missing", 0, "found"),
    ("if ! yes | grep --quiet y; then echo missing; fi; echo begun; false | cat; echo went on", 1, "begun"),
    ("echo begun; false | grep -q y; echo went on", 1, "begun"),
    ("echo begun; (echo seq; false) | grep seq; echo went on", 1, "seq"),
    (": one two; echo $_", 0, "two"),
    ("yes | cat | head -1; echo went on", 0, "went on"),
    ("set -euo pipefail; first=$(yes | head -1); echo got $first", 0, "got y"),
    ("first() { yes | head -1; }; first; (yes | head -1); echo went on", 0, "went on"),
    ("first() { yes | head -1; }; line=$(first); echo got $line", 0, "got y"),
    ("(yes | head -1; yes | head -1; exit 3); echo went on", 3, "y"),
    ("step() { echo ran; [ -p /dev/stdin ]; }; yes | step; step; echo went on", 1, "ran"),
    ("trap 'echo cleaned up >&2' EXIT; false", 1, "cleaned up"),
    ("while true; do echo y; done | head -1", 0, "y"),
    ("trap 'echo cleaned up' EXIT; yes | head -1", 0, "cleaned up"),
    ("yes | head -1; false; echo went on", 1, "y"),
    ("yes | head -1; (false; echo went on)", 1, "y"),
    ("yes | head -1; false | cat; echo went on", 1, "y"),
    ("first() { yes | head -1; }; first; false; echo went on", 1, "y"),
    ("yes | head -1; set +e; false; echo went on", 0, "went on"),
    ("(exit 3) | yes | head -1; echo went on", 3, "y"),
    ("echo begun; first=$( (exit 3) | yes | head -1); echo went on", 3, "begun"),
    ("yes | head -1; sh -c 'kill -PIPE $$'; echo went on", 141, "y"),
    ("echo begun; true | sh -c 'kill -PIPE $$'; echo went on", 141, "begun"),
    # A declaration hides no failure.
    ("echo begun; export X=$(false); echo went on", 1, "begun"),
    ("echo begun; export X=$(sh -c 'exit 3')", 3, "begun"),
    ("echo begun; readonly A=`exit 3` B=$(echo second >&2); (echo went on)", 3, "begun"),
    ("echo begun; set -u; IFS=3; declare -a rows=($( (exit 3) | cat)); echo went on", 3, "begun"),
    ("f() { local x=$(exit 4); echo went on >&2; }; echo begun; export y=$(f); echo went on", 4, "begun"),
    ("echo begun; export X=$(true && sh -c 'exit 3'); echo went on", 3, "begun"),
    ("trap 'echo cleaned up' EXIT; export X=$(exit 3); echo went on", 3, "cleaned up"),
    ("export X=$(yes | head -1); echo got $X; export X=$(yes | head -1; exit 3); echo went on", 3, "got y"),
    # And it makes none.
    ("export X=$(echo 0; false) || true; echo got $X", 0, "got 0"),
    ("set +e; export X=$(false); echo went on", 0, "went on"),
    ("f() { local x=$(false); }; if f; then echo went on; fi", 0, "went on"),
    ("f() { local flag=$([ -e absent ] && echo -v); echo went on; }; f", 0, "went on"),
    ("export X=$(echo 1); (false) & wait; echo went on", 0, "went on"),
    ("f() { local x=$(exit $1); :; }; f 1 & wait; f 0; echo went on", 0, "went on"),
    ('export X=$(echo 1); [ -z "$(false)" ]; echo went on', 0, "went on"),
    ("f() { false || local code=$?; echo got $code; }; f", 0, "got 1"),
]


def endings(project, live, scripts):
    names = [str(number) for number in range(len(scripts))]
    blocks = [command(name, script, run_if="ALL_DONE") for name, script in zip(names, scripts, strict=True)]
    project.pipeline("etl", *blocks)
    run = live.run()
    found = []
    for name, script in zip(names, scripts, strict=True):
        error = (last_error(run, name) or "").removeprefix("the command exited with code ")
        lines = [line for line in live.log(run, name).splitlines() if not line.startswith("the command")]
        found.append((script, int(error) if error.isdigit() else error or 0, "".join(lines[-1:])))
    return found


def test_a_script_stops_at_its_first_failing_command(project, live):
    assert endings(project, live, [script for script, _, _ in SCRIPTS]) == SCRIPTS


def test_python_may_print_a_little_into_head_and_its_failure_still_counts(project, live):
    project.write("slow.py", "import time\nfor n in range(3): print(n), time.sleep(0.05)")
    project.write("much.py", "for n in range(100_000): print(n)")
    project.write("fails.py", "print(0)\nraise SystemExit(3)")
    pipes = ["slow.py \\\n | head -1", "much.py | sed -n 1,10p", "fails.py | head -1"]

    found = endings(project, live, [f"{sys.executable} {pipe}" for pipe in pipes])

    assert [each[1:] for each in found] == [(0, "0"), (0, "9"), (3, "0")]


def test_a_condition_may_stop_reading_at_its_first_match(project, live):
    project.pipeline("etl", command("ask", "yes | grep -q y"), command("go", "echo yes", when={"ask": True}))
    assert live.printed() == "yes"


@pytest.mark.skipif(not shutil.which("dash"), reason="needs a shell without pipefail")
def test_without_bash_a_script_still_stops_and_a_pipe_is_never_left_unchecked(
    project, live, tmp_path, monkeypatch
):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to(shutil.which("dash"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    scripts = ["echo begun; false; echo went on", "false || echo 'a | b'", "false | echo piped"]

    stops, has_no_pipe, piped = endings(project, live, scripts)

    assert (stops[1:], has_no_pipe[1:]) == ((1, "begun"), (0, "a | b"))
    assert piped[1].endswith("would not notice a failure inside the command's pipe; install bash")
