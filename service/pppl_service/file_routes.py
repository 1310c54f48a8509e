"""The routes that read files and write reports, which the page uses. They run no model."""

import io
from collections.abc import Callable
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Request, Response

from pppl.errors import PpplError
from pppl.reports import write_report
from pppl.tables.options import InputOptions
from pppl_service import schemas
from pppl_service.errors import Refusal, documented
from pppl_service.executing import Serving
from pppl_service.isolating import run_isolated
from pppl_service.uploads import MOST_COLUMNS, MOST_ROWS, FileTooLarge, Upload

router = APIRouter(prefix="/v1", responses=documented())
_FILE_BODY: dict[str, Any] = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


async def _upload(request: Request, service: Serving, query: schemas.FileQuery) -> Upload:
    options = InputOptions(**InputOptions.within(query))
    return Upload(await request.body(), query.name, options, service.settings.max_file)


Uploaded = Annotated[Upload, Depends(_upload)]


def _read(upload: Upload, read: Callable[[], bytes]) -> Response:
    try:
        answer = run_isolated(read) if upload.is_packed else read()
    except FileTooLarge as error:
        raise Refusal(413, "file_too_large", *error.parts) from None
    if answer is None:
        raise PpplError(f"{upload.name} is damaged, or unpacks to more than the service reads. Save it as CSV.")
    return Response(answer, media_type="application/json")


@router.post("/preview", response_model=schemas.Preview, openapi_extra=_FILE_BODY)
async def preview(upload: Uploaded, service: Serving) -> Response:
    """The columns and first rows of the file in the body, even if its text column or header is still in doubt."""
    return await service.in_file_turn(lambda: _read(upload, upload.preview))


@router.post("/rows", response_model=schemas.FileRows, openapi_extra=_FILE_BODY)
async def rows(upload: Uploaded, service: Serving) -> Response:
    """Reads the file in the body as `pppl score` would."""
    return await service.in_file_turn(lambda: _read(upload, upload.rows))


@router.post("/report", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def report(body: schemas.ReportRequest, service: Serving) -> Response:
    """Records as the TSV or CSV report that `pppl score` writes."""
    if len(body.records) > MOST_ROWS or len({name for each in body.records for name in each.fields}) > MOST_COLUMNS:
        raise Refusal(413, "file_too_large", f"A report may hold {MOST_ROWS:,} rows and {MOST_COLUMNS} fields.")

    def write() -> Response:
        stream = io.BytesIO()
        try:
            write_report(body.format, (record.model_dump(exclude_unset=True) for record in body.records), stream)
        except (orjson.JSONEncodeError, ValueError):
            raise PpplError("The records hold values that no report can: send them as /v1/score gave them.") from None
        return Response(stream.getvalue(), media_type="text/plain")

    return await service.in_file_turn(write)
