"""Writing a counted model as an ARPA file that gives the same probabilities."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from pppl.engines.counts.backoff import hash_ngrams
from pppl.engines.counts.ngram import NgramEngine
from pppl.engines.counts.sorted_keys import find
from pppl.text.whole_tokens import END, START, UNKNOWN
from pppl.types import Floats, Ints

SPACE = "<space>"
_NEVER = 1e-99  # ARPA files write a probability of zero as -99.
_ROUNDING = 1e-12
_BLOCK_LINES = 1 << 16


def write_arpa(engine: NgramEngine, labels: Sequence[str], stream: IO[bytes]) -> None:
    """The model must have been trained with boundaries. Its token for a space, if any, is written as `SPACE`."""
    words = np.array([SPACE if label == " " else label for label in labels], object)
    # The counts have a run of start tokens before each text, where an ARPA file has one.
    sections = [np.arange(len(labels))[:, None], *(ngrams[ngrams[:, 1] != START] for ngrams in engine.ngrams()[1:])]
    if len(sections) == 1:
        sections.append(np.array([[START, END]]))  # KenLM loads no model that has only unigrams.
    counts = "".join(f"ngram {order}={len(ngrams)}\n" for order, ngrams in enumerate(sections, 1))
    stream.write(f"\\data\\\n{counts}".encode())
    for order, ngrams in enumerate(sections, 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        backoffs = _backoffs(engine, ngrams, sections[order]) if order < len(sections) else None
        for start in range(0, len(ngrams), _BLOCK_LINES):
            block = slice(start, start + _BLOCK_LINES)
            columns = [_logarithms(_probabilities(engine, ngrams[block])), map(" ".join, words[ngrams[block]].tolist())]
            if backoffs is not None:
                columns.append(_logarithms(backoffs[block]))
            stream.write("\n".join([*map("\t".join, zip(*columns, strict=True)), ""]).encode())
    stream.write(b"\n\\end\\\n")


def _logarithms(values: Floats) -> Iterator[str]:
    return map("{:.7g}".format, np.log10(values.clip(min=_NEVER)).tolist())


def _probabilities(engine: NgramEngine, ngrams: Ints) -> Floats:
    """Of each n-gram's last token, where no longer context is known."""
    contexts, targets = ngrams[:, :-1], ngrams[:, -1]
    # No counted context holds an unknown token, so padding with it leaves only the given part to match.
    padding = np.where((contexts[:, :1] == START).any(1, keepdims=True), START, UNKNOWN)
    before = np.hstack([padding.repeat(engine.order, 1), contexts])
    probabilities = engine.probabilities(before, targets).clip(max=1)
    return np.select([targets == START, targets == UNKNOWN], [0, engine.unknown_prob], probabilities)


def _backoffs(engine: NgramEngine, contexts: Ints, longer: Ints) -> Floats:
    """For each context, the weight that gives the tokens never seen after it the probability that is left."""
    hashes = hash_ngrams(contexts)
    by_hash = hashes.argsort()
    owners = by_hash[find(hashes[by_hash], hash_ngrams(longer[:, :-1]))]
    left, left_in_shorter = (
        1 - np.bincount(owners, _probabilities(engine, ngrams), len(contexts)) for ngrams in (longer, longer[:, 1:])
    )
    left[left < _ROUNDING] = 0
    return np.where(left_in_shorter < _ROUNDING, 1, left / left_in_shorter.clip(min=_ROUNDING))
