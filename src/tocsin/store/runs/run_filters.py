"""Choosing the index from which a filtered list of runs is read.

No index has every combination of filters, and neither database can tell which value is rare among the
newest runs. So each index that fits is asked how far back its matches reach, and the sparsest leads.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import ge, le
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    case,
    false,
    func,
    or_,
    select,
    true,
)

from tocsin import schedules
from tocsin.model.times import in_utc
from tocsin.store.schema.tables import runs
from tocsin.store.triggers import triggers

_c = runs.c
# Each is an index, less the id in which it ends.
_INDEXED = (
    ("parent_run_id",),
    ("backfill_id",),
    ("trigger_id",),
    ("pipeline", "status"),
    ("pipeline", "origin"),
    ("pipeline",),
    ("status",),
    ("origin",),
)
_SAMPLE = 500
_WIDEST_OFFSET = timedelta(hours=16)
_BOUNDS = {"since": ge, "until": le}


def conditions(connection: Connection, wanted: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """That each of these columns has its value, and that the date is between `since` and `until`."""
    values = {name: value for name, value in wanted.items() if name not in _BOUNDS}
    found = _equal(connection, values)
    if len(values) < len(wanted):
        # The index of dates begins with the pipeline.
        names = [wanted["pipeline"]] if "pipeline" in wanted else pipeline_names(connection)
        found += [] if values.keys() - {"status", "origin"} else [_c.pipeline.in_(names)]
        found += [_bound(connection, names, wanted[key], _BOUNDS[key]) for key in _BOUNDS if key in wanted]
    return found


def pipeline_names(connection: Connection) -> list[str]:
    """Of all that have runs, removed ones too. It leaps through the index from one name to the next."""
    names = select(func.min(_c.pipeline).label("name")).cte(recursive=True)
    following = select(func.min(_c.pipeline)).where(_c.pipeline > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    return list(filter(None, connection.scalars(select(names.c.name))))


def _bound(
    connection: Connection, pipelines: list[str], time: datetime, holds: Callable[[Any, Any], Any]
) -> ColumnElement[bool]:
    """One without an offset is another instant in each zone, which matters only for the runs near it."""
    date = _c.execution_date
    if time.tzinfo:
        return and_(holds(date, time))
    near = [time.replace(tzinfo=UTC) + sign * _WIDEST_OFFSET for sign in (-1, 1)]
    outer, inner = near if holds is ge else near[::-1]
    zones = select(_c.zone).where(_c.pipeline.in_(pipelines), date.between(min(near), max(near))).distinct()
    exact = []
    for zone in connection.scalars(zones).all():
        moment = time.replace(tzinfo=UTC)
        with suppress(ValueError):  # A zone that is gone from this machine.
            moment = in_utc(time.replace(fold=holds is le), schedules.zone(zone))
        exact.append((_c.zone == zone) & holds(date, moment))
    return and_(holds(date, outer), _opaque(or_(holds(date, inner), *exact)))


def _equal(connection: Connection, wanted: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    if "trigger_id" in wanted and wanted.keys() & {"status", "origin"} and "pipeline" not in wanted:
        wanted = {**wanted, "pipeline": triggers.pipeline_of(connection, wanted["trigger_id"]) or ""}
    fitting = [index for index in _INDEXED if wanted.keys() >= set(index)]
    widest = [index for index in fitting if not any(set(index) < set(other) for other in fitting)]
    if len(widest) <= 1:
        return [_c[name] == value for name, value in wanted.items()]
    leading = min(widest, key=lambda index: connection.scalar(_reach(index), wanted) or 0)
    equal = {name: _c[name] == value for name, value in wanted.items()}
    return [each if name in leading else _opaque(each) for name, each in equal.items()]


@cache
def _reach(index: tuple[str, ...]) -> Select[Any]:
    matching = select(_c.id).where(*(_c[name] == bindparam(name) for name in index))
    return matching.order_by(_c.id.desc()).offset(_SAMPLE).limit(1)


def _opaque(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """No index serves it, and PostgreSQL takes it to hold for half of the rows.

    If it expected hardly any, it would fetch and sort all of the leading index's matches for one page.
    """
    return case((condition, true()), else_=false())
