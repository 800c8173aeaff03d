"""What tables are declared with. The column types hand back the model's own values."""

import json
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    ColumnElement,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    cast,
    text,
    type_coerce,
)
from sqlalchemy.ext.compiler import compiles

from tocsin.model.fields import Section
from tocsin.model.reasons import Reason, as_data, from_data
from tocsin.model.times import EPOCH, MICROSECOND
from tocsin.runner import masking

metadata = MetaData(naming_convention={"fk": "%(table_name)s_%(column_0_name)s_fkey"})
# SQLite numbers rows by itself only in a column that is called INTEGER, which holds 64 bits there.
Id = BigInteger().with_variant(Integer, "sqlite")


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970: exact, quick to compare, and the same in every database."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MICROSECOND


class Word(TypeDecorator[Any]):
    """A member of an enumeration, as plain text, so that a new member needs no migration."""

    impl = Text
    cache_ok = True

    def __init__(self, members: type[StrEnum]) -> None:
        super().__init__()
        self.members = members

    def process_bind_param(self, value: StrEnum | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.members(value)


class Written(TypeDecorator[Any]):
    """A section, as the JSON of the keys that were given."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[Section]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Section | None, dialect: Dialect) -> dict[str, Any] | None:
        return None if value is None else value.written()

    def column_expression(self, column: ColumnElement[Any]) -> ColumnElement[Any]:
        """PostgreSQL's driver would parse it, and it is the text that finds it in the cache."""
        return type_coerce(cast(column, Text), self)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[str | None], Section | None]:
        return lambda written: None if written is None else _section(self.model, written)


@lru_cache(maxsize=64)  # A run's trigger is read at each of its steps.
def _section(model: type[Section], written: str) -> Section | None:
    return None if (keys := json.loads(written)) is None else model.model_validate(keys)


class Reasoned(TypeDecorator[str]):
    """Text. A reason with parts, and text that begins with the mark, are JSON behind that mark."""

    impl = Text
    cache_ok = True
    MARK = "\x1e"

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None:
            return None
        if isinstance(value, Reason) or value.startswith(self.MARK):
            return self.MARK + json.dumps(as_data(value))
        return value.replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL's text cannot hold it.

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return from_data(json.loads(value[1:])) if value and value.startswith(self.MARK) else value


class Secrets(TypeDecorator[tuple[str, ...]]):
    """Those that the row holds elsewhere. A process that reads the row masks them from then on."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str | None:
        return json.dumps(value) if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[str, ...]:
        masking.known.add(secrets := tuple(json.loads(value)) if value else ())
        return secrets


class FilePath(TypeDecorator[str]):
    """Bytes, since a file's name need not be valid text."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.encode(errors="surrogateescape")

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else value.decode(errors="surrogateescape")


@compiles(Text, "postgresql")
def _text_in_byte_order(_type: Text, _compiler: object, **context: object) -> str:
    """As in SQLite, whatever the server's language: pages and ranges of keys rely on that order."""
    return 'TEXT COLLATE "C"' if isinstance(context.get("type_expression"), Column) else "TEXT"


def required(name: str, *details: Any, default: Any = None) -> Column[Any]:
    return Column(name, *details, nullable=False, server_default=default)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    index = Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))
    index.info["where"] = where  # For `upsert`.
    return index


def numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never used twice: they stand in URLs and folder names."""
    return Table(name, metadata, Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True)
