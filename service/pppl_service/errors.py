"""Every failure has one JSON shape, and says what to change."""

import logging
import re
import traceback
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from pppl.errors import Option, PpplError
from pppl.score import writable

log = logging.getLogger("uvicorn.error")


def json_response(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


class Refusal(PpplError):
    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    @property
    def response(self) -> Response:
        message = writable(str(self))[:1000]
        return json_response({"error": {"code": self.code, "message": message}}, self.status, self.headers)


def invalid(message: str) -> Refusal:
    return Refusal(422, "invalid_request", message)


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


def _as_field(option: Option) -> str:
    """An option in a message, as a request spells it."""
    return f'"{option.name}"' + ("" if option.value is None else f": {orjson.dumps(option.value).decode()}")


def _with_field_names(message: str) -> str:
    """The library's messages name the command's flags."""
    message = message.replace("--no-header", '"header": false')
    return re.sub(r"(?<!\S)--([a-z][a-z-]*)", lambda flag: f'"{flag[1].replace("-", "_")}"', message)


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(" ".join(dict.fromkeys(map(_describe, error.errors()[:5]))))
    elif isinstance(error, HTTPException) and error.status_code == 400:
        error = invalid("The body must be UTF-8 JSON, and not deeply nested.")
    elif isinstance(error, HTTPException):
        message = f"{error.detail}. The routes and their methods are listed at /docs."
        error = Refusal(
            error.status_code, HTTPStatus(error.status_code).name.lower(), message, dict(error.headers or {})
        )
    assert isinstance(error, PpplError)
    return (error if isinstance(error, Refusal) else invalid(_with_field_names(error.worded(_as_field)))).response


HANDLERS: dict[Any, Any] = dict.fromkeys([PpplError, RequestValidationError, HTTPException], answer_error)
