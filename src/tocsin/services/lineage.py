"""The recorded graph of runs that started one another."""

from tocsin.model.run import Run, RunStatus
from tocsin.services.showing import run_views
from tocsin.services.views import LineageEdge, LineageView
from tocsin.store import runs
from tocsin.store.database import Connection


def lineage(connection: Connection, run: Run, limit: int) -> LineageView:
    """The run, its ancestors, and up to `limit` more: first those below it, then the rest of its family."""
    ancestors = runs.ancestors(connection, run)
    found = {each.id: each for each in (*ancestors, run)}
    below, is_partial = _descendants(connection, [run], found, limit)
    _, has_more = _descendants(connection, ancestors, found, limit - len(below))
    shown = sorted(found.values(), key=lambda each: each.id)
    return LineageView(
        run_id=run.id,
        root_run_id=shown[0].id,
        runs=run_views(connection, shown),
        edges=[
            LineageEdge(parent_run_id=each.parent_run_id, block=each.parent_block, run_id=each.id)
            for each in shown
            if each.parent_run_id is not None and each.parent_run_id in found
        ],
        downstream=len(below),
        failed=sum(each.status is RunStatus.FAILED for each in below),
        blocked=sum(each.started_at is None for each in below),
        partial=is_partial or has_more or shown[0].parent_run_id is not None,
    )


def _descendants(
    connection: Connection, parents: list[Run], found: dict[int, Run], limit: int
) -> tuple[list[Run], bool]:
    """Adds to `found`, nearest first. Returns what it added, and whether there was more."""
    added: list[Run] = []
    while parents:
        room = limit - len(added)
        children = runs.children(connection, [parent.id for parent in parents], room + len(parents) + 1)
        parents = [child for child in children if child.id not in found]
        added += parents[:room]
        found.update((child.id, child) for child in parents[:room])
        if len(parents) > room:
            return added, True
    return added, False
