"""Telling the triggers that follow a pipeline of a run's end, in the transaction that ends it."""

from datetime import datetime

from tocsin.model.run import Origin, Run
from tocsin.rules import data_firing, following
from tocsin.services.node import Node
from tocsin.services.recording import record
from tocsin.store import data_states, run_endings, runs
from tocsin.store.database import Connection, after_commit
from tocsin.store.run_endings import Ending


def tell_followers(node: Node, connection: Connection, run: Run, now: datetime) -> None:
    """Paused ones too: like any change, it waits until a run holds it."""
    followers = [
        each
        for each in run_endings.followers_of(connection, run.pipeline)
        if each.definition and following.counts_for(each.definition, run.pipeline, run.status)
    ]
    if not followers:
        return
    family = [*runs.ancestors(connection, run), run]
    if family[0].backfill_id:  # It redoes the past, and says nothing of today's data.
        return
    causes = {each.pipeline for each in family}
    if family[0].origin is not Origin.SCHEDULE:
        causes |= run_endings.causes_of(connection, family[0].id)
    for trigger in followers:
        if refusal := following.loop_refusal(trigger, run.pipeline, causes):
            if trigger.active:
                record(node, connection, trigger, refusal, now)
        elif state := data_states.get(connection, trigger.id):
            ending = Ending(
                trigger_id=trigger.id,
                run_id=run.id,
                pipeline=run.pipeline,
                status=run.status,
                execution_date=run.execution_date,
                finished_at=now,
                causes=sorted(causes),
            )
            run_endings.add(connection, ending)
            data_states.save(connection, data_firing.changed(state, now))
            data_states.make_due(connection, trigger.id, now)
    after_commit(connection, node.wakeups.scheduler.set)
