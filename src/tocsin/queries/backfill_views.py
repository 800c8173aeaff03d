"""What the API and the CLI show of backfills and repairs. These shapes are public."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from tocsin.model.access import BUILT_IN_ADMIN, Action, Caller
from tocsin.model.backfill import Backfill, Cause, Step, StepState
from tocsin.model.reasons import Kind, mention
from tocsin.model.run import RunStatus
from tocsin.queries import redact
from tocsin.queries.views import Moment, View
from tocsin.store.access import audit
from tocsin.store.db.database import Connection
from tocsin.store.retention import pruned
from tocsin.store.runs import steps

PREVIEW_STEPS = 100


class BackfillView(View):
    id: int
    kind: Literal["backfill", "repair"]
    name: str | None
    pipeline: str | None = Field(description="A repair has none.")
    pipelines: list[str] = Field(description="All that it runs.")
    trigger_id: int | None
    status: RunStatus
    reason: str | None
    request: dict[str, Any]
    has_steps: bool = Field(description="Whether it is a repair, or runs its dependants.")
    total: int
    already_done: int = Field(description="Slots that were passed over, and those of superseded runs.")
    unknown: int = Field(description="Slots passed over by `only_missing` since their history is pruned.")
    held_back: int = Field(description="Steps that cannot run, since one that they need did not complete.")
    not_started: int = Field(description="Slots that have no run yet.")
    runs: dict[RunStatus, int]
    started_by: str | None
    created_at: Moment
    finished_at: Moment | None


class StepView(View):
    number: int
    pipeline: str
    trigger_id: int | None
    execution_date: Moment
    timezone: str
    cause: Cause
    after: list[int] = Field(description="The steps that it waits for.")
    state: StepState
    reason: str | None
    run_id: int | None = Field(description="Its run, or the one that it is to retry.")
    run_status: RunStatus | None


class PlanView(View):
    total: int
    held_back: int = Field(description="Steps that need a slot which is wrong, and not in the plan.")
    causes: dict[Cause, int]
    pipelines: dict[str, int] = Field(description="How many steps each has.")
    first_steps: list[StepView]


class RepairPreview(PlanView):
    start_datetime: Moment
    end_datetime: Moment
    timezone: str


class BackfillPreview(View):
    pipeline: str
    trigger_id: int | None = Field(description="The trigger that was named, or the pipeline's one schedule.")
    trigger_name: str | None
    timezone: str = Field(description="Of its runs.")
    total: int
    to_run: int
    in_progress: int = Field(description="Slots that `only_missing` runs only if their present run fails.")
    unknown: int = Field(default=0, description="Slots whose history is pruned. They are not run.")
    first_slots: list[Moment] = Field(description="In the order in which they run.")
    last_slot: Moment | None = Field(description="The last one that runs.")
    plan: PlanView | None = Field(
        default=None, description="With `downstream`. The counts are then its steps."
    )


def backfill_view(
    connection: Connection, backfill: Backfill, caller: Caller = BUILT_IN_ADMIN
) -> BackfillView:
    request = backfill.request
    starts = (each for each in audit.about(connection, (), [backfill.id]) if each.action == Action.STARTED)
    own = {
        "kind": "repair" if backfill.is_repair else "backfill",
        "name": request.name,
        "pipeline": backfill.pipeline or None,
        "trigger_id": request.trigger_id,
        "request": redact.data(caller, backfill.pipeline, request.written()),
        "started_by": next((each.actor for each in starts), None),
    }
    progress = (
        _of_steps(connection, backfill, caller) if backfill.has_steps else _of_slots(connection, backfill)
    )
    return BackfillView.model_validate(vars(backfill) | own | progress)


def step_views(connection: Connection, caller: Caller, shown: Sequence[Step]) -> list[StepView]:
    statuses = steps.statuses_of_runs(connection, shown)
    return [
        StepView.model_validate(
            vars(step)
            | {"timezone": step.zone, "after": step.upstream, "run_status": statuses.get(step.run_id or 0)}
            | {"reason": step.reason and redact.reason(caller, step.reason)}
        )
        for step in shown
    ]


def plan_view(connection: Connection, caller: Caller, plan: Sequence[Step]) -> PlanView:
    return PlanView(
        total=len(plan),
        held_back=sum(step.state is StepState.HELD_BACK for step in plan),
        causes=Counter(step.cause for step in plan),
        pipelines=Counter(step.pipeline for step in plan),
        first_steps=step_views(connection, caller, plan[:PREVIEW_STEPS]),
    )


def _of_slots(connection: Connection, backfill: Backfill) -> dict[str, Any]:
    counts, superseded, unknown = pruned.backfill_totals(connection, backfill.id)
    done = backfill.already_done + superseded
    return {
        "pipelines": [backfill.pipeline],
        "runs": counts,
        "already_done": done,
        "unknown": unknown,
        "held_back": 0,
        "not_started": max(0, backfill.total - done - unknown - sum(counts.values())),
    }


def _of_steps(connection: Connection, backfill: Backfill, caller: Caller) -> dict[str, Any]:
    """Only the steps of pipelines that the caller may view."""
    found, counts = steps.count(connection, backfill.id, caller.viewer), Counter[str]()
    for (_, state, status), count in found.items():
        counts[(status or RunStatus.CANCELLED) if state is StepState.STARTED else state] += count
    reason = backfill.reason
    if backfill.status is RunStatus.RUNNING and not reason:
        heads = steps.first_waiting(connection, backfill.id)
        if step := next((each for each in heads if each.reason and caller.level_on(each.pipeline)), None):
            whose = f"step {step.number}, of " + mention(Kind.PIPELINE, step.pipeline) + ": "
            reason = redact.reason(caller, whose + (step.reason or ""))
    return {
        "pipelines": list(dict.fromkeys(pipeline for pipeline, _, _ in found)),
        "reason": reason,
        "total": found.total(),
        "runs": {status: counts[status] for status in RunStatus},
        "already_done": counts[StepState.PASSED_OVER],
        "unknown": 0,
        "held_back": counts[StepState.HELD_BACK],
        "not_started": counts[StepState.WAITING],
    }
