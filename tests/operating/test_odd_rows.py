"""A child's variables have the limits of a request's, and one odd run breaks no list."""

import pytest

from tests.rules.test_json_data import nested
from tests.support.site import Site, ok
from tocsin.executors.protocol import ChildRequested
from tocsin.store.schema.tables import runs

ODD = {"deep": nested(300), "name": "\udcff", "rate": float("nan")}


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({"a": nested(300)}, "nested at most 200 levels"), ({"a": "x" * 2**20}, "larger than 1,048,576 bytes")],
    ids=["deep", "large"],
)
def test_a_child_past_a_limit_is_refused(project, rig_at, variables, cause):
    project.pipeline("etl")
    project.pipeline("child")
    rig, answers = rig_at(), []
    rig.executor.reply = lambda process, call, answer: answers.append(answer)
    process, _ = rig.executor.executing[rig.start_run("etl"), "only"]
    rig.executor.report(ChildRequested(process, 1, "child", variables))
    rig.settle()
    assert (cause in answers[0]["refused"], len(rig.runs())) == (True, 1)


def test_a_run_that_an_older_version_or_an_import_stored_is_shown(project, rig_at):
    project.pipeline("etl")
    site = Site(rig := rig_at())
    rig.finish(rig.start_run("etl"))
    with rig.context.db.write() as connection:
        connection.execute(runs.update().values(variables=ODD, event=ODD, origin="api", zone="Mars/Olympus"))
    for client in (site.admin, site.user("ada", {"etl": "CAN_VIEW"})):
        [shown] = ok(client.get("/runs"))["items"]
        assert shown["variables"]["name"] == "?"
        for path in ("/runs/1", "/runs/1/lineage", "http://tocsin.test/api/pipeline_runs"):
            assert ok(client.get(path))
        assert "levels deep" in client.get("/runs/1/follow").text
