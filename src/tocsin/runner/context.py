"""The built-in values that every block receives."""

from __future__ import annotations

import json
import logging
import sys
from datetime import datetime
from typing import Any

from tocsin.runner.channel import Message
from tocsin.runner.outputs import Store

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


def inputs(job: Message, store: Store) -> list[tuple[str, Any]]:
    """Each upstream block's name, and what it hands on."""
    return [(source["block"], store.load(source)) for source in job["inputs"]]


def as_json(job: Message, store: Store) -> dict[str, Any]:
    """For a command: everything, less the upstream outputs that JSON cannot hold."""
    given = {name: value for name, value in inputs(job, store) if _is_json(value)}
    return {**job["built_ins"], "variables": job["variables"], "inputs": given}


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def _logger() -> logging.Logger:
    logger = logging.getLogger("tocsin.block")
    if not logger.handlers:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    return logger
