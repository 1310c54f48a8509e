"""Each feature through the library, the command and HTTP, and the share of its time that is the model's own.

It runs with `fast`, where everything else weighs most, on text that no speed setting was chosen on. Writes
results/everything.md.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pppl
from pppl.engines.base import Engine, Pass, Reading
from pppl.scorer import Scorer
from scripts.evaluations.rank import groups
from scripts.evaluations.typo_sets import learners_chinese
from scripts.measuring import PPPL, RESULTS, arguments, call, machine, markdown, run_measured, seconds, serving


class Feature(NamedTuple):
    name: str
    library: Callable[[Scorer], object]
    words: list[str | Path]
    body: dict[str, Any] | None


class Stopwatch:
    """A runner that adds up the time spent in engines."""

    elapsed = 0.0

    def __call__(self, engine: Engine, passes: Sequence[Pass]) -> list[Reading]:
        readings: list[Reading] = []
        self.elapsed += seconds(lambda: readings.extend(engine.run(passes)))
        return readings


def inputs(data: Path) -> dict[str, list[str]]:
    english = [f"{str(group.reference).capitalize()}." for group in groups(data, "eval")]
    chinese = [right for _, right in learners_chinese(data, "report")[-100:]]
    mixed = [text for pair in zip(english, chinese, strict=False) for text in pair]
    words = " ".join(english).split()
    many = {f"{count} sentences": mixed[:count] for count in (10, 100)}
    long = {f"{count:,} words": [" ".join(words[:count]) + "."] for count in (100, 1000)}
    return {"1 sentence": english[:1], **many, **long}


def features(texts: list[str], folder: Path) -> Iterator[Feature]:
    pairs, blank = [(text, text[1:]) for text in texts], f"___ {texts[0]}"
    candidates = [{"candidates": list(pair)} for pair in pairs]
    files = {"in.txt": texts, "pairs.tsv": map("\t".join, pairs), "groups.jsonl": map(json.dumps, candidates)}
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines), "utf-8")
    source, kept, body = folder / "in.txt", folder / "kept.txt", {"texts": texts}
    yield Feature("score", lambda s: list(s.score_many(texts, fast=True)), [source], body)
    yield Feature("compare", lambda s: list(pppl.compare([s], texts, fast=True)), [source], body)
    yield Feature("check", lambda s: list(pppl.check(s, texts, fast=True)), [source], body)
    yield Feature(
        "filter",
        lambda s: pppl.filter_file(s, source, kept, best=50, fast=True),
        [source, "-o", kept, "--best=50"],
        None,
    )
    yield Feature(
        "rank", lambda s: list(pppl.rank(s, candidates, fast=True)), [folder / "groups.jsonl"], {"groups": candidates}
    )
    yield Feature("pairs", lambda s: pppl.pairs(s, pairs, fast=True), [folder / "pairs.tsv"], None)
    if len(texts) == 1:
        yield Feature("suggest", lambda s: pppl.suggest(s, blank, fast=True), ["-t", blank], {"text": blank})


def measure(feature: Feature, scorer: Any, address: str) -> list[str]:
    stopwatch = Stopwatch()
    library = seconds(lambda: feature.library(scorer.through(stopwatch)))
    command = seconds(
        lambda: subprocess.run([*PPPL, feature.name, *feature.words, "--fast"], capture_output=True, check=True)
    )

    def post() -> None:
        assert call(f"{address}/v1/{feature.name}", {**(feature.body or {}), "fast": True})[0] == 200

    http = f"{seconds(post):.2f}" if feature.body else ""
    return [f"{library:.2f}", f"{stopwatch.elapsed / library:.0%}", f"{command:.1f}", http]


def main() -> None:
    sizes, scorer = inputs(arguments(__doc__).parse_args().data), pppl.load()
    rows = []
    with tempfile.TemporaryDirectory() as folder, serving([*PPPL, "serve", "--port"]) as address:
        for feature in features(["Warm up.", "我们因该热身。"], Path(folder)):
            if feature.name in ("compare", "check"):
                measure(feature, scorer, address)
        for size, texts in sizes.items():
            for each in features(texts, Path(folder)):
                rows.append([each.name, size, *measure(each, scorer, address)])
                print(*rows[-1], flush=True)
    gpt2 = pppl.load("openai-community/gpt2")
    for tokens in 20, 200:
        library = seconds(partial(pppl.generate, gpt2, "Once", temperature=0, max_tokens=tokens))
        words = ["generate", "-t", "Once", "--temperature=0", f"--max-tokens={tokens}"]
        rows.append(
            ["generate", f"{tokens} tokens", f"{library:.2f}", "", f"{run_measured([*PPPL, *words])[0]:.1f}", ""]
        )
    header = ["feature", "input", "library (s)", "in the engine", "command (s)", "HTTP (s)"]
    (RESULTS / "everything.md").write_text(
        f"# Each feature through each interface\n\n{machine()}. One run each, with `fast`.\n"
        "The library and the service have their models loaded; the command starts from nothing.\n"
        "Sentences alternate between English and Chinese.\n\n" + markdown(header, sorted(rows, key=lambda row: row[0])),
        "utf-8",
    )


if __name__ == "__main__":
    main()
