"""What the subjects' queries have in common."""

from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import ClauseElement, Column, ColumnElement, Connection, Insert, Select, Table
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import SyntaxExtension
from sqlalchemy.sql.visitors import InternalTraversal

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
Q = TypeVar("Q", bound="Select[*tuple[Any, ...]]")


class _OnConflict(SyntaxExtension, ClauseElement):
    """Both databases spell it alike, but SQLAlchemy's own constructs each compile for only one."""

    _traverse_internals = [("action", InternalTraversal.dp_string)]  # noqa: RUF012

    def __init__(self, action: str) -> None:
        self.action = action

    def apply_to_insert(self, insert_stmt: Insert) -> None:
        insert_stmt.apply_syntax_extension_point(self.append_replacing_same_type, "post_values")


@compiles(_OnConflict)
def _on_conflict(clause: _OnConflict, _compiler: object, **_: object) -> str:
    return f"ON CONFLICT {clause.action}"


def columns_of(table: Table, record: "type[DataclassInstance]") -> list[Column[Any]]:
    return [table.c[field.name] for field in fields(record)]


def fetch(
    connection: Connection, record: type[T], query: Any, values: dict[str, Any] | None = None
) -> list[T]:
    result = connection.execute(query, values)
    names = list(result.keys())
    return [record(**dict(zip(names, row, strict=True))) for row in result.all()]


def fetch_one(
    connection: Connection, record: type[T], query: Any, values: dict[str, Any] | None = None
) -> T | None:
    return next(iter(fetch(connection, record, query, values)), None)


def without_id(record: object) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name != "id"}


@cache  # SQLAlchemy takes longer to build and identify a statement than SQLite to execute it.
def insert_if_new(table: Table) -> Insert:
    """Lets the database refuse a duplicate: losing that race is ordinary."""
    return table.insert().ext(_OnConflict("DO NOTHING")).execution_options(preserve_rowcount=True)


@cache
def upsert(table: Table, unique_index: str | None = None) -> Insert:
    """Replaces the row that has the same primary key, or the same key in that partial index."""
    index = next((each for each in table.indexes if each.name == unique_index), None)
    keys = ", ".join(f'"{column.name}"' for column in (index.columns if index else table.primary_key))
    target = f"({keys}) WHERE {index.info['where']}" if index else f"({keys})"
    others = [f'"{column.name}" = excluded."{column.name}"' for column in table.c if not column.primary_key]
    return table.insert().ext(_OnConflict(f"{target} DO UPDATE SET {', '.join(others)}"))


def newest_first(query: Q, key: ColumnElement[int], before: int | None, limit: int) -> Q:
    query = query if before is None else query.where(key < before)
    return query.order_by(key.desc()).limit(limit)
