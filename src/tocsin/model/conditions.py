"""What a trigger waits for: files, tables and other pipelines' runs, combined with `all` and `any`."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from tocsin.model.data_trigger import Condition, FileArrival, TableUpdate, Timers
from tocsin.model.errors import Fault, KeyPath
from tocsin.model.fields import MAX_SECONDS, Choice, Name, OneOrMany, Section
from tocsin.model.validation import FieldError

MAX_DEPTH = 4
MAX_CONDITIONS = 25
MAX_UPSTREAMS = 25
SOURCE_KEYS = ("file_arrival", "table_update", "run_after")
_GROUP_KEYS = ("all", "any")
_DURATION = re.compile(r"(?:\d{1,9}(?:\.\d{1,6})? ?(?:s|min|m|h|d) ?){1,4}", re.ASCII)
_DURATION_PART = re.compile(r"([\d.]+) ?([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", re.ASCII)


def seconds_in(text: str) -> float | None:
    """Of a duration such as `90s` or `1h30m`. None for any other text."""
    if not _DURATION.fullmatch(text):
        return None
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in _DURATION_PART.findall(text))


def time_of_day_in(text: str) -> tuple[int, ...] | None:
    """Hour, minute and second."""
    found = _TIME_OF_DAY.fullmatch(text)
    return tuple(int(part or 0) for part in found.groups()) if found else None


def _duration(value: object) -> str:
    text = value.strip().lower() if isinstance(value, str) else ""
    if not 1 <= (seconds_in(text) or 0) <= MAX_SECONDS:
        raise ValueError("must be a duration with its unit, from 1s to ten years, such as 30m, 6h or 1d12h")
    return text


def _deadline(value: object) -> str:
    # A bare number is refused: some YAML readers make 1080 of 18:00.
    text = value.strip().lower() if isinstance(value, str) else ""
    if not (time_of_day_in(text) or 1 <= (seconds_in(text) or 0) <= MAX_SECONDS):
        raise ValueError('must be a time of day in quotes, such as "08:00", or a duration, such as 90m or 2h')
    return text


Duration = Annotated[str, BeforeValidator(_duration)]
Deadline = Annotated[str, BeforeValidator(_deadline)]


class AtDeadline(Choice):
    RUN = "run"
    ALERT = "alert"
    SKIP = "skip"


class OnLateData(Choice):
    NEXT_RUN = "next_run"
    RERUN = "rerun"


class RunOutcome(Choice):
    SUCCESS = "success"
    FAILURE = "failure"
    END = "end"


def _some_pipelines(names: tuple[str, ...]) -> tuple[str, ...]:
    if not 0 < len(names) <= MAX_UPSTREAMS:
        raise ValueError(f"needs from 1 to {MAX_UPSTREAMS} pipelines, not {len(names)}")
    return tuple(dict.fromkeys(names))


class RunAfter(Timers):
    mistaken_keys = dict.fromkeys(("on", "True", "status", "if_status"), "did you mean 'outcome'?")

    pipelines: Annotated[tuple[Name, ...], OneOrMany, AfterValidator(_some_pipelines)]
    outcome: RunOutcome = RunOutcome.SUCCESS

    @model_validator(mode="before")
    @classmethod
    def _from_names(cls, data: Any) -> Any:
        return {"pipelines": data} if isinstance(data, str | list) else data


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Source = FileArrival | TableUpdate | RunAfter


class Clause(Section):
    """One condition, or a group of them."""

    mistaken_keys = (
        dict.fromkeys(("file", "files"), "did you mean 'file_arrival'?")
        | dict.fromkeys(("table", "tables"), "did you mean 'table_update'?")
        | dict.fromkeys(("pipeline", "after"), "did you mean 'run_after'?")
    )

    all: "tuple[Clause, ...] | None" = None
    any: "tuple[Clause, ...] | None" = None
    file_arrival: Annotated[FileArrival, _short_for("url")] | None = None
    table_update: Annotated[TableUpdate, _short_for("table_names")] | None = None
    run_after: RunAfter | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        keys = _GROUP_KEYS + SOURCE_KEYS
        given = [key for key in keys if getattr(self, key) is not None]
        if not given:
            raise ValueError(f"a condition needs one of {', '.join(keys)}")
        if len(given) > 1:
            message = f"cannot stand beside {given[0]}; list the two under all or any, each with its dash"
            raise FieldError(Fault((given[1],), message))
        if getattr(self, given[0]) == ():
            raise FieldError(Fault((given[0],), "needs at least one condition"))
        return self

    def sources(self, path: KeyPath) -> Iterator[tuple[KeyPath, Source]]:
        for key in _GROUP_KEYS:
            for index, part in enumerate(getattr(self, key) or ()):
                yield from part.sources((*path, key, index))
        for key in SOURCE_KEYS:
            if source := getattr(self, key):
                yield (*path, key), source


class When(Clause, Timers):
    """The outermost condition, which has the timers of them all."""

    @model_validator(mode="before")
    @classmethod
    def _is_within_limits(cls, data: Any) -> Any:
        if isinstance(data, list):
            raise ValueError("must say whether it needs all or any of these: put the list under one of them")
        level, count = [data], 0
        for _ in range(MAX_DEPTH + 1):
            clauses = [each for each in level if isinstance(each, dict)]
            groups = [each[key] for each in clauses for key in _GROUP_KEYS if isinstance(each.get(key), list)]
            count += len(level) - len(groups)
            if count + sum(map(len, groups)) > MAX_CONDITIONS:
                raise ValueError(f"holds more than {MAX_CONDITIONS} conditions")
            if not (level := [part for group in groups for part in group]):
                return data
        raise ValueError(f"all and any nest at most {MAX_DEPTH} deep")

    @model_validator(mode="after")
    def _has_the_only_timers(self) -> Self:
        for path, source in self.sources(()):
            for key in sorted(source.model_fields_set & Timers.model_fields.keys()):
                message = "timers hold for all the conditions together; put it directly under when"
                raise FieldError(Fault((*path, key), message))
        return self


@dataclass(frozen=True)
class FileNeed:
    kind: ClassVar[str] = "file_arrival"
    wanted: FileArrival

    @property
    def name(self) -> str:
        return self.wanted.url + (f" ({', '.join(self.wanted.include)})" if self.wanted.include else "")

    @cached_property
    def key(self) -> str:
        """Stored with each file that meets it. It survives edits to the other conditions."""
        wanted = self.wanted
        return hashlib.sha256(ascii((wanted.url, wanted.include, wanted.ignore)).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class TableNeed:
    kind: ClassVar[str] = "table_update"
    name: str


@dataclass(frozen=True)
class RunNeed:
    kind: ClassVar[str] = "run_after"
    name: str
    outcome: RunOutcome


Need = FileNeed | TableNeed | RunNeed


@dataclass(frozen=True)
class ConditionTree:
    """Any data trigger's conditions in one shape: a tree with one folder, table or pipeline at each leaf."""

    is_all: bool
    parts: tuple["Need | ConditionTree", ...]

    @cached_property
    def leaves(self) -> tuple[Need, ...]:
        found = (part.leaves if isinstance(part, ConditionTree) else (part,) for part in self.parts)
        return tuple(dict.fromkeys(leaf for leaves in found for leaf in leaves))

    @cached_property
    def files(self) -> tuple[FileNeed, ...]:
        return tuple(leaf for leaf in self.leaves if isinstance(leaf, FileNeed))

    @cached_property
    def tables(self) -> tuple[str, ...]:
        return tuple(leaf.name for leaf in self.leaves if isinstance(leaf, TableNeed))

    @cached_property
    def runs(self) -> tuple[RunNeed, ...]:
        return tuple(leaf for leaf in self.leaves if isinstance(leaf, RunNeed))

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(need.wanted.url for need in self.files))

    @property
    def upstreams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(need.name for need in self.runs))

    def key_of(self, need: FileNeed) -> str | None:
        """Which of the trigger's files meet it. None for all of them, if it is the only one of its kind."""
        return need.key if len(self.files) > 1 else None


NO_CONDITIONS = ConditionTree(True, ())


def needs_of(written: Clause | Source) -> ConditionTree:
    if isinstance(written, FileArrival):
        return ConditionTree(True, (FileNeed(written),))
    if isinstance(written, TableUpdate):
        return ConditionTree(
            written.condition is Condition.ALL_UPDATED, tuple(map(TableNeed, written.table_names))
        )
    if isinstance(written, RunAfter):
        return ConditionTree(True, tuple(RunNeed(name, written.outcome) for name in written.pipelines))
    if source := written.file_arrival or written.table_update or written.run_after:
        return needs_of(source)
    is_all, parts = written.all is not None, list[Need | ConditionTree]()
    for inner in map(needs_of, written.all or written.any or ()):
        parts += inner.parts if inner.is_all == is_all or len(inner.parts) == 1 else [inner]
    return ConditionTree(is_all, tuple(dict.fromkeys(parts)))
