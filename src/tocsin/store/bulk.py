"""Inserting many rows with one statement and one parameter. Binding a value costs more than storing it."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import JSON, Column, Connection, Dialect, Row, Table, TextClause, TypeDecorator, text


def insert_new(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *returning: str
) -> Sequence[Row[*tuple[Any, ...]]]:
    """In order, less those that a unique key refuses. They get new ids, and cannot hold bytes."""
    dialect, names = connection.dialect, tuple(name for name in rows[0] if name != "id")
    columns = [_stored(table.c[name], [row[name] for row in rows], dialect) for name in names]
    document = json.dumps(list(zip(*columns, strict=True)), ensure_ascii=False)
    return connection.execute(_statement(table, names, returning, dialect), {"rows": document}).all()


def _stored(column: Column[Any], values: list[Any], dialect: Dialect) -> list[Any]:
    if isinstance(column.type, JSON):
        return [json.dumps(value) if value != {} else "{}" for value in values]
    if isinstance(column.type, TypeDecorator):
        stored = {value: column.type.process_bind_param(value, dialect) for value in set(values)}
    else:  # SQLite would end a text at its NUL, and PostgreSQL would refuse it.
        stored = {
            value: value.replace("\0", "\N{REPLACEMENT CHARACTER}") if isinstance(value, str) else value
            for value in set(values)
        }
    return [stored[value] for value in values]


@lru_cache
def _statement(
    table: Table, names: tuple[str, ...], returning: tuple[str, ...], dialect: Dialect
) -> TextClause:
    if dialect.name == "sqlite":
        source = "json_each(:rows)"
        values = [f"json_extract(value, '$[{place}]')" for place in range(len(names))]
    else:
        source = "jsonb_array_elements(CAST(:rows AS jsonb))"
        types = (table.c[name].type.compile(dialect) for name in names)
        values = [f"CAST(value ->> {place} AS {type_})" for place, type_ in enumerate(types)]
    quoted = ", ".join(f'"{name}"' for name in names)
    return text(
        f"INSERT INTO {table.name} ({quoted}) SELECT {', '.join(values)} FROM {source} "
        f"WHERE true ON CONFLICT DO NOTHING RETURNING {', '.join(('id', *returning))}"
    )
