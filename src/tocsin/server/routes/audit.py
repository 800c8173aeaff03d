"""The audit log."""

from fastapi import APIRouter

from tocsin.model.access import Subject
from tocsin.queries import redact
from tocsin.queries.access_views import AuditView
from tocsin.queries.views import Page
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import IdFilter, Paged, ThisContext
from tocsin.store.access import audit

router = APIRouter(tags=["Audit"])


@router.get("/audit")
def list_audit(
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    pipeline: str | None = None,
    trigger_id: IdFilter = None,
    run_id: IdFilter = None,
    backfill_id: IdFilter = None,
    actor: str | None = None,
    subject: Subject | None = None,
) -> Page[AuditView]:
    """Newest first. Anyone but an admin gets only the entries about their pipelines."""
    wanted = audit.AuditFilter(
        pipeline=pipeline,
        trigger_id=trigger_id,
        run_id=run_id,
        backfill_id=backfill_id,
        actor=actor,
        subject=subject,
    )
    with context.db.read() as connection:
        rows = audit.matching(connection, wanted, paging.number, paging.limit + 1, caller.viewer)
    return paging.page(rows, lambda shown: [redact.audit_entry(caller, row) for row in shown])
