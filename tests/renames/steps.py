"""What the tests of renames and moves do and look at."""

from tocsin.model.requests import RunOptions
from tocsin.operations import runs
from tocsin.store.access import audit

EVERY_SLOT = {"catch_up": "all"}


def watching(name="files", url="landing", **keys):
    return {"name": name, "file_arrival": {"url": url} | keys}


def rename(project, old, new):
    (project.root / "pipelines" / old).rename(project.root / "pipelines" / new)


def identities(rig):
    return {each.label: (each.id, each.token) for each in rig.triggers()}


def call(rig, trigger, key=None):
    """At the URL that the trigger had."""
    return rig.do(runs.start_by_api, trigger.id, trigger.token, RunOptions(), {}, key)


def files_handed(rig):
    events = (rig.run(run.id).event for run in rig.runs())
    return [file["path"] for event in events for file in event.get("files", ())]


def hours(rig, name):
    return sorted(date.hour for date in rig.dates(trigger_id=rig.trigger(name).id))


def renames_in_audit(rig):
    with rig.context.db.read() as connection:
        entries = audit.matching(connection, audit.AuditFilter(), None, 1000)[::-1]
    return [
        (each.subject, *(each.changes.get("name") or each.changes["pipeline"]).values())
        for each in entries
        if "renamed" in each.action
    ]
