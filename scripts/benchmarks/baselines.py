"""N-grams against nltk.lm, their training at scale, and GPT-2 against minicons."""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from nltk.lm import KneserNeyInterpolated
from nltk.util import everygrams, ngrams

import pppl
from pppl.text.whole_tokens import Splitter
from pppl.training.ngram import train_ngram
from pppl.training.options import Destination, NgramOptions
from scripts.benchmarks.peer import Minicons
from scripts.measuring import PPPL, arguments, interleaved, machine, run_measured, seconds, sentences

GPT2 = "openai-community/gpt2"


def padded_words(text: str) -> list[str]:
    return ["<s>", "<s>", *Splitter("word", True).pieces(text.lower()), "</s>"]


def zipf_corpus(tokens: int) -> list[str]:
    """Independent draws, so it has more different n-grams than real text of its size."""
    drawn = np.random.default_rng(0).zipf(1.15, (tokens // 20, 20)) % 200_000
    return [" ".join(f"w{word}" for word in row) for row in drawn.tolist()]


def train_peer(corpus: list[str]) -> KneserNeyInterpolated:
    model, texts = KneserNeyInterpolated(3, discount=0.75), list(map(padded_words, corpus))
    # `<s>` is only ever context.
    model.fit(
        ((gram for gram in everygrams(text, max_len=3) if gram[-1] != "<s>") for text in texts),
        (w for t in texts for w in t),
    )
    return model


def against_nltk(data: Path, folder: Path) -> None:
    corpus, train = (
        sentences(data, "en", "tune"),
        partial(
            train_ngram, output=folder / "m", options=NgramOptions(order=3), destination=Destination(overwrite=True)
        ),
    )
    train(corpus)
    ours, peer = pppl.load(folder / "m"), train_peer(corpus)
    held_out = sentences(data, "en", "report")
    known = [score.text for score in ours.score_many(held_out) if not score.unknown]
    grams = [gram for text in known for gram in ngrams(padded_words(text), 3)]
    our_ppl = math.exp(-sum(score.logprob for score in ours.score_many(known)) / len(grams))
    print(f"Perplexity of {len(known)} held-out sentences: {our_ppl:.3f}, nltk {peer.perplexity(grams):.3f}")
    times = interleaved({"pppl": lambda: list(ours.score_many(known)), "nltk": partial(peer.perplexity, grams)}, 3)
    print(f"Scoring: {len(grams) / times['pppl']:,.0f} tokens/s, {times['nltk'] / times['pppl']:.0f}x nltk")
    for name, texts in {"1,000 sentences": corpus, "a million tokens": zipf_corpus(1_000_000)}.items():
        times = interleaved({"pppl": partial(train, texts), "nltk": partial(train_peer, texts)}, 1)
        print(f"Training on {name}: {times['pppl']:.2f} s, {times['nltk'] / times['pppl']:.1f}x nltk")


def at_scale(folder: Path) -> None:
    for tokens in 1_000_000, 10_000_000:
        (folder / "corpus.txt").write_text("\n".join(zipf_corpus(tokens)))
        elapsed, peak = run_measured(
            [*PPPL, "train", "ngram", folder / "corpus.txt", "-o", folder / str(tokens), "--order", "3"]
        )
        print(f"pppl train ngram on {tokens:,} tokens: {elapsed:.1f} s, peak {peak:.2f} GB")


def gpt2(data: Path) -> None:
    texts, ours, peer = sentences(data, "en", "report", 256), pppl.load(GPT2), Minicons(GPT2, masked=False)
    peer.tune(texts[:64], sizes=(1, 2, 4, 8, 16, 32))
    tokens = sum(score.length for score in ours.score_many(texts))
    our_time, peers = seconds(lambda: list(ours.score_many(texts))), seconds(partial(peer.score, texts))
    print(f"gpt2: {tokens / our_time:,.0f} tokens/s, {peers / our_time:.1f}x minicons at batch {peer.batch_size}")


def main() -> None:
    data = arguments(__doc__).parse_args().data
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        against_nltk(data, Path(folder))
        at_scale(Path(folder))
    gpt2(data)


if __name__ == "__main__":
    main()
