"""Fits the shipped fluency heads with `pppl train fluency`, on `fluency_text/` and on openly licensed data."""

import json
import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pypinyin import lazy_pinyin

from pppl.cli.main import main as pppl
from pppl.models.fluency import HEADS
from pppl.tasks.check.hanzi import is_simplified
from pppl.text.characters import HAN, is_chinese
from pppl.text.sentences import sentence_spans
from scripts.measuring import arguments, sentences

WRITTEN = Path(__file__).with_name("fluency_text")
MINIMAL_PAIRS = {"en": "blimp.jsonl", "zh": "sling.jsonl"}
SOUND_SHARE = {"en": "0.85", "zh": "0.95"}  # Chosen so that each passes as much of what people accept.
FROM_MANUALS = 150
PLURALS = {"is": "are", "was": "were", "has": "have", "does": "do", "isn't": "aren't", "doesn't": "don't"}
OTHER_NUMBER = PLURALS | {plural: singular for singular, plural in PLURALS.items()}
MARKUP = re.compile(r"[`\[\]*_<{|]")


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def from_manuals(data: Path, language: str) -> list[str]:
    found = []
    for page in map(json.loads, lines(data / "manuals.jsonl")):
        for paragraph in page["text"].split("\n\n"):
            if paragraph[:1].isalpha() and is_chinese(paragraph) == (language == "zh"):
                text = paragraph.replace("\n", " " if language == "en" else "")
                found += [text[start:end] for start, end in sentence_spans(text)]
    plain = [text for text in found if text[-1] in ".。" and not MARKUP.search(text)]
    return random.Random(0).sample(plain, FROM_MANUALS)


def with_wrong_agreement(texts: Sequence[str], rng: random.Random) -> Iterator[list[str]]:
    for text in texts:
        words = text.split(" ")
        if places := [at for at, word in enumerate(words) if word in OTHER_NUMBER]:
            at = rng.choice(places)
            yield [text, " ".join([*words[:at], OTHER_NUMBER[words[at]], *words[at + 1 :]])]


def with_homophones(texts: Sequence[str], rng: random.Random) -> Iterator[list[str]]:
    """The typos of someone who types by sound."""
    by_sound = defaultdict(list)
    for character in sorted(set(filter(is_simplified, HAN.findall("".join(texts))))):
        by_sound[lazy_pinyin(character)[0]].append(character)
    for text in texts:
        if places := [found.start() for found in HAN.finditer(text)]:
            at = rng.choice(places)
            if others := [each for each in by_sound[lazy_pinyin(text[at])[0]] if each != text[at]]:
                yield [text, text[:at] + rng.choice(others) + text[at + 1 :]]


def write(path: Path, records: Iterable[dict[str, str]]) -> str:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def fit(data: Path, language: str, folder: Path) -> None:
    written = WRITTEN / language
    pairs = [line.split("\t") for line in lines(written / "pairs.tsv")]
    # The English treebank has many addresses and signatures, which have no final stop.
    treebank = [text for text in sentences(data, language) if text[-1] in ".?!。？！" and len(text) > 15]
    # Only the written pairs that are in the corpus can be held out, to calibrate on.
    corpus = [*lines(written / "sound.txt"), *(good for good, _ in pairs), *treebank, *from_manuals(data, language)]
    minimal = map(json.loads, lines(data / MINIMAL_PAIRS[language])[::3])
    pairs += [[pair["sentence_good"], pair["sentence_bad"]] for pair in minimal]
    # `train fluency` knows no language, so it seldom makes these common faults.
    add_faults = with_wrong_agreement if language == "en" else with_homophones
    pairs += add_faults(lines(written / "sound.txt") + [good for good, _ in pairs[:600]], random.Random(0))
    files = [
        write(folder / "corpus.jsonl", ({"text": text} for text in corpus)),
        "--pairs",
        write(folder / "pairs.jsonl", ({"good": good, "bad": bad} for good, bad in pairs)),
        "--not-prose",
        write(folder / "other.jsonl", ({"text": text} for text in lines(written / "not-prose.txt"))),
    ]
    flags = ["-m", language, "--sound-share", SOUND_SHARE[language], "-o", str(HEADS / language), "--overwrite"]
    pppl(["train", "fluency", *files, *flags])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("language", choices=list(MINIMAL_PAIRS))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        fit(given.data, given.language, Path(folder))


if __name__ == "__main__":
    main()
