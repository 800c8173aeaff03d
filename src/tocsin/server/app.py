"""The web application."""

from typing import Any

from fastapi import Depends, FastAPI
from pydantic.json_schema import models_json_schema

from tocsin import __version__
from tocsin.server import errors, inputs, ui
from tocsin.server.auth import Keys, authenticate
from tocsin.server.password_gate import PasswordGate
from tocsin.server.routes import (
    audit,
    backfills,
    changes,
    login,
    planning,
    project,
    runs,
    triggers,
    users,
    webhooks,
)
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
    app.state.password_gate = PasswordGate(engine.node)
    errors.install(app)
    ui.install(app)
    app.include_router(webhooks.router)
    app.include_router(open_routes.router)
    app.include_router(login.open_router)
    known = [Depends(authenticate)]
    for module in (runs, triggers, planning, project, backfills, login, users, audit, changes):
        app.include_router(module.router, prefix="/api/v1", dependencies=known)

    @app.get("/openapi.json", dependencies=known, tags=["Project"], name="openapi_at_root")
    @app.get("/api/v1/openapi.json", dependencies=known, tags=["Project"])
    def openapi() -> dict[str, Any]:
        """This document."""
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
