"""Who holds the slots of each pool, and who waits for one."""

from dataclasses import replace

from pydantic import Field

from tocsin.model.access import Caller
from tocsin.queries.views import Moment, View
from tocsin.rules.runs.fairness import first_in_line
from tocsin.store.db.database import Connection
from tocsin.store.runs import pools


class BlockInPool(View):
    run_id: int
    pipeline: str
    block: str
    since: Moment


class WaiterView(BlockInPool):
    place: int = Field(description="In the line, from 1.")
    priority: int
    queued_behind: int = Field(description="The queued runs that join the line after it, one by one.")


class PoolView(View):
    name: str
    size: int
    holding: int = Field(description="How many blocks hold a slot, in all pipelines.")
    waiting: int = Field(description="How many runs are in line or queued behind one, in all pipelines.")
    holders: list[BlockInPool] = Field(description="Those of the caller's pipelines, the oldest first.")
    waiters: list[WaiterView] = Field(description="Those of the caller's pipelines, the next first.")


def pool_view(connection: Connection, caller: Caller, name: str, size: int) -> PoolView:
    holders = pools.holders(connection, name)
    # One that is passed over for now, say for want of a worker, still has its place.
    waiters = [replace(each, is_absent=False) for each in pools.waiters(connection, name)]
    pipelines = pools.pipelines_of_runs(connection, name)
    seen = {run_id: each for run_id, each in pipelines.items() if caller.level_on(each)}
    behind = pools.queued_behind(connection, name)
    return PoolView(
        name=name,
        size=size,
        holding=len(holders),
        waiting=len(waiters) + sum(behind.values()),
        holders=[
            BlockInPool(**each._asdict(), pipeline=seen[each.run_id])
            for each in holders
            if each.run_id in seen
        ],
        waiters=[
            WaiterView(
                **vars(each),
                pipeline=seen[each.run_id],
                place=place,
                queued_behind=behind.get(each.run_id, 0),
            )
            for place, each in enumerate(first_in_line(waiters, len(waiters)), 1)
            if each.run_id in seen
        ],
    )
