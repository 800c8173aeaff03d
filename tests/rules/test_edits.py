import pytest

from tocsin.rules.triggers.edits import applied, edits_for

FILES = {"url": "landing/"}
EVERY = {"interval": 5, "unit": "MINUTES"}
QUARTZ = {"quartz_cron_expression": "0 0 6 * * ?", "timezone_id": "Asia/Tokyo", "pause_status": "PAUSED"}


@pytest.mark.parametrize(
    ("entry", "changes", "result"),
    [
        ({"settings": {"a": 1, "b": 2}}, {"settings": {"a": None, "c": 3}}, {"settings": {"b": 2, "c": 3}}),
        ({"variables": {"a": 1}}, {"variables": {"b": 2}}, {"variables": {"b": 2}}),
        ({"file_arrival": FILES}, {"file_arrival": {"x": 1}}, {"file_arrival": FILES | {"x": 1}}),
        (
            {"trigger": {"file_arrival": FILES}},
            {"file_arrival": {"x": 1}},
            {"trigger": {"file_arrival": FILES | {"x": 1}}},
        ),
        (
            {"periodic": EVERY},
            {"trigger": {"periodic": {"interval": 9}}},
            {"periodic": EVERY | {"interval": 9}},
        ),
        ({"trigger": {"periodic": EVERY}}, {"trigger": None, "periodic": EVERY}, {"periodic": EVERY}),
        (
            {"schedule": QUARTZ},
            {"quartz_cron_expression": "0 0 7 * * ?"},
            {"schedule": QUARTZ | {"quartz_cron_expression": "0 0 7 * * ?"}},
        ),
        (
            {"schedule": QUARTZ},
            {"schedule_interval": "@daily"},
            {"schedule_interval": "@daily", "timezone": "Asia/Tokyo", "status": "inactive"},
        ),
        (
            {"trigger": {"periodic": EVERY, "pause_status": "PAUSED"}},
            {"file_arrival": FILES},
            {"file_arrival": FILES, "status": "inactive"},
        ),
        (
            {"schedule": QUARTZ},
            {"status": "active", "timezone": "UTC"},
            {"schedule": QUARTZ | {"pause_status": "UNPAUSED", "timezone_id": "UTC"}},
        ),
    ],
)
def test_an_edit_lands_where_the_entry_keeps_that_setting(entry, changes, result):
    assert applied(entry, edits_for(entry, changes)) == result
