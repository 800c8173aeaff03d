"""What the subjects' queries have in common."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Column, ColumnElement, Connection, Insert, Select, Table
from sqlalchemy.dialects import sqlite

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
Q = TypeVar("Q", bound="Select[*tuple[Any, ...]]")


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


def insert_if_new(table: Table) -> Insert:
    """Lets the database refuse a duplicate: losing that race is ordinary."""
    return sqlite.insert(table).on_conflict_do_nothing()


def newest_first(query: Q, key: ColumnElement[int], before: int | None, limit: int) -> Q:
    query = query if before is None else query.where(key < before)
    return query.order_by(key.desc()).limit(limit)
