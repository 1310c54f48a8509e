"""Saved ranking weights. Format 1 knew one model, by its name; format 2 knows several, by their identities."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson

from pppl.errors import PpplError
from pppl.files import writing
from pppl.tasks.reranking.weights import FittedModel, Weights

FORMAT = 2


def save_weights(weights: Weights, path: Path) -> None:
    with writing(path) as stream:
        document = {"format": FORMAT, **asdict(weights)}
        stream.write(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def load_weights(path: Path) -> Weights:
    try:
        stored = orjson.loads(path.read_text("utf-8-sig"))
        if stored.get("format", FORMAT) > FORMAT:
            raise PpplError(f"{path} is from a newer pppl. Upgrade pppl to use it.")
        return Weights(
            prior=_number(stored["prior"]),
            logprob=_number(stored["logprob"]),
            length=_number(stored["length"]),
            fitted_with=stored.get("fitted_with") and str(stored["fitted_with"]),
            scores={name: _number(weight) for name, weight in stored.get("scores", {}).items()},
            models=tuple(
                FittedModel(
                    str(model["name"]), str(model["identity"]), model.get("weight") and _number(model["weight"])
                )
                for model in stored.get("models", ())
            ),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise PpplError(
            f'{path} must be a JSON object with the numbers "prior", "logprob" and "length", '
            'and perhaps "scores" with a number for each name.'
        ) from None


def _number(value: Any) -> float:
    if not abs(number := float(value)) < 1e100:
        raise ValueError
    return number
