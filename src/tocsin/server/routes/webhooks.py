"""An API trigger's own URLs, in Mage's form. They take the trigger's token, not a login."""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response

from tocsin.core.context import Context
from tocsin.engine.engine import Engine
from tocsin.model.errors import InvalidError, UnauthorizedError
from tocsin.model.requests import WebhookRequest, as_request, parsed_json
from tocsin.model.webhook import Scheme, SignatureNeededError
from tocsin.operations import runs, webhooks
from tocsin.rules.triggers.signatures import Handshake, RawRequest
from tocsin.server.auth import Bearer
from tocsin.server.inputs import Id, IdempotencyKey, engine_of, raw_body, takes
from tocsin.server.mage import shapes

router = APIRouter(prefix="/api/pipeline_schedules/{trigger_id}", tags=["API triggers"])
_BODY = takes(WebhookRequest)


@router.post("/pipeline_runs/{token:path}", openapi_extra=_BODY)
async def fire_by_url(request: Request, trigger_id: Id, token: str, key: IdempotencyKey = None) -> Response:
    """Start a run. Keys other than `pipeline_run` reach the blocks as `event`."""
    return await _fire(request, trigger_id, token, key)


@router.post("/api_trigger", openapi_extra=_BODY)
async def fire_by_header(
    request: Request, trigger_id: Id, bearer: Bearer, key: IdempotencyKey = None
) -> Response:
    """The same, with the token in a header, where proxies do not log it."""
    if bearer is None:
        raise UnauthorizedError("Authorization: send `Authorization: Bearer <the trigger's token>`")
    return await _fire(request, trigger_id, bearer.credentials, key)


async def _fire(request: Request, trigger_id: int, token: str, key: str | None) -> Response:
    raw = RawRequest(request.headers, await raw_body(request))
    return await run_in_threadpool(_answer, engine_of(request), trigger_id, token, raw, key or None)


def _answer(engine: Engine, trigger_id: int, token: str, raw: RawRequest, key: str | None) -> Response:
    """A plain request pays for no look at whether its trigger wants a signature, unless it is refused."""
    context = engine.context
    engine.sync.refresh_code(context.clock())
    if raw.has_signature and (answer := _signed(context, trigger_id, token, raw)):
        return answer
    try:
        wanted = as_request(parsed_json(raw.body))
        run = runs.start_by_api(context, trigger_id, token, wanted.pipeline_run, wanted.event, key)
    except (InvalidError, SignatureNeededError):
        if answer := _signed(context, trigger_id, token, raw):
            return answer
        raise
    # Only what was sent: a trigger's token does not entitle its holder to read the pipeline's variables.
    return JSONResponse(
        {"pipeline_run": shapes.pipeline_run(run, wanted.pipeline_run.variables, wanted.event)}
    )


def _signed(context: Context, trigger_id: int, token: str, raw: RawRequest) -> Response | None:
    if (received := webhooks.receive(context, trigger_id, token, raw)) is None:
        return None
    scheme, outcome = received
    if isinstance(outcome, Handshake):
        return JSONResponse(outcome.answer)
    if scheme is Scheme.SLACK:  # It would show a body to whoever typed the command.
        return Response()
    return JSONResponse({"pipeline_run": shapes.pipeline_run(outcome, {}, {})})
