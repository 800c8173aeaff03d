"""Concurrency by key: which key a run has, and which keys have no room."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

from tocsin.model.pipeline import OnLimit
from tocsin.model.webhook import KeyedConcurrency
from tocsin.rules.runs.admission import Limit

_MAX_SHOWN = 100


class Keyed(Protocol):
    @property
    def concurrency_key(self) -> str | None: ...


def key_of(
    concurrency: KeyedConcurrency | None, variables: Mapping[str, Any], event: Mapping[str, Any]
) -> str | None:
    """Such as `customer=42`, whether 42 came as a number or as text. Runs that lack a value share a key."""
    if concurrency is None:
        return None
    name = concurrency.key
    value = variables[name] if name in variables else _at({**variables, "event": event}, name.split("."))
    if value is None or value == "":
        return f"no {name}"
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    if len(text) > _MAX_SHOWN or not text.isprintable():
        whole = json.dumps(text)
        text = f"{whole[:40]}... ({hashlib.sha256(whole.encode()).hexdigest()[:24]})"
    return f"{name}={text}"


def full_keys(concurrency: KeyedConcurrency, running: Iterable[tuple[int, str | None]]) -> dict[str, str]:
    """By key, why its queued runs must wait. `running` has each run's id and key."""
    ids: dict[str, list[int]] = defaultdict(list)
    for run_id, key in sorted(running):
        if key:
            ids[key].append(run_id)
    return {key: reason for key, of_key in ids.items() if (reason := _reached(concurrency, key, of_key))}


def count_ready(
    concurrency: KeyedConcurrency | None, queued: Collection[Keyed], running: Iterable[tuple[int, str | None]]
) -> int:
    """How many of a queue's queued runs their keys would let start."""
    if concurrency is None:
        return len(queued)
    taken, waiting = Counter(key for _, key in running), Counter(run.concurrency_key for run in queued)
    return sum(
        min(count, max(concurrency.limit - taken[key], 0)) if key else count for key, count in waiting.items()
    )


def reason_to_skip(concurrency: KeyedConcurrency, key: str, unfinished: Sequence[int]) -> str | None:
    return _reached(concurrency, key, unfinished) if concurrency.on_limit is OnLimit.SKIP else None


def past_its_share(key: str, queued: int, room: int) -> str | None:
    """A key may queue only as many runs as the pipeline still has room for, so it never takes the last."""
    if queued < room:
        return None
    return f"the runs with {key} have taken their share of the pipeline's queue (max_queued_runs)"


def _reached(concurrency: KeyedConcurrency, key: str, run_ids: Sequence[int]) -> str | None:
    size = concurrency.limit
    return Limit("trigger", size, f"concurrency is {size} for runs with {key}").reached(run_ids)


def _at(value: Any, path: Sequence[str]) -> Any:
    for step in path:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, Mapping) else None
    return value
