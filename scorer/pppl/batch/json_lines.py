"""JSON Lines to values, and to rows with a text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import orjson

from pppl.batch import header
from pppl.batch.lines import Line, Row, failure
from pppl.errors import PpplError, first_line


def _whole_number(digits: str) -> int | str:
    """Reports hold 64-bit integers. A longer one keeps its digits as text."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


_DECODER = json.JSONDecoder(parse_int=_whole_number, strict=False)


def json_values(lines: Iterable[Line]) -> Iterator[tuple[Line, Any, str | None]]:
    """Each line that is not blank, with its value or else its error."""
    for line in lines:
        value, problem = None, line.problem
        if not problem and not line.raw.strip():
            continue
        try:
            if not problem:
                value = _DECODER.decode(line.raw)
                orjson.dumps([[value]])  # What no report could hold is this row's failure, not the job's.
        except (ValueError, RecursionError, orjson.JSONEncodeError) as error:
            value, problem = None, f"is not usable JSON: {getattr(error, 'msg', first_line(error))}"
        yield line, value, failure(line.number, problem)


def text_key(sample: list[Line], column: str | None, names: Sequence[str], source: str) -> str:
    values = [value for _, value, _ in json_values(sample)]
    keys = list({key: None for value in values if isinstance(value, dict) for key in value})
    if not keys:
        if values and not any(isinstance(value, str) for value in values):
            raise PpplError(f"{source} is not JSON Lines, which has one whole object on each line.")
        return names[0]
    if column in keys:
        return str(column)
    if column and column.isdecimal() and 0 < int(column) <= len(keys):
        return str(keys[int(column) - 1])
    wanted = [header.plain(column)] if column else names
    spellings = list({header.plain(key): key for key in reversed(keys)}.values())[::-1]
    return str(spellings[header.only_match(spellings, wanted, source)])


def json_rows(lines: Iterable[Line], key: str) -> Iterator[Row]:
    for (number, raw, _), value, error in json_values(lines):
        if isinstance(value, str):
            value = {key: value}
        if not isinstance(value, dict):
            yield Row(number, raw.strip(), {}, raw, error or failure(number, "is not a JSON object"))
            continue
        own = key if key in value else next((k for k in value if header.plain(k) == header.plain(key)), key)
        if isinstance(value.get(own), str):
            yield Row(number, value.pop(own), value, raw)
        else:
            yield Row(number, "", value, raw, failure(number, f"has no text under {key!r}"))
