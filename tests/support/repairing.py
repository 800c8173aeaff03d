"""Chained pipelines on a rig, and what is wrong with their slots."""

from datetime import timedelta

from tests.support.rig import at
from tocsin.model.access import BUILT_IN_ADMIN
from tocsin.model.backfill import BackfillRequest
from tocsin.model.repair import RepairRequest
from tocsin.model.status import SlotState
from tocsin.model.validation import require
from tocsin.operations import backfills, repairs
from tocsin.queries.backfill_views import backfill_view, step_views
from tocsin.queries.status.slots import rows_between
from tocsin.store.runs import backfills as stored
from tocsin.store.runs import steps

QUIET = {"watch": {"rescan_seconds": 10**7, "poll_seconds": 10**7}}


def after(*pipelines, **keys):
    return {"name": "follow", "run_after": list(pipelines)} | keys


def define(project, **triggers):
    """A pipeline for each key, with that one trigger."""
    for name, entry in triggers.items():
        project.pipeline(name)
        project.triggers(name, entry | {"name": name})


def label(run):
    """`clean 2`, for its slot of the 2nd in its own zone."""
    return f"{run.pipeline} {int(run.ds[-2:])}"


def work(rig, failing=(), most=None):
    """Ends the blocks as they come, the newest first and a second apart. Gives them in that order."""
    ended = []
    while rig.executing and len(ended) != most:
        run_id, block = rig.executing[-1]
        ended.append(label(rig.run(run_id)))
        rig.now += timedelta(seconds=1)
        rig.finish(run_id, block, "it broke" if ended[-1] in failing else None)
    return ended


def live(rig, until, failing=()):
    ended = work(rig, failing)
    while rig.now < at(until):
        rig.now = min([at(until), *rig.deadlines()])
        rig.settle()
        ended += work(rig, failing)
    return ended


def not_green(rig):
    with rig.context.db.read() as connection:
        rows = rows_between(connection, rig.now - timedelta(days=30), rig.now, rig.now)
    return {
        f"{row.pipeline} {slot.date.execution_date.day}": slot.state.value
        for row in rows
        for slot in row.slots
        if slot.state is not SlotState.COMPLETED
    }


def repair(rig, **keys):
    rig.now += timedelta(seconds=1)
    return rig.do(repairs.start, require(RepairRequest, keys)).id


def backfill(rig, pipeline, start, end=None, **keys):
    rig.now += timedelta(seconds=1)
    span = {"pipeline": pipeline, "start_datetime": start, "end_datetime": f"{end or start} 23:59"}
    return rig.do(backfills.start, require(BackfillRequest, span | keys)).id


def shown(rig, backfill_id):
    with rig.context.db.read() as connection:
        return backfill_view(connection, stored.get(connection, backfill_id))


def steps_of(rig, backfill_id):
    with rig.context.db.read() as connection:
        found = step_views(connection, BUILT_IN_ADMIN, steps.page(connection, backfill_id, None, None, 1000))
    return {f"{step.pipeline} {step.execution_date.day}": step for step in found}
