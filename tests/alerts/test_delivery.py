from datetime import timedelta

import pytest

from tests.support.project import schedule
from tests.support.receivers import webhook_receiver
from tocsin.engine.alerts.sender import AlertSender
from tocsin.store import alerts


@pytest.fixture
def rig_at(on_each_database, rig_at):
    return rig_at


def failed_run(project, rig_at, url, **keys):
    project.settings(alerts={"urls": url})
    project.pipeline("etl", **keys)
    rig = rig_at()
    rig.finish(rig.start_run("etl"), error="boom")
    return rig


def stored(rig):
    with rig.context.db.read() as connection:
        [delivery] = alerts.deliveries_of(connection, [1])
    return delivery


def attempt(rig):
    assert AlertSender(rig.context).deliver_next(stored(rig).destination, rig.now)
    return stored(rig)


def test_delivery_backs_off_and_is_given_up_after_a_day(project, rig_at):
    with webhook_receiver(500) as hook:
        rig = failed_run(project, rig_at, f"json://{hook.address}")
        delays = []
        for _ in range(12):
            delays.append((attempt(rig).due_at - rig.now).total_seconds())
            rig.now = stored(rig).due_at
        rig.now += timedelta(days=1)

        assert delays == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]
        assert attempt(rig).status == "abandoned"


def test_a_pipelines_urls_replace_the_projects_and_take_secrets_from_the_environment(
    project, rig_at, monkeypatch
):
    with webhook_receiver() as general, webhook_receiver() as own:
        own_alerts = {"urls": [f"json://{own.address}/${{HOOK_PATH}}"]}
        rig = failed_run(project, rig_at, f"json://{general.address}", alerts=own_alerts)
        assert attempt(rig).error == "the environment variable HOOK_PATH is not set"

        monkeypatch.setenv("HOOK_PATH", "from-the-environment")
        rig.now += timedelta(seconds=1)
        assert attempt(rig).status == "sent"

    assert [each["path"] for each in own.accepted] == ["/from-the-environment"]
    assert general.accepted == []


@pytest.mark.parametrize(
    "url", ["nonsense://{}/hunter2", "http://{}/hunter2", "json://{}/hunter2?method=hunter2"]
)
def test_a_wrong_url_is_reported_without_being_repeated(project, rig_at, url):
    with webhook_receiver() as hook:
        error = attempt(failed_run(project, rig_at, url.format(hook.address))).error
    assert "Apprise does not know this URL" in error
    assert "hunter2" not in error


def test_an_alert_whose_url_was_taken_out_of_the_settings_is_given_up(project, rig_at):
    with webhook_receiver() as hook:
        rig = failed_run(project, rig_at, f"json://{hook.address}")
        project.settings()
        rig.sync()
        assert (attempt(rig).status, hook.accepted) == ("abandoned", [])


def test_an_alert_about_a_trigger_links_to_the_page_of_its_decisions(project, rig_at):
    with webhook_receiver() as hook:
        project.settings(alerts={"urls": f"json://{hook.address}"}, public_url="https://example.com/data")
        project.pipeline("etl")
        project.triggers("etl", schedule("broken", "every so often"))
        attempt(rig_at())
    link = hook.accepted[0]["message"].splitlines()[-1]
    assert link == "https://example.com/data/pipelines/etl/triggers/1?tab=decisions"
