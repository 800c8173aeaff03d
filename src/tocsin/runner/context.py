"""The built-in values that every block receives."""

from __future__ import annotations

import logging
import sys
from datetime import datetime
from typing import Any

from tocsin.runner.channel import Message

_TIMES = (
    "execution_date",
    "interval_start_datetime",
    "interval_end_datetime",
    "interval_start_datetime_previous",
)


def keywords(job: Message, naive: bool) -> dict[str, Any]:
    """Variables and built-ins, as Python values. Times are in UTC."""
    values = {**job["variables"], **job["built_ins"], "context": {}, "logger": _logger()}
    for name in _TIMES:
        if values.get(name):
            moment = datetime.fromisoformat(values[name])
            values[name] = moment.replace(tzinfo=None) if naive else moment
    return values


def _logger() -> logging.Logger:
    logger = logging.getLogger("tocsin.block")
    if not logger.handlers:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    return logger
