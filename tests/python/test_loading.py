"""The loader with the real reader, on the rig."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.commands import printed, tocsin
from tests.support.project import Project
from tests.support.waiting import is_alive, until
from tocsin.model.errors import ConflictError
from tocsin.operations.triggers import edit
from tocsin.project.python import files
from tocsin.runner.channel import encode
from tocsin.store import pipelines

HOURLY = 'triggers=[tocsin.trigger("hourly", schedule="@hourly")]'


def source(name="etl", keys=HOURLY, top="", block="'only'"):
    """Its third line is `top`. Each import adds a line to the file `reads`."""
    return f"""import os, tocsin
with open("reads", "a") as log: print(__name__, file=log)
{top}
@tocsin.pipeline({keys})
def {name}():
    tocsin.block(name={block})(lambda: None)()
"""


def row(rig, name="etl"):
    with rig.context.db.read() as connection:
        return pipelines.get(connection, name)


def blocks(rig, name="etl"):
    with rig.context.db.read() as connection:
        return list(pipelines.last_good(connection, name).by_name)


def step_until(rig, condition):
    until(lambda: rig.sync() or condition())


def load(rig):
    """Until every file has been read."""
    step_until(rig, lambda: not rig.reader._python._requests)
    rig.sync()
    return rig


def reads(project):
    found = sorted(project.read("reads").split())
    project.write("reads", "")
    return [each.removeprefix("pipelines.") for each in found]


def test_a_file_is_read_again_only_when_what_it_read_has_changed(project, rig_at):
    project.write("names.py", "NAME = 'one'")
    project.write("name.txt", "first")
    project.write("pipelines/etl.py", source(top="from pipelines.shared import NAME", block="NAME"))
    project.write("pipelines/listed.py", source("listed", "", block="open('name.txt').read()"))
    project.write("pipelines/__init__.py", "")
    project.write("pipelines/shared.py", "from names import NAME")
    project.write("pipelines/script.py", "import tocsin\nopen('ran', 'w')\ntocsin.run_pipeline('etl')")
    rig = load(rig_at())
    assert reads(project) == ["etl", "listed"]
    before = row(rig).graph_id

    project.write("unrelated.py", "")
    project.write("names.py", "NAME = 'one'")
    assert row(load(rig)).graph_id != before  # It has the new version of the code.
    assert reads(project) == []

    project.write("names.py", "NAME = 'two'")
    assert (blocks(load(rig)), reads(project)) == (["two"], ["etl"])
    project.write("name.txt", "second")
    assert (blocks(load(rig), "listed"), reads(project)) == (["second"], ["listed"])
    assert not (project.root / "ran").exists()
    assert [row(rig, name) for name in ("script", "shared", "__init__")] == [None] * 3
    assert "pipelines.etl" not in sys.modules


def test_a_broken_file_keeps_its_pipelines_through_a_restart_and_hides_secrets(project, rig_at, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "hunter2hunter2")
    monkeypatch.setenv("TOCSIN_TOKEN", "not-for-user-code")
    project.write("pipelines/all.py", source())
    rig = load(rig_at())
    good = row(rig).graph_id

    raising = "raise ValueError(os.environ['CRM_PASSWORD'], os.getenv('TOCSIN_TOKEN'))"
    project.write("pipelines/all.py", source(top=raising))
    load(rig).restart("09:30")
    load(rig).advance("10:00")

    assert row(rig).error.startswith("pipelines/all.py:3: ValueError: (")
    assert row(rig).error.endswith(", None)")
    assert "hunter2" not in row(rig).error + str(rig.alerts())
    assert ([run.graph_id for run in rig.runs()], row(rig, "all"), len(rig.alerts())) == ([good], None, 1)

    project.write("pipelines/all.py", source(top="import later; print('hello')"))
    assert "No module named 'later'" in row(load(rig)).error
    project.write("later.py", "")
    assert (row(load(rig)).error, rig.trigger("hourly").error) == (None, None)
    assert [(each["line"], each["severity"]) for each in row(rig).problems] == [(3, "warning")]


def test_a_file_that_hangs_holds_up_no_other_and_keeps_its_graph_with_its_code(project, rig_at, monkeypatch):
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 0)
    project.settings(definition_timeout=600)
    project.write("pipelines/etl.py", source())
    rig = load(rig_at())
    good = row(rig).graph_id

    hanging = "import time; print(os.getpid(), file=open('pid', 'w'), flush=True); time.sleep(600)"
    project.write("pipelines/etl.py", source(top=hanging, block="'new'"))
    project.write("pipelines/other.py", source("other", ""))
    project.pipeline("plain")
    step_until(rig, lambda: row(rig, "other") and row(rig, "plain"))
    pid = int(project.wait_for_file("pid"))
    rig.crash()
    for request in rig.reader._python._requests.values():
        request.reader.close()  # As the end of the server's process does.
    until(lambda: not is_alive(pid))
    rig.start()
    rig.sync()
    assert (row(rig).graph_id, row(rig).error, rig.trigger("hourly").active) == (good, None, True)

    project.settings(definition_timeout=1)
    step_until(rig, lambda: row(rig).error)
    assert "was not read within 1 s" in row(rig).error
    assert row(rig).graph_id == good


def test_a_file_in_an_endless_loop_gives_up_its_core(project):
    project.write("pipelines/spins.py", source("spins", top="while True: pass"))
    project.write("pipelines/etl.py", source())
    order = {"root": str(project.root), "files": ["pipelines/spins.py"] * 4 + ["pipelines/etl.py"]}
    program = """if True:
        import os
        from tocsin.runner.authoring import reader
        os.sched_getaffinity, reader._TURN_SECONDS = lambda _: {0}, 0.02
        reader.read_files(0)"""
    near, far = socket.socketpair()

    with subprocess.Popen([sys.executable, "-c", program], stdin=far), far, near, near.makefile() as lines:
        near.sendall(encode(order | {"timeout": 600, "preloads": False}))
        first = json.loads(next(filter(str.strip, lines)))

    assert first["pipelines"][0]["name"] == "etl"


def test_a_run_with_no_server_waits_for_its_files_and_for_no_other(project, monkeypatch):
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 0)
    project.settings(definition_timeout=600)
    project.write("pipelines/all.py", source(keys="") + "    tocsin.child('child')\n")
    project.write("pipelines/etl_child.py", source("child", "", top="import time; time.sleep(0.5)"))
    project.write("pipelines/hangs.py", source("hangs", top="import time; time.sleep(600)"))

    assert "Run 1 of etl completed" in "".join(tocsin(project.root, "run", "etl")[1:])


def test_what_may_hold_a_secret_is_not_stored_with_the_graph(project, rig_at, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "hunter2hunter2")
    texts = {"plain.txt": "a", "ignored.json": "b", "private/a.txt": "c", ".netrc": "d", ".env": "E=f"}
    texts |= {"address.txt": "postgres://me:pa55word@db/x", "known.txt": "hunter2hunter2"}
    texts |= {"secrets.toml": "g", "token.txt": "h", "config.yaml": "db:\n  password: unknown"}
    for path, text in {**texts, ".gitignore": "*.json\nprivate/"}.items():
        project.write(path, text)
    keys = f"requirements={[each for each in texts if each.endswith('.txt')]}"
    project.write("pipelines/etl.py", source(keys=keys, top=f"for each in {list(texts)}: open(each).read()"))
    rig = load(rig_at())
    with rig.context.db.read() as connection:
        stored = pipelines.last_good(connection, "etl")

    assert stored.requirement_lists == {"plain.txt": "a"}
    assert [path for path, (_, content) in stored.drawn_from.items() if content] == ["plain.txt"]
    assert texts.keys() - stored.drawn_from.keys() == {".env"}


def test_a_blank_file_and_a_misspelt_decorator_remove_nothing(project, rig_at):
    project.write("pipelines/etl.py", source())
    rig = load(rig_at())

    project.write("pipelines/etl.py", "")
    assert load(rig).trigger("hourly").active
    project.write("pipelines/etl.py", "import tocsn\n@tocsn.pipeline\ndef etl(): ...")
    assert (load(rig).trigger("hourly").active, "No module named 'tocsn'" in row(rig).error) == (True, True)


def test_files_that_crash_or_flood_are_errors_of_their_own(project):
    project.write("pipelines/etl.py", source())
    project.write("pipelines/exits.py", source("exits", top="os._exit(3)"))
    project.write("pipelines/floods.py", source("floods", top="while True: print('x' * 1000)"))
    project.write("pipelines/stateful.py", source("stateful", top="tocsin.state.get('since')"))
    project.write("pipelines/twin_a.py", source("twin"))
    project.write("pipelines/twin_b.py", source("twin"))
    project.write("pipelines/team/nested.py", source("nested"))

    code, out, _ = tocsin(project.root, "validate")

    assert code == 1
    assert [line.split(": ", 1)[1][:75] for line in out.splitlines()[:-1]] == [
        "pipelines/exits.py: reading it ended: exited with code 3",
        "pipelines/floods.py:3: printed more than 1,048,576 characters while it was ",
        "pipelines/stateful.py:3: tocsin.runner.errors.StateError: tocsin.state can ",
        "pipelines/team/nested.py: is not read; a pipeline's file is pipelines/<name",
        "pipelines/twin_a.py:4: the pipeline 'twin' is also defined in pipelines/twi",
    ]


def test_a_trigger_can_be_paused_and_removed_but_its_file_is_never_written(project, rig_at):
    project.write("pipelines/etl.py", source())
    rig = load(rig_at())
    trigger = rig.trigger("hourly")
    assert rig.shown("hourly").defined_in == "pipelines/etl.py"

    for operation, *arguments in [
        (edit.edit, trigger.id, {"schedule_interval": "@daily"}),
        (edit.delete, trigger.id),
        (edit.create, "etl", {"name": "more", "schedule_type": "api"}, True),
    ]:
        with pytest.raises(ConflictError, match=r"change the triggers in pipelines/etl\.py"):
            rig.do(operation, *arguments)
    rig.do(edit.edit, trigger.id, {"status": "inactive"})
    assert (os.listdir(project.root / "pipelines"), project.read("pipelines/etl.py")) == (
        ["etl.py"],
        source(),
    )

    project.write("pipelines/etl.py", source(keys=HOURLY.replace('")]', '", sla=60)]')))
    load(rig).advance("10:30")
    assert (rig.trigger("hourly").definition.sla, rig.runs()) == (60, [])
    rig.do(edit.edit, trigger.id, {"status": "active"})
    rig.advance("11:30")
    project.write("pipelines/etl.py", source(keys=""))
    load(rig).advance("13:30")
    assert (len(rig.runs()), rig.trigger("hourly").flag) == (1, "not in file")


def test_a_rename_is_followed_and_another_item_of_a_loop_is_no_rename(project, rig_at):
    def looping(item):
        made = "tocsin.pipeline(name=n, schedule='@daily')(lambda: tocsin.block(lambda: n)())"
        return f"import tocsin\nfor n in ['{item}']: {made}"

    project.write("pipelines/etl.py", source(keys="schedule='@hourly'"))
    project.write("pipelines/loop.py", looping("eu"))
    rig = load(rig_at())
    renamed, replaced = rig.trigger("etl").id, rig.trigger("eu").id

    (project.root / "pipelines/etl.py").unlink()
    project.write("pipelines/gold.py", source("gold", "schedule='@hourly'"))
    project.write("pipelines/loop.py", looping("us"))
    load(rig)

    assert (rig.trigger("gold").id, rig.trigger("gold").pipeline, row(rig)) == (renamed, "gold", None)
    assert (rig.trigger("eu").id, rig.trigger("eu").flag) == (replaced, "pipeline missing")


def test_a_pipeline_that_moves_from_yaml_to_python_is_never_missing(project, rig_at, monkeypatch):
    monkeypatch.setattr(files, "PATIENCE_SECONDS", 60)
    project.pipeline("etl")
    project.triggers("etl", {"name": "hourly", "schedule_interval": "@hourly", "status": "active"})
    rig = rig_at()

    for file in ("metadata", "triggers"):
        (project.root / f"pipelines/etl/{file}.yaml").unlink()
    project.write("pipelines/all.py", source(block="'new'"))

    assert (blocks(load(rig)), rig.trigger("hourly").active, rig.decisions("hourly")) == (["new"], True, [])


def test_simulate_plays_its_triggers(project):
    project.write("pipelines/etl.py", source(keys="schedule='0 6 * * *', timezone='Europe/Oslo'"))

    assert "04:00:00  start" in printed(
        project.root, "simulate", "--from", "2027-06-01", "--to", "2027-06-02"
    )


def test_a_node_with_later_files_gives_its_graph_and_code_to_all(project, on_postgres, tmp_path):
    later = Project(tmp_path / "later")
    project.write("pipelines/etl.py", source(block="'old'"))
    later.write("pipelines/etl.py", source(block="'new'"))

    with closing(Cluster(project)) as cluster:
        first = load(cluster.start())
        in_use = row(load(cluster.start(later))).graph_id
        cluster.sync()

        assert (blocks(first), row(first).graph_id) == (["new"], in_use)


def test_the_test_that_init_writes_passes(tmp_path):
    printed(tmp_path, "init")

    done = subprocess.run([Path(sys.executable).with_name("pytest"), "-q"], cwd=tmp_path, capture_output=True)

    assert b"2 passed" in done.stdout, done.stdout.decode()
