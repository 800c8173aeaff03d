"""Views, as one caller may see them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tocsin.model.access import AuditEntry, Caller, Level
from tocsin.model.ledger import InputKind
from tocsin.model.reasons import HIDDEN, in_full, worded
from tocsin.model.run import Origin
from tocsin.queries.access_views import AuditView, LastRun, PipelineWithLevel, TriggerWithLevel
from tocsin.queries.alert_views import AlertView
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
R = TypeVar("R", bound=RunView)
A = TypeVar("A", bound=AttemptView)
B = TypeVar("B", bound=InstanceView)
_CONDITION_KEYS = ("when", "only_if", "run_after")


def pipeline(caller: Caller, view: PipelineView, last_run: LastRun | None = None) -> PipelineWithLevel:
    return PipelineWithLevel.model_validate(
        vars(view) | {"level": _level(caller, view.name), "last_run": last_run}
    )


def pipeline_list(
    connection: Connection, caller: Caller, views: Sequence[PipelineView]
) -> list[PipelineWithLevel]:
    found = triggers.last_runs(connection, [view.name for view in views])
    last_runs = {name: LastRun.model_validate(row, from_attributes=True) for name, row in found.items()}
    return [pipeline(caller, view, last_runs.get(view.name)) for view in views]


def trigger(caller: Caller, view: TriggerView, run_count: int) -> TriggerWithLevel:
    level = _level(caller, view.pipeline)
    url = view.url if level is Level.CAN_MANAGE else None
    shown = vars(view) | {"level": level, "url": url, "run_count": run_count}
    if not caller.admin:
        shown["summary"] = view.summary and worded(view.summary, caller.level_on)
        shown["waiting_for"] = view.waiting_for and worded(view.waiting_for, caller.level_on)
        shown["definition"] = view.definition and redacted_keys(view.definition, caller)
    return TriggerWithLevel.model_validate(shown)


def decision(caller: Caller, row: DecisionRow) -> DecisionView:
    return DecisionView.model_validate(vars(row) | {"reason": worded(row.reason, caller.level_on)})


def ledger_input(caller: Caller, view: InputView) -> InputView:
    is_hidden = view.kind is InputKind.UPSTREAM_RUN and not caller.level_on(view.name)
    return view.model_copy(update={"name": HIDDEN}) if is_hidden else view


def audit_entry(caller: Caller, entry: AuditEntry) -> AuditView:
    return AuditView.model_validate(vars(entry) | {"changes": redacted_keys(entry.changes, caller)})


def reasons_for(connection: Connection, viewer: str | None) -> Callable[[str], str]:
    """For where only the viewer's name is at hand."""
    if viewer is None:
        return in_full
    caller = Caller(
        viewer, levels={each.pipeline: each.level for each in grants.of_principal(connection, viewer)}
    )
    return lambda text: worded(text, caller.level_on)


def run_list(connection: Connection, caller: Caller, views: Sequence[R]) -> list[R]:
    """A run shows nothing of a parent or a child that is hidden."""
    if caller.admin:
        return list(views)
    parents = runs.pipelines_of(connection, {view.parent_run_id for view in views if view.parent_run_id})
    seen = {None} | {run_id for run_id, name in parents.items() if caller.level_on(name)}
    return [_run(caller, view, view.parent_run_id in seen) for view in views]


def attempt(caller: Caller, view: A) -> A:
    if caller.admin or view.error is None:
        return view
    return view.model_copy(update={"error": worded(view.error, caller.level_on)})


def alert(caller: Caller, view: AlertView) -> AlertView:
    return view if caller.admin else view.model_copy(update={"cause": worded(view.cause, caller.level_on)})


def _level(caller: Caller, listed: str) -> Level:
    """A list goes by the grants of its own moment, and one may be newer than the caller's."""
    return caller.level_on(listed) or Level.CAN_VIEW


def _run(caller: Caller, view: R, shows_parent: bool) -> R:
    shown = view.model_copy()
    shown.reason = view.reason and worded(view.reason, caller.level_on)
    if not shows_parent:
        shown.parent_run_id = shown.parent_block = None
    if isinstance(shown, RunDetail):
        if shown.origin in _SELF_MADE:
            shown.event = redacted_event(shown.event, caller)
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
