"""Choosing the index from which a filtered list of runs is read.

No index has every combination of filters, and neither database can tell which value is rare among the
newest runs. So each index that fits is asked how far back its matches reach, and the sparsest leads.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, case, false, select, true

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


def conditions(connection: Connection, wanted: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """That each of these columns has its value."""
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
