from tests.support.project import schedule, webhook
from tests.support.site import PASSWORD, Site, items, ok
from tocsin.project import trigger_writer
from tocsin.project.yaml_file import UnwritableError


def told(client, **query):
    """Oldest first."""
    return [
        (each["actor"], each["action"], {key: (v["old"], v["new"]) for key, v in each["changes"].items()})
        for each in reversed(items(client, "/audit", **query))
    ]


def test_a_triggers_life_is_told_without_its_tokens(site):
    ada = site.user("ada", {"orders": "CAN_MANAGE"})
    made = ok(ada.post("/triggers", json=webhook(pipeline="orders", token="first-secret")))
    path = f"/triggers/{made['id']}"
    ok(ada.patch(path, json={"settings": {"timeout": 60}, "variables": {"a": {"b": 1}}}))
    ok(ada.patch(path, json={"settings": {"timeout": 60}}))
    ok(ada.patch(path, json={"name": "door"}))
    ok(site.admin.post("/triggers/disable"))
    ok(ada.patch(path, json={"status": "active"}))
    rotated = ok(ada.post(f"{path}/rotate_token"))["url"].rsplit("/", 1)[1]
    ok(ada.patch(path, json={"token": "second-secret"}))
    ok(ada.post(f"{path}/save_in_code"))
    site.rig.sync()
    site.rig.advance("09:30")
    ok(ada.delete(path))

    created, *between, deleted = told(ada)
    assert created[:2] == ("ada", "created")
    assert created[2]["schedule_type"] == (None, "api")
    assert between == [
        ("ada", "edited", {"settings.timeout": (None, 60), "variables.a": (None, {"b": 1})}),
        ("ada", "renamed", {"name": ("hook", "door")}),
        ("admin", "disabled", {"status": ("active", "inactive"), "enabled": (True, False)}),
        ("ada", "enabled", {"status": ("inactive", "active"), "enabled": (False, True)}),
        ("ada", "token rotated", {}),
        ("ada", "token rotated", {}),
        ("ada", "saved in code", {"in_code": (False, True)}),
    ]
    assert (deleted[:2], deleted[2]["settings.timeout"]) == (("ada", "deleted"), (60, None))
    last = items(ada, "/audit", trigger_id=made["id"])[0]
    assert (last["at"], last["pipeline"], last["name"]) == ("2027-06-01T09:30:00+00:00", "orders", "door")
    assert not any(each in site.admin.get("/audit").text for each in ("secret", rotated))


def test_files_changes_are_told_and_firing_is_not(site, project):
    project.triggers("orders", schedule("often", "@hourly"))
    site.rig.sync()
    site.rig.advance("11:30")
    site.rig.finish_all()
    site.rig.restart()
    site = Site(site.rig)
    assert len(site.rig.runs()) == 2
    for entries, keys in (([schedule("often", "@daily")], {}), ([], {}), ([], {"prune": True})):
        project.triggers("orders", *entries, **keys)
        site.rig.sync()
    entries = told(site.admin)
    assert [each[:2] for each in entries] == [
        ("triggers.yaml", action) for action in ("created", "edited", "flagged", "deleted")
    ]
    assert entries[1][2] == {"schedule_interval": ("@hourly", "@daily")}
    assert entries[2][2] == {"flag": (None, "not in file")}


def test_a_change_that_is_undone_leaves_no_entry(site, project, monkeypatch):
    project.triggers("orders", webhook())
    site.rig.sync()

    def refuse(*arguments):
        raise UnwritableError("the disk is full")

    monkeypatch.setattr(trigger_writer, "write", refuse)
    path = f"/triggers/{site.rig.trigger('hook').id}"
    assert site.admin.patch(path, json={"description": "new"}).status_code == 409
    assert site.admin.delete(path).status_code == 409
    assert [action for _, action, _ in told(site.admin)] == ["created"]


def test_changes_to_users_and_grants_are_told_to_admins_only(site, project):
    ada = site.user("ada", {"orders": "CAN_VIEW"})
    for _ in range(2):
        ok(site.admin.put("/users/ada/grants/orders", json={"level": "CAN_MANAGE"}))
    project.pipeline("orders", permissions={"bob": "CAN_VIEW"})
    site.rig.sync()
    assert told(ada) == told(ada, subject="grant") == []
    ok(ada.delete("/users/ada/tokens/1"))
    ok(site.admin.put("/users/ada/password", json={"password": PASSWORD}))
    ok(site.admin.patch("/users/ada", json={"admin": True}))
    ok(site.admin.delete("/users/ada"))
    assert told(site.admin, subject="grant") == [
        ("admin", "granted", {"level": (None, "CAN_VIEW")}),
        ("admin", "granted", {"level": ("CAN_VIEW", "CAN_MANAGE")}),
        ("metadata.yaml", "granted", {"level": (None, "CAN_VIEW")}),
        ("admin", "revoked", {"level": ("CAN_MANAGE", None)}),
    ]
    assert told(site.admin, subject="user") == [
        ("admin", "created", {"kind": (None, "user"), "admin": (None, False)}),
        ("admin", "password changed", {}),
        ("admin", "edited", {"admin": (False, True)}),
        ("admin", "deleted", {"kind": ("user", None), "admin": (True, None)}),
    ]
    assert told(site.admin, actor="ada") == [("ada", "revoked", {"id": (1, None)})]
