"""`--fast`'s error on sentences that it was not tuned on, and its cost on long texts.

Without DATA, its speed against minicons on random weights, which suits a GPU machine with no network.
"""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import torch
import transformers

import pppl
from pppl.engines import hardware
from scripts.benchmarks.peer import Minicons
from scripts.benchmarks.peers import GPT2, SMOL
from scripts.evaluations.fast import errors, perplexities
from scripts.measuring import PPPL, arguments, interleaved, machine, run_measured, seconds, sentences

COMPARED = {"en": ("en", 300), "zh": ("zh", 80), GPT2: ("en", 300), SMOL: ("en", 200)}


def error(data: Path, model: str) -> None:
    language, count = COMPARED[model]
    texts = sentences(data, language, "report", count)
    exact = perplexities(pppl.load(model), texts)

    def report(scorer: pppl.Scorer) -> None:
        median, worst, correlation = errors(perplexities(scorer, texts), exact)
        print(f"{scorer.signature}: {median:.1%}, {worst:.1%}, Spearman {correlation:.4f}", flush=True)

    report(scorer := pppl.load(model, fast=True))
    if scorer.options.precision != "int8":
        report(pppl.load(model, fast=True, precision="int8"))
    elif hardware.int8_weight_bits() == 8:
        with mock.patch.object(hardware, "int8_weight_bits", return_value=7):  # As a CPU with only AVX2 has them.
            report(pppl.load(model, fast=True))


def long_texts(data: Path, folder: Path) -> None:
    scorer, whole = pppl.load("en", fast=True), " ".join(sentences(data, "en", "report", 500))
    tokens = scorer.score(whole, passes=1).tokens
    texts = {count: whole[: tokens[count - 1].end] for count in (500, 5000)}
    times = {count: seconds(partial(scorer.score, text)) for count, text in texts.items()}
    for count in texts:
        (folder / "long.txt").write_text(texts[count], "utf-8")
        peak = run_measured([*PPPL, "score", folder / "long.txt", "--fast"])[1]
        print(f"{count} tokens: {times[count]:.1f} s, {times[count] / times[500]:.1f}x that of 500; peak {peak:.2f} GB")


def random_weights(folder: Path, device: str) -> None:
    """BERT-base's shape, and texts with the lengths of real sentences. Needs no network and no data."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{number}" for number in range(30517))]
    transformers.BertForMaskedLM(transformers.BertConfig()).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    lengths = torch.empty(2000 if device == "cuda" else 8).log_normal_(3, 0.6).clamp(3, 120).int().tolist()
    texts = [" ".join(words[index] for index in torch.randint(5, len(words), [length])) for length in lengths]
    scorer, peer = pppl.load(folder, device=device, check_head=False), Minicons(str(folder), device)
    peer.tune(texts[:128], (1, 4, 16, 64) if device == "cuda" else (1, 2))
    print(scorer.score(texts[0], fast=True).signature)
    ours = {"exact": partial(perplexities, scorer, texts), "fast": partial(perplexities, scorer, texts, fast=True)}
    times = interleaved({"peer": partial(peer.score, texts), **ours}, rounds=1)
    for name in ours:
        print(f"{name}: {sum(lengths) / times[name]:,.0f} tokens/s, {times['peer'] / times[name]:.1f}x minicons")


def main() -> None:
    parser = arguments(__doc__, data_is_optional=True)
    parser.add_argument("--only", nargs="+", default=[*COMPARED, "long"])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    given = parser.parse_args()
    print(torch.cuda.get_device_name() if given.device == "cuda" else machine())
    with tempfile.TemporaryDirectory() as folder:
        if given.data is None:
            random_weights(Path(folder), given.device)
            return
        for model in COMPARED:
            if model in given.only:
                error(given.data, model)
        if "long" in given.only:
            long_texts(given.data, Path(folder))


if __name__ == "__main__":
    main()
