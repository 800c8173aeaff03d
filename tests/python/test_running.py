"""Real workers, on one project."""

from contextlib import closing

import pytest

from tests.support.live import Live, last_error
from tests.support.project import Project
from tests.support.waiting import until
from tocsin.model.backfill import BackfillRequest
from tocsin.operations import backfills

CALLS = """
from __future__ import annotations
import datetime as dt, enum, typing, tocsin

class Tier(enum.Enum):
    GOLD = "gold"
    IRON = "iron"

@tocsin.block
def order(): return {"id": 7, "lines": [1, 2]}
@tocsin.block
def show(*values, **named): print(values, {key: named[key] for key in named if key in ("note", "limit")})
@tocsin.block
async def typed(given, day, tier, tier_text: str, at, share: float, ds: dt.date, other=3):
    print([given, day, tier.name, tier_text, at.isoformat(), share, ds, other])

@tocsin.pipeline
def calls(day: dt.date, at: dt.datetime, tier: Tier = Tier.GOLD, share=1, limit: int | None = None):
    found = order()
    show(found["id"], {"all": [found["lines"], tier]}, dt.timedelta(1), note=limit)
    typed([day], tier_text=tier)
    show.with_options(name="never", when=limit)()

@tocsin.block
def numbers(): return [1, 2]
@tocsin.block
def times(a, b): return a * b
@tocsin.block
def report(*values): print(*values)

@tocsin.pipeline
def fans():
    listed = numbers()
    tens = times.map(listed, b=10)
    joined = times.with_options(name="joined").map(tens, listed)
    report(listed, tens, joined, times.with_options(name="pairs").product(listed, "a b".split()))

@tocsin.pipeline
def inner(day: dt.date, n: int = 0):
    report(day, n)

@tocsin.pipeline
def outer(day: dt.date = dt.date(2027, 1, 2)):
    inner(day, n=order()["id"])
"""
LOOPS = """
import tocsin

def where(): return table

for table in ["a", "b"]:
    @tocsin.block
    def copy(): print("copy", table, where())

    @tocsin.pipeline(name=f"sync_{table}")
    def sync():
        copy()
        for part in {table + " 1", table + " 2", table + " 3"}:
            @tocsin.block
            def check(): print("check", part)
            check()

def make(region):
    @tocsin.block
    def greet(): print("greet", region)
    @tocsin.pipeline(name=f"greet_{region}")
    def greeting(): greet()

for table in ["eu", "us"]:
    make(table)
"""
DEPLOYED = """
import os, time, tocsin

@tocsin.block
def gate():
    print(file=open("gate.started", "w"), flush=True)
    while not os.path.exists("gate.go"):
        time.sleep(0.01)

@tocsin.pipeline
def deployed():
    gate() >> tocsin.block(name="old")(lambda word: print(word))("old")
"""
LISTED = """
import glob, json, os, pathlib, tocsin
from pipelines.deployed import gate

open("conf/.hidden").close()
limits = json.load(open("conf/limits.json"))
extra = open("conf/extra.txt").read() if os.path.exists("conf/extra.txt") else "gone"
override = path.read_text() if (path := pathlib.Path("conf/override.txt")).exists() else "none"
if not os.path.exists("made"):
    os.mkdir("made")

@tocsin.block
def show(tables): print(tables, limits, extra, override, open("conf/limits.json").read())

@tocsin.pipeline
def listed():
    files = sorted(pathlib.Path(__file__).parents[1].glob("tables/*.txt"))
    gate() >> show([each.read_text() for each in files if each.is_file()] + sorted(glob.glob("tables/*")))
"""
BRANCHES = """
import logging, tocsin

@tocsin.block
def size(n): return "big" if n > 1 else "small"
@tocsin.block
def tell(word, n): logging.getLogger(__name__).info("%s %s", word, n)

@tocsin.pipeline(timezone="Pacific/Auckland")
def zoned():
    tocsin.block(name="day")(lambda ds, hr: print(ds, hr))()

@tocsin.pipeline
def branches(region="eu"):
    tell.with_options(name="eu", when={region: "eu"})("eu", 0)
    tell.with_options(name="us", when={region: "us"})("us", 0)
    numbers = tocsin.block(name="numbers")(lambda: [1, 2])()
    tell.with_options(name="big", when={size.map(numbers): "big"}).map(numbers, word="big")
"""
RANDOM = """
import os, tocsin

@tocsin.block
def show(value): print(value)

@tocsin.block
def upper(text): return text.upper()

@tocsin.pipeline
def reordered():
    texts = ["a b", "c d"][:: -1 if "TOCSIN_FORK_SERVER" in os.environ else 1]  # As a set may do.
    show({text: upper.with_options(name="again")(upper(text)) for text in texts})

@tocsin.pipeline
def unsteady():
    show([os.getpid()] * 2), show([0, 0])
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("python") / "project")
    project.settings(start_method="fork")
    for name, text in {"calls": CALLS, "in-loops": LOOPS, "unsteady": RANDOM, "deployed": DEPLOYED}.items():
        project.write(f"pipelines/{name}.py", text)
    project.write("pipelines/branches.py", BRANCHES)
    with closing(Live(project)) as opened:
        now = opened.context.clock()
        opened._engine.sync._python.wait(is_patient=True)
        opened._engine.sync.step(now)
        yield opened


def test_blocks_get_constants_parts_of_outputs_and_typed_parameters(live):
    variables = {"day": "2027-03-01", "at": "2027-03-01T06:00:00.5Z", "tier": "iron"}
    run = live.run("calls", variables=variables, execution_date="2027-04-05")

    assert run.status == "completed", live.log(run)
    assert live.log(run, "show").strip() == (
        "(7, {'all': [[1, 2], <Tier.IRON: 'iron'>]}, datetime.timedelta(days=1)) "
        "{'limit': None, 'note': None}"
    )
    assert live.log(run, "typed").strip() == (
        "[[datetime.date(2027, 3, 1)], datetime.date(2027, 3, 1), 'IRON', 'iron', "
        "'2027-03-01T06:00:00.500000+00:00', 1.0, datetime.date(2027, 4, 5), 3]"
    )
    assert {each.name: each.status for each in run.blocks}["never"] == "excluded"


def test_an_output_can_be_mapped_over_and_taken_whole(live):
    assert live.printed("fans", "report") == "[1, 2] [10, 20] [10, 40] ['a', 'b', 'aa', 'bb']"


def test_a_child_gets_values_of_the_run(live):
    parent = live.run("outer")

    assert parent.status == "completed", live.log(parent)
    assert live.log(live.get(parent.id + 1)).strip() == "2027-01-02 7"


def test_what_a_loop_made_runs_with_its_own_values(live):
    assert sorted(live.printed("sync_a").splitlines()) == ["check a 1", "check a 2", "check a 3", "copy a a"]
    assert live.printed("greet_eu") == "greet eu"


def test_a_run_keeps_its_graph_and_its_constants_through_a_deployment(live):
    run_id = live.start("deployed")
    live.project.wait_for_file("gate.started")
    live.project.write("pipelines/deployed.py", DEPLOYED.replace("old", "new"))
    until(lambda: live.refresh("deployed") or not live._engine.sync._python._requests)
    live.project.write("gate.go", "")

    assert (live.log(live.ended(run_id), "old"), live.printed("deployed", "new")) == ("old\n", "new")


def test_a_run_keeps_what_its_graph_was_drawn_from(live):
    project = live.project
    before = {"conf/limits.json": "1", "conf/extra.txt": "extra", "tables/a.txt": "a", "tables/b.txt": "b"}
    project.write("conf/.hidden", "")
    for path, text in {**before, "pipelines/listed.py": LISTED}.items():
        project.write(path, text)
    for name in ("gate.started", "gate.go"):
        (project.root / name).unlink(missing_ok=True)
    until(lambda: live.refresh("listed") or live._engine.sync._loaded.get("listed"))
    run_id = live.start("listed")
    project.wait_for_file("gate.started")
    for path in ("conf/limits.json", "conf/override.txt", "tables/a.txt", "tables/c.txt", "conf/.hidden"):
        project.write(path, "2")
    for path in ("conf/extra.txt", "tables/b.txt"):
        (project.root / path).unlink()
    project.write("gate.go", "")
    run = live.ended(run_id)

    # What the block itself opens is data.
    note, shown = live.log(run, "show").splitlines()
    assert shown == "['a', 'b', 'tables/a.txt', 'tables/b.txt'] 1 extra none 2"
    assert (run.met_changed_code, "was drawn: conf/.hidden. " in note) == (["show"], True)
    until(lambda: live.refresh("listed") or not live._engine.sync._python._requests)
    assert live.printed("listed", "show") == "['2', '2', 'tables/a.txt', 'tables/c.txt'] 2 gone 2 2"


def test_a_run_by_hand_is_in_its_pipelines_zone(live):
    assert live.printed("zoned", execution_date="2027-01-01T20:00:00Z") == "2027-01-02 09"
    days = BackfillRequest(pipeline="zoned", start_datetime="2020-01-01", end_datetime="2020-01-02")
    assert backfills.preview(live.context, days).timezone == "Pacific/Auckland"


def test_a_branch_is_chosen_by_a_value_and_a_modules_logger_is_heard(live):
    assert sorted(live.printed("branches").splitlines()) == ["big 2", "eu 0"]


def test_calls_that_a_worker_draws_in_another_order_keep_their_values(live):
    assert live.printed("reordered") == "{'c d': 'C D', 'a b': 'A B'}"


def test_a_call_that_is_not_drawn_again_fails_and_no_other_runs_in_its_place(live):
    run = live.run("unsteady")

    assert run.status == "failed"
    assert "no longer makes the call 'show'" in last_error(run, "show")
