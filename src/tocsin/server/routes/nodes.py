"""The servers that work on the project."""

from fastapi import APIRouter

from tocsin.queries.node_views import NodeView, node_views
from tocsin.queries.views import Page
from tocsin.server.guards import ADMINS
from tocsin.server.inputs import Paged, ThisContext

router = APIRouter(tags=["Project"])


@router.get("/nodes", dependencies=ADMINS)
def list_nodes(context: ThisContext, paging: Paged) -> Page[NodeView]:
    """The living first. One that has ended is listed for at least a day."""
    views, start = node_views(context), paging.number or 0
    end = start + paging.limit
    return Page(items=views[start:end], next_cursor=str(end) if end < len(views) else None)
