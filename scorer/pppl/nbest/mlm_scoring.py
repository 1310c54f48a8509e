"""mlm-scoring's JSON: `{"utt": {"hyp_1": {"text": ..., "score": ...}, "ref": ...}}`."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import ijson

from pppl.errors import PpplError, TextError, first_line
from pppl.nbest.gathering import Listed

_HYPOTHESIS = re.compile(r"hyp_([0-9]{1,9})")
_OPENING = re.compile(rb'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{.*?"hyp_[0-9]+"\s*:', re.DOTALL)


def is_evident(stream: BufferedReader) -> bool:
    return bool(_OPENING.match(stream.peek().removeprefix(codecs.BOM_UTF8)))


def read(stream: BufferedReader, name: str) -> Iterator[Listed]:
    if stream.peek().startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    place = "at its start"
    try:
        for utterance, value in ijson.kvitems(stream, "", use_float=True):
            yield Listed(None, utterance, _content(value))
            place = f"after {utterance[:80]!r}"
    except (ijson.JSONError, ValueError) as error:
        raise PpplError(f"{name} is not whole JSON in UTF-8, {place}: {first_line(error)}") from None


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
