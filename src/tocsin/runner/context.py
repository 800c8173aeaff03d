"""The built-in values that every block receives."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Callable
from datetime import datetime, timezone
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
    """Variables and built-ins, as Python values. Times are in the run's zone, or naive in UTC."""
    values = {**job["variables"], **job["built_ins"], "context": {}, "logger": _logger()}
    for name in _TIMES:
        if values.get(name):
            moment = datetime.fromisoformat(values[name])
            values[name] = (
                moment.astimezone(timezone.utc).replace(tzinfo=None)
                if naive
                else _in_zone(moment, job["run"]["zone"])
            )
    return {**values, **job.get("item_keywords", {})}


def take_items(job: Message, store: Store) -> None:
    """Load the items that the block is repeated for. Their keywords are needed before anything else."""
    for argument in job["arguments"]:
        if argument["form"] == "item":
            argument["item"], item_keywords = store.load(job["inputs"][argument["start"]])
            job.setdefault("item_keywords", {}).update(item_keywords)


def value_of(
    job: Message, store: Store, argument: Message, convert: Callable[[Any], Any] = lambda value: value
) -> Any:
    """An upstream's output, one item of it, or the list of the outputs of all its items."""
    if argument["form"] == "item":
        return argument["item"]
    sources = job["inputs"][argument["start"] : argument["stop"]]
    values = [convert(value) for source in sources for value in store.load_all(source)]
    return values if argument["form"] == "list" else values[0]


def earlier(job: Message, store: Store) -> dict[str, dict[str, Any]]:
    """How each block in `reads` ended."""
    return {
        each["block"]: {key: each[key] for key in ("status", "error", "attempts")}
        | {"output": value_of(job, store, each)}
        for each in job["earlier"]
    }


def inputs(job: Message, store: Store) -> list[tuple[str, Any]]:
    """Each upstream block's name, and what it hands on."""
    return [(each["block"], value_of(job, store, each)) for each in job["arguments"]]


def as_json(job: Message, store: Store) -> dict[str, Any]:
    """For a command: everything, less the upstream outputs that JSON cannot hold."""
    given = {name: value for name, value in inputs(job, store) if _is_json(value)}
    read = {
        name: each if _is_json(each) else {**each, "output": None}
        for name, each in earlier(job, store).items()
    }
    return {
        **job["built_ins"],
        "variables": job["variables"],
        "inputs": given,
        **({"earlier": read} if read else {}),
    }


def _in_zone(moment: datetime, name: str | None) -> datetime:
    """With the zone's rules, so that adding a day keeps the time of day across a change of the clocks."""
    if name is None:
        return moment
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # A run in UTC does not wait for this.

    try:
        return moment.astimezone(ZoneInfo(name))
    except ZoneInfoNotFoundError:  # The project's interpreter may lack zone data. The offset is still right.
        return moment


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
