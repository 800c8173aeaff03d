"""Views, as one caller may see them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from tocsin.model.access import AuditEntry, Caller, Level
from tocsin.model.ledger import InputKind
from tocsin.model.reasons import HIDDEN, in_full, worded
from tocsin.model.run import Origin
from tocsin.queries.access_views import AuditView, LastRun, PipelineWithLevel, TriggerWithLevel
from tocsin.queries.alert_views import AlertView
from tocsin.queries.secret_data import masked, masked_schema, masked_text
from tocsin.queries.views import (
    AttemptView,
    DecisionView,
    InputView,
    InstanceView,
    PipelineView,
    RunBlockView,
    RunDetail,
    RunView,
    TriggerView,
)
from tocsin.store.access import grants
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers
from tocsin.store.triggers.decisions import DecisionRow

_SELF_MADE = (Origin.SCHEDULE, Origin.FILE_ARRIVAL, Origin.TABLE_UPDATE, Origin.RUN_AFTER)
D = TypeVar("D")
R = TypeVar("R", bound=RunView)
A = TypeVar("A", bound=AttemptView)
B = TypeVar("B", bound=InstanceView)
_CONDITION_KEYS = ("when", "only_if", "run_after")


def data(caller: Caller, pipeline: str, value: D, key: str = "") -> D:
    """Variables, an event or the like. Whoever manages the pipeline edits them, and so needs them whole."""
    return value if not value or caller.may(Level.CAN_MANAGE, pipeline) else cast(D, masked(value, key))


def reason(caller: Caller, text: str) -> str:
    return in_full(text) if caller.admin else masked_text(worded(text, caller.level_on))


def pipeline(caller: Caller, view: PipelineView, last_run: LastRun | None = None) -> PipelineWithLevel:
    shown = vars(view) | {"level": _level(caller, view.name), "last_run": last_run}
    if not caller.admin:
        shown["variables"] = data(caller, view.name, view.variables)
        if not caller.may(Level.CAN_MANAGE, view.name):
            shown["parameters"] = {name: masked_schema(each, name) for name, each in view.parameters.items()}
        shown["error"] = view.error and reason(caller, view.error)
        shown["problems"] = [replace(each, message=reason(caller, each.message)) for each in view.problems]
    return PipelineWithLevel.model_validate(shown)


def pipeline_list(
    connection: Connection, caller: Caller, views: Sequence[PipelineView]
) -> list[PipelineWithLevel]:
    found = triggers.last_runs(connection, [view.name for view in views])
    last_runs = {name: LastRun.model_validate(row, from_attributes=True) for name, row in found.items()}
    return [pipeline(caller, view, last_runs.get(view.name)) for view in views]


def trigger(caller: Caller, view: TriggerView, run_count: int) -> TriggerWithLevel:
    level = _level(caller, view.pipeline)
    url = view.url if level is Level.CAN_MANAGE else None
    shown: dict[str, Any] = vars(view) | {"level": level, "url": url, "run_count": run_count}
    if not caller.admin:
        for key in ("summary", "waiting_for", "error"):
            shown[key] = shown[key] and reason(caller, shown[key])
        definition = view.definition and redacted_keys(view.definition, caller)
        shown["definition"] = data(caller, view.pipeline, definition)
    return TriggerWithLevel.model_validate(shown)


def decision(caller: Caller, row: DecisionRow) -> DecisionView:
    return DecisionView.model_validate(vars(row) | {"reason": reason(caller, row.reason)})


def ledger_input(caller: Caller, view: InputView) -> InputView:
    is_hidden = view.kind is InputKind.UPSTREAM_RUN and not caller.level_on(view.name)
    return view.model_copy(update={"name": HIDDEN}) if is_hidden else view


def audit_entry(caller: Caller, entry: AuditEntry) -> AuditView:
    changes = redacted_keys(entry.changes, caller)
    for key in changes if entry.pipeline else ():
        changes[key] = {
            side: data(caller, entry.pipeline or "", value, key) for side, value in changes[key].items()
        }
    return AuditView.model_validate(vars(entry) | {"changes": changes})


def reasons_for(connection: Connection, viewer: str | None) -> Callable[[str], str]:
    """For where only the viewer's name is at hand."""
    if viewer is None:
        return in_full
    caller = Caller(viewer, levels={each.pipeline: each.level for each in grants.held_by(connection, viewer)})
    return partial(reason, caller)


def run_list(connection: Connection, caller: Caller, views: Sequence[R]) -> list[R]:
    """A run shows nothing of a parent or a child that is hidden."""
    if caller.admin:
        return list(views)
    parents = runs.pipelines_of(connection, {view.parent_run_id for view in views if view.parent_run_id})
    seen = {None} | {run_id for run_id, name in parents.items() if caller.level_on(name)}
    return [_run(caller, view, view.parent_run_id in seen) for view in views]


def hides_run(connection: Connection, caller: Caller, run_id: int | None) -> bool:
    """A filter by such a parent finds nothing, as for a run that does not exist."""
    return bool(run_id) and not all(
        map(caller.level_on, runs.pipelines_of(connection, [run_id or 0]).values())
    )


def attempt(caller: Caller, view: A) -> A:
    if caller.admin or view.error is None:
        return view
    return view.model_copy(update={"error": reason(caller, view.error)})


def alert(caller: Caller, view: AlertView) -> AlertView:
    return view if caller.admin else view.model_copy(update={"cause": reason(caller, view.cause)})


def _level(caller: Caller, listed: str) -> Level:
    """A list goes by the grants of its own moment, and one may be newer than the caller's."""
    return caller.level_on(listed) or Level.CAN_VIEW


def _run(caller: Caller, view: R, shows_parent: bool) -> R:
    shown = view.model_copy()
    shown.reason = view.reason and reason(caller, view.reason)
    shown.variables = data(caller, view.pipeline, view.variables)
    shown.concurrency_key = view.concurrency_key and reason(caller, view.concurrency_key)
    if not shows_parent:
        shown.parent_run_id = shown.parent_block = None
    if isinstance(shown, RunDetail):
        if shown.origin in _SELF_MADE:
            shown.event = redacted_event(shown.event, caller)
        shown.event = data(caller, view.pipeline, shown.event)
        shown.actions = [
            each.model_copy(update={"details": data(caller, view.pipeline, each.details)})
            for each in shown.actions
        ]
        shown.blocks = [_instance(caller, block) for block in shown.blocks]
    return shown


def _instance(caller: Caller, view: B) -> B:
    shown = view.model_copy(update={"attempts": [attempt(caller, each) for each in view.attempts]})
    if isinstance(shown, RunBlockView) and shown.items:
        shown.items = [_instance(caller, item) for item in shown.items]
    return shown


def redacted_keys(keys: dict[str, Any], caller: Caller) -> dict[str, Any]:
    """Of a trigger's definition, or of the changes to one, whose keys are joined with dots."""

    def cleaned(value: Any, holds_names: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: cleaned(each, holds_names or key.endswith("pipelines")) for key, each in value.items()
            }
        if isinstance(value, list):
            return [cleaned(each, holds_names) for each in value]
        return HIDDEN if holds_names and isinstance(value, str) and not caller.level_on(value) else value

    conditions = {key: value for key, value in keys.items() if key.partition(".")[0] in _CONDITION_KEYS}
    return keys | dict(cleaned(conditions, False))


def redacted_event(event: dict[str, Any], caller: Caller) -> dict[str, Any]:
    """Of a run that a trigger made by itself."""
    if "runs" not in event:
        return event
    shown = event | {"runs": [each for each in event["runs"] if caller.level_on(each["pipeline"])]}
    if "conditions" in event:
        shown["conditions"] = [
            each | {"name": HIDDEN}
            if each["kind"] == "run_after" and not caller.level_on(each["name"])
            else each
            for each in event["conditions"]
        ]
    return shown
