"""What Mage's routes have in common: wrapped bodies, paging by offset, and filters."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from tocsin.core import enqueue
from tocsin.model.access import Level
from tocsin.model.errors import InvalidError, suggestion
from tocsin.model.fields import MAX_COUNT
from tocsin.model.requests import MAX_FILTER_VALUES
from tocsin.operations.access import authorization
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import MAX_PAGE, ThisContext, engine_of
from tocsin.server.mage.shapes import Shape
from tocsin.store import pipelines


@dataclass(frozen=True)
class Window:
    offset: int
    limit: int

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def answer(self, plural: str, shown: list[Shape], count: int) -> Shape:
        return {plural: shown, "metadata": {"count": count, "next": self.offset + self.limit < count}}


async def _window(
    limit: Annotated[int, Query(alias="_limit", ge=1, le=MAX_PAGE)] = 40,
    offset: Annotated[int, Query(alias="_offset", ge=0, le=MAX_COUNT)] = 0,
) -> Window:
    return Window(offset, limit)


Windowed = Annotated[Window, Depends(_window)]


def any_of(request: Request, name: str, allowed: Collection[str] = ()) -> list[str]:
    """A filter's values: `name=a`, or `name[]=a&name[]=b`, or `name[]=a,b`."""
    query = request.query_params
    listed = (part for value in query.getlist(f"{name}[]") for part in value.split(","))
    values = list(filter(None, [*query.getlist(name), *listed]))
    if len(values) > MAX_FILTER_VALUES:
        raise InvalidError.at(name, f"takes at most {MAX_FILTER_VALUES} values")
    for value in values if allowed else ():
        if value not in allowed:
            raise InvalidError.at(name, f"{value!r:.80} is not one of {', '.join(allowed)}")
    return values


def unwrapped(body: dict[str, Any], name: str) -> dict[str, Any]:
    """Mage's clients may send their `api_key` beside the one key that counts."""
    for key in body.keys() - {name, "api_key"}:
        raise InvalidError.at(key, f"unknown key{suggestion(key, [name]) or f'; put it under {name!r}'}")
    inner = body.get(name)
    if not isinstance(inner, dict | None):
        raise InvalidError.at(name, "must be a mapping of keys to values")
    return inner or {}


def changed(sent: dict[str, Any], shown: Shape) -> dict[str, Any]:
    """Clients often send back the whole of what they read, with one value changed."""
    return {key: value for key, value in sent.items() if key not in shown or value != shown[key]}


def on_pipeline(needed: Level) -> list[Any]:
    """A level on the pipeline in the path, which must exist."""

    def guard(request: Request, context: ThisContext, caller: ThisCaller, pipeline: str) -> None:
        authorization.require_on_pipeline(context, caller, needed, pipeline)
        engine_of(request).sync.refresh(pipeline, context.clock())
        with context.db.read() as connection:
            if pipelines.get(connection, pipeline) is None:
                raise enqueue.unknown_pipeline(connection, pipeline)

    return [Depends(guard)]
