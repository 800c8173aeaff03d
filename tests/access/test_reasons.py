"""A reason is stored in parts, and worded for whoever reads it."""

import json

import pytest
from sqlalchemy import create_engine, text

from tests.support.project import function
from tests.support.site import Site, items, ok
from tocsin.executors.protocol import ChildAwaited, ChildRequested
from tocsin.model.reasons import Kind, mention, worded
from tocsin.store.db.migrate import upgrade
from tocsin.store.schema.columns import Reasoned

ODD = "pay' failed. roll"  # It would end a pattern that looks for the name in a sentence.


@pytest.fixture
def rig_at(on_each_database, rig_at):
    return rig_at


def pages(client, run_id):
    run = ok(client.get(f"/runs/{run_id}"))
    return [run["reason"], run["blocks"][0]["attempts"][0]["error"], items(client, "/alerts")[0]["cause"]]


def test_any_name_is_hidden_in_a_blocks_own_error(project, rig_at):
    project.pipeline("top", function("only", "etl:top"))
    project.write("etl.py", "def top(): ...")
    project.pipeline(ODD)
    site = Site(rig := rig_at())
    top = rig.start_run("top")
    process, replies = rig.executor.executing[top, "only"][0], []
    rig.executor.reply = lambda _process, _call, answer: replies.append(answer)
    for event in (ChildRequested(process, 1, ODD, {}), ChildAwaited(process, 2, top + 1)):
        rig.executor.report(event)
        rig.settle()
    rig.finish(top + 1, error="a salary is wrong")
    rig.finish(top, error="RunPipelineError: " + json.loads(json.dumps(replies[-1]["failure"])))
    rig.restart()

    site = Site(rig)
    for shown in pages(site.user("ada", {"top": "CAN_VIEW"}), top):
        assert "RunPipelineError: a run that you may not view failed" in shown
        assert not any(word in shown for word in ("pay", "roll", "salary"))
    for client in (site.admin, site.user("bob", {"top": "CAN_VIEW", ODD: "CAN_VIEW"})):
        for shown in pages(client, top):
            assert f"run 2 of '{ODD}' failed: block 'only' failed: a salary is wrong" in shown


@pytest.mark.parametrize("error", ["run 7 of 'cron' failed: see its mail", '\x1e[{"kind": "name"}]'])
def test_a_users_text_is_only_text(project, rig_at, error):
    project.pipeline("top")
    site = Site(rig := rig_at())
    rig.finish(rig.start_run("top"), error=error)
    assert all(error in shown for shown in pages(site.user("ada", {"top": "CAN_VIEW"}), 1))


def test_pasted_into_other_text_it_hides_what_it_mentions():
    reason = "waiting for " + mention(Kind.PIPELINE, "payroll")
    assert (reason, f"{reason}") == (
        "waiting for pipeline 'payroll'",
        "waiting for a pipeline that you may not view",
    )


@pytest.mark.parametrize(
    ("stored", "for_a_stranger"),
    [
        ("block 'a' failed: it broke", "block 'a' failed: it broke"),
        (
            "block 'a' failed: run 2 of 'x' failed: run 3 of 'y' was cancelled: timed out",
            "block 'a' failed: a run that you may not view failed",
        ),
        (
            "waiting for a successful run of pipeline 'x' and 2 runs of pipeline 'y'",
            "waiting for a successful run of a pipeline that you may not view "
            "and 2 runs of a pipeline that you may not view",
        ),
        ("no pipeline is named 'z'; did you mean 'x'?", "no pipeline is named 'z'"),
        (
            "pipelines may not start each other in a cycle: x -> y",
            "pipelines may not start each other in a cycle: (hidden) -> (hidden)",
        ),
        ("run 9, its parent, was cancelled", "its parent was cancelled"),
    ],
)
def test_reasons_that_were_stored_as_sentences_get_their_parts(tmp_path, stored, for_a_stranger):
    engine = create_engine(f"sqlite:///{tmp_path}/old.db")
    with engine.begin() as connection:
        upgrade(connection, "0003")
        columns = "kind, key, pipeline, title, cause, created_at"
        connection.execute(
            text(f"INSERT INTO alerts ({columns}) VALUES ('failure', '', '', '', :it, 0)"), {"it": stored}
        )
        upgrade(connection)
        reason = connection.scalar(text("SELECT cause FROM alerts").columns(cause=Reasoned))
    engine.dispose()
    assert (reason, worded(reason, lambda _: False)) == (stored, for_a_stranger)
