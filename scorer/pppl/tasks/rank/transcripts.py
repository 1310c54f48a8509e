"""Putting a recogniser's hypotheses in the form that a model has learnt.

Recognisers write in one case, without punctuation, and with markers such as `<unk>` and `[NOISE]`. All of a group's
candidates are rewritten alike, so that their scores can still be compared.
"""

from collections.abc import Callable, Sequence

import regex

from pppl.model import Model
from pppl.query import Query
from pppl.scorer import Scorer
from pppl.tasks.rank.groups import Group, without_markers
from pppl.text.characters import MARKER, TAG, VISIBLE, with_full_stop
from pppl.text.tokens import Tokenizer
from pppl.text.whole_tokens import SpacedWordTokenizer, WholeTokenizer

Recase = Callable[[str], str]

_PUNCTUATION = regex.compile(r"[.,!?;:](?!\S)|[。，！？；：]")
_SENTENCE_START = regex.compile(r"""(?<=(?:^|[.!?]["”)]? )["“(]?)\p{Ll}""")
_PRONOUN_I = regex.compile(r"(?<![\w'’.-])i(?![\w-]|\.\w)")


def is_transcript(texts: Sequence[str]) -> bool:
    """Whether the texts are in capitals, or have neither capitals nor punctuation."""
    words = MARKER.sub("", "\n".join(texts))
    return words.isupper() or (words == words.lower() and not _PUNCTUATION.search(words))


def spoken_texts(group: Group) -> list[str]:
    """Each candidate without its markers of noise and silence. It is empty if nothing was said."""
    texts = [without_markers(candidate.text) for candidate in group.candidates]
    if is_transcript(texts):
        texts = [" ".join(text.split()) for text in texts]
    return [text if VISIBLE.search(text) else "" for text in texts]


def queries_for(scorer: Scorer, group: Group) -> list[Query]:
    """What the scorer's model reads of each candidate."""
    if scorer.options.as_written or scorer.family.rewards:  # A reward model has learnt from candidates as written.
        return [Query(candidate.text, context=group.context) for candidate in group.candidates]
    recase: Recase
    tokenizer = scorer.model.tokenizer if isinstance(scorer.model, Model) else None
    if isinstance(tokenizer, SpacedWordTokenizer):
        # A recogniser's own n-gram model knows its markers, and scores the end of a text itself.
        texts, context = [" ".join(TAG.sub(" ", each.text).split()) for each in group.candidates], group.context
        if is_transcript(texts):
            recase = _best_known(tokenizer, texts, [str, _lower_case, _upper_case, _sentence_case])
            texts, context = list(map(recase, texts)), recase(context)
        return [Query(text, context=context) for text in texts]

    texts, context, recase = spoken_texts(group), without_markers(group.context), _sentence_case
    if isinstance(tokenizer, WholeTokenizer):
        recase = _best_known(tokenizer, texts, [_sentence_case, str, _lower_case, _upper_case])
    if _in_capitals([context]) and _in_capitals(texts):
        context = _closed(recase(context), tokenizer)
    # After a context, words in lower case may be the rest of its sentence.
    if _in_capitals(texts) or (is_transcript(texts) and not context):
        texts = list(map(recase, texts))
    return [Query(_closed(text, tokenizer), context=context) for text in texts]


def _in_capitals(texts: Sequence[str]) -> bool:
    return MARKER.sub("", "\n".join(texts)).isupper()


def _around_markers(recase: Recase, text: str) -> str:
    return "".join(part if index % 2 else recase(part) for index, part in enumerate(MARKER.split(text)))


def _lower_case(text: str) -> str:
    return _around_markers(str.lower, text)


def _upper_case(text: str) -> str:
    return _around_markers(str.upper, text)


def _sentence_case(text: str) -> str:
    return _SENTENCE_START.sub(lambda letter: letter[0].title(), _PRONOUN_I.sub("I", _lower_case(text)))


def _count_unknown(tokenizer: Tokenizer, text: str) -> int:
    return tokenizer.encode(text).ids.count(tokenizer.unknown_id)


def _best_known(tokenizer: Tokenizer, texts: Sequence[str], choices: Sequence[Recase]) -> Recase:
    """The first of the cases in which the model knows most of the words."""
    words = " ".join(dict.fromkeys(" ".join(texts).split()))
    return min(choices, key=lambda recase: _count_unknown(tokenizer, recase(words)))


def _closed(text: str, tokenizer: Tokenizer | None) -> str:
    """With a final stop, unless the model was trained on text that has none."""
    plain = MARKER.sub("a", text).rstrip()
    stop = with_full_stop(plain).removeprefix(plain)
    return text.rstrip() + ("" if isinstance(tokenizer, WholeTokenizer) and _count_unknown(tokenizer, stop) else stop)
