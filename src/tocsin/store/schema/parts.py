"""What the declared tables are made with."""

from typing import Any

from sqlalchemy import BigInteger, Column, Index, Integer, MetaData, Table, Text, text
from sqlalchemy.ext.compiler import compiles

metadata = MetaData(naming_convention={"fk": "%(table_name)s_%(column_0_name)s_fkey"})

# SQLite numbers rows by itself only in a column that is called INTEGER, which holds 64 bits there.
Id = BigInteger().with_variant(Integer, "sqlite")


@compiles(Text, "postgresql")
def _text_in_byte_order(_type: Text, _compiler: object, **context: object) -> str:
    """As in SQLite, whatever the server's language: pages and ranges of keys rely on that order."""
    return 'TEXT COLLATE "C"' if isinstance(context.get("type_expression"), Column) else "TEXT"


def required(name: str, *details: Any, default: Any = None) -> Column[Any]:
    return Column(name, *details, nullable=False, server_default=default)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never used twice: they stand in URLs and folder names."""
    return Table(name, metadata, Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True)
