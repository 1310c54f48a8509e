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
from pppl.tasks.typos.lexicon import (
    are_regional_twins,
    commonness,
    confused_with,
    is_attested,
    is_listed,
    lemma,
    spelled_alike,
)
from pppl.tasks.typos.slips import (
    LIKELY_ENOUGH,
    Features,
    Probe,
    ScreenedText,
    Slip,
    Unit,
    likeliest,
    likelihood_features,
    logprob_in_place,
    logprob_of,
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
_SUBJECT = regex.compile(r"(?i)\b(?:(?<singular>he|she|it)|I|you|we|they) ", regex.REVERSE)
_REPEATED_LETTER = regex.compile(r"(.)\1+")
_DRAWN_OUT = regex.compile(r"(.)\1\1+")
_VOWEL = regex.compile("[aeiouy]")
_CANDIDATES = 50
_CANDIDATE_MARGIN = -2.0  # Screening is rough, so a word is proposed even if it seems this much less likely.
_COMMON = 6.0  # The commonness of a word that is met a few times in a million.
_RAREST_LOGPROB = -18.4  # Of a word whose commonness is 0.
_ODD_PARTS = -3.5  # Below this log-probability, two words are probed as the parts of one.


def _plain(word: str) -> str:
    return word.lower().replace("’", "'")


def _commonness(word: str) -> float:
    return commonness(_plain(word))


def propose(screened: ScreenedText) -> Iterator[Slip | Probe]:
    units = screened.units(found.span() for found in _WORD.finditer(screened.text))
    for unit in units:
        if unit.text[1:] not in (unit.text[1:].lower(), unit.text.upper()[1:]):  # camelCase is a name, or code.
            continue
        is_word = is_listed(written := _plain(unit.text))
        mend = partial(_other_words if is_word else _respellings, screened, unit)
        if len(unit.tokens) == 1:
            yield from mend(unit.tokens) if unit.logprob < LIKELY_ENOUGH or not is_word else ()
        elif not is_word or confused_with(written) or _commoner_neighbours(written):
            yield Probe((unit.start, unit.end), True, mend)
    arrangement = Arrangement(screened, " ", _is_filler, _commonness, lambda _: {})
    yield from arrangement.propose(units)
    for first, second in pairwise(units):
        apart = [_plain(first.text), _plain(second.text)]
        is_odd = first.logprob + second.logprob < _ODD_PARTS or not all(map(is_listed, apart))
        if arrangement.adjoin(first, second) and is_odd and second.text.islower():
            # A doubled letter is often single in a compound: `already`, `careful`.
            for meant in dict.fromkeys(map("".join, product(*map(_with_single_ending, (first.text, second.text))))):
                if is_listed(_plain(meant)):
                    yield Probe((first.start, second.end), True, partial(_joined, first, second, meant))


def _with_single_ending(word: str) -> list[str]:
    return [word, word[:-1]] if word[-2:] == 2 * word[-1] else [word]


def _is_filler(word: str) -> bool:
    return word.islower() and is_listed(word)


def _commoner_neighbours(word: str) -> list[str]:
    near = () if "'" in word else spelled_alike(word, 1)
    return [other for other in near if commonness(other) > commonness(word) + 2 and is_listed(other)]


def _is_near(written: str, meant: str) -> bool:
    edits = OSA.distance(written, meant)
    return edits == 1 or (edits == 2 and (metaphone(written) == metaphone(meant) or sorted(written) == sorted(meant)))


def _other_words(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Slip]:
    """For a word that exists, but may be the wrong one."""
    written, place, capitals = _plain(unit.text), blank[0], _capitals(screened, unit)
    if capitals["capital inside"] and not unit.text.isupper():  # It is a name.
        return
    candidates = set(confused_with(written))
    if "'" not in written:
        likely = (meant.lower() for meant, _ in likeliest(place, _CANDIDATES, unit.logprob))
        candidates |= {m for m in likely if is_listed(m) and (_is_near(written, m) or lemma(written) == lemma(m))}
        candidates.update(_commoner_neighbours(written) if len(unit.tokens) > 1 else ())
    for meant in sorted(candidates - {written}):
        # A contraction is several tokens, of which the first is in the distribution.
        logprob = logprob_of(meant.partition("'")[0], place)
        if are_regional_twins(written, meant) or (logprob is not None and logprob < unit.logprob + _CANDIDATE_MARGIN):
            continue
        is_form = lemma(written) == lemma(meant) and "'" not in written + meant
        features = {
            **(likelihood_features(logprob, unit.logprob) if logprob is not None else {"meant is several tokens": 1}),
            "likelihood, unmasked": logprob_in_place(meant.partition("'")[0], unit.unmasked[0]),
            "commonness, written": commonness(written),
            "commonness": commonness(meant),
            "typical likelihood": screened.typical_logprob,
        }
        if "'" in written + meant:
            features["no contraction"] = "'" not in meant
        elif meant in confused_with(written):
            features["known confusion"] = 1
        elif is_form:
            features |= {
                "other form": 1,
                "agrees with its subject": _mends_agreement(screened.text, unit, meant),
                "ending left out": meant.startswith(written),
                "final s": written.removesuffix("s").removesuffix("e") == meant.removesuffix("s").removesuffix("e"),
            }
        else:
            features |= _differences(written, meant)
        edit = Edit(unit.start, unit.end, _in_style(meant, unit.text, screened.text))
        yield Slip(edit, "form" if is_form else "spelling", "contraction" if "'" in meant else "word", features)


def _respellings(screened: ScreenedText, unit: Unit, blank: Sequence[TokenScore]) -> Iterator[Slip]:
    """For letters that are not in the spelling list, but may be a name or a term."""
    written, place, state = _plain(unit.text), blank[0], _state(screened, unit)
    candidates = {word for word in _shortened(written) if is_listed(word)}
    candidates.update(filter(is_listed, spelled_alike(_DRAWN_OUT.sub(r"\1\1", written), 1 + (len(written) > 4))))
    if written.endswith("s") and commonness(written[:-1]) > 1.5 * _COMMON:
        candidates.add(f"{written[:-1]}'s")
    # The spelling list lacks a few words that the model knows well, such as `etc`.
    likely = (meant.lower() for meant, _ in likeliest(place, _CANDIDATES) if len(meant) > 2 and meant.isalpha())
    candidates |= {meant for meant in likely if _is_near(written, meant) or _is_subsequence(written, meant)}
    candidates -= {written}
    if state["attested"] and any(are_regional_twins(written, meant) for meant in candidates):
        return
    edits = {meant: OSA.distance(written, meant) for meant in sorted(candidates)}
    # A word of several tokens is in no distribution, so its frequency stands in.
    likelihoods = {meant: logprob_of(meant, place) or commonness(meant) + _RAREST_LOGPROB for meant in edits}
    for meant in edits:
        as_near = [likelihoods[other] for other in edits if edits[other] <= edits[meant]]
        features = {
            **state,
            **_differences(written, meant),
            "commonness": commonness(meant),
            "likelihood": likelihoods[meant],
            "meant is several tokens": logprob_of(meant, place) is None,
            "words as near": math.log(len(as_near)),
            "behind the likeliest as near": likelihoods[meant] - max(as_near),
        }
        # `dont` is attested, but only as a misspelling.
        if meant.replace("'", "") == written and commonness(meant) > commonness(written):
            features |= {"attested": 0, "apostrophe left out": 1}
        edit = Edit(unit.start, unit.end, _in_style(meant, unit.text, screened.text))
        yield Slip(edit, "spelling", "non-word", features)
    if not state["attested"]:
        yield from _split(unit, state)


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


def _capitals(screened: ScreenedText, unit: Unit) -> Features:
    text = screened.text
    if not unit.text[0].isupper():
        return {"capital inside": False}
    words = regex.findall(r"\p{Latin}{4,}", text)
    in_title = screened.is_fragment and len(words) > 1 and all(word[0].isupper() for word in words)
    starts_sentence = in_title or bool(_SENTENCE_START.search(text, 0, unit.start))
    return {"capital at the start": starts_sentence, "capital inside": not starts_sentence}


def _state(screened: ScreenedText, unit: Unit) -> Features:
    """What speaks for or against an unlisted word as it is written."""
    written = _plain(unit.text)
    return {
        **_capitals(screened, unit),
        "attested": is_attested(written),
        "written": max(unit.logprob, -30),
        "commonness, written": commonness(written),
        "on the web": commonness(written) > 0,
        "typical likelihood": screened.typical_logprob,
    }


def _differences(written: str, meant: str) -> Features:
    edits = (
        OSA.distance(_DRAWN_OUT.sub(r"\1", written), meant)
        if _DRAWN_OUT.search(written)
        else OSA.distance(written, meant)
    )
    return {
        "edits": min(edits, 3),
        "length": math.log(len(written)),
        "same sound": metaphone(written) == metaphone(meant),
        "doubled letter": _REPEATED_LETTER.sub(r"\1", written) == _REPEATED_LETTER.sub(r"\1", meant),
        "same consonants": _VOWEL.sub("", written) == _VOWEL.sub("", meant),
        "same letters": sorted(written) == sorted(meant),
        "letters left out": _is_subsequence(written, meant),
        "other first letter": written[0] != meant[0],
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
        rarer, commoner = sorted(map(_commonness, parts))
        if rarer > _COMMON and all(is_listed(_plain(part)) for part in parts):
            meant = " ".join("I" if part == "i" else part for part in parts)
            features = {**state, "commonness": rarer, "commonness, other": commoner}
            yield Slip(Edit(unit.start, unit.end, meant), "spacing", "split", features)


def _joined(first: Unit, second: Unit, meant: str, blank: Sequence[TokenScore]) -> Iterator[Slip]:
    written = first.logprob + second.logprob
    logprob = logprob_of(meant, blank[0])
    features = {"several tokens": 1.0} if logprob is None else likelihood_features(logprob, written)
    features["a part is no word"] = not (is_listed(_plain(first.text)) and is_listed(_plain(second.text)))
    yield Slip(Edit(first.start, second.end, meant), "spacing", "joined", features)


def recurring_forms(text: str, slip: Slip) -> Iterator[str]:
    """Any real word may recur, and so may a common misspelling, so those do not count."""
    written, has = text[slip.edit.start : slip.edit.end], slip.features.get
    is_habit = has("on the web") and (has("edits") == 1 or has("same sound"))
    if slip.group in ("non-word", "split") and (written[0].isupper() or not is_habit):
        yield written
