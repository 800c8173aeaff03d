"""The recorded graph of runs that started one another."""

from itertools import takewhile

from tocsin.model.access import BUILT_IN_ADMIN, Caller
from tocsin.model.run import Run, RunStatus
from tocsin.services import screening
from tocsin.services.showing import run_views
from tocsin.services.views import LineageEdge, LineageView
from tocsin.store import runs
from tocsin.store.database import Connection


def lineage(connection: Connection, run: Run, limit: int, caller: Caller = BUILT_IN_ADMIN) -> LineageView:
    """The run, its ancestors, and up to `limit` more: first those below it, then the rest of its family.

    The graph stops at a run that the caller may not view: even what lies beyond would tell of it.
    """
    viewer, nearest_first = caller.viewer, reversed(runs.ancestors(connection, run))
    ancestors = list(takewhile(lambda each: caller.level_on(each.pipeline), nearest_first))
    found = {each.id: each for each in (*ancestors, run)}
    below, is_partial = _descendants(connection, [run], found, limit, viewer)
    _, has_more = _descendants(connection, ancestors, found, limit - len(below), viewer)
    has_hidden = viewer is not None and runs.has_hidden_child(connection, found, viewer)
    shown = sorted(found.values(), key=lambda each: each.id)
    return LineageView(
        run_id=run.id,
        root_run_id=shown[0].id,
        runs=screening.run_list(connection, caller, run_views(connection, shown)),
        edges=[
            LineageEdge(parent_run_id=each.parent_run_id, block=each.parent_block, run_id=each.id)
            for each in shown
            if each.parent_run_id is not None and each.parent_run_id in found
        ],
        downstream=len(below),
        failed=sum(each.status is RunStatus.FAILED for each in below),
        blocked=sum(each.started_at is None for each in below),
        partial=is_partial or has_more or has_hidden or shown[0].parent_run_id is not None,
    )


def _descendants(
    connection: Connection, parents: list[Run], found: dict[int, Run], limit: int, viewer: str | None
) -> tuple[list[Run], bool]:
    """Adds to `found`, nearest first. Returns what it added, and whether there was more."""
    added: list[Run] = []
    while parents:
        room = limit - len(added)
        children = runs.children(
            connection, [parent.id for parent in parents], room + len(parents) + 1, viewer
        )
        parents = [child for child in children if child.id not in found]
        added += parents[:room]
        found.update((child.id, child) for child in parents[:room])
        if len(parents) > room:
            return added, True
    return added, False
