"""Approval blocks on several nodes."""

from tests.support.project import command
from tests.support.site import Site, items, ok


def test_any_node_takes_the_decision_and_a_dead_nodes_approval_stays_open(project, cluster):
    asks = {"uuid": "sign_off", "approval": "Publish?", "approvers": "group:finance"}
    project.pipeline(
        "gold", asks, command("publish", "x", ["sign_off"]), permissions={"group:finance": "CAN_VIEW"}
    )
    owner = cluster.start()
    first, second = owner.start_run("gold"), owner.start_run("gold")
    site = Site(cluster.start())
    ada = site.user("ada")
    ok(site.admin.patch("/users/ada", json={"groups": ["finance"]}))
    assert [each["name"] for each in items(site.admin, "/groups")] == ["finance"]
    assert len(items(ada, "/runs", status="running")) == 2

    ok(ada.post(f"/runs/{first}/blocks/sign_off/approve"))
    cluster.settle()
    assert owner.executing == [(first, "publish")]
    cluster.finish_all()
    cluster.crash(owner)
    cluster.advance(60)
    assert [(each["run_id"], each["attempt"]) for each in items(ada, "/approvals")] == [(second, 1)]
    ok(ada.post(f"/runs/{second}/blocks/sign_off/approve"))
    cluster.settle()
    assert site.rig.executing == [(second, "publish")]
    assert len(site.rig.alerts()) == 2
