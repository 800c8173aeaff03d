"""The schema, row count and first rows of a frame of pandas, polars or pyarrow. A series is one column."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from tocsin.runner.channel import Message
from tocsin.runner.preview.text import STARS, Writer, is_a, names_a_secret, of_arrow, of_polars

_ROWS = 20
_COLUMNS = 100
_CELL_LENGTH = 100
_ALL_CELLS_LENGTH = 8000  # No further row is begun past it.


class _Column(NamedTuple):
    name: Any
    type: Any
    cell: Callable[[int], Any]
    is_index: bool = False


def preview_of(value: Any) -> Message | None:
    if is_a(value, "pandas", "DataFrame", "Series"):
        found = _of_pandas(value)
    elif is_a(value, "polars", "DataFrame", "Series"):
        found = _of_polars(value)
    elif is_a(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray"):
        found = _of_arrow(value)
    else:
        return None
    columns = list(islice(found, _COLUMNS))
    row_count, column_count = (*getattr(value, "shape", (len(value),)), 1)[:2]
    rows: list[list[str | None]] = []
    room = _ALL_CELLS_LENGTH
    while len(rows) < min(_ROWS, row_count) and room > 0:
        rows.append([_cell(column, len(rows)) for column in columns])
        room -= sum(len(cell or "") + 1 for cell in rows[-1])
    return {
        "length": row_count,
        "column_count": column_count,
        "columns": [
            {"name": _text(each.name), "type": _text(str(each.type)), "is_index": each.is_index}
            for each in columns
        ],
        "rows": rows,
        "is_cut": len(rows) < row_count or sum(not each.is_index for each in columns) < column_count,
    }


def _cell(column: _Column, row: int) -> str | None:
    try:
        value = column.cell(row)
        return None if value is None else STARS if names_a_secret(column.name) else _text(value)
    except Exception as error:  # Such as a date that Python cannot hold. The other cells still show.
        return f"<{type(error).__name__}>"


def _text(value: Any) -> str:
    return Writer(_CELL_LENGTH, is_one_line=True).whole(value)


def _of_pandas(value: Any) -> Iterator[_Column]:
    """With the index, unless that only counts the rows."""
    is_series = is_a(value, "pandas", "Series")
    head = value.iloc[:_ROWS] if is_series or value.shape[1] <= _COLUMNS else value.iloc[:_ROWS, :_COLUMNS]
    index = head.index
    only_counts = is_a(index, "pandas", "RangeIndex") and index.name is None
    levels = [] if only_counts else [index.get_level_values(level) for level in range(index.nlevels)]
    named = chain(((each.name, each) for each in levels), [(head.name, head)] if is_series else head.items())
    for position, (name, column) in enumerate(named):
        cell = partial(_pandas_cell, column.array, column.array.isna())
        if is_a(column.dtype, "pandas", "ArrowDtype"):
            cell = partial(_arrow_cell, sys.modules["pyarrow"].array(column.array))
        yield _Column("" if name is None else name, column.dtype, cell, position < len(levels))


def _pandas_cell(array: Any, is_missing: Any, row: int) -> Any:
    return None if is_missing[row] else array[row]


def _of_polars(value: Any) -> Iterator[_Column]:
    is_series = is_a(value, "polars", "Series")
    for series in [value] if is_series else map(value.to_series, range(value.width)):
        yield _Column(series.name, series.dtype, partial(of_polars, series))


def _of_arrow(value: Any) -> Iterator[_Column]:
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        yield _Column("", value.type, partial(_arrow_cell, value))
        return
    for position, field in enumerate(value.schema):
        yield _Column(field.name, field.type, partial(_arrow_cell, value.column(position)))


def _arrow_cell(array: Any, row: int) -> Any:
    return of_arrow(array[row])
