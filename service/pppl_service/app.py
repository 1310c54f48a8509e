"""The application: the API, the page and what operators need."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pppl.reports.page import TEMPLATES
from pppl.reports.shading import SHADES
from pppl.types import REPETITIVE
from pppl_service import errors, routes, schemas
from pppl_service.executing import Service
from pppl_service.gate import Gate

_HERE = Path(__file__).parent
_PAGE_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"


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
    app.include_router(routes.router, dependencies=[Depends(HTTPBearer(auto_error=False))] if key else [])
    _add_operations(app, service)
    _add_page(app)
    return app


def _add_operations(app: FastAPI, service: Service) -> None:
    @app.get("/health", response_model=schemas.Health, responses={503: {"model": schemas.Failure}})
    async def health() -> Response:
        """503 until every listed model is loaded. Needs no key."""
        service.models.get(None)
        return errors.json_response({"status": "ready"})

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_page(app: FastAPI) -> None:
    template = TEMPLATES.from_string((_HERE / "page.html").read_text("utf-8"))
    html = template.render(shades=list(SHADES), repetitive=REPETITIVE)
    theme = TEMPLATES.get_template("theme.css").render()

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/theme.css", include_in_schema=False)
    async def stylesheet() -> Response:
        return Response(theme, media_type="text/css")

    app.mount("/static", StaticFiles(directory=_HERE / "static"))
