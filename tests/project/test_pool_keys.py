"""`pool`, `pools` and `priority` in a project's files."""

import pytest

from tests.support.commands import tocsin
from tests.support.project import command, webhook
from tests.support.site import Site, ok
from tocsin.project.settings import read_settings

IN_MAGE = """\
uuid: etl
type: python
priority: 4
blocks:
- uuid: load
  type: data_loader
  language: python
  executor_type: local_python
  pool: crm
callbacks:
- uuid: tell
  type: callback
  upstream_blocks: [load]
  pool: mail
"""


def test_a_mage_project_takes_them_and_validate_names_an_unknown_pool(project, rig_at):
    project.write("metadata.yaml", "project_type: standalone")
    project.write("pipelines/etl/metadata.yaml", IN_MAGE)
    project.write("data_loaders/load.py", "@data_loader\ndef load():\n    return 1\n")
    project.write("callbacks/tell.py", "@callback('success')\ndef tell(*_):\n    pass\n")
    project.settings(pools={"crms": 1})

    code, out, err = tocsin(project.root, "validate")
    assert code == 1
    assert "metadata.yaml:9: blocks[0].pool: no pool is named 'crm'; did you mean 'crms'?" in out + err
    assert "metadata.yaml:14: callbacks[0].pool: no pool is named 'mail'; add it to pools" in out + err

    project.settings(pools={"crm": 1, "mail": 1})
    rig = rig_at()
    rig.start_run("etl"), rig.start_run("etl")
    assert (rig.executing, rig.run(1).priority) == ([(1, "load")], 4)


def test_a_pipeline_has_an_error_for_as_long_as_the_settings_lack_its_pool(project, rig_at):
    project.pipeline("etl", command("only", "true", pool="crm"))
    rig = rig_at()
    site, errors = Site(rig), []
    for pools in ({}, {"crm": 1}, {"erp": 1}, {"crm": 2}):
        project.settings(pools=pools)
        rig.sync()
        errors.append(ok(site.admin.get("/pipelines/etl"))["error"])

    assert errors[1::2] == [None, None]
    assert all("no pool is named 'crm'" in error for error in errors[::2])


@pytest.mark.parametrize(
    ("place", "key"),
    [
        *(("block", key) for key in ("pol", "pools", "Pool", "pool_name", "priority")),
        *(("pipeline", key) for key in ("priorty", "priority_weight", "pool", "pools")),
        *(("trigger", key) for key in ("priority", "pool")),
        *(("trigger settings", key) for key in ("prioirty", "pool")),
        *(("settings", key) for key in ("pool", "pols", "priority")),
    ],
)
def test_a_misspelt_or_misplaced_key_is_an_error(project, place, key):
    def keys(here):
        return {key: 1} if here == place else {}

    project.settings(**keys("settings"))
    project.pipeline("etl", command("only", "true", **keys("block")), **keys("pipeline"))
    project.triggers("etl", webhook(settings=keys("trigger settings"), **keys("trigger")))

    code, out, err = tocsin(project.root, "validate")
    assert (code, f"{key}: unknown key" in out + err) == (1, True)


def test_pools_can_come_from_the_environment(project, monkeypatch):
    monkeypatch.setenv("TOCSIN_POOLS", '{"crm": 3}')
    assert read_settings(project.root, {})[0].pools == {"crm": 3}


def test_edits_through_either_api_keep_a_triggers_priority(project, rig_at):
    project.pipeline("etl", priority=2)
    project.triggers("etl", webhook(settings={"priority": -7}))
    rig = rig_at()
    admin, in_mage = Site(rig).admin, "http://tocsin.test/api/pipeline_schedules/1"

    ok(admin.patch("/triggers/1", json={"settings": {"timeout": 5}}))
    shown = ok(admin.get(in_mage))["pipeline_schedule"]
    assert shown["settings"] == {"priority": -7, "timeout": 5}
    ok(admin.put(in_mage, json={"pipeline_schedule": {"settings": shown["settings"] | {"timeout": 6}}}))
    rig.call()
    ok(admin.patch("/triggers/1", json={"settings": {"priority": 0}}))
    rig.call()
    ok(admin.patch("/triggers/1", json={"settings": {"priority": None}}))
    rig.call()

    assert [run.priority for run in rig.runs()] == [-7, 0, 2]
