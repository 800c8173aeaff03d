"""What the API and the CLI show of approval blocks. These shapes are public."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import Caller
from tocsin.model.run import Attempt, BlockStatus
from tocsin.queries.views import Moment, View
from tocsin.rules.runs.approvals import approval_of, denial, expiry_of
from tocsin.store.db.database import Connection

Standing = Literal["waiting", "approved", "rejected", "timed_out", "cancelled"]


class ApprovalView(View):
    run_id: int
    pipeline: str
    execution_date: Moment
    zone: str
    block: str
    attempt: int
    status: Standing
    question: str
    approvers: list[str] = Field(description="Empty if whoever has CAN_MANAGE_RUN may decide.")
    denial: str | None = Field(description="Why the caller may not decide. Null if they may.")
    asked_at: Moment
    expires_at: Moment | None
    decided_by: str | None
    decided_at: Moment | None
    note: str | None


def approval_views(connection: Connection, caller: Caller, asked: Sequence[Attempt]) -> list[ApprovalView]:
    runs = {run_id: require_run(connection, run_id, with_event=False) for run_id in {a.run_id for a in asked}}
    views = []
    for attempt in asked:
        run, approval = runs[attempt.run_id], approval_of(attempt)
        views.append(
            ApprovalView(
                run_id=run.id,
                pipeline=run.pipeline,
                execution_date=run.execution_date,
                zone=run.zone,
                block=attempt.block,
                attempt=attempt.number,
                status=_standing(attempt),
                question=approval["question"],
                approvers=approval["approvers"],
                denial=denial(caller, run.pipeline, attempt),
                asked_at=attempt.started_at,
                expires_at=expiry_of(attempt),
                decided_by=approval.get("decided_by"),
                decided_at=attempt.finished_at if "decided_by" in approval else None,
                note=approval.get("note"),
            )
        )
    return views


def _standing(attempt: Attempt) -> Standing:
    if attempt.status is BlockStatus.FAILED:
        return "rejected" if "decided_by" in approval_of(attempt) else "timed_out"
    if attempt.status is BlockStatus.COMPLETED:
        return "approved"
    return "waiting" if attempt.status is BlockStatus.WAITING else "cancelled"
