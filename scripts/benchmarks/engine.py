"""Exact scoring against minicons: throughput, share of the multiply limit, cold start and memory."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import pppl
from pppl.engines.kernels import Linear, PackedLinear
from pppl.loading import ALIASES, find_checkpoint
from scripts.benchmarks.peer import Minicons
from scripts.measuring import PPPL, arguments, interleaved, machine, markdown, run_measured, sentences

SAMPLE = {"en": 60, "zh": 14}
BARE_ROWS, BARE_REPEATS = 1024, 40


def useful_flops(name: str, texts: list[str]) -> float:
    """The multiplies that an exact score cannot do without."""
    checkpoint = find_checkpoint(name)
    config, tokenizer = checkpoint.config, checkpoint.tokenizer(None)
    width, inner, layers = config["hidden_size"], config["intermediate_size"], config["num_hidden_layers"]
    projections, rest = 3 * width**2, width**2 + 2 * width * inner
    total = 0
    for text in texts:
        copies = len(tokenizer.encode(text).ids)
        length = copies + 2
        each_row = (layers - 1) * (projections + rest + 2 * length * width) - projections
        each_copy = projections + rest + width**2 + width * config["vocab_size"]
        total += copies * (length * each_row + each_copy) + (length + copies) * projections
    return 2 * total


def bare_multiply(kernel: type[Linear]) -> Callable[[], None]:
    """BERT-base's feed-forward shapes, with the weights in cache and nothing else to do."""
    up, down = (
        kernel(torch.randn(3072, 768), torch.zeros(3072)),
        kernel(torch.randn(768, 3072), torch.zeros(768)),
    )
    rows = torch.randn(BARE_ROWS, 768)

    def multiply() -> None:
        for _ in range(BARE_REPEATS):
            down(up(rows))

    return multiply


def throughput(data: Path, language: str, rounds: int) -> list[str]:
    texts = sentences(data, language, "report", SAMPLE[language])
    scorer, peer = pppl.load(language), Minicons(ALIASES[language])
    peer.tune(texts[: len(texts) // 4])
    bare = {kernel.__name__: bare_multiply(kernel) for kernel in (Linear, PackedLinear)}
    times = interleaved(
        {"pppl": lambda: list(scorer.score_many(texts)), "peer": partial(peer.score, texts), **bare}, rounds
    )
    limit = BARE_REPEATS * 4 * BARE_ROWS * 768 * 3072 / min(times[name] for name in bare)
    useful = useful_flops(language, texts) / times["pppl"]
    tokens = sum(score.length for score in scorer.score_many(texts, passes=1))
    return [
        f"{language}, {len(texts)} sentences",
        f"{tokens / times['pppl']:.0f}",
        f"{tokens / times['peer']:.0f} (batch {peer.batch_size})",
        f"{times['peer'] / times['pppl']:.2f}x",
        f"{useful / 1e9:.0f} of {limit / 1e9:.0f} ({useful / limit:.0%})",
    ]


def cold_start(rounds: int) -> None:
    text = "今天天气很好。"
    commands = {
        "pppl": [*PPPL, "score", "--text", text],
        "peer": [sys.executable, "-m", "scripts.benchmarks.peer", ALIASES["zh"], text],
    }
    times = interleaved({name: partial(run_measured, line) for name, line in commands.items()}, rounds)
    print(f"Cold start: pppl {times['pppl']:.2f} s, minicons {times['peer']:.2f} s")


def memory(path: Path, model: str) -> None:
    elapsed, peak = run_measured([*PPPL, "score", path, "-m", model])
    print(f"{path.name}: {elapsed:.0f} s, peak {peak:.2f} GB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["throughput", "cold", "long", "many"])
    given = parser.parse_args()
    print(machine())
    if "throughput" in given.only:
        header = ["text", "pppl tokens/s", "minicons tokens/s", "speed-up", "useful GFLOPS of bare"]
        print(markdown(header, [throughput(given.data, language, given.rounds) for language in SAMPLE]))
    if "cold" in given.only:
        cold_start(given.rounds)
    if "long" in given.only:
        with tempfile.TemporaryDirectory() as folder:
            (long := Path(folder, "510 characters.txt")).write_text("".join(sentences(given.data, "zh"))[:510], "utf-8")
            memory(long, "zh")
    if "many" in given.only:
        memory(given.data / "sentences.en.txt", "en")


if __name__ == "__main__":
    main()
