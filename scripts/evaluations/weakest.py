"""How often `weakest` points at a real typo, beside the least likely token. It prints results/weakest.md's table."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pppl
from pppl.types import Span
from scripts.measuring import arguments

Typos = tuple[str, dict[Span, str]]
"""A text, and the correction of each wrong span."""
_MOST_TEXTS = 100


def english(path: Path) -> Iterator[Typos]:
    for record in map(json.loads, path.read_text("utf-8").splitlines()):
        found = ((re.search(rf"(?<!\w){re.escape(old)}(?!\w)", record["text"]), new) for old, new in record["typos"])
        if typos := {match.span(): new for match, new in found if match}:
            yield record["text"], typos


def chinese(path: Path) -> Iterator[Typos]:
    for written, meant, *_ in (line.split("\t") for line in path.read_text("utf-8").splitlines()):
        if len(written) == len(meant) < 45 and written != meant:
            yield written, {(at, at + 1): new for at, new in enumerate(meant) if new != written[at]}


def main() -> None:
    data, scorer = arguments(__doc__).parse_args().data, pppl.load(fast=True)
    sets = {
        "English web text": english(data / "typos.en.jsonl"),
        "Native Chinese": chinese(data / "typos.native.zh.tsv"),
        "Learners' Chinese": chinese(data / "typos.zh.tsv"),
    }
    print("| typos | texts | least likely token | `weakest` | of those, `expected` is the correction |")
    print("|---|---|---|---|---|")
    for name, all_texts in sets.items():
        texts = list(all_texts)[1::2]  # The constants were chosen on the other half.
        texts = texts[:: max(1, len(texts) // _MOST_TEXTS)][:_MOST_TEXTS]
        plain = pointed = corrected = 0
        for (_, typos), score in zip(texts, scorer.score_many(text for text, _ in texts), strict=True):
            least, word = min(score.tokens, key=lambda token: token.logprob, default=None), score.weakest
            plain += any(least and start < least.end and least.start < end for start, end in typos)
            meant = [
                new.lower() for (start, end), new in typos.items() if word and start < word.end and word.start < end
            ]
            pointed += bool(meant)
            corrected += (score.expected or "").lower() in meant
        shares = plain / len(texts), pointed / len(texts), corrected / pointed
        print(f"| {name} | {len(texts)} |", *(f"{share:.0%} |" for share in shares))


if __name__ == "__main__":
    main()
