"""`--fast` against minicons, on sentences that it was not tuned on. Without DATA, on random weights."""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import torch
import transformers

import pppl
from pppl.loading import ALIASES
from scripts.benchmarks.peer import Peer
from scripts.evaluations.fast import errors, perplexities
from scripts.measuring import PPPL, arguments, interleaved, machine, run_measured, seconds, sentences

TIMED = {"en": 60, "zh": 14}
COMPARED = {"en": 300, "zh": 120}


def speed(label: str, model: str | Path, texts: list[str], device: str, sizes: tuple[int, ...]) -> None:
    scorer, peer = pppl.load(model, device=device, check_head=False), Peer(ALIASES.get(str(model), str(model)), device)
    peer.tune(texts[: 2 * max(sizes)], sizes)
    print(scorer.score(texts[0], fast=True).signature)
    contenders = {
        "peer": partial(peer.score, texts),
        "exact": partial(perplexities, scorer, texts),
        "fast": partial(perplexities, scorer, texts, fast=True),
    }
    times = interleaved(contenders, rounds=1)
    tokens = sum(score.length for score in scorer.score_many(texts, passes=1))
    ratios = ", ".join(f"{name} {times['peer'] / times[name]:.1f}x" for name in ("exact", "fast"))
    print(f"{label}: {ratios} minicons (batch {peer.batch_size}); fast {tokens / times['fast']:,.0f} tokens/s")


def error(data: Path, language: str) -> None:
    texts, scorer = sentences(data, language, "report", COMPARED[language]), pppl.load(language)
    exact = perplexities(scorer, texts)
    with_7_bit_weights = mock.patch("pppl.engines.hardware.largest_int8_weight", return_value=63)
    for label, options in {"--fast here": {}, "--fast with AVX2's int8": {"precision": "int8"}}.items():
        with with_7_bit_weights:
            median, worst, correlation = errors(perplexities(scorer, texts, fast=True, **options), exact)
        print(f"{language}, {len(texts)} sentences, {label}: {median:.1%}, {worst:.1%}, Spearman {correlation:.4f}")


def long_texts(data: Path, folder: Path) -> None:
    scorer, whole = pppl.load("en"), " ".join(sentences(data, "en", "report", 500))
    tokens = scorer.score(whole, passes=1, precision="half").tokens
    texts = {count: whole[: tokens[count - 1].end] for count in (250, 500, 5000)}
    times = {count: seconds(partial(scorer.score, text, fast=True)) for count, text in texts.items()}
    for count in 500, 5000:
        (folder / "long.txt").write_text(texts[count], "utf-8")
        peak = run_measured([*PPPL, "score", folder / "long.txt", "--fast"])[1]
        print(f"{count} tokens: {times[count]:.1f} s, {times[count] / times[500]:.1f}x that of 500; peak {peak:.2f} GB")
    peers = seconds(partial(Peer(ALIASES["en"]).score, [texts[250]]))
    print(f"250 tokens: {times[250]:.2f} s, {peers / times[250]:.0f}x minicons")


def random_weights(folder: Path, device: str) -> None:
    """BERT-base's shape, and texts with the lengths of real sentences. Needs no network and no data."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{number}" for number in range(30517))]
    transformers.BertForMaskedLM(transformers.BertConfig()).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    lengths = torch.empty(2000 if device == "cuda" else 8).log_normal_(3, 0.6).clamp(3, 120).int().tolist()
    texts = [" ".join(words[index] for index in torch.randint(5, len(words), [length])) for length in lengths]
    speed(f"random weights on {device}", folder, texts, device, (1, 4, 16, 64) if device == "cuda" else (1, 2))


def main() -> None:
    parser = arguments(__doc__, data_is_optional=True)
    parser.add_argument("--only", nargs="+", default=["speed", "error", "long"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    given = parser.parse_args()
    print(torch.cuda.get_device_name() if given.device == "cuda" else machine())
    with tempfile.TemporaryDirectory() as folder:
        if given.data is None:
            random_weights(Path(folder), given.device)
            return
        for language, count in TIMED.items():
            if "speed" in given.only:
                # minicons is fastest at one sentence a call, as the engine benchmark finds.
                speed(language, language, sentences(given.data, language, "report", count), given.device, (1,))
            if "error" in given.only:
                error(given.data, language)
        if "long" in given.only:
            long_texts(given.data, Path(folder))


if __name__ == "__main__":
    main()
