"""The state, for a rig: its scripted blocks report what a worker would."""

from tocsin.core import pipeline_state
from tocsin.executors.protocol import Finished
from tocsin.runner.state_values import entries_of, values_of


def report(rig, run_id, block="only", error=None, **summary):
    process, _ = rig.executor.executing.pop((run_id, block))
    rig.executor.report(Finished(process, None, error, summary))


def write(rig, run_id, block="only", /, **values):
    """The block completes, having set these. With none, it has only read."""
    report(rig, run_id, block, state=entries_of(values))
    rig.settle()


def skip(rig, run_id, block="only", why="nothing new"):
    report(rig, run_id, block, why, is_skipped=True)
    rig.settle()


def seen(rig, run_id, block="only"):
    return values_of(rig.job(run_id, block)["state"])


def stored(rig, pipeline="etl"):
    with rig.context.db.read() as connection:
        return pipeline_state.read(connection, pipeline)
