"""What routes take from a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Header, Path, Query, Request
from starlette.exceptions import HTTPException

from tocsin.core.context import Context
from tocsin.engine.engine import Engine
from tocsin.model.errors import InvalidError
from tocsin.model.fields import Section
from tocsin.model.requests import RunFilter, parsed_json
from tocsin.model.run import Origin, RunStatus
from tocsin.model.validation import require
from tocsin.queries.views import Page

T = TypeVar("T")
V = TypeVar("V")

MAX_PAGE = 1000
MAX_ID = 2**63 - 1
SCHEMA_REFERENCE = "#/components/schemas/{model}"

# The sections that routes read themselves, for the OpenAPI document to describe.
body_models: set[type[Section]] = set()


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


async def _context(request: Request) -> Context:
    return engine_of(request).context


async def json_body(request: Request) -> Any:
    """The body as JSON, whatever its Content-Type says: `curl -d` says otherwise. No body is `{}`."""
    return parsed_json(await raw_body(request))


async def raw_body(request: Request) -> bytes:
    limit, content = engine_of(request).context.settings.max_body_bytes, bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            raise HTTPException(
                413, f"body: larger than {limit:,} bytes (max_body_bytes)", {"Connection": "close"}
            )
    return bytes(content)


async def _json_object(request: Request) -> dict[str, Any]:
    if not isinstance(body := await json_body(request), dict):
        raise InvalidError.at("body", "must be a JSON object")
    return body


def takes(model: type[Section]) -> dict[str, Any]:
    """Describes a route's body in OpenAPI."""
    body_models.add(model)
    schema = {"$ref": SCHEMA_REFERENCE.format(model=model.__name__)}
    return {"requestBody": {"content": {"application/json": {"schema": schema}}}}


def base_url(request: Request) -> str:
    return (engine_of(request).context.settings.public_url or str(request.base_url)).rstrip("/")


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str | None

    @property
    def number(self) -> int | None:
        return None if self.cursor is None else self.numbers(1)[0]

    def numbers(self, count: int) -> list[int]:
        parts = (self.cursor or "").split(".")
        if len(parts) != count or not all(part.isdecimal() and len(part) < 19 for part in parts):
            raise InvalidError.at("cursor", "not a cursor that this list gave out")
        return list(map(int, parts))

    def page(self, rows: Sequence[T], show: Callable[[Sequence[T]], list[V]], key: str = "id") -> Page[V]:
        """Fetch one row more than the limit: it tells whether there is another page."""
        shown = rows[: self.limit]
        return Page(
            items=show(shown), next_cursor=str(getattr(shown[-1], key)) if len(rows) > self.limit else None
        )


async def _paging(limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100, cursor: str | None = None) -> Paging:
    return Paging(limit, cursor or None)


ThisContext = Annotated[Context, Depends(_context)]
JsonBody = Annotated[dict[str, Any], Depends(_json_object)]
Paged = Annotated[Paging, Depends(_paging)]
Id = Annotated[int, Path(ge=0, le=MAX_ID)]
IdFilter = Annotated[int | None, Query(ge=0, le=MAX_ID)]
IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", max_length=255)]


async def _run_filter(
    pipeline: str | None = None,
    trigger_id: IdFilter = None,
    backfill_id: IdFilter = None,
    parent_run_id: IdFilter = None,
    status: RunStatus | None = None,
    origin: Origin | None = None,
    since: Annotated[str | None, Query(description=RunFilter.model_fields["since"].description)] = None,
    until: Annotated[str | None, Query(description=RunFilter.model_fields["until"].description)] = None,
) -> RunFilter:
    ids = {"trigger_id": trigger_id, "backfill_id": backfill_id, "parent_run_id": parent_run_id}
    dates = {"since": since or None, "until": until or None}
    return require(RunFilter, {"pipeline": pipeline, "status": status, "origin": origin} | ids | dates)


FilteredRuns = Annotated[RunFilter, Depends(_run_filter)]
