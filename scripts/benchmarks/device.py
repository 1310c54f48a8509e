"""Checks a GPU's scores against the CPU's, and prints its speed. Exits with 1 if they differ.

The models have the shapes of BERT-base and GPT-2 and random weights, so it needs no network and no data.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

import pppl
from pppl.cli.main import reporting_errors
from pppl.engines import hardware
from pppl.engines.stock.engine import quiet_transformers
from pppl.options import DeviceOptions
from scripts.measuring import machine

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{number}" for number in range(30517))]
MOST_ERROR = {"fp32": 1e-4, "half": 0.05}
"""In nats a token, on average."""
COMPARED = 8
CANDIDATES = 8


class Case(NamedTuple):
    name: str
    queries: Sequence[pppl.Query]
    precision: str = "fp32"
    fast: bool = False


def sentences(count: int) -> list[str]:
    """With the lengths of real ones."""
    rng, words = random.Random(0), WORDS[5:]
    lengths = [min(120, max(3, int(rng.lognormvariate(2.7, 0.6)))) for _ in range(count)]
    return [" ".join(rng.choices(words, k=length)) for length in lengths]


def cases(kind: str, count: int) -> Iterator[Case]:
    texts = sentences(count)
    plain = [pppl.Query(text) for text in texts]
    yield Case("exact", plain)
    yield Case("--fast", plain, "half", fast=True)
    yield Case("words", [pppl.Query(text, word_ends=(len(text),)) for text in texts])
    if kind == "GPT-2":
        alike = [pppl.Query(f"{texts[index // CANDIDATES]} w{index}") for index in range(count)]
        yield Case("shared beginnings", alike)


@quiet_transformers()
def save_random(kind: str, folder: Path, layers: int) -> None:
    torch.manual_seed(0)
    if kind == "BERT":
        transformers.BertForMaskedLM(transformers.BertConfig(num_hidden_layers=layers)).save_pretrained(folder)
    else:
        config = transformers.GPT2Config(n_layer=layers, bos_token_id=2, eos_token_id=3)
        transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)


def numbers(scores: Sequence[pppl.Score]) -> Any:
    return np.array([(token.logprob, token.entropy or 0) for score in scores for token in score.tokens])


def agrees(kind: str, case: Case, on_device: pppl.Scorer, on_cpu: pppl.Scorer) -> bool:
    scorer = on_device.using(fast=case.fast, precision=case.precision)
    list(scorer.score_many(case.queries[: len(case.queries) // 10 + 1]))  # Builds the engine, and warms it up.
    start = time.perf_counter()
    scores = list(scorer.score_many(case.queries))
    speed = sum(score.length for score in scores) / (time.perf_counter() - start)
    sample = slice(None, None, max(1, len(scores) // COMPARED))
    expected = list(on_cpu.score_many(case.queries[sample], fast=case.fast, precision="fp32"))
    error = np.abs(numbers(scores[sample]) - numbers(expected)).mean(0).max()
    is_close = bool(error <= MOST_ERROR[case.precision])
    verdict = "agrees with" if is_close else "DIFFERS from"
    print(f"{kind}, {case.name}: {speed:,.0f} tokens/s; {verdict} the CPU ({error:.1e} nats a token)", flush=True)
    return is_close


def main(words: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:1, mps and so on")
    parser.add_argument("--sentences", type=int, default=4000, help="how many to time")
    parser.add_argument("--layers", type=int, default=12)
    given = parser.parse_args(words)
    device = hardware.open_device(DeviceOptions(device=given.device))
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device, "beside", machine())
    verdicts = []
    for kind in "BERT", "GPT-2":
        with tempfile.TemporaryDirectory() as folder:
            save_random(kind, Path(folder), given.layers)
            on_device, on_cpu = (pppl.load(folder, device=name, check_head=False) for name in (given.device, "cpu"))
            verdicts += [agrees(kind, case, on_device, on_cpu) for case in cases(kind, given.sentences)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    with reporting_errors():
        sys.exit(main())
