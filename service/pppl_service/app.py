"""The application: the API, the page and what operators need."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pppl_service import errors, file_routes, routes, schemas
from pppl_service.executing import Service
from pppl_service.gate import Gate
from pppl_service.page import add_page


def create_app(service: Service, key: str | None = None) -> FastAPI:
    """The caller loads `service.models`. Until then `/health` and the API answer 503."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.scheduler.start()
        yield
        service.scheduler.stop()

    app: FastAPI = FastAPIOffline(
        title="pppl",
        summary="How natural a Chinese or English sentence is, and where it goes wrong.",
        version=version("pppl"),
        redoc_url=None,
        static_url="/static/docs",
        lifespan=lifespan,
        exception_handlers=errors.HANDLERS,
    )
    app.state.service = service
    app.add_middleware(Gate, settings=service.settings, key=key, metrics=service.metrics)
    if origins := service.settings.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    # The gate checks the key. This only tells the OpenAPI document of it.
    for router in routes.router, file_routes.router:
        app.include_router(router, dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [])
    _add_operations(app, service)
    add_page(app, service.settings)
    return app


def _add_operations(app: FastAPI, service: Service) -> None:
    @app.get("/health", response_model=schemas.Health, responses=errors.documented(503))
    async def health() -> Response:
        """503 until every listed model is loaded. Needs no key."""
        service.models.get(None)
        return errors.json_response({"status": "ready"})

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
