"""From the keyword arguments that people write to the data that a YAML file would give."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, time, timedelta, tzinfo
from enum import Enum
from pathlib import PurePath
from typing import Any

from tocsin.runner.authoring import keys
from tocsin.runner.authoring.references import DefinitionError, Reference
from tocsin.runner.authoring.scope import Place, place_of_caller

_DURATIONS = ("deadline", "fresh_within", "alert_if_silent_for", "spread")  # These need their unit.
_UNITS = {"WEEKS": 7 * 86400, "DAYS": 86400, "HOURS": 3600, "MINUTES": 60}
_OTHER_WORDS = {
    **dict.fromkeys(("depends_on", "upstream_blocks", "wait_for"), "after"),
    **dict.fromkeys(("dag_id", "task_id"), "name"),
    **dict.fromkeys(("cron", "schedule_interval"), "schedule"),
    **dict.fromkeys(("retry_delay", "retry_delay_seconds"), "retry_config"),
    **dict.fromkeys(("execution_timeout", "timeout_seconds"), "timeout"),
    "params": "parameters",
    "start_date": "start_time",
    "end_date": "end_time",
    "catchup": "catch_up",
    "trigger_rule": "run_if",
}
_HOMES = {
    "in tocsin.trigger(..., settings={...})": keys.TriggerSettings,
    "in tocsin.trigger(...)": keys.TriggerKeys,
    "in @tocsin.pipeline(...)": keys.PipelineKeys,
    "in @tocsin.block(...)": keys.BlockKeys,
    "in retry_config={...}": keys.RetryConfig,
    "in concurrency_config={...}": keys.ConcurrencyConfig,
    "in resources={...}": keys.Resources,
}


class Options:
    """Keys, each with the place where it was written. None counts as absent."""

    def __init__(self, given: Mapping[str, Any], allowed: Any, under: Options | None = None) -> None:
        for key in given:
            if key not in allowed.__annotations__:
                raise DefinitionError(f"unknown key '{key}'{_advice(key, allowed.__annotations__)}")
        self.place = place_of_caller()
        self.values: dict[str, Any] = dict(under.values) if under else {}
        self.places: dict[str, Place] = dict(under.places) if under else {}
        given = dict(given)
        for key in ("retries", "retry_on"):
            if (value := given.pop(key, None)) is not None:
                if key in (given.get("retry_config") or ()):
                    raise DefinitionError(f"{key} is given twice: by itself, and in retry_config")
                given["retry_config"] = {**(given.get("retry_config") or {}), key: value}
        if isinstance(given.get("retry_config"), Mapping):
            given["retry_config"] = {**self.values.get("retry_config", {}), **given["retry_config"]}
        if "name" in given and "uuid" not in given:
            self.values.pop("uuid", None)
        self.values = {key: value for key, value in {**self.values, **given}.items() if value is not None}
        self.places.update(dict.fromkeys(given, self.place))

    def name_or(self, default: str) -> str:
        """As in YAML, `name` stands in for `uuid`."""
        return str(as_data(self.values.get("uuid", self.values.get("name", default)), "name"))


def _advice(key: str, allowed: Mapping[str, Any]) -> str:
    from difflib import get_close_matches

    meant = key if key in keys.TriggerKeys.__annotations__ and "schedule" not in allowed else None
    meant = meant or _OTHER_WORDS.get(key, key)
    if meant in allowed:
        return f"; did you mean '{meant}'?"
    for home, others in _HOMES.items():
        if meant in others.__annotations__:
            return f"; write {meant} {home}"
    near = get_close_matches(key, allowed, n=1)
    return f"; did you mean '{near[0]}'?" if near else ""


def as_data(value: Any, key: str) -> Any:
    """As JSON. `key` is the one that it is written under."""
    if isinstance(value, Reference):
        value._refuse_(f"`{key}` is fixed before any run, so it takes a constant")
    if isinstance(value, Enum):
        return as_data(value.value, key)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        return {str(as_data(name, key)): as_data(each, key) for name, each in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [as_data(each, key) for each in value]
    if isinstance(value, (set, frozenset)):
        return sorted((as_data(each, key) for each in value), key=str)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s" if key in _DURATIONS else value.total_seconds()
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (PurePath, tzinfo)):
        return str(value)
    if isinstance(value, type) and issubclass(value, BaseException):
        return (
            value.__name__ if value.__module__ == "builtins" else f"{value.__module__}.{value.__qualname__}"
        )
    if name := getattr(value, "__tocsin_name__", None):
        return name
    raise DefinitionError(f"`{key}` cannot hold a {type(value).__name__}: give it what JSON can hold")


def trigger_entry(name: str, options: Options, zone: Any) -> dict[str, Any]:
    """It is active unless it says otherwise, and is in its pipeline's zone unless it has its own."""
    given = dict(options.values)
    if isinstance(schedule := given.get("schedule"), (str, timedelta)):
        key = "schedule_interval" if isinstance(schedule, str) else "periodic"
        if key in given:
            raise DefinitionError(f"trigger '{name}' has both schedule and {key}; keep one")
        del given["schedule"]
        given[key] = schedule if isinstance(schedule, str) else _periodic(schedule)
    entry = {"name": name, **{key: as_data(value, key) for key, value in given.items()}}
    written = set(entry).union(
        *(entry[key] for key in ("schedule", "trigger") if type(entry.get(key)) is dict)
    )
    if written.isdisjoint(("status", "pause_status")):
        entry["status"] = "active"
    if zone is not None and written.isdisjoint(("timezone", "timezone_id")):
        entry["timezone"] = as_data(zone, "timezone")
    return entry


def _periodic(interval: timedelta) -> dict[str, Any]:
    for unit, seconds in _UNITS.items():
        if interval.total_seconds() % seconds == 0:
            return {"interval": int(interval.total_seconds() // seconds), "unit": unit}
    raise DefinitionError(
        "a timedelta as a schedule is whole minutes; for seconds, write cron with six fields"
    )
