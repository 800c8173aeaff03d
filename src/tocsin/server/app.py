"""The web application."""

import threading
from collections.abc import Callable, Collection
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.concurrency import run_in_threadpool
from pydantic.json_schema import models_json_schema
from starlette.types import Receive, Scope, Send

from tocsin import __version__
from tocsin.engine.engine import Engine
from tocsin.server import errors, inputs, ui
from tocsin.server.auth import Keys, authenticate
from tocsin.server.password_gate import PasswordGate
from tocsin.server.path_prefix import PathPrefix
from tocsin.server.routes import health as open_routes
from tocsin.server.routes import metrics, runs, triggers, webhooks

_API = "/api/v1"
_KNOWN_CALLER = [Depends(authenticate)]
_ADDING = threading.Lock()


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
    app.state.password_gate = PasswordGate(engine.context)
    app.add_middleware(PathPrefix, context=engine.context)
    errors.install(app)
    ui.install(app)
    app.include_router(webhooks.router)
    app.include_router(open_routes.router)
    app.include_router(metrics.router)
    for router in (triggers.router, runs.router):
        app.include_router(router, prefix=_API, dependencies=_KNOWN_CALLER)
    _add_the_rest_on_first_use(app)

    @app.get("/openapi.json", dependencies=_KNOWN_CALLER, tags=["Project"], name="openapi_at_root")
    @app.get("/api/v1/openapi.json", dependencies=_KNOWN_CALLER, tags=["Project"])
    def openapi() -> dict[str, Any]:
        """This document."""
        return openapi_document(app)

    return app


def _add_the_rest_on_first_use(app: FastAPI) -> None:
    """Building routes is slow, and no run should wait at a restart for those that only people call."""
    unrouted = app.router.default
    app.state.lacking = set(_LATE)
    app.router.redirect_slashes = False  # Or a late route's path would be sent to an early one below it.

    async def route_again(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if scope.get("is_routed_again") or not path.startswith(("/api/", "/login", "/.well-known/")):
            await unrouted(scope, receive, send)
            return
        wanted = {_add_our_routes if path.startswith((_API, "/login")) else _add_adapters}
        await run_in_threadpool(_add, app, _LATE if path.endswith("/") else wanted)
        scope["is_routed_again"] = True
        await app.router(scope, receive, send)

    app.router.default = route_again


def _add(app: FastAPI, parts: Collection[Callable[[FastAPI], None]]) -> None:
    with _ADDING:
        for part in filter(app.state.lacking.__contains__, parts):
            part(app)
            app.state.lacking.remove(part)
        app.router.redirect_slashes = not app.state.lacking


def _add_our_routes(app: FastAPI) -> None:
    from tocsin.server.routes import (
        alerts,
        audit,
        backfills,
        changes,
        login,
        nodes,
        planning,
        project,
        users,
        why,
    )

    app.include_router(login.open_router)
    for module in (planning, why, project, alerts, backfills, login, users, audit, nodes, changes):
        app.include_router(module.router, prefix=_API, dependencies=_KNOWN_CALLER)


def _add_adapters(app: FastAPI) -> None:
    from tocsin.server import mage
    from tocsin.server.databricks import routes

    app.include_router(mage.router)
    app.include_router(routes.router)


_LATE = (_add_our_routes, _add_adapters)


def openapi_document(app: FastAPI) -> dict[str, Any]:
    _add(app, _LATE)
    document = app.openapi()
    models = sorted(inputs.body_models, key=lambda model: model.__name__)
    _, bodies = models_json_schema(
        [(model, "validation") for model in models], ref_template=inputs.SCHEMA_REFERENCE
    )
    document["components"]["schemas"] |= bodies["$defs"]
    return document
