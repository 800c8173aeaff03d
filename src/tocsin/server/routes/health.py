"""The routes that need no token."""

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from tocsin.server.errors import error_response
from tocsin.server.inputs import engine_of

router = APIRouter(tags=["Open"])


@router.get("/healthz")
async def health(request: Request) -> JSONResponse:
    """200 once the project is loaded, and for as long as every loop ticks."""
    engine = engine_of(request)
    if engine.is_draining:
        return error_response(503, "the server is stopping")
    if stalled := engine.stalled_loops(engine.context.clock()):
        return error_response(503, f"stalled: {', '.join(stalled)}")
    return JSONResponse({"status": "ok"})
