"""The project as a whole, its pipelines and its alerts."""

from fastapi import APIRouter

from tocsin.server.inputs import Paged, ThisNode
from tocsin.services import showing, starting, trigger_operations
from tocsin.services.views import AlertView, Page, PipelineView, ProjectView
from tocsin.store import alerts, pipelines

router = APIRouter(tags=["Project"])


@router.get("/project")
def get_project(node: ThisNode) -> ProjectView:
    with node.db.read() as connection:
        return showing.project_view(node, connection)


@router.post("/project/hold")
def hold(node: ThisNode) -> ProjectView:
    """No trigger fires by itself until the release. Manual and API runs still work."""
    trigger_operations.set_hold(node, True)
    return get_project(node)


@router.post("/project/release")
def release(node: ThisNode) -> ProjectView:
    trigger_operations.set_hold(node, False)
    return get_project(node)


@router.get("/pipelines")
def list_pipelines(node: ThisNode, paging: Paged) -> Page[PipelineView]:
    with node.db.read() as connection:
        rows = pipelines.page(connection, paging.cursor, paging.limit + 1)
        return paging.page(
            rows, lambda shown: [showing.pipeline_view(connection, row) for row in shown], "name"
        )


@router.get("/pipelines/{name}")
def get_pipeline(node: ThisNode, name: str) -> PipelineView:
    with node.db.read() as connection:
        if (row := pipelines.get(connection, name)) is None:
            raise starting.unknown_pipeline(connection, name)
        return showing.pipeline_view(connection, row)


@router.get("/alerts")
def list_alerts(node: ThisNode, paging: Paged, pipeline: str | None = None) -> Page[AlertView]:
    with node.db.read() as connection:
        rows = alerts.page(connection, pipeline, paging.number, paging.limit + 1)
        return paging.page(rows, lambda shown: showing.alert_views(connection, shown))
