"""English slips: a word that is spelled or sounds nearly like the right one, or has the wrong form or spaces."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, product

import regex
from jellyfish import metaphone
from rapidfuzz.distance import OSA, LCSseq

from pppl.options import Masking
from pppl.score import TokenScore
from pppl.tasks.typos.arrangement import Arrangement
from pppl.tasks.typos.lexicon import are_regional_twins, commonness, is_attested, is_listed, lemma, spelled_alike
from pppl.tasks.typos.slips import (
    LIKELY_ENOUGH,
    Features,
    Probe,
    ScreenedText,
    Slip,
    Unit,
    likeliest,
    likelihood_features,
    logprob_of,
    surprise,
    total,
)
from pppl.text.edits import Edit

masking: Masking = "word"

# A word or a part of a hyphenated one, but no part of a path, a number, an option or an identifier.
_WORD = regex.compile(
    r"(?<![[\w'’@/\\#$&]--\p{Han}]|[\w/]\.|(?:^|[\s-])-|\s\.)[A-Za-z]{1,30}(?:['’][A-Za-z]{1,2})?"
    r"(?![[\w@/\\(]--\p{Han}]|[.'’][A-Za-z\d])|(?<=(?:^|\s)['’])[A-Za-z]{1,30}(?=[\s,!?]|\.\s|['’]\W)",
    regex.V1,
)
_SENTENCE_START = regex.compile(r"(?:^|[.!?:\n])[\s\"'“‘(]*\Z", regex.REVERSE)
_NAME_FOLLOWS = regex.compile(r" \p{Lu}\p{Ll}")
_NAME_PRECEDES = regex.compile(r"\w \p{Lu}\p{Ll}+\.? ", regex.REVERSE)
_SUBJECT = regex.compile(r"(?i)\b(?:(?<singular>he|she|it)|I|you|we|they) ", regex.REVERSE)
_REPEATED_LETTER = regex.compile(r"(.)\1+")
_DRAWN_OUT = regex.compile(r"(.)\1\1+")
_VOWEL = regex.compile("[aeiouy]")
_AFFIXED = regex.compile(r"(?:un|re|pre|non|de|sub|multi|mis)?(\w{3,}?)(?:e?s|e?d|ing|ly|ers?|ness|less|able|ish)?")
# These are several tokens, so no distribution holds them.
_CONTRACTIONS = {
    "its": "it's",
    "your": "you're",
    "their": "they're",
    "there": "they're",
    "whose": "who's",
    "were": "we're",
    "lets": "let's",
}
_CANDIDATES = 50
_COMMON = 4.0  # The commonness of a word that is met a few times in a million.
# Below these log-probabilities, a probe looks at two parts of what may be one word, at a long word, and at a pair.
_ODD_PARTS, _ODD_WORD, _ODD_PAIR = -3.5, -7.0, -10.0


def _plain(word: str) -> str:
    return word.lower().replace("’", "'")


def _is_word(word: str) -> bool:
    return is_listed(word.removesuffix("'s")) and (len(word) > 2 or commonness(word) > _COMMON)


def propose(screened: ScreenedText) -> Iterator[Slip | Probe]:
    units = screened.units(found.span() for found in _WORD.finditer(screened.text))
    for unit in units:
        if unit.text[1:] not in (unit.text[1:].lower(), unit.text.upper()[1:]):  # camelCase is a name, or code.
            continue
        if len(unit.tokens) == 1:
            if unit.logprob < LIKELY_ENOUGH or not _is_word(_plain(unit.text)):
                yield from _other_words(screened, unit, unit.tokens)
        elif _may_be_misspelt(unit):
            yield Probe((unit.start, unit.end), True, partial(_other_words, screened, unit))
    arrangement = Arrangement(screened, " ", _ODD_PAIR, _is_filler, partial(_lexical_features, screened))
    yield from arrangement.propose(units)
    for first, second in pairwise(units):
        apart = [_plain(first.text), _plain(second.text)]
        is_odd = first.logprob + second.logprob < _ODD_PARTS or not all(map(_is_word, apart))
        if arrangement.adjoin(first, second) and is_odd and second.text.islower() and _is_word("".join(apart)):
            yield Probe((first.start, second.end), True, partial(_joined, first, second))


def _is_filler(word: str) -> bool:
    return word.islower() and word != "i" and _is_word(word)


def _may_be_misspelt(unit: Unit) -> bool:
    written = _plain(unit.text)
    if written in _CONTRACTIONS.values():
        return True
    return not _is_word(written) or ("'" not in written and unit.logprob < _ODD_WORD)


def _candidates(written: str, place: TokenScore, is_one_token: bool) -> set[str]:
    found = {meant for pair in _CONTRACTIONS.items() if written in pair for meant in pair}
    if _is_word(written) and "'" in written:
        return found
    for meant, _ in likeliest(place, _CANDIDATES):
        meant = meant.lower()
        is_shorthand = not _is_word(written) or len(written) < 3
        # The spelling list lacks a few words that the model knows well, such as `etc`.
        if (_is_word(meant) or (not _is_word(written) and len(meant) > 2 and meant.isalpha())) and (
            OSA.distance(written, meant)
            <= 1 + (metaphone(written) == metaphone(meant) or sorted(written) == sorted(meant))
            or lemma(written) == lemma(meant)
            or (is_shorthand and _is_subsequence(written, meant))
        ):
            found.add(meant)
    if not _is_word(written):
        found.update(word for word in _shortened(written) if len(word) > 1 and is_listed(word))
        if written.endswith("s") and commonness(written[:-1]) > 2 * _COMMON:
            found.add(f"{written[:-1]}'s")
        found.update(filter(_is_word, spelled_alike(_DRAWN_OUT.sub(r"\1\1", written), 1 + (len(written) > 4))))
    elif not is_one_token:
        found.update(filter(_is_word, spelled_alike(written, 1)))
    return found


def _is_past(form: str) -> bool:
    return form in ("was", "were") or (form != lemma(form) and not form.endswith(("s", "ing", "n", "am", "are")))


def _mends_agreement(text: str, verb: Unit, meant: str) -> bool:
    if not (subject := _SUBJECT.match(text, 0, verb.start)) or _is_past(meant) or _is_past(_plain(verb.text)):
        return False
    return bool(subject["singular"]) == meant.endswith("s") != verb.text.endswith("s")


def _is_subsequence(short: str, long: str) -> bool:
    return LCSseq.similarity(short, long) == len(short)


def _shortened(written: str) -> Iterator[str]:
    """`sooo` as `so` and `soo`."""
    parts = _DRAWN_OUT.split(written, maxsplit=4)
    return map("".join, product(*[[part, part * 2] if index % 2 else [part] for index, part in enumerate(parts)]))


def _other_words(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Slip]:
    written, place, is_one_token = _plain(unit.text), blank[0], len(unit.tokens) == 1
    state = _state(screened, unit)
    is_word = _is_word(written)
    if is_word and state["capital inside"] and not unit.text.isupper():  # It is a name.
        return
    candidates = _candidates(written, place, is_one_token) - {written}
    twins = {meant for meant in candidates if are_regional_twins(written, meant)}
    if twins and not is_word and is_attested(written):
        return
    distances = [OSA.distance(written, meant) for meant in candidates]
    for meant in sorted(candidates - twins if is_word else candidates):
        cased = _in_style(meant, unit.text, screened.text)
        logprob = logprob_of(cased, place)
        features: dict[str, float] = {**state, **_differences(written, meant)}
        if not is_word:
            as_near = sum(distance <= OSA.distance(written, meant) for distance in distances)
            features |= {"words as near": math.log(as_near), "nearest, and long": as_near == 1 and len(written) > 6}
            features["other ending"] = (
                state["known stem"] and len(written) > 6 and written[:-4] == meant[: len(written) - 4]
            )
        if logprob is None:
            features |= {"several tokens": 1, "written": unit.logprob}
        elif is_word and logprob < unit.logprob:
            continue
        else:
            features |= likelihood_features(logprob, unit.logprob)
        if is_one_token and (unmasked := logprob_of(cased, unit.unmasked[0])) is not None:
            features |= {"one token for another": 1, "likelihood, unmasked": unmasked}
        is_form = is_word and lemma(written) == lemma(meant)
        # Either tense is often right, and one sentence seldom shows which was meant.
        features |= {"other form": is_form, "other tense": is_form and _is_past(written) != _is_past(meant)}
        features["agrees with its subject"] = is_form and _mends_agreement(screened.text, unit, meant)
        group = "word" if is_word else "non-word"
        if not is_word and meant.replace("'", "") == written:  # `dont` is attested, but only as a misspelling.
            features |= {"attested": 0, "known stem": 0, "apostrophe left out": 1}
        yield Slip(Edit(unit.start, unit.end, cased), "form" if is_form else "spelling", group, features)
    if not is_word and not state["attested"]:
        yield from _split(unit, state)


def _state(screened: ScreenedText, unit: Unit) -> Features:
    """What speaks for or against the word as it is written."""
    text, written = screened.text, _plain(unit.text)
    words = regex.findall(r"\p{Latin}{4,}", text)
    in_title = screened.is_fragment and len(words) > 1 and all(word[0].isupper() for word in words)
    starts_sentence = in_title or bool(_SENTENCE_START.search(text, 0, unit.start))
    beside_name = bool(_NAME_FOLLOWS.match(text, unit.end) or _NAME_PRECEDES.match(text, 0, unit.start))
    stem = affixed[1] if (affixed := _AFFIXED.fullmatch(written)) else written
    return {
        "capital at the start": unit.text.istitle() and starts_sentence,
        "capital inside": unit.text[0].isupper() and not starts_sentence,
        "all capitals": unit.text.isupper(),
        "beside a capital": unit.text[0].isupper() and not in_title and beside_name,
        "hyphenated": "-" in text[unit.start - 1 : unit.start] + text[unit.end : unit.end + 1],
        "attested": not _is_word(written) and is_attested(written),
        "known stem": not _is_word(written) and stem != written and (is_listed(stem) or is_listed(f"{stem}e")),
        "one token": len(unit.tokens) == 1,
        "length": math.log(len(written)),
        "commonness, written": commonness(written),
        "written, unmasked": surprise(total(unit.unmasked)),
    }


def _differences(written: str, meant: str) -> Features:
    edits = (
        OSA.distance(_DRAWN_OUT.sub(r"\1", written), meant)
        if _DRAWN_OUT.search(written)
        else OSA.distance(written, meant)
    )
    return {
        "edits": min(edits, 3),
        "one edit at most": edits <= 1,
        "same sound": metaphone(written) == metaphone(meant),
        "doubled letter": _REPEATED_LETTER.sub(r"\1", written) == _REPEATED_LETTER.sub(r"\1", meant),
        "drawn out": bool(_DRAWN_OUT.search(written)) and meant in _shortened(written),
        "same consonants": _VOWEL.sub("", written) == _VOWEL.sub("", meant),
        "same letters": sorted(written) == sorted(meant),
        "letters left out": _is_subsequence(written, meant),
        "other first letter": written[0] != meant[0],
        "apostrophe": ("'" in written) != ("'" in meant),
        "final s": written.removesuffix("s").removesuffix("e") == meant.removesuffix("s").removesuffix("e"),
        "commonness": commonness(meant),
    }


def _in_style(meant: str, written: str, text: str) -> str:
    """With the writer's capitals, and the writer's kind of apostrophe."""
    meant = regex.sub(r"^i\b", "I", meant).replace("'", "’" if "’" in text and "'" not in text else "'")
    if len(written) > 1 and written.isupper():
        return meant.upper()
    return meant[0].upper() + meant[1:] if written[0].isupper() and written != "I" else meant


def _split(unit: Unit, state: Features) -> Iterator[Slip]:
    for cut in range(1, len(unit.text)):
        parts = unit.text[:cut], unit.text[cut:]
        rarer, commoner = sorted(commonness(_plain(part)) for part in parts)
        if rarer > _COMMON and all(len(part) > 1 or part in "aAiI" for part in parts):
            meant = " ".join("I" if part == "i" else part for part in parts)
            features = {name: state[name] for name in ("capital inside", "known stem", "one token", "length")}
            features |= {"commonness": rarer, "commonness, other": commoner, "written": unit.logprob}
            yield Slip(Edit(unit.start, unit.end, meant), "spacing", "split", features)


def _joined(first: Unit, second: Unit, blank: Sequence[TokenScore]) -> Iterator[Slip]:
    meant, written = first.text + second.text, first.logprob + second.logprob
    logprob = logprob_of(meant, blank[0])
    features = {"several tokens": 1.0} if logprob is None else likelihood_features(logprob, written)
    features["a part is no word"] = not (_is_word(_plain(first.text)) and _is_word(_plain(second.text)))
    yield Slip(Edit(first.start, second.end, meant), "spacing", "joined", features)


def _lexical_features(screened: ScreenedText, edit: Edit) -> Features:
    """A short, common word is left out or added more often than a rare one. A heading has a grammar of its own."""
    words = _plain(edit.replacement or screened.text[edit.start : edit.end]).split()
    return {"commonness": min(map(commonness, words)), "fragment": screened.is_fragment}


def recurring_forms(text: str, slip: Slip) -> Iterator[str]:
    """Any real word may recur, so only the others count."""
    if slip.group in ("non-word", "split"):
        yield text[slip.edit.start : slip.edit.end]
