"""Printing a simulation as it goes, so that its length costs no memory."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import date, datetime, tzinfo
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from tocsin.model.simulation import Happening, Start, Totals
from tocsin.rules import words
from tocsin.rules.simulation.loop import Difference, Simulation, differences

_EXAMPLES = 3
_LINES_PER_WRITE = 1000
# Only ASCII, which is JSON in any locale.
_to_json = json.JSONEncoder(separators=(",", ":"), default=to_jsonable_python).encode
_duration = lru_cache(maxsize=4096)(words.duration)


@dataclass
class _Side:
    count: int = 0
    first: list[datetime] = field(default_factory=list)


@dataclass
class Report:
    zone: tzinfo
    as_json: bool
    is_full: bool
    is_summary: bool

    def simulation(self, simulation: Simulation) -> None:
        if not self.as_json:
            _write(self._lines(self._unless_summary(simulation)))
            _write(self._totals(simulation.totals))
        elif self.is_full or self.is_summary:
            _write(_json_list(map(self._item, self._unless_summary(simulation)), '{"items": '))
            print(f', "totals": {self._totals_json(simulation.totals)}}}')
        else:
            _write(_json_list(self._item(each) for each in simulation if isinstance(each, Start)))

    def differences(self, before: Simulation, after: Simulation, revision: str) -> None:
        found = differences(before, after)
        if not self.as_json:
            _write(self._changes(found, revision))
            _write(_compared(before.totals, after.totals))
        elif self.is_full or self.is_summary:
            _write(_json_list(map(self._item, self._unless_summary(found)), '{"items": '))
            old, new = self._totals_json(before.totals), self._totals_json(after.totals)
            print(f', "before": {old}, "after": {new}}}')
        else:
            _write(_json_list(map(self._item, found)))

    def _unless_summary(self, items: Iterable[Any]) -> Iterator[Any]:
        return (each for each in items if not self.is_summary)

    def __post_init__(self) -> None:
        self._iso = lru_cache(maxsize=256)(lambda time: time.astimezone(self.zone).isoformat())

    def _item(self, item: Happening | Difference) -> dict[str, Any]:
        fields = item._asdict()
        fields["at"] = self._iso(item.at)
        if isinstance(item, Start):
            fields["execution_date"], fields["outcome"] = self._iso(item.execution_date), "fired"
        return fields

    def _totals_json(self, totals: Totals) -> str:
        return _to_json(asdict(totals) | {"peak_at": totals.peak_at and self._iso(totals.peak_at)})

    def _lines(self, happenings: Iterable[Happening]) -> Iterator[str]:
        day: date | None = None
        for each in happenings:
            local = each.at.astimezone(self.zone)
            if local.date() != day:
                day = local.date()
                yield f"{day:%a %Y-%m-%d} ({self.zone})"
            what, notes = (
                ("start", self._notes(each)) if isinstance(each, Start) else (each.outcome, each.reason)
            )
            yield f"  {local.time().isoformat('seconds')}  {what:7}  {_label(each):32}  {notes}".rstrip()

    def _notes(self, start: Start) -> str:
        notes = [] if start.reason == "on schedule" else [start.reason]
        if start.seconds is not None:
            notes.append(f"takes {_duration(start.seconds)}; {start.running} running")
        notes += [f"holds pool {pool}" for pool in start.pools]
        if start.queued_behind:
            notes.append(f"queued for {_duration(start.queued_seconds)}: {start.queued_behind}")
        if start.sla_at_risk:
            notes.append("SLA AT RISK")
        return "; ".join(notes)

    def _totals(self, totals: Totals) -> Iterator[str]:
        queued = f", the longest for {_duration(totals.longest_queue_seconds)}" if totals.queued else ""
        starts = words.counted(totals.starts, "start")
        yield f"{starts}, {totals.skips:,} skipped, {totals.queued:,} queued{queued}."
        if totals.still_queued:
            yield f"Still queued at the end: {words.counted(totals.still_queued, 'run')}."
        if totals.peak_at:
            peak_at = words.local_time(totals.peak_at, self.zone)
            yield f"Peak concurrency: {totals.peak_concurrency}, at {peak_at}."
        yield f"SLAs at risk: {totals.slas_at_risk:,}."
        if count := totals.starts_without_duration:
            yield f"No duration is known for {count:,} of the starts: give --recorded or --duration."

    def _changes(self, found: Iterable[Difference], revision: str) -> Iterator[str]:
        changed: dict[str, dict[str, _Side]] = {}
        for each in found:
            side = changed.setdefault(_label(each), {}).setdefault(each.change, _Side())
            side.count += 1
            side.first += [each.at] if side.count <= _EXAMPLES else []
        yield f"Against {revision}, the starts of {words.counted(len(changed), 'trigger')} change."
        for label, sides in sorted(self._unless_summary(changed.items())):
            yield label
            for change, side in sorted(sides.items(), reverse=True):
                times = ", ".join(words.local_time(time, self.zone) for time in side.first)
                more = ", ..." if side.count > _EXAMPLES else ""
                sign = "+" if change == "added" else "-"
                yield f"  {sign} {words.counted(side.count, 'start')}: {times}{more}"


def _compared(before: Totals, after: Totals) -> Iterator[str]:
    for label, name in (
        ("Starts", "starts"),
        ("Skipped", "skips"),
        ("Queued", "queued"),
        ("Peak concurrency", "peak_concurrency"),
        ("SLAs at risk", "slas_at_risk"),
    ):
        old, new = getattr(before, name), getattr(after, name)
        yield f"{label}: {old:,}" + (", unchanged" if old == new else f" -> {new:,}")


def _label(item: Happening | Difference) -> str:
    return f"{item.pipeline}/{item.trigger}" if item.trigger else item.pipeline


def _json_list(items: Iterable[dict[str, Any]], opening: str = "") -> Iterator[str]:
    line = f"{opening}["
    for number, item in enumerate(items):
        yield f"{line}," if number else line
        line = _to_json(item)
    yield f"{line}]"


def _write(lines: Iterable[str]) -> None:
    lines = iter(lines)
    while batch := list(islice(lines, _LINES_PER_WRITE)):
        sys.stdout.write("\n".join([*batch, ""]))
