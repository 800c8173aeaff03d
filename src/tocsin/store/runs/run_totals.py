"""How many runs each trigger has had, at a cost that does not grow with that number.

Runs up to a mark are tallied beside the pruned ones, well after they were made. Only later ones are counted.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, func, select

from tocsin.model.run import trigger_queue
from tocsin.rules.runs.retention import PastRun
from tocsin.store import project_state
from tocsin.store.retention import pruned
from tocsin.store.schema.tables import runs

_c = runs.c
_MARK, _TALLIED = "runs tallied", "tallied"


def of_triggers(connection: Connection, trigger_ids: Collection[int]) -> Counter[int]:
    """Pruned runs included."""
    later = select(_c.trigger_id, func.count()).where(
        _c.trigger_id.in_(trigger_ids), _c.id > _mark(connection)
    )
    counted = Counter(dict(connection.execute(later.group_by(_c.trigger_id)).all()))
    return counted + pruned.runs_of_triggers(connection, trigger_ids)


def batch_end(connection: Connection, size: int) -> int | None:
    """The id with which the next `size` untallied runs end, if there are so many."""
    query = select(_c.id).where(_c.id > _mark(connection)).order_by(_c.id).offset(size - 1).limit(1)
    run_id: int | None = connection.scalar(query)
    return run_id


def tally(connection: Connection, until: int) -> None:
    if until <= (mark := _mark(connection)):
        return  # Another node came first.
    owner = (_c.trigger_id + 0).label("owner_id")  # An expression, or SQLite would walk the triggers' index.
    rows = connection.execute(select(owner, func.count()).where(_c.id > mark, _c.id <= until).group_by(owner))
    pruned.add(connection, {(trigger_queue(each), _TALLIED): count for each, count in rows if each})
    project_state.put(connection, _MARK, str(until))


def mark_pruned(connection: Connection, gone: Sequence[PastRun]) -> None:
    """They count as pruned from now on."""
    mark = _mark(connection)
    counts = Counter(run.trigger_id for run in gone if run.id <= mark)
    pruned.add(
        connection, {(trigger_queue(each), _TALLIED): -count for each, count in counts.items() if each}
    )


def _mark(connection: Connection) -> int:
    return int(project_state.get(connection, _MARK) or 0)
