"""Whether a file that a Delta commit adds or removes holds any rows."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

_MAGIC = b"PAR1"
_TRAILER_BYTES = 8  # The footer's length, and the magic.
_MAX_SCHEMA_BYTES = 1024 * 1024
_NUM_ROWS = 3  # The field of a Parquet footer that follows its version and its schema.
# The types of Thrift's compact protocol that a schema is made of.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _BINARY, _LIST, _STRUCT = 1, 2, 3, 4, 5, 6, 8, 9, 12


def stated_rows(file: dict[str, Any]) -> int | None:
    """Statistics are optional, and most writers leave them out of a `remove`."""
    try:
        count = json.loads(file["stats"])["numRecords"]
    except (LookupError, TypeError, ValueError):
        return None
    return count if isinstance(count, int) else None


def holds_rows(file: dict[str, Any], count: int | None) -> bool:
    """`count` includes the rows that a deletion vector hides. Without one, the file may hold some."""
    hidden: object = (file.get("deletionVector") or {}).get("cardinality", 0)
    return count is None or count != hidden


def name_in_table(file: dict[str, Any], location: str) -> str | None:
    """None for a file elsewhere, as a shallow clone's are: a log may not choose what else is read."""
    path = re.sub(r"^file:(//)?", "", unquote(str(file.get("path")))).removeprefix(f"{location}/")
    return None if re.match(r"/|[\w+.-]+:/", path) or ".." in path.split("/") else path


def parquet_rows(size: int, read: Callable[[int, int], bytes]) -> int:
    """From the file's footer. ValueError if that is damaged or encrypted."""
    end = size - _TRAILER_BYTES
    trailer = read(end, size) if end > 0 else b""
    start = end - int.from_bytes(trailer[:4], "little")
    if trailer[4:] != _MAGIC or not 0 < start < end:
        raise ValueError("no Parquet footer")
    footer = io.BytesIO(read(start, min(end, start + _MAX_SCHEMA_BYTES)))
    for field, kind in _fields(footer):
        if (field, kind) == (_NUM_ROWS, _I64):
            return _varint(footer) >> 1
        _skip(footer, kind)
    raise ValueError("no count of rows")


def _fields(stream: io.BytesIO) -> Iterator[tuple[int, int]]:
    """The id and type of each field of a struct. The caller reads each one's value."""
    field = 0
    while header := _byte(stream):
        field = field + (header >> 4) if header >> 4 else _varint(stream) >> 1
        yield field, header & 15


def _skip(stream: io.BytesIO, kind: int) -> None:
    if kind == _BYTE:
        _byte(stream)
    elif kind in (_I16, _I32, _I64):
        _varint(stream)
    elif kind == _BINARY:
        stream.read(min(_varint(stream), _MAX_SCHEMA_BYTES))
    elif kind == _LIST:
        length, item = divmod(_byte(stream), 16)
        for _ in range(_varint(stream) if length == 15 else length):
            _skip(stream, _BYTE if item in (_TRUE, _FALSE) else item)
    elif kind == _STRUCT:
        for _, member in _fields(stream):
            _skip(stream, member)
    elif kind not in (_TRUE, _FALSE):
        raise ValueError("not a type of a schema")


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = _byte(stream)
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("no number is that long")


def _byte(stream: io.BytesIO) -> int:
    if not (byte := stream.read(1)):
        raise ValueError("the footer ends early")
    return byte[0]
