"""Errors as HTTP answers: a true status code, and a message that names the field."""

from collections.abc import Mapping, Sequence

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tocsin.model.access import Caller
from tocsin.model.errors import (
    ConflictError,
    Fault,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    QueueFullError,
    TocsinError,
    TooManyAttemptsError,
    UnauthorizedError,
    UnavailableError,
)
from tocsin.model.reasons import worded
from tocsin.model.validation import faults_of
from tocsin.project.trigger_writer import EntryNotWrittenError, entry_text
from tocsin.queries.redact import redacted_keys
from tocsin.runner import masking

_ANSWERS: dict[type[TocsinError], tuple[int, dict[str, str]]] = {
    UnauthorizedError: (401, {"WWW-Authenticate": "Bearer"}),
    ForbiddenError: (403, {}),
    NotFoundError: (404, {}),
    ConflictError: (409, {}),
    QueueFullError: (429, {"Retry-After": "5"}),
    UnavailableError: (503, {"Retry-After": "5"}),
    TocsinError: (400, {}),
}

_MAGE_PATHS = ("/api/pipeline", "/api/block_runs", "/api/backfills")


class ErrorDetail(BaseModel):
    code: int
    message: str
    fields: dict[str, str]
    yaml: str | None = None  # A trigger's entry that could not be written to its file.


class ErrorAnswer(BaseModel):
    error: ErrorDetail


def install(app: FastAPI) -> None:
    for kind in (TocsinError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _handle)


def error_response(
    code: int, message: str, headers: Mapping[str, str] | None = None, faults: Sequence[Fault] = ()
) -> JSONResponse:
    message = masking.known.text(message)
    fields = {fault.field: masking.known.text(fault.message) for fault in faults}
    return JSONResponse({"error": {"code": code, "message": message, "fields": fields}}, code, headers)


async def _handle(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # The first step of each path only says where the value was: in the query, the path or a header.
        faults = (
            each._replace(path=each.path[1:]) for detail in error.errors() for each in faults_of(detail)
        )
        error = InvalidError(list(dict.fromkeys(faults)))  # A route and its guard read the same id.
    if isinstance(error, TooManyAttemptsError):
        return error_response(429, str(error), {"Retry-After": str(error.wait_seconds)})
    if isinstance(error, TocsinError):
        code, headers = next(answer for kind, answer in _ANSWERS.items() if isinstance(error, kind))
        caller: Caller | None = getattr(request.state, "caller", None)
        # Operations know nothing of callers, and may suggest any pipeline for one that is gone.
        message = worded(str(error), caller.level_on if caller else lambda _: False)
        if isinstance(error, EntryNotWrittenError) and caller:
            offered = entry_text(redacted_keys(error.entry, caller))
            detail = {"code": code, "message": message, "fields": {}, "yaml": offered}
            return JSONResponse({"error": detail}, code)
        if code == 404 and request.scope["path"].startswith(_MAGE_PATHS):
            detail = {"code": code, "message": message, "fields": {}, "type": "record_not_found"}
            return JSONResponse({"error": detail}, code)
        return error_response(code, message, headers, error.faults if isinstance(error, InvalidError) else ())
    if isinstance(error, ClientDisconnect):  # Nobody reads the answer, and it is no fault to log.
        return error_response(400, "body: it ended early")
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, error.headers)
    return error_response(500, "Tocsin failed on this request; the server's log has the cause")
