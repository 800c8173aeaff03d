"""An API trigger's own URLs, in Mage's form. They take the trigger's token, not a login."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from tocsin.model.errors import InvalidError, UnauthorizedError
from tocsin.model.requests import WebhookRequest
from tocsin.model.validation import check
from tocsin.server import mage_shapes
from tocsin.server.auth import Bearer
from tocsin.server.inputs import Id, IdempotencyKey, engine_of, json_body, takes
from tocsin.services import run_operations

router = APIRouter(prefix="/api/pipeline_schedules/{trigger_id}", tags=["API triggers"])
_BODY = takes(WebhookRequest)


@router.post("/pipeline_runs/{token:path}", openapi_extra=_BODY)
async def fire_by_url(
    request: Request, trigger_id: Id, token: str, key: IdempotencyKey = None
) -> JSONResponse:
    """Start a run. Keys other than `pipeline_run` reach the blocks as `event`."""
    return await _fire(request, trigger_id, token, key)


@router.post("/api_trigger", openapi_extra=_BODY)
async def fire_by_header(
    request: Request, trigger_id: Id, bearer: Bearer, key: IdempotencyKey = None
) -> JSONResponse:
    """The same, with the token in a header, where proxies do not log it."""
    if bearer is None:
        raise UnauthorizedError("Authorization: send `Authorization: Bearer <the trigger's token>`")
    return await _fire(request, trigger_id, bearer.credentials, key)


async def _fire(request: Request, trigger_id: int, token: str, key: str | None) -> JSONResponse:
    body = await json_body(request)
    event: dict[str, Any] = body if isinstance(body, dict) else {"body": body}
    wanted, faults = check(WebhookRequest, {"pipeline_run": event.pop("pipeline_run", None), "event": event})
    if wanted is None or faults:
        raise InvalidError(faults)
    node = engine_of(request).node
    run = await run_in_threadpool(
        run_operations.start_by_api, node, trigger_id, token, wanted.pipeline_run, wanted.event, key or None
    )
    # Only what was sent: a trigger's token does not entitle its holder to read the pipeline's variables.
    answer = mage_shapes.pipeline_run(run, wanted.pipeline_run.variables, wanted.event)
    return JSONResponse({"pipeline_run": answer})
