"""What to simulate: from a project's files, from its database, or from both."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from operator import attrgetter
from pathlib import Path

from tocsin.core.pending_changes import StoredInputs
from tocsin.model.conditions import Need
from tocsin.model.errors import Fault, InvalidError, Problem, suggestion
from tocsin.model.fields import MAX_COUNT
from tocsin.model.ledger import Precedent
from tocsin.model.observations import WatchError
from tocsin.model.pipeline import Pipeline
from tocsin.model.requests import TriggerFilter
from tocsin.model.run import trigger_queue
from tocsin.model.settings import Settings
from tocsin.model.simulation import EventsFile, OutsideEvent, Pace, Scenario
from tocsin.model.times import in_utc
from tocsin.model.trigger import Trigger, TriggerType
from tocsin.model.validation import MAX_FAULTS, check
from tocsin.project import yaml_file
from tocsin.project.opening import open_source
from tocsin.project.settings import environment_name
from tocsin.rules.simulation.loop import pace_of, ready_at
from tocsin.rules.triggers import landing
from tocsin.rules.triggers.freshness import waits_for_fresh_data
from tocsin.rules.triggers.state import environment_flag, redefined
from tocsin.sources.catalog import Catalog, UnknownTableError
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import durations
from tocsin.store.triggers import triggers

MAX_SPAN = timedelta(days=3660)


@dataclass
class Cast:
    """The pipelines and triggers that take part, and how long their runs take."""

    pipelines: dict[str, Pipeline] = field(default_factory=dict)
    triggers: dict[str, Trigger] = field(default_factory=dict)  # By `pipeline/name`.
    trigger_paces: dict[str, Pace] = field(default_factory=dict)
    pipeline_paces: dict[str, Pace] = field(default_factory=dict)
    precedents: dict[str, dict[Need, list[Precedent]]] = field(
        default_factory=dict
    )  # When input usually comes.
    problems: list[Problem] = field(default_factory=list)  # The errors that keep some out.


def recorded(connection: Connection, viewer: str | None = None) -> Cast:
    cast = Cast()
    for trigger in triggers.matching(connection, TriggerFilter(), None, None, viewer):
        cast.triggers[trigger.label] = trigger
        if history := durations.recent(connection, "queue", trigger_queue(trigger.id), landing.HISTORY):
            cast.trigger_paces[trigger.label] = pace_of(history)
        if waits_for_fresh_data(trigger.definition):
            cast.precedents[trigger.label] = StoredInputs(connection, trigger).precedents()
    for row in pipelines.page(connection, None, MAX_COUNT, viewer):
        if row.graph_id:
            cast.pipelines[row.name] = pipelines.graph(connection, row.graph_id)
        if history := durations.recent(connection, "pipeline", row.name, landing.HISTORY):
            cast.pipeline_paces[row.name] = pace_of(history)
    return cast


def in_files(root: Path, settings: Settings, known: Cast, now: datetime) -> Cast:
    """The files laid over what is `known`, as a server would take them in."""
    source, environment = open_source(root, lambda: settings), environment_name()
    listing = source.look()
    made_elsewhere = {label: each for label, each in known.triggers.items() if not each.in_code}
    cast = replace(known, pipelines={}, triggers=made_elsewhere, problems=list(listing.problems))
    for name in listing.revisions:
        files = source.read(name)
        cast.problems += [*(files.metadata.problems if files.metadata else ()), *files.triggers.problems]
        if files.metadata and files.metadata.pipeline:
            cast.pipelines[name] = files.metadata.pipeline
        for entry in files.triggers.entries.values():
            if entry.definition:
                blank = Trigger(pipeline=name, name=entry.name, token="", created_at=now)
                trigger = redefined(known.triggers.get(blank.label, blank), entry.definition)
                cast.triggers[blank.label] = replace(
                    trigger, flag=environment_flag(environment, entry.definition)
                )
    cast.problems = [each for each in dict.fromkeys(cast.problems) if each.severity == "error"]
    return cast


def with_durations(cast: Cast, seconds: Mapping[str, float]) -> Cast:
    """By pipeline. That under the empty name is for the pipelines that have no other."""
    paces = {
        name: pace_of([(timedelta(seconds=each),) * 2] * landing.HISTORY) for name, each in seconds.items()
    }
    otherwise = dict.fromkeys(cast.pipelines, paces.pop("")) if "" in paces else {}
    return replace(
        cast,
        trigger_paces={
            label: pace
            for label, pace in cast.trigger_paces.items()
            if label in cast.triggers and cast.triggers[label].pipeline not in paces
        },
        pipeline_paces=otherwise | cast.pipeline_paces | paces,
    )


def read_events(file: Path, cast: Cast, zone: tzinfo) -> list[OutsideEvent]:
    try:
        document = yaml_file.read(Path(), str(file))
    except yaml_file.UnreadableError as error:
        raise InvalidError.at("--events", str(error)) from None
    if document is None:
        raise InvalidError.at("--events", f"there is no file {file}")
    given, faults = check(EventsFile, document.data)
    events, unknown = resolved_events(given.events if given else (), cast, zone)
    faults += unknown
    if faults or document.repeats:
        problems = document.problems(faults) + document.own_problems
        raise InvalidError.at("--events", "\n".join(map(str, problems)))
    return events


def resolved_events(
    given: Sequence[OutsideEvent], cast: Cast, zone: tzinfo
) -> tuple[list[OutsideEvent], list[Fault]]:
    faults: list[Fault] = []
    by_name: dict[str, list[Trigger]] = {}
    for trigger in cast.triggers.values():
        if trigger.definition and trigger.definition.type is TriggerType.API:
            by_name.setdefault(trigger.name, []).append(trigger)
            by_name[trigger.label] = [trigger]
    events = []
    for index, event in enumerate(given):
        found = by_name.get(event.trigger or "", [])
        if len(faults) >= MAX_FAULTS:
            break
        if event.pipeline and event.pipeline not in cast.pipelines:
            message = (
                f"no valid pipeline is named '{event.pipeline}'{suggestion(event.pipeline, cast.pipelines)}"
            )
            faults.append(Fault(("events", index, "pipeline"), message))
        elif event.trigger and len(found) != 1:
            message = f"no API trigger is named '{event.trigger}'{suggestion(event.trigger, by_name)}"
            faults.append(
                Fault(("events", index, "trigger"), "write it as pipeline/name" if found else message)
            )
        changes = {"at": in_utc(event.at, zone), "trigger": found[0].label if found else None}
        events.append(event.model_copy(update=changes))
    return sorted(events, key=attrgetter("at")), faults


def scenario(
    cast: Cast, settings: Settings, start: datetime, end: datetime, events: Sequence[OutsideEvent] = ()
) -> Scenario:
    if not timedelta(0) < end - start <= MAX_SPAN:
        raise InvalidError(
            [Fault((), f"the span must end after it begins, by at most {MAX_SPAN.days:,} days")]
        )
    able = (each for each in cast.triggers.values() if each.definition and each.pipeline in cast.pipelines)
    taking_part = []
    paces: dict[int, Pace] = {}
    for number, trigger in enumerate(able, 1):
        pace = cast.trigger_paces.get(trigger.label) or cast.pipeline_paces.get(trigger.pipeline)
        taking_part.append(ready_at(start, replace(trigger, id=number), pace.lead if pace else None))
        paces |= {number: pace} if pace else {}
    return Scenario(
        start=start,
        end=end,
        settings=settings,
        pipelines=cast.pipelines,
        triggers=taking_part,
        trigger_paces=paces,
        pipeline_paces=cast.pipeline_paces,
        under_views=_under_views(settings, taking_part),
        precedents={each.id: cast.precedents.get(each.label, {}) for each in taking_part},
        events=events,
    )


def _under_views(settings: Settings, taking_part: Sequence[Trigger]) -> dict[str, list[str]]:
    """From the project's own catalog: a simulation asks no server."""
    names = {name for each in taking_part if each.definition for name in each.definition.needs.tables}
    found = {}
    catalog = Catalog(settings.catalog.model_copy(update={"unity": None}), Path())
    for name in names:
        with suppress(WatchError, UnknownTableError):
            found[name] = [table.name for table in catalog.tables_of(name)]
    return found
