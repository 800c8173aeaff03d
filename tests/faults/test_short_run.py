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
    assert {run.origin for run in real.runs} == {"schedule", "api", "file_arrival", "table_update"}
    assert any("fails by design" in (run.reason or "") for run in real.runs)
    assert figures.resumptions(real)
    assert len({each.versions[0] for each in real.journal if each.what == "end"}) > 1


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


def crowd(found):
    run = run_of(found, "file_arrival").id
    twins = [changed(start_of(found), execution=str(n), run=run, block="first") for n in range(3)]
    found.journal += [*twins, *(changed(each, what="beat") for each in twins)]


def lose_runs(found, origin):
    found.runs = [run for run in found.runs if run.origin != origin]


def fail_unnoticed(found, origin):
    for run in found.runs:
        run.status = "failed" if run.origin == origin else run.status


def read_less(found):
    for each in found.journal:
        each.read = []


def read_twice(found):
    run, twin = run_of(found, "table_update"), run_of(found, "api")
    read = next(each.read for each in found.journal if getattr(each, "run", None) == run.id)
    for each in found.journal:
        if getattr(each, "run", None) == twin.id:
            each.read = read


def take_along_what_is_half_loaded(found):
    add_run(found, "table_update")
    run_of(found, "table_update").status = "failed"


def owe_what_is_done(found, origin, kind, key):
    run = run_of(found, origin)
    found.diary.append(SimpleNamespace(what="owed", kind=kind, run=run.id, details=run.event[key][0]))


def lose_a_retry(found):
    run = next(run for run in found.runs if "fails by design" in (run.reason or ""))
    found.diary.append(SimpleNamespace(what="retry", run=run.id, status=200))


def mix_versions(found):
    next(
        each
        for each in found.journal[::-1]
        if (each.what, each.execution) == ("end", start_of(found).execution)
    ).versions = [9, 9]


def only_deploy(found, **noted):
    kept = [each for each in found.diary if each.what not in ("fault", "answer", "no answer")]
    found.diary = [*kept, SimpleNamespace(key="request-0", **noted)]


FALSIFIED = [
    ("mixed versions", mix_versions),
    ("block executed twice", lambda found: only_deploy(found, what="fault", kind="deploy")),
    ("refused request", lambda found: only_deploy(found, what="no answer", error="ConnectError")),
    ("refused request", lambda found: only_deploy(found, what="answer", run=None, status=503)),
    ("doubled run", lambda found: add_run(found, "api")),
    ("doubled run", lambda found: add_run(found, "schedule")),
    ("doubled run", lambda found: found.runs.append(changed(early_run(found), id=10**6))),
    ("undecided slot", lambda found: found.runs.remove(early_run(found))),
    ("lost edit", lambda found: found.diary.append(changed(found.noted("edit")[0], description="later"))),
    ("doubled file", lambda found: add_run(found, "file_arrival")),
    ("lost run", lambda found: found.runs.remove(run_of(found, "api"))),
    ("lost run", lambda found: found.runs.remove(run_of(found, "schedule"))),
    ("lost file", lambda found: lose_runs(found, "file_arrival")),
    ("lost file", lambda found: found.diary.append(changed(found.noted("file")[0], size=10**6))),
    ("invented file", lambda found: run_of(found, "file_arrival").event["files"][0].update(size=0)),
    ("forgotten file", lambda found: fail_unnoticed(found, "file_arrival")),
    ("doubled row", lambda found: add_run(found, "table_update")),
    ("doubled row", read_twice),
    ("doubled row", take_along_what_is_half_loaded),
    ("lost row", lambda found: lose_runs(found, "table_update")),
    ("invented row", lambda found: found.diary.remove(found.noted("row")[0])),
    ("forgotten row", lambda found: fail_unnoticed(found, "table_update")),
    ("forgotten row", read_less),
    ("wrongly owed", lambda found: owe_what_is_done(found, "file_arrival", "file", "files")),
    ("wrongly owed", lambda found: owe_what_is_done(found, "table_update", "range", "tables")),
    ("failed run", lose_a_retry),
    ("wrong answer", lambda found: found.diary.append(SimpleNamespace(what="retry", run=1, status=500))),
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
    ("limit passed", crowd),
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
