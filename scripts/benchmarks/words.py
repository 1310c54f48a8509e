"""`pppl.words` with GPT-2 against minicons' corrected scores, on a whole story and on tables of short items."""

import csv
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pppl
from scripts.measuring import arguments, interleaved, machine, markdown, sentences

GPT2 = "openai-community/gpt2"
WINDOW = 1023  # The most that minicons can score, since it shows the model the last token too.
_LONGEST_ITEM = 15


def stories(data: Path) -> list[list[dict[str, str]]]:
    """The rows of each story."""
    with (data / "stories.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [[row for row in rows if row["item"] == item] for item in dict.fromkeys(row["item"] for row in rows)]


def windows(length: int, size: int = WINDOW) -> Iterator[tuple[int, int, int]]:
    """Where each window begins, where its new tokens begin, and where it ends."""
    left, start = 0, 0
    while start < length:
        yield left, start, (stop := min(length, left + size))
        left, start = stop - size // 2, stop


class CorrectedPeer:
    """minicons with its correction for a word's end. It has no windows, so it is given those of pppl."""

    def __init__(self) -> None:
        from minicons.scorer import IncrementalLMScorer

        self.scorer: Any = IncrementalLMScorer(GPT2, "cpu")

    def story(self, text: str) -> list[float]:
        """Each token's corrected log-probability."""
        tokenizer, scores = self.scorer.tokenizer, []
        ids = tokenizer(text, verbose=False).input_ids
        for left, start, stop in windows(len(ids)):
            window = tokenizer.pad({"input_ids": [[tokenizer.bos_token_id, *ids[left:stop]]]}, return_tensors="pt")
            scores += self.scorer.compute_stats((window, [0]), bow_correction=True)[0][start - left :]
        return scores

    def items(self, texts: Sequence[str], batch_size: int) -> None:
        for start in range(0, len(texts), batch_size):
            self.scorer.token_score(list(texts[start : start + batch_size]), bos_token=True, bow_correction=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[8, 32, 128], help="minicons takes its best")
    given = parser.parse_args()
    scorer, peer, story = pppl.load(GPT2), CorrectedPeer(), stories(given.data)[0]
    pairs = map(json.loads, (given.data / "blimp.jsonl").read_text("utf-8").splitlines()[::10])
    tables = {
        "minimal pairs": [pair[side] for pair in pairs for side in ("sentence_good", "sentence_bad")],
        "unrelated sentences": [
            text for text in sentences(given.data, "en") if 5 <= len(text.split()) <= _LONGEST_ITEM
        ],
    }
    runs: dict[str, dict[str, Callable[[], object]]] = {
        f"a story of {len(story):,} words": {
            "pppl": partial(pppl.words, scorer, story, group_by="item"),
            "minicons": partial(peer.story, " ".join(row["word"] for row in story)),
        }
    }
    for name, texts in tables.items():
        items = texts[: given.items]
        peers = {str(size): partial(peer.items, sorted(items, key=len), size) for size in given.batch_sizes}
        runs[f"{len(items)} items: {name}"] = {"pppl": partial(pppl.words, scorer, items), **peers}
    pppl.words(scorer, ["A first text loads the model."])
    peer.items(["A first text loads the model."], 1)
    rows = []
    for name, contenders in runs.items():
        ours, *theirs = interleaved(contenders, given.rounds).values()
        rows.append([name, f"{ours:.2f}", " / ".join(f"{each:.2f}" for each in theirs), f"{min(theirs) / ours:.1f}x"])
    print(machine(), markdown(["input", "pppl (s)", "minicons (s)", "speed-up"], rows), sep="\n\n")


if __name__ == "__main__":
    main()
