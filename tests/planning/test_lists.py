import pytest

from tests.support.project import schedule, webhook
from tests.support.site import items, ok


@pytest.fixture
def site(project, site_at):
    project.pipeline("etl")
    project.pipeline("ml")
    project.triggers(
        "etl",
        schedule("daily", "@daily", tags=["Finance", "50%"]),
        schedule("hourly", "@hourly", tags=["ops"], status="inactive"),
    )
    project.triggers("ml", webhook(tags=["finance"]), schedule("weekly", "@weekly"))
    return site_at()


def test_a_filter_takes_any_of_its_values(site):
    for query, expected in [
        ({"pipeline": "ml"}, "hook weekly"),
        ({"pipeline": ["ml", "etl"], "type": ["api", "event"]}, "hook"),
        ({"frequency": ["@daily", "@weekly"]}, "daily weekly"),
        ({"tag": ["OPS", "finance"]}, "daily hook hourly"),
        ({"tag": ["ops", "finance"], "status": "inactive"}, "hourly"),
        ({"status": ["active", "inactive"]}, "daily hook hourly weekly"),
    ]:
        assert sorted(each["name"] for each in items(site.admin, "/triggers", **query)) == expected.split()
    disabled = ok(site.admin.post("/triggers/disable", json={"tag": ["50%", "ops"], "pipeline": "etl"}))
    assert [each["name"] for each in disabled["items"]] == ["daily"]
    assert site.admin.get("/triggers", params={"tag": ["x"] * 201}).status_code == 400


def test_the_values_on_offer_are_those_of_the_triggers_in_view(site):
    counts = [(each["name"], each["triggers"]) for each in items(site.admin, "/tags")]
    assert counts == [("50%", 1), ("Finance", 2), ("ops", 1)]
    of_ml = {
        "pipeline": ["ml"],
        "type": ["schedule", "api"],
        "status": ["active", "inactive"],
        "frequency": ["@weekly"],
        "tag": ["finance"],
    }
    assert ok(site.admin.get("/trigger_filters", params={"pipeline": "ml"})) == of_ml
    assert ok(site.user("ada", {"ml": "CAN_VIEW"}).get("/trigger_filters")) == of_ml


def test_a_trigger_counts_its_runs(site):
    site.rig.call()
    site.rig.call()
    site.rig.start_run("ml")
    listed = items(site.admin, "/triggers", pipeline="ml")
    assert [(each["run_count"], each["last_run_id"]) for each in listed] == [(2, 2), (0, None)]
