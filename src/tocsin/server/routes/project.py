"""The project as a whole: its pipelines, its nodes and its pools."""

from fastapi import APIRouter, Request

from tocsin.core import enqueue
from tocsin.model.access import Level
from tocsin.operations.access import authorization
from tocsin.operations.triggers import enable
from tocsin.queries import build, redact
from tocsin.queries.access_views import PipelineWithLevel
from tocsin.queries.node_views import NodeView, node_views
from tocsin.queries.pool_views import PoolView, pool_view
from tocsin.queries.views import Page, ProjectView
from tocsin.server.auth import ADMINS, ThisCaller
from tocsin.server.inputs import Paged, ThisContext, engine_of
from tocsin.store import pipelines

router = APIRouter(tags=["Project"])


@router.get("/project")
def get_project(request: Request, context: ThisContext, caller: ThisCaller) -> ProjectView:
    """Only admins are shown `error`."""
    with context.db.read() as connection:
        view = build.project_view(context, connection)
    sync = engine_of(request).sync
    shown = {"bundle": sync.bundle, "target": sync.target, "error": view.error if caller.admin else None}
    return view.model_copy(update=shown | ({} if caller.admin else {"notices": []}))


@router.post("/project/hold", dependencies=ADMINS)
def hold(request: Request, context: ThisContext, caller: ThisCaller) -> ProjectView:
    """No trigger fires by itself until the release. Manual and API runs still work."""
    enable.set_hold(context, True, actor=caller.name)
    return get_project(request, context, caller)


@router.post("/project/release", dependencies=ADMINS)
def release(request: Request, context: ThisContext, caller: ThisCaller) -> ProjectView:
    enable.set_hold(context, False, actor=caller.name)
    return get_project(request, context, caller)


@router.get("/pipelines")
def list_pipelines(
    context: ThisContext, caller: ThisCaller, paging: Paged, search: str = ""
) -> Page[PipelineWithLevel]:
    with context.db.read() as connection:
        rows = pipelines.page(connection, paging.cursor, paging.limit + 1, caller.viewer, search)
        return paging.page(
            rows,
            lambda shown: redact.pipeline_list(
                connection, caller, [build.pipeline_view(connection, row) for row in shown]
            ),
            "name",
        )


@router.get("/pipelines/{name}")
def get_pipeline(context: ThisContext, caller: ThisCaller, name: str) -> PipelineWithLevel:
    authorization.require_on_pipeline(context, caller, Level.CAN_VIEW, name)
    with context.db.read() as connection:
        if (row := pipelines.get(connection, name)) is None:
            raise enqueue.unknown_pipeline(connection, name)
        return redact.pipeline_list(connection, caller, [build.pipeline_view(connection, row)])[0]


@router.get("/nodes", dependencies=ADMINS)
def list_nodes(context: ThisContext, paging: Paged) -> Page[NodeView]:
    """The living first. One that has ended is listed for at least a day."""
    views, start = node_views(context), paging.number or 0
    end = start + paging.limit
    return Page(items=views[start:end], next_cursor=str(end) if end < len(views) else None)


@router.get("/pools")
def list_pools(context: ThisContext, caller: ThisCaller, paging: Paged) -> Page[PoolView]:
    """By name. Of pipelines that the caller may not view, it gives only counts."""
    sizes = sorted(each for each in context.settings.pools.items() if each[0] > (paging.cursor or ""))
    with context.db.read() as connection:
        views = [pool_view(connection, caller, *each) for each in sizes[: paging.limit + 1]]
    return paging.page(views, list, "name")
