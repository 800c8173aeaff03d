"""Groups of local users, and grants to groups."""

from datetime import timedelta

from tests.support.commands import data, printed
from tests.support.site import Site, items, ok, refusal


def test_the_higher_of_ones_own_and_a_groups_grant_counts(site):
    ada, group = site.user("ada", {"orders": "CAN_VIEW"}), {"group": "/eng/Data Team"}
    ok(site.admin.put("/groups/grants/orders", params=group, json={"level": "CAN_MANAGE"}))
    ok(site.admin.patch("/users/ada", json={"groups": [group["group"]]}))
    assert ok(ada.get("/me"))["pipelines"] == {"orders": "CAN_MANAGE"}
    assert refusal(ada.patch("/users/ada", json={"groups": ["ops"]}))[0] == 403
    ok(site.admin.delete("/users/ada"))
    assert ok(site.user("ada").get("/me"))["groups"] == []
    assert [(each["members"], len(each["grants"])) for each in items(site.admin, "/groups")] == [([], 1)]


def test_a_bundles_group_carries_its_grant(project, rig_at):
    job = {
        "tasks": [{"task_key": "a", "spark_python_task": {"python_file": "a.py"}}],
        "permissions": [{"group_name": "Data Team", "level": "CAN_MANAGE_RUN"}],
    }
    project.write("a.py", "")
    project.write("databricks.yml", {"bundle": {"name": "shop"}, "resources": {"jobs": {"nightly": job}}})
    site = Site(rig_at())
    ada = site.user("ada")
    ok(site.admin.patch("/users/ada", json={"groups": ["Data Team"]}))
    assert ok(ada.get("/me"))["pipelines"] == {"nightly": "CAN_MANAGE_RUN"}


def test_the_commands(project):
    project.pipeline("orders")
    printed(project.root, "users", "add", "bot", "--service")
    printed(project.root, "users", "grant", "group:a/b c", "orders", "CAN_VIEW")
    assert data(project.root, "users", "join", "bot", "a/b c")["grants"][0]["group"] == "a/b c"
    assert "CAN_VIEW on orders" in printed(project.root, "users", "groups")
    assert data(project.root, "users", "revoke", "group:a/b c", "orders")["grants"] == []
    assert data(project.root, "users", "leave", "bot", "a/b c")["groups"] == []


def test_an_expired_token_says_so(site):
    site.user("ada")
    ok(site.admin.post("/users/ada/tokens", json={"expires_at": str(site.rig.now + timedelta(hours=1))}))
    site.rig.now += timedelta(hours=1)
    assert [each["expired"] for each in items(site.admin, "/users/ada/tokens")] == [True, False]
