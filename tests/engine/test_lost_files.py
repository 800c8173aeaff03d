"""Files that disappear under a running server."""

import pytest

from tests.support.project import schedule
from tocsin.runner.folders import make_folder_for


@pytest.fixture
def rig(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "@hourly"))
    return rig_at("09:30")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda project: project.triggers("etl"), "no longer in triggers.yaml"),
        (lambda project: (project.root / "pipelines/etl/metadata.yaml").unlink(), "has no metadata.yaml"),
        (lambda project: project.triggers("etl", schedule("hourly", "@hourly", envs=["qa"])), "its envs"),
    ],
)
def test_a_trigger_that_its_files_stop_says_why_once(rig, caplog, change, reason):
    change(rig.project)
    rig.sync()
    rig.restart()

    [decision] = rig.decisions("hourly")
    assert (decision.outcome, decision.count) == ("waiting", 1)
    assert reason in decision.reason
    assert caplog.text.count(reason) == 1


def test_a_project_that_is_gone_is_an_error_and_loses_no_slot(rig, caplog, tmp_path):
    pipelines, away = rig.project.root / "pipelines", tmp_path / "away"
    pipelines.rename(away)
    rig.sync()
    rig.advance("10:30")

    assert "the project is gone" in rig.context.settings_error
    assert caplog.text.count("the project is gone") == 1
    assert len(rig.runs()) == 1

    away.rename(pipelines)
    rig.sync()

    assert rig.context.settings_error is None
    assert rig.trigger("hourly").active


def test_a_run_makes_its_folders_but_never_the_state_folder(tmp_path):
    make_folder_for(f"{tmp_path}/runs/db/7/block.log")

    assert (tmp_path / "runs/db/7").is_dir()
    with pytest.raises(FileNotFoundError):
        make_folder_for(f"{tmp_path}/state/runs/db/7/block.log")
