"""GPT-2 against minicons."""

from functools import partial
from pathlib import Path

import pppl
from scripts.benchmarks.peer import Minicons
from scripts.measuring import arguments, machine, seconds, sentences

GPT2 = "openai-community/gpt2"


def gpt2(data: Path) -> None:
    texts, ours, peer = sentences(data, "en", "report", 256), pppl.load(GPT2), Minicons(GPT2, masked=False)
    peer.tune(texts[:64], sizes=(1, 2, 4, 8, 16, 32))
    tokens = sum(score.length for score in ours.score_many(texts))
    our_time, peers = seconds(lambda: list(ours.score_many(texts))), seconds(partial(peer.score, texts))
    print(f"gpt2: {tokens / our_time:,.0f} tokens/s, {peers / our_time:.1f}x minicons at batch {peer.batch_size}")


def main() -> None:
    data = arguments(__doc__).parse_args().data
    print(machine())
    gpt2(data)


if __name__ == "__main__":
    main()
