"""Measuring which forms of a mark a model has learnt, and keeping what was found."""

import hashlib
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pppl.io.files import replacing
from pppl.query import Query
from pppl.score import Score
from pppl.text.edits import EditedText
from pppl.text.marks import Variant

# In nats for each mark. A model that knows both forms loses under one, and BERT loses 6 to 35.
_CLEARLY_WORSE = 2
_BETTER_THAN_CHANCE = 0.75

_ENGLISH = frozenset(["apostrophe", "quotation mark", "ellipsis", "dash", "hyphen", "ligature", "full-width mark"])
_CHINESE = frozenset(["ellipsis", "full-width letter", "full-width letter in Chinese", "half-width mark"])
OF_DEFAULT_MODELS = {"86b5e0934494": _ENGLISH, "8f23c25b06e1": _CHINESE}
"""By hub commit: what the probes find at every precision, when the text is lower-cased."""


def remembered(probing: str, variant: Variant, measure: Callable[[], bool]) -> bool:
    """Measures once for all processes. `probing` is the signature of the probes' scores, without the model's name."""
    from huggingface_hub import constants

    key = hashlib.sha256(f"{probing}|{variant.name}".encode()).hexdigest()[:32]
    path = Path(constants.HF_ASSETS_CACHE, "pppl", "marks-1", key)
    with suppress(OSError, KeyError):
        return {b"true": True, b"false": False}[path.read_bytes()]
    found = measure()
    with suppress(OSError), replacing(path) as file:  # The cache may be read-only.
        file.write(b"true" if found else b"false")
    return found


def is_unfamiliar(variant: Variant, score: Callable[[Iterable[Query]], Iterable[Score]], vocabulary_size: int) -> bool:
    """Whether the model finds the variant's probes clearly likelier with the usual marks."""
    edits = [list(variant.edits(probe)) for probe in variant.probes]
    rewritten = [EditedText(probe, some).text for probe, some in zip(variant.probes, edits, strict=True)]
    # With a span, a query asks for nothing but its tokens.
    written, usual = (
        list(score(Query(text, (0, len(text))) for text in texts)) for texts in (variant.probes, rewritten)
    )
    logprob = sum(each.logprob for each in usual)
    if sum(each.unknown for each in usual) < sum(each.unknown for each in written):
        return True
    # A model that cannot read the probes at all would only prefer whichever form has fewer tokens.
    chance = -math.log(vocabulary_size) * sum(each.length for each in usual)
    gain = (logprob - sum(each.logprob for each in written)) / sum(map(len, edits))
    return logprob > _BETTER_THAN_CHANCE * chance and gain > _CLEARLY_WORSE
