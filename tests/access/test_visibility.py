import json

import pytest

from tests.support import answers
from tests.support.project import command, schedule, webhook
from tests.support.site import Site, items, ok, refusal
from tocsin.model.access import Level
from tocsin.model.reasons import worded
from tocsin.queries import logs
from tocsin.rules.runs.new import MAX_CHAIN_DEPTH, chain_refusal
from tocsin.store import pipelines
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers

DAYS = {"start_datetime": "2027-01-01", "end_datetime": "2027-01-02"}


def calls(pipeline):
    return {"uuid": f"call {pipeline[0]}", "run_pipeline": pipeline}


@pytest.fixture
def site(project, rig_at):
    for name in ("orders", "payroll"):
        project.pipeline(name)
        project.triggers(name, webhook(f"{name} hook"), schedule(f"{name} daily", "@daily"))
    return Site(rig_at())


def test_pages_are_full_however_many_rows_are_hidden(site):
    ada, mine = site.user("ada", {"orders": "CAN_VIEW"}), []
    for _ in range(3):
        mine.insert(0, site.rig.start_run("orders"))
        for _ in range(3):
            site.rig.start_run("payroll")
    first = ok(ada.get("/runs?limit=2"))
    second = ok(ada.get("/runs", params={"limit": 2, "cursor": first["next_cursor"]}))
    assert [[run["id"] for run in page["items"]] for page in (first, second)] == [mine[:2], mine[2:]]
    assert second["next_cursor"] is None
    assert ok(ada.get("/pipelines?limit=1"))["next_cursor"] is None
    for path in ("/runs", "/triggers", "/audit"):
        assert items(ada, path, pipeline="payroll") == []
    assert items(ada, "/triggers", search="payroll") == []


@pytest.mark.parametrize(
    ("path", "store", "query"), [("/triggers", triggers, "matching"), ("/pipelines", pipelines, "page")]
)
def test_a_grant_may_come_in_the_middle_of_a_request(site, monkeypatch, path, store, query):
    def grant_first(*arguments, **options):
        ok(site.admin.put("/users/ada/grants/orders", json={"level": "CAN_MANAGE"}))
        return real(*arguments, **options)

    ada, real = site.user("ada", {}), getattr(store, query)
    monkeypatch.setattr(store, query, grant_first)

    assert {each["level"] for each in items(ada, path)} == {"CAN_VIEW"}


def test_a_list_by_status_does_not_walk_the_hidden_runs(site):
    rig, ada = site.rig, site.user("ada", {"orders": "CAN_VIEW"})
    rig.finish(done := rig.start_run("orders"))
    rig.start_run("orders")
    rig.finish(rig.start_run("payroll"))
    with rig.context.db.write() as connection:
        hidden = runs.get(connection, runs.last_id(connection))
        for _ in range(500):
            runs.insert(connection, hidden)
    assert [run["id"] for run in items(ada, "/runs", status="completed")] == [done]
    steps = []
    with rig.context.db.read() as connection:
        connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        runs.matching(connection, runs.RunFilter(status="completed"), None, 10, "ada")
    assert 0 < len(steps) < 500


@pytest.mark.parametrize("level", list(Level))
def test_only_a_manager_sees_a_triggers_url(site, level):
    ada, hook = site.user("ada", {"orders": level}), site.rig.trigger("orders hook")
    for path in ("/triggers", f"/triggers/{hook.id}"):
        assert (hook.token in ada.get(path).text) is (level is Level.CAN_MANAGE)
    assert {each["level"] for path in ("/triggers", "/pipelines") for each in items(ada, path)} == {level}
    assert ok(ada.get("/me"))["pipelines"] == {"orders": level}


def test_disable_all_touches_only_what_the_caller_manages(site):
    ada = site.user("ada", {"orders": "CAN_MANAGE", "payroll": "CAN_MANAGE_RUN"})
    assert {each["name"] for each in ok(ada.post("/triggers/disable"))["items"]} == {
        "orders hook",
        "orders daily",
    }
    assert {each.name for each in site.rig.triggers(status="active")} == {"payroll hook", "payroll daily"}


def test_hints_name_only_what_the_caller_may_view(site):
    ada = site.user("ada", {"orders": "CAN_MANAGE"})
    assert refusal(site.admin.get("/pipelines/payrol"))[1].endswith("did you mean 'payroll'?")
    assert refusal(ada.get("/pipelines/payrol")) == (404, "no pipeline is named 'payrol'")
    assert refusal(ada.get("/pipelines/order"))[1].endswith("did you mean 'orders'?")


def test_a_backfill_cannot_borrow_a_hidden_trigger(site):
    ada, hidden = site.user("ada", {"orders": "CAN_MANAGE"}), site.rig.trigger("payroll daily").id
    for path in ("/backfills", "/backfills/preview"):
        for wanted in ({}, {"pipeline": "orders"}):
            answer = ada.post(path, json=DAYS | wanted | {"trigger_id": hidden})
            assert refusal(answer) == (404, f"there is no trigger {hidden}")


def test_the_higher_of_a_files_grant_and_the_databases_counts(site, project):
    ada = site.user("ada", {"orders": "CAN_MANAGE_RUN"})
    for in_file, counts in (("CAN_VIEW", "CAN_MANAGE_RUN"), ("can_manage", "CAN_MANAGE")):
        project.pipeline("orders", permissions={"ada": in_file})
        site.rig.sync()
        assert ok(ada.get("/pipelines/orders"))["level"] == counts
    left = ok(site.admin.delete("/users/ada/grants/orders"))["grants"]
    assert left == [{"pipeline": "orders", "level": "CAN_MANAGE", "source": "file", "group": None}]
    assert "pipelines/orders/metadata.yaml" in refusal(site.admin.delete("/users/ada/grants/orders"))[1]
    project.pipeline("orders")
    site.rig.sync()
    assert items(ada, "/pipelines") == []


def test_a_broken_file_keeps_its_last_good_grants(site, project):
    ada, bob = site.user("ada"), site.user("bob")
    project.pipeline("orders", permissions={"ada": "CAN_VIEW"})
    site.rig.sync()
    project.pipeline("orders", permissions={"bob": "CAN_VIEW", "ada": "CAN_VEIW"})
    site.rig.sync()
    assert "did you mean 'CAN_VIEW'?" in ok(ada.get("/pipelines/orders"))["error"]
    assert items(bob, "/pipelines") == []
    project.pipeline("orders", permissions={"Bob": "CAN_VIEW"})
    site.rig.sync()
    assert "permissions.Bob: 'Bob' is not a principal's name" in ok(ada.get("/pipelines/orders"))["error"]


def test_a_removed_pipelines_history_gains_no_viewer(site, project):
    project.pipeline("payroll2", permissions={"filed": "CAN_VIEW"})
    site.rig.sync()
    filed, outsider = site.user("filed"), site.user("outsider", {"orders": "CAN_MANAGE"})
    granted = site.user("granted", {"payroll2": "CAN_MANAGE"})
    run_id = site.rig.start_run("payroll2")
    site.rig.finish(run_id)
    (project.root / "pipelines/payroll2/metadata.yaml").unlink()
    site.rig.sync()
    callers = (site.admin, granted, filed, outsider)
    assert [each.get(f"/runs/{run_id}").status_code for each in callers] == [200, 200, 404, 404]
    assert [len(items(each, "/runs")) for each in callers] == [1, 1, 0, 0]
    assert refusal(granted.post(f"/runs/{run_id}/retry")) == (404, "no pipeline is named 'payroll2'")


def test_a_deleted_triggers_decisions_stay_hidden(site):
    ada, bob = site.user("ada", {"orders": "CAN_MANAGE"}), site.user("bob", {"payroll": "CAN_VIEW"})
    site.rig.call("payroll hook")
    path = f"/triggers/{site.rig.trigger('payroll hook').id}"
    ok(site.admin.delete(path))
    assert [each["outcome"] for each in items(bob, f"{path}/decisions")] == ["fired"]
    assert ada.get(f"{path}/decisions").status_code == 404


@pytest.fixture
def family(project, rig_at):
    """top starts side and payroll, and payroll starts leaf. Ada may view all but payroll."""
    seen = {"permissions": {"ada": "CAN_VIEW"}}
    project.pipeline("top", calls("payroll"), calls("side"), **seen)
    project.pipeline("payroll", calls("leaf"), command("salaries", "true", ["call l"]))
    project.pipeline("side", **seen)
    project.pipeline("leaf", **seen)
    site = Site(rig_at())
    site.rig.start_run("top")
    return site, site.user("ada"), {run.pipeline: run.id for run in site.rig.runs()}


def test_lineage_leaves_hidden_runs_out(family):
    site, ada, ids = family
    whole = ok(site.admin.get(f"/runs/{ids['top']}/lineage"))
    assert (whole["downstream"], whole["partial"]) == (3, False)

    down = ok(ada.get(f"/runs/{ids['top']}/lineage"))
    assert [run["pipeline"] for run in down["runs"]] == ["top", "side"]
    assert down["edges"] == [
        {"kind": "child", "parent_run_id": ids["top"], "block": "call s", "run_id": ids["side"]}
    ]
    assert (down["downstream"], down["partial"]) == (1, True)

    up = ok(ada.get(f"/runs/{ids['leaf']}/lineage"))
    assert (up["root_run_id"], up["edges"], up["partial"]) == (ids["leaf"], [], True)
    assert [(run["id"], run["parent_run_id"]) for run in up["runs"]] == [(ids["leaf"], None)]

    ok(site.admin.put("/users/ada/grants/payroll", json={"level": "CAN_VIEW"}))
    assert ok(ada.get(f"/runs/{ids['top']}/lineage")) == whole


def test_a_run_tells_nothing_of_a_hidden_parent(family):
    site, ada, ids = family
    assert items(ada, "/runs", parent_run_id=ids["payroll"]) == []
    assert [run["id"] for run in items(ada, "/runs", parent_run_id=ids["top"])] == [ids["side"]]
    ok(site.admin.post(f"/runs/{ids['payroll']}/cancel"))
    site.rig.settle()
    parent = f"run {ids['payroll']}, its parent"
    assert parent in site.admin.get(f"/runs/{ids['leaf']}").text
    for path in (f"/runs/{ids['leaf']}", f"/runs/{ids['leaf']}/follow", "/runs?pipeline=leaf"):
        text = ada.get(path).text
        assert parent not in text
        assert '"parent_run_id":null,"parent_block":null' in text
        assert "its parent was cancelled" in text


def test_a_run_tells_nothing_of_why_a_hidden_child_failed(family):
    site, ada, ids = family
    site.rig.finish(ids["side"])
    site.rig.finish(ids["leaf"])
    site.rig.finish(ids["payroll"], "salaries", error="KeyError: 'the boss earns 9000'")
    top = f"/runs/{ids['top']}"
    for path in ("/runs?pipeline=top", top, f"{top}/follow", f"{top}/lineage", "/alerts?pipeline=top"):
        assert "boss" in site.admin.get(path).text
        text = ada.get(path).text
        assert "a run that you may not view failed" in text
        assert not any(word in text for word in ("boss", "payroll", "salaries")), path


def test_a_refused_child_names_no_hidden_pipeline(project, rig_at):
    project.pipeline("top", calls("payrol"), permissions={"ada": "CAN_VIEW"})
    project.pipeline("payroll")
    site = Site(rig_at())
    path = f"/runs/{site.rig.start_run('top')}"
    assert ok(site.admin.get(path))["reason"].endswith("did you mean 'payroll'?")
    assert ok(site.user("ada").get(path))["reason"].endswith("no pipeline is named 'payrol'")


@pytest.mark.parametrize("ancestors", [["payroll", "top"], ["secret"] * MAX_CHAIN_DEPTH + ["top"]])
def test_a_refused_chain_names_no_hidden_pipeline(ancestors):
    message = worded(chain_refusal(ancestors, "payroll"), {"top"}.__contains__)
    assert message.endswith("(hidden) -> top -> (hidden)")
    assert not any(name in message for name in ("payroll", "secret"))


@pytest.mark.parametrize("taken", ["/users/ada/grants/orders", "/users/ada"])
def test_following_ends_with_the_right_to_follow(site, monkeypatch, taken):
    ada, run_id = site.user("ada", {"orders": "CAN_VIEW"}), site.rig.start_run("orders")

    def between_polls(follower):
        ok(site.admin.delete(taken))
        site.rig.finish(run_id)
        return 0

    monkeypatch.setattr(logs.Follower, "pause", property(between_polls))
    lines = ada.get(f"/runs/{run_id}/follow").text.splitlines()
    assert [json.loads(line)["run"]["status"] for line in lines] == ["running"]


def test_only_admins_see_what_is_wrong_with_the_settings(site, project):
    project.settings(concurrency="many")
    site.rig.sync()
    assert "concurrency" in ok(site.admin.get("/project"))["error"]
    assert ok(site.user("ada").get("/project"))["error"] is None


def test_a_dynamic_blocks_items_tell_nothing_of_a_hidden_child_either(project, rig_at):
    each = calls("payroll") | {"upstream_blocks": ["list"]}
    project.pipeline("top", command("list", "x", dynamic=True), each, permissions={"ada": "CAN_VIEW"})
    project.pipeline("payroll")
    site = Site(rig := rig_at())
    top = rig.start_run("top")
    answers.finish_with(rig, top, "list", items=answers.items("eu"))
    rig.finish(top + 1, error="KeyError: 'the boss earns 9000'")
    assert "boss" in ok(site.admin.get(f"/runs/{top}"))["blocks"][1]["items"][0]["attempts"][0]["error"]
    shown = site.user("ada").get(f"/runs/{top}")
    assert "a run that you may not view failed" in ok(shown)["blocks"][1]["items"][0]["attempts"][0]["error"]
    assert "boss" not in shown.text
