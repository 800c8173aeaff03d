"""What Prometheus scrapes."""

from fastapi import APIRouter, Request, Response

from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import engine_of

router = APIRouter(tags=["Project"])


@router.get("/metrics", response_class=Response)
def get_metrics(request: Request, caller: ThisCaller) -> Response:
    """In Prometheus's text format. Figures by pipeline are those of the caller's pipelines."""
    from tocsin.queries import metrics

    engine = engine_of(request)
    stalled = engine.stalled_loops(engine.context.clock())
    return Response(metrics.exposition(engine.context, caller, len(stalled)), media_type=metrics.MEDIA_TYPE)
