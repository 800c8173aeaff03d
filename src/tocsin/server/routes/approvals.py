"""Approval blocks: those that wait, and deciding them."""

from typing import Annotated

from fastapi import APIRouter, Query

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import Caller, Level
from tocsin.model.approval import Verdict
from tocsin.model.run import Attempt
from tocsin.model.validation import require
from tocsin.operations.approvals import decide
from tocsin.queries.approval_views import ApprovalView, approval_views
from tocsin.queries.views import Page
from tocsin.rules.runs.approvals import approval_of, denial
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, JsonBody, Paged, Paging, ThisContext, takes
from tocsin.store.db.database import Connection
from tocsin.store.runs import approvals, attempts, runs

router = APIRouter(tags=["Approvals"])
_VIEWERS = on("run", Level.CAN_VIEW)  # Who of them may decide is the block's to say.


@router.get("/approvals")
def list_approvals(
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    pipeline: str | None = None,
    mine: Annotated[bool, Query(description="Only those that the caller may decide.")] = False,
) -> Page[ApprovalView]:
    """Those that wait, the oldest run's first."""
    with context.db.read() as connection:
        found = approvals.waiting(connection, caller.viewer, pipeline)
        if mine:
            names = runs.pipelines_of(connection, {each.run_id for each in found})
            found = [each for each in found if not denial(caller, names[each.run_id], each)]
        return _page(connection, caller, paging, found)


@router.get("/runs/{run_id}/approvals", dependencies=_VIEWERS)
def list_approvals_of_run(
    context: ThisContext, caller: ThisCaller, paging: Paged, run_id: Id
) -> Page[ApprovalView]:
    """With the decided ones, but for those that a retry has set aside."""
    with context.db.read() as connection:
        require_run(connection, run_id, with_event=False)
        found = [
            each for each in attempts.of_run(connection, run_id) if approval_of(each) and not each.superseded
        ]
        return _page(connection, caller, paging, found)


@router.post(
    "/runs/{run_id}/blocks/{block:path}/approve", dependencies=_VIEWERS, openapi_extra=takes(Verdict)
)
def approve(context: ThisContext, caller: ThisCaller, run_id: Id, block: str, body: JsonBody) -> ApprovalView:
    """The block completes. After another decision, a timeout or a cancel, the answer is 409."""
    return _shown(context, caller, decide(context, caller, run_id, block, True, require(Verdict, body)))


@router.post("/runs/{run_id}/blocks/{block:path}/reject", dependencies=_VIEWERS, openapi_extra=takes(Verdict))
def reject(context: ThisContext, caller: ThisCaller, run_id: Id, block: str, body: JsonBody) -> ApprovalView:
    """The block fails, and is not tried again."""
    return _shown(context, caller, decide(context, caller, run_id, block, False, require(Verdict, body)))


def _shown(context: Context, caller: Caller, attempt: Attempt) -> ApprovalView:
    with context.db.read() as connection:
        return approval_views(connection, caller, [attempt])[0]


def _page(connection: Connection, caller: Caller, paging: Paging, found: list[Attempt]) -> Page[ApprovalView]:
    places = {f"{each.run_id:020}:{each.block}": each for each in found}
    later = sorted(place for place in places if place > (paging.cursor or ""))
    shown = later[: paging.limit]
    return Page(
        items=approval_views(connection, caller, [places[place] for place in shown]),
        next_cursor=shown[-1] if len(later) > len(shown) else None,
    )
