"""One short fault run, and then its evidence falsified in each way that the checker must notice."""

import ast
import copy
from pathlib import Path
from types import SimpleNamespace

import pytest

from faults import checker, evidence, figures, on_cluster, sabotage

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return on_cluster.run(tmp_path_factory.mktemp("faults"), seed=1, faults=on_cluster.SHORT)


def test_a_freeze_a_kill_and_a_crash_of_the_database_lose_and_double_nothing(real):
    assert checker.violations(real) == []
    assert {run.origin for run in real.runs} == {"schedule", "api", "file_arrival"}
    assert figures.resumptions(real)


def run_of(found, origin):
    steady = (run for run in found.runs if run.pipeline != "deadlines")
    return next(run for run in steady if (run.origin, run.status) == (origin, "completed"))


def early_run(found):
    return next(run for run in found.runs if run.pipeline == "deadlines")


def decision_of(found, origin):
    return next(each for each in found.decisions if each.run_id == run_of(found, origin).id)


def attempt_of(found):
    return [each for each in found.attempts if each.run_id == run_of(found, "api").id][-1]


def start_of(found):
    wanted = ("start", run_of(found, "api").id)
    return [each for each in found.journal if (each.what, getattr(each, "run", None)) == wanted][-1]


def changed(row, **changes):
    return SimpleNamespace(**vars(row) | changes)


def add_run(found, origin):
    found.runs.append(changed(run_of(found, origin), id=10**6))


def execute_again(found):
    found.journal.append(changed(start_of(found), execution="again"))


def overlap(found):
    found.journal.insert(found.journal.index(start_of(found)) + 1, changed(start_of(found), execution="twin"))


FALSIFIED = [
    ("doubled run", lambda found: add_run(found, "api")),
    ("doubled run", lambda found: add_run(found, "schedule")),
    ("doubled run", lambda found: found.runs.append(changed(early_run(found), id=10**6))),
    ("undecided slot", lambda found: found.runs.remove(early_run(found))),
    ("lost edit", lambda found: found.diary.append(changed(found.noted("edit")[0], description="later"))),
    ("doubled file", lambda found: add_run(found, "file_arrival")),
    ("lost run", lambda found: found.runs.remove(run_of(found, "api"))),
    ("lost run", lambda found: found.runs.remove(run_of(found, "schedule"))),
    ("lost file", lambda found: found.runs.remove(run_of(found, "file_arrival"))),
    ("invented file", lambda found: found.diary.remove(found.noted("file")[0])),
    ("wrong answer", lambda found: vars(found.noted("answer")[0]).update(status=500, run=None)),
    ("unanswered request", lambda found: found.diary.append(changed(found.noted("request")[0], key="new"))),
    ("undecided slot", lambda found: found.decisions.remove(decision_of(found, "schedule"))),
    ("slot decided twice", lambda found: found.decisions.append(decision_of(found, "schedule"))),
    ("missed slot", lambda found: vars(decision_of(found, "schedule")).update(outcome="missed")),
    ("miscounted slots", lambda found: vars(decision_of(found, "schedule")).update(count=2)),
    ("invented slot", lambda found: vars(run_of(found, "schedule")).update(execution_date=1)),
    ("unexplained run", lambda found: found.decisions.remove(decision_of(found, "api"))),
    ("stuck run", lambda found: vars(run_of(found, "api")).update(status="running")),
    ("failed run", lambda found: vars(run_of(found, "api")).update(status="failed")),
    ("open attempt", lambda found: vars(attempt_of(found)).update(status="running")),
    ("skipped block", lambda found: found.attempts.clear()),
    ("unrecorded execution", lambda found: found.attempts.clear()),
    ("finished block executed again", execute_again),
    ("finished block executed again", lambda found: found.attempts.extend(list(found.attempts))),
    ("two executions at once", overlap),
    ("wrong output", lambda found: found.outputs.clear()),
    ("wrong input", lambda found: vars(start_of(found)).update(given="stale")),
    ("orphan process", lambda found: found.processes.append(SimpleNamespace(pid=1, command="sleep"))),
]


@pytest.mark.parametrize(("kind", "falsify"), FALSIFIED, ids=[kind for kind, _ in FALSIFIED])
def test_the_checker_notices(real, kind, falsify):
    falsify(found := copy.deepcopy(real))
    assert kind in dict(checker.violations(found))


@pytest.mark.parametrize("module", [checker, evidence, figures])
def test_the_checker_shares_no_code_with_what_it_checks(module):
    tree = ast.parse(Path(module.__file__).read_text())
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not {line.split()[1].partition(".")[0] for line in imports} & {"tocsin", "tests", "faults"}


def test_every_safeguard_can_still_be_taken_out(tmp_path):
    copied = Path(sabotage.copy_without(sabotage.SAFEGUARDS, tmp_path)) / "tocsin"
    for _, file, old, _ in sabotage.CUTS:
        text = (copied / file).read_text()
        assert old not in text
        ast.parse(text)
