"""Previews of what blocks returned."""

from fastapi import APIRouter

from tocsin.model.access import Level
from tocsin.queries.previews import OutputView, output_view
from tocsin.server.auth import on
from tocsin.server.inputs import Id, IdFilter, ThisContext

router = APIRouter(tags=["Runs"])


# A block logs what its author chose to show, but returns the data itself. So a viewer's right is too little.
@router.get("/runs/{run_id}/blocks/{block:path}/output", dependencies=on("run", Level.CAN_MANAGE_RUN))
def preview_output(context: ThisContext, run_id: Id, block: str, attempt: IdFilter = None) -> OutputView:
    """A frame's schema, row count and first rows, or the start of any other value. Secrets are masked."""
    return output_view(context, run_id, block, attempt)
