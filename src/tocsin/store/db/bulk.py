"""Writing many rows with one statement. Binding a value costs more than storing it.

So what the rows have in common is bound once, and the rest is one JSON document, which cannot hold bytes.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import JSON, Column, Connection, Dialect, Row, Table, TextClause, TypeDecorator, text

Rows = Sequence[Mapping[str, Any]]


class _Shape(NamedTuple):
    """All that a statement's text depends on."""

    table: Table
    dialect: Dialect
    common: tuple[str, ...]
    varying: tuple[str, ...]

    def source(self) -> str:
        is_sqlite = self.dialect.name == "sqlite"
        return f"{'json_each(:rows)' if is_sqlite else 'jsonb_array_elements(CAST(:rows AS jsonb))'} AS given"

    def values(self) -> dict[str, str]:
        """By quoted column, the expression for it."""
        is_sqlite = self.dialect.name == "sqlite"
        found = {name: f":{name}" for name in self.common}
        for place, name in enumerate(self.varying):
            found[name] = f"json_extract(given.value, '$[{place}]')" if is_sqlite else f"value ->> {place}"
        if not is_sqlite:
            for name, value in found.items():
                found[name] = f"CAST({value} AS {self.table.c[name].type.compile(self.dialect)})"
        return {f'"{name}"': value for name, value in found.items()}


def insert_new(
    connection: Connection, table: Table, rows: Rows, *returning: str
) -> Sequence[Row[*tuple[Any, ...]]]:
    """In order, less those that a unique key refuses. Gives their new ids, each with `returning`."""
    shape, values = _packed(table, connection.dialect, rows, [name for name in rows[0] if name != "id"])
    return connection.execute(_insert(shape, returning), values).all()


def update(
    connection: Connection, table: Table, rows: Rows, names: Sequence[str], if_version: bool = False
) -> set[int]:
    """Store these columns, by id. Gives the ids of the rows that it changed.

    With `if_version` it is a compare-and-set: a row must still have that version, which then goes up.
    """
    keys = ("id", "version") if if_version else ("id",)
    shape, values = _packed(table, connection.dialect, rows, [*keys, *names])
    return set(connection.scalars(_update(shape, if_version), values))


def _packed(table: Table, dialect: Dialect, rows: Rows, names: list[str]) -> tuple[_Shape, dict[str, Any]]:
    common, varying = {}, {}
    for name, given in zip(names, zip(*map(itemgetter(*names), rows), strict=True), strict=True):
        stored = _stored(table.c[name], given, dialect)
        if stored.count(stored[0]) == len(stored):
            common[name] = stored[0]
        else:
            varying[name] = stored
    document = list(zip(*varying.values(), strict=True)) if varying else [()] * len(rows)
    shape = _Shape(table, dialect, tuple(common), tuple(varying))
    return shape, common | {"rows": json.dumps(document, ensure_ascii=False)}


def _stored(column: Column[Any], values: Sequence[Any], dialect: Dialect) -> list[Any]:
    """One value stands for all, if they are equal."""
    if isinstance(column.type, JSON):
        return [json.dumps(value) if value != {} else "{}" for value in values]
    if isinstance(column.type, TypeDecorator):
        stored = {value: column.type.process_bind_param(value, dialect) for value in set(values)}
    else:  # SQLite would end a text at its NUL, and PostgreSQL would refuse it.
        stored = {
            value: value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else value
            for value in set(values)
        }
    return list(stored.values()) if len(stored) == 1 else [stored[value] for value in values]


@lru_cache
def _insert(shape: _Shape, returning: tuple[str, ...]) -> TextClause:
    values = shape.values()
    return text(
        f"INSERT INTO {shape.table.name} ({', '.join(values)}) SELECT {', '.join(values.values())} "
        f"FROM {shape.source()} WHERE true ON CONFLICT DO NOTHING RETURNING {', '.join(('id', *returning))}"
    )


@lru_cache
def _update(shape: _Shape, if_version: bool) -> TextClause:
    table, values = shape.table.name, shape.values()
    found_by = f"{table}.id = " + values.pop('"id"')
    if if_version:
        found_by += f" AND {table}.version = " + values['"version"']
        values['"version"'] = f"{table}.version + 1"
    changes = ", ".join(f"{name} = {value}" for name, value in values.items())
    return text(f"UPDATE {table} SET {changes} FROM {shape.source()} WHERE {found_by} RETURNING {table}.id")
