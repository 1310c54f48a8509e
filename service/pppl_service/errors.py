"""Every failure has one JSON shape, and says in a request's terms what to change."""

import logging
import traceback
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from pppl.errors import Option, PpplError
from pppl.score import writable
from pppl_service import schemas

_LONGEST_MESSAGE = 1000


def as_field(option: Option) -> str:
    return f'"{option.name}"' + ("" if option.value is None else f": {orjson.dumps(option.value).decode()}")


def _clipped(text: str) -> str:
    return writable(text)[:_LONGEST_MESSAGE]


def described(code: str, error: PpplError) -> dict[str, Any]:
    """A message that names options also comes in `parts`, so that a client can name its own controls instead."""
    problem: dict[str, Any] = {"code": code, "message": _clipped(error.worded(as_field))}
    if any(isinstance(part, Option) for part in error.parts):
        problem["parts"] = ([f"Line {error.line}: "] if error.line else []) + [
            {"option": part.name, "value": part.value} if isinstance(part, Option) else _clipped(part)
            for part in error.parts
        ]
    return problem


log = logging.getLogger("uvicorn.error")

# For /docs: what each status means, with an example's code and message.
_STATUSES = {
    401: ("The key is missing or wrong.", "unauthorized", "That key is wrong."),
    403: ("The Host header is not accepted.", "forbidden_host", "This Host is not accepted."),
    408: ("The body stalled.", "upload_timeout", "The upload stalled. Send it again."),
    413: ("The body, the list or the work is past its limit.", "too_many_texts", "A request may hold 1,000 texts."),
    422: ("The request is not valid.", "invalid_request", 'Give either "text" or "texts".'),
    429: ("The queue is full: see Retry-After.", "overloaded", "The queue is full. Try again in 3 s."),
    503: ("The service is starting or stopping.", "loading", "The models are loading. Try again shortly."),
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`: these statuses, or else all."""
    return {
        status: {
            "model": schemas.Failure,
            "description": meaning,
            "content": {"application/json": {"example": {"error": {"code": code, "message": message}}}},
        }
        for status, (meaning, code, message) in _STATUSES.items()
        if status in statuses or not statuses
    }


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


class Refusal(PpplError):
    def __init__(self, status: int, code: str, *parts: str | Option, headers: dict[str, str] | None = None) -> None:
        super().__init__(*parts)
        self.status, self.code, self.headers = status, code, headers

    @property
    def response(self) -> Response:
        return json_response({"error": described(self.code, self)}, self.status, self.headers)


def _invalid(error: PpplError) -> Refusal:
    refusal = Refusal(422, "invalid_request", *error.parts)
    refusal.line = error.line
    return refusal


def internal(error: BaseException) -> Refusal:
    # An exception's message may quote a user's text, so only its type and place are logged.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "internal_error", "The server failed on this request. Try again; its log has more.")


def _describe(problem: dict[str, Any]) -> str:
    if problem["type"] == "json_invalid":
        return f"The body is not JSON: {problem['ctx']['error']} at character {problem['loc'][-1]}."
    if len(problem["loc"]) == 1:
        return "The body must be a JSON object, sent with Content-Type: application/json."
    unexpected = problem["type"] in ("unexpected_keyword_argument", "extra_forbidden")
    return f"{'.'.join(map(str, problem['loc'][1:]))}: {'No such field; see /docs' if unexpected else problem['msg']}."


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = PpplError(" ".join(dict.fromkeys(map(_describe, error.errors()[:5]))))
    elif isinstance(error, HTTPException) and error.status_code == 400:
        error = PpplError("The body must be UTF-8 JSON, not deeply nested, with no number of thousands of digits.")
    elif isinstance(error, HTTPException):
        code, message = HTTPStatus(error.status_code).name.lower(), "The routes and their methods are listed at /docs."
        error = Refusal(error.status_code, code, f"{error.detail}. {message}", headers=dict(error.headers or {}))
    assert isinstance(error, PpplError)
    return (error if isinstance(error, Refusal) else _invalid(error)).response


HANDLERS: dict[Any, Any] = dict.fromkeys([PpplError, RequestValidationError, HTTPException], answer_error)
