"""The library's errors in a request's terms."""

from typing import Any

import orjson

from pppl.errors import Option, PpplError
from pppl.score import writable

_LONGEST_MESSAGE = 1000


def as_field(option: Option) -> str:
    return f'"{option.name}"' + ("" if option.value is None else f": {orjson.dumps(option.value).decode()}")


def _clipped(text: str) -> str:
    return writable(text)[:_LONGEST_MESSAGE]


def described(code: str, error: PpplError) -> dict[str, Any]:
    """A message that names options also comes in `parts`, so that a client can name its own controls instead."""
    problem: dict[str, Any] = {"code": code, "message": _clipped(error.worded(as_field))}
    if any(isinstance(part, Option) for part in error.parts):
        problem["parts"] = [f"Line {error.line}: "] * (error.line is not None) + [
            {"option": part.name, "value": part.value} if isinstance(part, Option) else _clipped(part)
            for part in error.parts
        ]
    return problem
