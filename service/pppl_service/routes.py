"""The API. A route parses, calls the library, and answers."""

import io
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from pppl.files import compression
from pppl.query import Query
from pppl.reports import write_report
from pppl.tables.formats import FORMATS, named_format, read_table
from pppl.tables.options import InputOptions, TableOptions
from pppl.tables.texts import Texts, wanted_texts
from pppl.tasks.check import Checking
from pppl.tasks.compare import Comparing
from pppl.tasks.rank import ErrorRates, Group, Ranked, Ranking, Weights
from pppl.tasks.scoring import Scoring
from pppl.tasks.suggest import Suggesting, SuggestOptions
from pppl_service import schemas
from pppl_service.errors import Refusal, invalid, json_response
from pppl_service.executing import Service

_MAX_FILE_ROWS = 20_000
_MAX_FILE_COLUMNS = 200
_FAILURES = {
    401: "The key is missing or wrong.",
    413: "The body, the list or the work is past its limit.",
    422: "The request is not valid.",
    429: "The queue is full: see Retry-After.",
    503: "The models are loading.",
}
router = APIRouter(
    prefix="/v1",
    responses={status: {"model": schemas.Failure, "description": text} for status, text in _FAILURES.items()},
)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]


def _results(items: Any) -> dict[str, Any]:
    return {"results": [item.to_dict() for item in items]}


@router.post("/score", response_model=schemas.Scores)
async def score(body: schemas.ScoreRequest, request: Request, service: Serving) -> Response:
    """How natural each text is, token by token."""
    texts, scorer = body.all_texts, service.models.get(body.model)
    service.check_count(len(texts))
    return await service.answer(request, Scoring((scorer.using(body.options),)), texts, _results)


@router.post("/compare", response_model=schemas.Comparisons)
async def compare(body: schemas.CompareRequest, request: Request, service: Serving) -> Response:
    """Subword against word scores, or model against model, aligned word by word."""
    texts = body.all_texts
    scorers = [service.models.get(name) for name in body.models or ()] or [service.models.get(body.model)]
    service.check_count(len(texts))
    return await service.answer(request, Comparing.of(scorers, body.options), texts, _results)


@router.post("/suggest", response_model=schemas.Blanks)
async def suggest(body: schemas.SuggestRequest, request: Request, service: Serving) -> Response:
    """The likeliest tokens for each blank, or to come next."""
    task = Suggesting(
        (service.models.get(body.model).using(body.options),), SuggestOptions(**SuggestOptions.within(body))
    )
    return await service.answer(request, task, [Query(body.text, body.span)], lambda found: _results(found[0]))


@router.post("/check", response_model=schemas.Checks)
async def check(body: schemas.CheckRequest, request: Request, service: Serving) -> Response:
    """Likely typos, with corrections."""
    texts, scorer = body.all_texts, service.models.get(body.model)
    service.check_count(len(texts))
    return await service.answer(request, Checking((scorer.using(body.options),)), texts, _results)


@router.post("/rank", response_model=schemas.Ranking)
async def rank(body: schemas.RankRequest, request: Request, service: Serving) -> Response:
    """Each group's candidates, best first, with word error rates where there are references."""
    service.check_count(sum(len(group.candidates) for group in body.groups))
    groups, scorer = [Group.of(group.model_dump()) for group in body.groups], service.models.get(body.model)

    def listed(ranked: list[Ranked]) -> dict[str, Any]:
        rates = ErrorRates()
        for each in ranked:
            rates.add(each)
        return {"groups": [each.to_dict() for each in ranked], **rates.to_dict()}

    return await service.answer(
        request, Ranking((scorer.using(body.options),), body.weights or Weights()), groups, listed
    )


@router.get("/models", response_model=schemas.ModelList)
async def models(service: Serving) -> Response:
    """The models that requests may name. The first is the default."""
    listed = [
        {"id": name, "name": scorer.name, "pseudo": scorer.family.pseudo, "maskable": scorer.family.maskable}
        for name, scorer in service.models.all.items()
    ]
    return json_response({"models": listed})


@router.post(
    "/rows",
    response_model=schemas.FileRows,
    openapi_extra={"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}},
)
async def rows(
    request: Request, how: Annotated[TableOptions, Depends()], name: str = "file.txt", column: str | None = None
) -> Response:
    """Reads the file in the body as `pppl score` would. `name` only tells its format."""
    if compression(Path(name)):
        raise invalid("The service reads no compressed files. Unpack it, or score it with pppl score.")
    if FORMATS[how.input_format or named_format(Path(name)) or "txt"].extra:  # These unpack without bound.
        raise invalid("The service reads no workbooks or Parquet. Save it as CSV, or score it with pppl score.")
    reading = InputOptions(**vars(how), column=[column] if column else None)
    stream = io.BytesIO(await request.body())

    def read() -> Response:
        table = read_table(stream, Path(name), reading, wanted_texts(reading))
        too_wide = len(table.layout.columns or ()) > _MAX_FILE_COLUMNS
        if too_wide or len(found := list(islice(Texts(table, reading), _MAX_FILE_ROWS + 1))) > _MAX_FILE_ROWS:
            limits = f"{_MAX_FILE_ROWS:,} rows and {_MAX_FILE_COLUMNS} columns"
            raise Refusal(413, "file_too_large", f"A file may hold {limits}. Score larger ones with pppl score.")
        rows = [
            {"line": each.row.line, "text": each.text, "fields": each.fields, "error": each.error and str(each.error)}
            for each in found
        ]
        return json_response({"rows": rows})

    return await run_in_threadpool(read)


@router.post("/report", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def report(body: schemas.ReportRequest) -> Response:
    """Records as the TSV or CSV report that `pppl score` writes."""
    if len({name for record in body.records for name in record.fields}) > _MAX_FILE_COLUMNS:
        raise Refusal(413, "file_too_large", f"A report may hold {_MAX_FILE_COLUMNS} columns of fields.")
    stream = io.BytesIO()
    try:
        write_report(body.format, (record.model_dump(exclude_unset=True) for record in body.records), stream)
    except (orjson.JSONEncodeError, ValueError):
        raise invalid("The records hold values that no report can: send them as /v1/score gave them.") from None
    return Response(stream.getvalue(), media_type="text/plain")
