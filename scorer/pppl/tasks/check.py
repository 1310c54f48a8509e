"""Likely typos in texts of any length, with corrections."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib import import_module
from itertools import chain
from typing import Any, cast

import regex

from pppl.distribution import Vocabulary
from pppl.errors import Option, PpplError, TextError
from pppl.planners.passages import check_many, check_text
from pppl.query import Query
from pppl.score import writable
from pppl.scorer import Scorer
from pppl.tables.table import in_batches
from pppl.tasks.base import Task
from pppl.tasks.typos.findings import SURE, Checked, Finding, Suggestion
from pppl.tasks.typos.proofreading import Proof, proofread
from pppl.tasks.typos.ranking import SCREENING_PASSES, Ranker
from pppl.tasks.typos.segments import Segment, segments
from pppl.tasks.typos.slips import Rules
from pppl.tasks.typos.weights import RankerWeights, fitted_weights
from pppl.text.language import Language, language_of
from pppl.types import Span

__all__ = ["SURE", "Checked", "Checking", "Finding", "Prose", "Suggestion", "check"]

DOCUMENT_REACH = 50_000  # Characters on each side in which a recurring form is looked for.
_TEXTS_AT_ONCE = _SEGMENTS_AT_ONCE = 8
_ROWS_FOR_EACH_SCREENED = 3.0
_NAMES: dict[Language, str] = {"zh": "Chinese", "en": "English"}
_SAMPLES: dict[Language, str] = {"zh": "中文", "en": "English"}
_WORDS: dict[Language, str] = {"zh": r"\p{Han}+", "en": r"[A-Za-z]{2,}"}
_WORKING_VOCABULARY: dict[Language, int] = {"zh": 2000, "en": 5000}
_NOT_PROSE = regex.compile(
    r"(?<![!-~])(?=[!-~]*?(?:://|www\.|[\w.][@=]\w))[!-~]+"  # An address.
    r"|`[^`\n]{1,200}`|\{\{[^{}\n]{1,200}\}\}|\{%[^{}\n]{1,200}%\}|</?[A-Za-z][^<>\n]{0,200}>"  # Code, templates, tags.
)


@dataclass(frozen=True)
class Prose:
    """A text that comes from a document."""

    text: str
    code: tuple[Span, ...] = ()
    """What is only context, and is left alone."""
    document: str = field(default="", repr=False)
    """The prose around it, itself included."""


@dataclass(frozen=True)
class Checking(Task[str | Query | Prose, Checked]):
    ignore: Sequence[str] = ()
    """Words and names to leave alone, in any case."""
    weights: Mapping[Language, RankerWeights] = field(default_factory=fitted_weights, repr=False)

    def __post_init__(self) -> None:
        self.scorer.family.require_distributions(self.scorer.name)
        if self.scorer.options.masking != "token" or self.scorer.options.segmented:
            refused = Option("masking"), " and ", Option("segmented")
            raise PpplError("check chooses its own masking and words. Leave out ", *refused, ".")
        if isinstance(self.ignore, str) or not all(isinstance(entry, str) for entry in self.ignore):
            raise PpplError(Option("ignore"), " must be a list of words and names.")
        # Rounding hardly moves a finding, so the fastest precision is the default.
        scorer = self.scorer.using(fast="fast" not in self.scorer.family.refused_options, sentences=False)
        object.__setattr__(self, "scorers", (scorer,))

    def work(self, item: str | Query | Prose) -> float:
        """The rows of screening, times what probes, confirmations and later rounds add on measured text."""
        passes = {"passes": self.scorer.options.passes or SCREENING_PASSES} if self.scorer.family.maskable else {}
        return _ROWS_FOR_EACH_SCREENED * self.scorer.using(**passes).work(_text_of(item))

    def run(self, items: Iterable[str | Query | Prose]) -> Iterator[Checked]:
        for some in in_batches(items, _TEXTS_AT_ONCE):
            results = [Checked(_text_of(item)) for item in some]
            parts = chain.from_iterable(map(self._parts, some, results))
            for batch in in_batches(parts, _SEGMENTS_AT_ONCE):
                self._proofread([(segment, proof) for _, segment, proof in batch])
                for result, segment, proof in batch:
                    result.error = result.error or proof.error
                    shifted = (
                        f._replace(start=f.start + segment.start, end=f.end + segment.start) for f in proof.findings
                    )
                    result.findings += sorted(shifted, key=lambda finding: finding.edit)
            yield from results

    def _parts(self, item: str | Query | Prose, result: Checked) -> Iterator[tuple[Checked, Segment, Proof]]:
        text, prose = result.text, item if isinstance(item, Prose) else Prose(result.text)
        try:
            check_text(text)
        except TextError as error:
            result.text, result.error = writable(text), str(error)
            return
        left_alone = _merged(
            [*prose.code, *(found.span() for found in _NOT_PROSE.finditer(text)), *self._ignored(text)]
        )
        starts, ends = [start for start, _ in left_alone], [end for _, end in left_alone]
        for segment in segments(text):
            start, end = segment[:2]
            near = left_alone[bisect_right(ends, start) : bisect_left(starts, end)]
            protected = [(max(first, start) - start, min(last, end) - start) for first, last in near]
            if not segment.is_whole:  # The model takes its edges for a sentence's.
                protected += [(0, 0), (end - start, end - start)]
            document = prose.document or text[max(0, start - DOCUMENT_REACH) : end + DOCUMENT_REACH]
            yield result, segment, Proof(text[start:end], protected, document, getattr(item, "context", ""))

    @cached_property
    def _ignore_pattern(self) -> regex.Pattern[str]:
        entries = {" ".join(entry.split()).replace("’", "'") for entry in self.ignore} - {""}
        # Only Latin words have edges, and so `Ann` does not protect `Annother`.
        edge = r"(?:(?<!\p{Latin})|(?!\p{Latin}))"
        return regex.compile(rf"{edge}\L<entries>{edge}", regex.IGNORECASE, entries=entries)

    def _ignored(self, text: str) -> Iterator[Span]:
        if any(map(str.strip, self.ignore)):
            plain = regex.sub(r"\s", " ", text).replace("’", "'")
            yield from (found.span() for found in self._ignore_pattern.finditer(plain, overlapped=True))

    def _proofread(self, parts: Iterable[tuple[Segment, Proof]]) -> None:
        readable: dict[Language, list[Proof]] = defaultdict(list)
        for segment, proof in parts:
            if regex.search(r"\p{L}{2}|\p{Han}", prose := _without(proof.written, proof.protected)):
                proof.error = self._refusal(prose, segment.language)
                readable[segment.language] += [] if proof.error else [proof]
        for language, proofs in readable.items():
            proofread(proofs, self.ranker(language), self.weights[language])

    def ranker(self, language: Language) -> Ranker:
        # The rules are imported late, since their dictionaries are slow to load.
        rules = cast(Rules, import_module(f"pppl.tasks.typos.{_NAMES[language].lower()}"))
        return Ranker(self.scorer.for_group([_SAMPLES[language]]), rules)

    def _refusal(self, prose: str, language: Language) -> str | None:
        """Why this cannot be checked, if it cannot."""
        try:
            language_of(prose)
        except TextError:
            return "The text is neither Chinese nor English, whose typos check knows."
        ranker = self.ranker(language)
        if language not in _languages(ranker.scorer.model.for_text(prose).vocabulary):
            return f"{ranker.scorer.name} knows too little {_NAMES[language]} to check it. Use a model that does."
        return None


def check(scorer: Scorer, texts: Iterable[str], *, ignore: Iterable[str] = (), **options: Any) -> Iterator[Checked]:
    """Lazy and in order. `ignore` lists words and names to leave alone."""
    check_many(texts)
    return Checking((scorer.using(**options),), ignore if isinstance(ignore, str) else tuple(ignore)).run(texts)


def _text_of(item: str | Query | Prose) -> str:
    return item.text if isinstance(item, Prose) else Query.of(item).text


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(merged.pop()[1], end)
        merged.append((start, end))
    return merged


def _without(text: str, spans: Iterable[Span]) -> str:
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


@lru_cache(maxsize=8)
def _languages(vocabulary: Vocabulary) -> set[Language]:
    """Those of which a model has a working vocabulary or, as a small model may, about as many words as of the other."""
    counts = {
        name: sum(map(bool, map(regex.compile(word).fullmatch, vocabulary.words))) for name, word in _WORDS.items()
    }
    enough = max(1, max(counts.values()) / 2)
    return {name for name, count in counts.items() if count >= min(_WORKING_VOCABULARY[name], enough)}
