import pytest

from tests.support.project import schedule
from tests.support.rig import at


@pytest.mark.parametrize(
    ("catch_up", "ran", "missed"),
    [("none", [], 4), ("latest", ["13:00"], 3), ("all", ["10:00", "11:00", "12:00", "13:00"], 0)],
)
def test_slots_during_downtime_run_or_are_recorded_as_missed(project, rig_at, catch_up, ran, missed):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "@hourly", settings={"catch_up": catch_up}))
    rig = rig_at("09:30")

    rig.restart("13:20")

    assert rig.dates() == list(map(at, ran))
    assert sum(each.count for each in rig.decisions("hourly") if each.outcome == "missed") == missed
    assert rig.trigger("hourly").next_at == at("14:00")
