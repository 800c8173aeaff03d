"""Ending a scripted block as a condition, a sensor or a dynamic block would."""

import pickle

from tocsin.executors.protocol import Finished


def finish_with(rig, run_id, name, **summary):
    process, _ = rig.executor.executing.pop((run_id, name))
    rig.executor.report(Finished(process, pickle.dumps(None), None, summary))
    rig.settle()


def items(*labels):
    return [(str(label), position + 1) for position, label in enumerate(labels)]


def executing(rig):
    return [name for _, name in rig.executing]


def shown(rig, run_id, name):
    return next(block for block in rig.run(run_id).blocks if block.name == name)
