"""Getting a frame ready for a table."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any

from tocsin.runner.mage.libraries import library


def as_frame(data: Any) -> Any:
    """A pandas frame from one, from a Polars frame, from a row or from a list of rows."""
    pandas = library("pandas")
    if isinstance(data, pandas.DataFrame):
        return data
    if hasattr(data, "to_pandas"):
        return data.to_pandas()
    if isinstance(data, (dict, list)):
        return pandas.DataFrame([data] if isinstance(data, dict) else data)
    raise TypeError(f"a table is made from a frame, a dict or a list, not from a {type(data).__name__}")


def clean_name(name: object, case_sensitive: bool = False) -> str:
    """The name that Mage would give: tables that it made earlier have these."""
    cleaned = re.sub(r"\W", "_", re.sub('[\ufeff"$\n\r\t]', "", str(name)))
    cleaned = f"letter_{cleaned}" if cleaned[:1].isdecimal() else cleaned
    return cleaned if case_sensitive else cleaned.lower()


def column_name(name: object, case_sensitive: bool = False, allow_reserved_words: bool = False) -> str:
    cleaned = clean_name(name, case_sensitive)
    return f"_{cleaned}" if not allow_reserved_words and cleaned.lower() in reserved_words() else cleaned


@cache
def reserved_words() -> frozenset[str]:
    with open(os.path.join(os.path.dirname(__file__), "reserved_words.txt"), encoding="ascii") as file:
        return frozenset(word for line in file if not line.startswith("#") for word in line.split())
