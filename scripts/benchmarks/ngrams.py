"""N-grams against KenLM on one real model, and loading and training at scale."""

import sys
import tempfile
from pathlib import Path

import kenlm
import numpy as np

import pppl
from pppl.text.whole_tokens import Splitter
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions
from scripts.measuring import PPPL, arguments, interleaved, run_measured

_SCORED_WORDS = 3_000_000
_TRAINING_TOKENS = 8_000_000  # They hold over ten million n-grams.


def zipf_corpus(tokens: int) -> str:
    """Independent draws, so it has more different n-grams than real text of its size."""
    drawn = np.random.default_rng(0).zipf(1.15, (tokens // 20, 20)) % 200_000
    return "\n".join(" ".join(f"w{word}" for word in row) for row in drawn.tolist())


def against_kenlm(data: Path, folder: Path) -> None:
    corpus, held_out = ((data / name).read_text("utf-8").splitlines() for name in ("corpus.en.txt", "sentences.en.txt"))
    for name in "trigram", "trigram.arpa":
        train_ngram(corpus, folder / name, NgramOptions(order=3))
    # A sentence returns only after more tokens than pppl remembers, so each is scored anew.
    texts = list(dict.fromkeys(" ".join(Splitter("word", True).pieces(text.lower())) for text in corpus + held_out))
    words = sum(len(text.split()) for text in texts)
    ours, peer = pppl.load(folder / "trigram.arpa"), kenlm.Model(str(folder / "trigram.arpa"))
    furthest = max(
        abs(token.logprob - logprob * np.log(10))
        for score in ours.score_many(texts)
        for token, (logprob, _, _) in zip(score.tokens, peer.full_scores(score.text), strict=True)
    )
    print(f"{words:,} words, {words / len(texts):.1f} a line. A token differs from KenLM's by {furthest:.1g} at most.")
    contenders = {
        "kenlm's score": lambda: list(map(peer.score, texts)),
        "kenlm's full_scores": lambda: [list(peer.full_scores(text)) for text in texts],
        "pppl's logprob": lambda: [score.logprob for score in ours.score_many(texts)],
        "pppl's tokens": lambda: [list(score.tokens) for score in ours.score_many(texts)],
    }
    for name, elapsed in interleaved(contenders, 3).items():
        print(f"{name}: {words / elapsed:,.0f} words/s")
    copies = _SCORED_WORDS // words
    (folder / "in.txt").write_text("".join(f"{text}\n" for text in texts) * copies, "utf-8")
    for name in "trigram.arpa", "trigram":
        command = [
            *PPPL,
            "score",
            f"{folder}/in.txt",
            "-m",
            f"{folder}/{name}",
            "--no-tokens",
            "-o",
            f"{folder}/o.jsonl",
        ]
        elapsed, peak = run_measured(command)
        print(f"pppl score --no-tokens -m {name}, file to file: {copies * words / elapsed:,.0f} words/s, {peak:.2f} GB")


def at_scale(folder: Path) -> None:
    (folder / "corpus.txt").write_text(zipf_corpus(_TRAINING_TOKENS))
    model = folder / "large.arpa"
    train = [*PPPL, "train", "ngram", f"{folder}/corpus.txt", "--order", "3", "-o"]
    print("Training a large trigram: {:.1f} s, {:.2f} GB".format(*run_measured([*train, folder / "large"])))
    print("The same as an ARPA file: {:.1f} s, {:.2f} GB".format(*run_measured([*train, model])))
    with model.open() as file:
        ngrams = sum(int(line.partition("=")[2]) for line in file.read(200).splitlines() if line.startswith("ngram"))
    for name, code in {"pppl": "import pppl; pppl.load", "kenlm": "import kenlm; kenlm.Model"}.items():
        elapsed, peak = run_measured([sys.executable, "-c", f"{code}({str(model)!r})"])
        print(f"{name} loads {ngrams:,} n-grams in {elapsed:.1f} s, {peak:.2f} GB")


def main() -> None:
    data = arguments(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        against_kenlm(data, Path(folder))
        at_scale(Path(folder))


if __name__ == "__main__":
    main()
