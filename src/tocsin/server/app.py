"""The web application."""

from typing import Any

from fastapi import Depends, FastAPI
from pydantic.json_schema import models_json_schema

from tocsin import __version__
from tocsin.server import errors, inputs
from tocsin.server.auth import Keys, require_admin
from tocsin.server.routes import backfills, project, runs, triggers, webhooks
from tocsin.server.routes import open as open_routes
from tocsin.services.engine import Engine


def create_app(engine: Engine, keys: Keys) -> FastAPI:
    app = FastAPI(
        title="Tocsin",
        version=__version__,
        openapi_url=None,
        responses={"4XX": {"model": errors.ErrorAnswer}},
        generate_unique_id_function=lambda route: route.name,
        # Traces would carry the tokens in triggers' URLs.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine, app.state.keys, app.state.is_closing = engine, keys, False
    errors.install(app)
    app.include_router(webhooks.router)
    app.include_router(open_routes.router)
    admin = [Depends(require_admin)]
    for module in (runs, triggers, project, backfills):
        app.include_router(module.router, prefix="/api/v1", dependencies=admin)

    @app.get("/openapi.json", dependencies=admin, include_in_schema=False)
    @app.get("/api/v1/openapi.json", dependencies=admin, include_in_schema=False)
    def openapi() -> dict[str, Any]:
        return openapi_document(app)

    return app


def openapi_document(app: FastAPI) -> dict[str, Any]:
    document = app.openapi()
    models = sorted(inputs.body_models, key=lambda model: model.__name__)
    _, bodies = models_json_schema(
        [(model, "validation") for model in models], ref_template=inputs.SCHEMA_REFERENCE
    )
    document["components"]["schemas"] |= bodies["$defs"]
    return document
