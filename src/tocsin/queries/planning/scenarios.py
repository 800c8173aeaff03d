"""Simulations: from stored triggers or from files to a scenario, and to what the API gives."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from operator import attrgetter
from pathlib import Path

from pydantic import Field

from tocsin.core.context import Context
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
from tocsin.model.simulation import EventsFile, OutsideEvent, Pace, Scenario, SimulationRequest, Start, Totals
from tocsin.model.times import in_utc
from tocsin.model.trigger import Outcome, Trigger, TriggerType
from tocsin.model.validation import MAX_FAULTS, check
from tocsin.project import yaml_file
from tocsin.project.folder_source import open_source
from tocsin.project.settings import environment_name
from tocsin.project.source import Source
from tocsin.queries import redact
from tocsin.queries.views import Moment, View
from tocsin.rules.simulation.loop import Simulation, pace_of, ready_at
from tocsin.rules.triggers import landing
from tocsin.rules.triggers.freshness import waits_for_fresh_data
from tocsin.rules.triggers.state import environment_flag, redefined
from tocsin.rules.triggers.timetable import require_zone
from tocsin.sources.catalog import Catalog, UnknownTableError
from tocsin.store import pipelines
from tocsin.store.cluster import nodes
from tocsin.store.db.database import Connection
from tocsin.store.runs import approvals, durations
from tocsin.store.triggers import triggers

MAX_STARTS = 50_000
MAX_SPAN = timedelta(days=3660)


@dataclass
class Snapshot:
    """The pipelines and triggers that take part, and how long their runs take."""

    pipelines: dict[str, Pipeline] = field(default_factory=dict)
    triggers: dict[str, Trigger] = field(default_factory=dict)  # By `pipeline/name`.
    trigger_paces: dict[str, Pace] = field(default_factory=dict)
    pipeline_paces: dict[str, Pace] = field(default_factory=dict)
    # When input usually comes.
    precedents: dict[str, dict[Need, list[Precedent]]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)  # The errors that keep some out.
    nodes: int = 1


def recorded(connection: Connection, now: datetime, viewer: str | None = None) -> Snapshot:
    snapshot = Snapshot(nodes=nodes.count_at_work(connection, now))
    for trigger in triggers.matching(connection, TriggerFilter(), None, None, viewer):
        snapshot.triggers[trigger.label] = trigger
        if history := durations.recent(connection, "queue", trigger_queue(trigger.id), landing.HISTORY):
            snapshot.trigger_paces[trigger.label] = pace_of(history)
        if waits_for_fresh_data(trigger.definition):
            snapshot.precedents[trigger.label] = StoredInputs(connection, trigger).precedents()
    for row in pipelines.page(connection, None, MAX_COUNT, viewer):
        if row.graph_id:
            snapshot.pipelines[row.name] = pipelines.graph(connection, row.graph_id)
        if history := durations.recent(connection, "pipeline", row.name, landing.HISTORY):
            snapshot.pipeline_paces[row.name] = pace_of(history)
    _leave_out_approvals(connection, snapshot)
    return snapshot


def _leave_out_approvals(connection: Connection, snapshot: Snapshot) -> None:
    """They count as given at once. Otherwise a night's wait for a person would take a worker."""
    asking = {name for name, pipeline in snapshot.pipelines.items() if pipeline.approvals}
    wanted: list[tuple[dict[str, Pace], str, str, str | None]] = [
        (snapshot.trigger_paces, label, each.pipeline, trigger_queue(each.id))
        for label, each in snapshot.triggers.items()
        if each.pipeline in asking
    ]
    for paces, key, pipeline, queue in [
        *wanted,
        *((snapshot.pipeline_paces, name, name, None) for name in asking),
    ]:
        if history := approvals.durations_without_waits(connection, pipeline, queue, landing.HISTORY):
            paces[key] = pace_of(history)


def in_files(
    root: Path, settings: Settings, known: Snapshot, now: datetime, source: Source | None = None
) -> Snapshot:
    """The files laid over what is `known`, as a server would take them in."""
    source, environment = source or open_source(root, lambda: settings), environment_name()
    listing = source.scan()
    made_elsewhere = {label: each for label, each in known.triggers.items() if not each.in_code}
    snapshot = replace(known, pipelines={}, triggers=made_elsewhere, problems=list(listing.problems))
    for name in listing.revisions:
        files = source.read(name)
        snapshot.problems += [*(files.metadata.problems if files.metadata else ()), *files.triggers.problems]
        if files.metadata and files.metadata.pipeline:
            snapshot.pipelines[name] = files.metadata.pipeline
        for entry in files.triggers.entries.values():
            if entry.definition:
                blank = Trigger(pipeline=name, name=entry.name, token="", created_at=now)
                trigger = redefined(known.triggers.get(blank.label, blank), entry.definition)
                snapshot.triggers[blank.label] = replace(
                    trigger, flag=environment_flag(environment, entry.definition)
                )
    snapshot.problems = [each for each in dict.fromkeys(snapshot.problems) if each.severity == "error"]
    return snapshot


def with_durations(snapshot: Snapshot, seconds: Mapping[str, float]) -> Snapshot:
    """By pipeline. That under the empty name is for the pipelines that have no other."""
    paces = {
        name: pace_of([(timedelta(seconds=each),) * 2] * landing.HISTORY) for name, each in seconds.items()
    }
    otherwise = dict.fromkeys(snapshot.pipelines, paces.pop("")) if "" in paces else {}
    return replace(
        snapshot,
        trigger_paces={
            label: pace
            for label, pace in snapshot.trigger_paces.items()
            if label in snapshot.triggers and snapshot.triggers[label].pipeline not in paces
        },
        pipeline_paces=otherwise | snapshot.pipeline_paces | paces,
    )


def read_events(file: Path, snapshot: Snapshot, zone: tzinfo) -> list[OutsideEvent]:
    try:
        document = yaml_file.read(Path(), str(file))
    except yaml_file.UnreadableError as error:
        raise InvalidError.at("--events", str(error)) from None
    if document is None:
        raise InvalidError.at("--events", f"there is no file {file}")
    given, faults = check(EventsFile, document.data)
    events, unknown = resolved_events(given.events if given else (), snapshot, zone)
    faults += unknown
    if faults or document.repeats:
        problems = document.problems(faults) + document.own_problems
        raise InvalidError.at("--events", "\n".join(map(str, problems)))
    return events


def resolved_events(
    given: Sequence[OutsideEvent], snapshot: Snapshot, zone: tzinfo
) -> tuple[list[OutsideEvent], list[Fault]]:
    faults: list[Fault] = []
    by_name: dict[str, list[Trigger]] = {}
    for trigger in snapshot.triggers.values():
        if trigger.definition and trigger.definition.type is TriggerType.API:
            by_name.setdefault(trigger.name, []).append(trigger)
            by_name[trigger.label] = [trigger]
    events = []
    for index, event in enumerate(given):
        found = by_name.get(event.trigger or "", [])
        if len(faults) >= MAX_FAULTS:
            break
        if event.pipeline and event.pipeline not in snapshot.pipelines:
            hint = suggestion(event.pipeline, snapshot.pipelines)
            faults.append(
                Fault(("events", index, "pipeline"), f"no valid pipeline is named '{event.pipeline}'{hint}")
            )
        elif event.trigger and len(found) != 1:
            message = f"no API trigger is named '{event.trigger}'{suggestion(event.trigger, by_name)}"
            faults.append(
                Fault(("events", index, "trigger"), "write it as pipeline/name" if found else message)
            )
        changes = {"at": in_utc(event.at, zone), "trigger": found[0].label if found else None}
        events.append(event.model_copy(update=changes))
    return sorted(events, key=attrgetter("at")), faults


def scenario(
    snapshot: Snapshot,
    settings: Settings,
    start: datetime,
    end: datetime,
    events: Sequence[OutsideEvent] = (),
) -> Scenario:
    if not timedelta(0) < end - start <= MAX_SPAN:
        raise InvalidError(
            [Fault((), f"the span must end after it begins, by at most {MAX_SPAN.days:,} days")]
        )
    able = (
        each for each in snapshot.triggers.values() if each.definition and each.pipeline in snapshot.pipelines
    )
    taking_part = []
    paces: dict[int, Pace] = {}
    for number, trigger in enumerate(able, 1):
        pace = snapshot.trigger_paces.get(trigger.label) or snapshot.pipeline_paces.get(trigger.pipeline)
        taking_part.append(ready_at(start, replace(trigger, id=number), pace.lead if pace else None))
        paces |= {number: pace} if pace else {}
    return Scenario(
        start=start,
        end=end,
        settings=settings,
        nodes=snapshot.nodes,
        pipelines=snapshot.pipelines,
        triggers=taking_part,
        trigger_paces=paces,
        pipeline_paces=snapshot.pipeline_paces,
        under_views=_under_views(settings, taking_part),
        precedents={each.id: snapshot.precedents.get(each.label, {}) for each in taking_part},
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


class SimulatedItem(View):
    pipeline: str
    trigger: str | None
    at: Moment
    outcome: Outcome
    reason: str
    execution_date: Moment | None = None
    queued_seconds: float = 0
    queued_behind: str | None = None
    seconds: float | None = Field(default=None, description="How long the run takes, if that is known.")
    running: int | None = Field(default=None, description="How many runs are in progress, with this one.")
    sla_at_risk: bool = False
    pools: tuple[str, ...] = Field(default=(), description="It holds a slot of each.")


class SimulationView(View):
    items: list[SimulatedItem]
    truncated: bool = Field(description="There were more items than `limit`. The totals are whole.")
    totals: Totals


def simulation_view(context: Context, request: SimulationRequest, viewer: str | None) -> SimulationView:
    zone = require_zone(request.timezone, "timezone")
    with context.db.read() as connection:
        snapshot = recorded(connection, context.lease_time(connection), viewer)
        redacted = redact.reasons_for(connection, viewer)
    events, faults = resolved_events(request.events, snapshot, zone)
    if faults:
        raise InvalidError(faults)
    start, end = in_utc(request.start_datetime, zone), in_utc(request.end_datetime, zone)
    simulation = Simulation(scenario(snapshot, context.settings, start, end, events), MAX_STARTS)
    items, count = [], 0
    for each in simulation:
        is_plain = isinstance(each, Start) and not (each.queued_behind or each.sla_at_risk)
        if not (request.only_trouble and is_plain) and (count := count + 1) <= request.limit:
            items.append(
                SimulatedItem.model_validate(
                    {"outcome": Outcome.FIRED} | each._asdict() | {"reason": redacted(each.reason)}
                )
            )
    return SimulationView(items=items, truncated=count > request.limit, totals=simulation.totals)
