"""mlm-scoring's JSON: `{"utt": {"hyp_1": {"text": ..., "score": ...}, "ref": ...}}`."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

from pppl.errors import PpplError, TextError, first_line
from pppl.nbest.gathering import Listed
from pppl.tables.json_array import JsonValues
from pppl.tables.lines import Lines

_HYPOTHESIS = re.compile(r"hyp_([0-9]{1,9})")
_OPENING = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{.*?"hyp_[0-9]+"\s*:', re.DOTALL)


def is_evident(stream: BufferedReader) -> bool:
    return bool(_OPENING.match(stream.peek().removeprefix(codecs.BOM_UTF8)))


def read(lines: Lines) -> Iterator[Listed]:
    place, values = "at its start", JsonValues(lines).inside("{", "}")
    try:
        for (utterance, _), (value, raw) in zip(values, values, strict=True):
            problem = lines.checked(0, raw).problem
            yield Listed(None, utterance, TextError(problem) if problem else _content(value))
            place = f"after {str(utterance)[:80]!r}"
    except (ValueError, RecursionError) as error:
        raise PpplError(f"{lines.name} is not whole JSON, {place}: {first_line(error)}.") from None


def _content(value: Any) -> dict[str, Any] | TextError:
    numbers = (
        {key: int(found[1]) for key in value if (found := _HYPOTHESIS.fullmatch(key))}
        if isinstance(value, dict)
        else {}
    )
    if not numbers or not all(isinstance(value[key], dict) for key in numbers):
        return TextError('An utterance must be an object with "hyp_1" and so on, each an object with a "text".')
    candidates = [{"id": key, **value.pop(key)} for key in sorted(numbers, key=numbers.__getitem__)]
    return {"reference": value.pop("ref", None), **value, "candidates": candidates}
