"""Every family on the same held-out sentences. Trains the trainable ones first. Writes results/families.md."""

import math
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pppl
from pppl import Score
from pppl.scoring.model import ModelScorer
from pppl.training.ngram import train_ngram
from pppl.training.options import Destination, NgramOptions
from scripts.evaluations.pairs import run_pairs
from scripts.measuring import PPPL, RESULTS, arguments, machine, markdown, sentences

HELD_OUT = {"zh": 30, "en": 100}
TRAINED = {
    "word bigram": "ngram",
    "character trigram": "ngram --unit char --order 3",
    "character MLP": "char",
    "static embedding model": "embedding",
    "dynamic embedding model": "embedding --embeddings dynamic",
}
ADAPTED = {"adapted BERT": "adapt"}
PRETRAINED = {"zh": [], "en": ["openai-community/gpt2", "google-t5/t5-small"]}


def trained(corpus: Path, name: str, how: str) -> Path:
    folder = corpus.with_name(f"{corpus.stem} {name}")
    if not folder.exists():
        started = time.perf_counter()
        subprocess.run([*PPPL, "train", *how.split(), corpus, "-o", folder], check=True)
        print(f"Trained {folder.name} in {time.perf_counter() - started:.0f} s")
    return folder


def pooled(logprobs: Sequence[float], count: int | None = None) -> float:
    return math.exp(-sum(logprobs) / (count or len(logprobs)))


def row(name: str, scorer: pppl.Scorer, texts: list[str], **options: Any) -> list[str]:
    scorer.score(texts[0], **options)
    started = time.perf_counter()
    scores: list[Score] = list(scorer.score_many(texts, **options))
    elapsed, logprobs = time.perf_counter() - started, [score.logprob for score in scores]
    tokens, characters = sum(score.length for score in scores), sum(map(len, texts))
    words = sum(word.end > word.start for score in scores for word in score.words or ())
    cells = [
        name,
        "pseudo" if scorer.pseudo else "true",
        f"{pooled(logprobs, tokens):,.2f}",
        f"{pooled(logprobs, words):,.1f}" if words else "",
        f"{math.log2(pooled(logprobs, characters)):.2f}",
        f"{sum(score.unknown for score in scores) / tokens:.1%}",
        f"{characters / elapsed:,.0f}",
    ]
    print(cells, flush=True)
    return cells


def against_trigram(static: pppl.Scorer, training: list[str], held_out: list[str], folder: Path) -> str:
    """Both predict BERT's tokens. A trigram has no estimate for a token that it never saw, so those are left out."""
    assert isinstance(static, ModelScorer)
    seen, unseen = (
        [" ".join(f"t{token}" for token in static.tokenizer.encode(text).ids) for text in part]
        for part in (training, held_out)
    )
    train_ngram(seen, folder, NgramOptions(order=3), Destination(overwrite=True))
    scored = zip(static.score_many(held_out), pppl.load(folder).score_many(unseen), strict=True)
    pairs = [
        (a.logprob, b.logprob)
        for ours, theirs in scored
        for a, b in zip(ours.tokens, theirs.tokens, strict=True)
        if not b.unknown
    ]
    ours, theirs = zip(*pairs, strict=True)
    return (
        f"On the {len(pairs):,} held-out tokens that both know, the static embedding model has a\n"
        f"perplexity of {pooled(ours):.0f}, "
        f"and a Kneser-Ney trigram over the same tokens {pooled(theirs):.0f}."
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("models", type=Path, help="folder that keeps the trained models between runs")
    parser.add_argument("--without", nargs="+", default=[], choices=TRAINED | ADAPTED, help="models to leave out")
    given = parser.parse_args()
    given.models.mkdir(exist_ok=True)
    page = f"# Model families\n\n{machine()}. Only bits per character compare across rows of one kind.\n"
    for language, count in HELD_OUT.items():
        held_out = sentences(given.data, language, "report", count)
        training = [text for text in sentences(given.data, language) if text not in held_out]
        (corpus := given.models / f"{language}.txt").write_text("\n".join(training), "utf-8")
        recipes = TRAINED | (ADAPTED if language == "zh" else {})
        own = {
            name: pppl.load(trained(corpus, name, how)) for name, how in recipes.items() if name not in given.without
        }
        rows = [
            row(name, scorer, held_out, **{"masking": "word"} if scorer.maskable else {})
            for name, scorer in own.items()
        ]
        bert = pppl.load(language)
        rows += [row("BERT, word masking", bert, held_out, masking="word"), row("BERT", bert, held_out)]
        rows += [
            row("BERT, fast", bert, held_out, fast=True),
            *(row(m, pppl.load(m), held_out) for m in PRETRAINED[language]),
        ]
        header = ["model", "kind", "perplexity", "per word", "bits per character", "unknown", "characters/s"]
        page += f"\n## {language}: trained on {len(training):,} sentences, measured on {count} others\n\n"
        page += markdown(header, rows) + "\n"
        page += against_trigram(own["static embedding model"], training, held_out, given.models / "trigram") + "\n"
        for name in ADAPTED.keys() & own.keys():
            accuracy = run_pairs(given.data / "sling.jsonl", [own[name].name, "--precision=half"])[0]["accuracy"]
            page += (
                f"\nThe {name} is shown under word masking. On SLING (token masking, half) it gets {accuracy:.1%}.\n"
            )
    (RESULTS / "families.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
