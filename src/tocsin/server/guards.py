"""What a route takes, as dependencies that refuse a caller before the route reads its body."""

from typing import Annotated, Any

from fastapi import Depends, Path
from fastapi.concurrency import run_in_threadpool

from tocsin.model.access import Level
from tocsin.operations.access import authorization
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import MAX_ID, ThisContext


async def _admin(caller: ThisCaller) -> None:
    authorization.require_admin(caller)


async def _self_or_admin(caller: ThisCaller, name: str) -> None:
    if name != caller.name:
        authorization.require_admin(caller)


ADMINS = [Depends(_admin)]
SELF_OR_ADMINS = [Depends(_self_or_admin)]


def on(thing: authorization.Thing, needed: Level) -> list[Any]:
    """A level on the pipeline of the thing whose id is in the path."""

    async def guard(
        context: ThisContext,
        caller: ThisCaller,
        thing_id: Annotated[int, Path(alias=f"{thing}_id", ge=0, le=MAX_ID)],
    ) -> None:
        if not caller.admin:
            await run_in_threadpool(authorization.require_on, context, caller, needed, thing, thing_id)

    return [Depends(guard)]
