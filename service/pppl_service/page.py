"""The web page and its files."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from pppl.reports.page import TEMPLATES
from pppl.reports.shading import SHADES
from pppl.score import ACCEPTABLE, REPETITIVE
from pppl.text.language import NEITHER_LANGUAGE
from pppl_service.settings import Settings

_HERE = Path(__file__).parent
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def add_page(app: FastAPI, settings: Settings) -> None:
    # Windows' registry may call a script plain text, and browsers then refuse it, here and in /docs.
    for extension, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)
    template = TEMPLATES.from_string((_HERE / "page.html").read_text("utf-8"))
    constants = {
        "shades": SHADES,
        "acceptable": ACCEPTABLE,
        "repetitive": REPETITIVE,
        "neitherLanguage": NEITHER_LANGUAGE,
        "fileBytes": settings.max_file,
        "fast": settings.fast,
    }
    html = template.render(constants=constants)
    theme = TEMPLATES.get_template("theme.css").render()

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY})

    @app.get("/static/theme.css", include_in_schema=False)
    async def stylesheet() -> Response:
        return Response(theme, media_type="text/css")

    app.mount("/static", StaticFiles(directory=_HERE / "static"))
