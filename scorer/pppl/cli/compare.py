"""`pppl compare`"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO, Annotated, Any

import numpy as np
import typer

from pppl.cli.feedback import counted, report_failures, say
from pppl.cli.shared import MODEL_HELP, Files, Texts, run_job, sources_of
from pppl.jobs.cluster import RunOptions
from pppl.jobs.entries import located, read_texts
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.shading import notes
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.summary import ppl_of
from pppl.scorer import Scorer
from pppl.tables.options import InputOptions
from pppl.tables.table import OutputTable
from pppl.tasks.compare import Comparing
from pppl.tasks.statistics import ranks, spearman
from pppl.types import Record

_SHOWN_IN_FULL = 20
_MOVERS = 10
_MOST_RANKED = 50_000  # So that memory stays level.


def compare(
    files: Files = None,
    text: Texts = None,
    model: Annotated[list[str] | None, typer.Option("--model", "-m", help=f"{MODEL_HELP} Repeatable.")] = None,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Align subword and word scores, or the scores of several models, word by word."""
    sources = sources_of(files, text, out, reading)
    task = Comparing.of([open_scorer(name, running.loading(load)) for name in model or ["auto"]], options)
    job = Job(task, read_texts(reading), partial(_write, task.scorers), vars(reading))
    outcome = run_job(job, sources, out, running, load)
    if not out.folder and out.chosen != "table":
        for title in outcome.totals[0]["rankings"]:
            say(title)
    return report_failures(outcome.summary)


def _write(sides: Sequence[Scorer], results: Results, stream: IO[bytes]) -> Record:
    view = _View(sides, results)
    result = Result((record for _, record in view.compared), view.flat, view.sheets)
    result.write(results.format, stream, f"pppl compare: {results.name}")
    return {"rankings": [sheet.title for sheet in view.rankings()]}


class _View:
    def __init__(self, sides: Sequence[Scorer], results: Results) -> None:
        self._pseudo = [side.pseudo for side in sides]
        self._one_model = sides[0].model is sides[1].model
        self._names = [side.options.masking if self._one_model else side.name.split("/")[-1] for side in sides]
        self._seen: dict[tuple[str, ...], tuple[list[str], array[float]]] = defaultdict(lambda: ([], array("d")))
        self._place_columns = results.place_columns
        self.compared = self._remembering(results)

    def _remembering(self, results: Results) -> Iterator[tuple[list[Any], Record]]:
        for place, entry, record in results.placed():
            if "error" not in record:
                texts, ppls = self._seen[tuple(score["model"] for score in record["scores"])]
                if len(texts) < _MOST_RANKED:
                    texts.append(record["text"])
                    ppls.extend(map(ppl_of, record["scores"]))
            yield place, located(record, entry)

    def flat(self) -> OutputTable:
        def rows() -> Iterator[list[Any]]:
            for place, record in self.compared:
                for word in record["words"]:
                    yield [*place, word["word"], word["start"], word["end"], *word["logprobs"], None]
                if "error" in record:
                    yield [*place, *[None] * (3 + len(self._names)), record["error"]]

        names = [name if self._names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(self._names, 1)]
        words = {"word": str, "start": int, "end": int, **{f"logprob {name}": float for name in names}}
        return OutputTable.of(self._place_columns | words | {"error": str}, rows())

    def sheets(self) -> Iterator[Sheet]:
        for _, record in islice(self.compared, _SHOWN_IN_FULL):
            yield Sheet([], [], record["text"], record["error"]) if "error" in record else self._words(record)
        if others := sum(1 for _ in self.compared):
            yield Sheet([], [], note=f"Not shown: {counted(others, 'more text')}. JSON, TSV and CSV hold them all.")
        yield from self.rankings()

    def _words(self, record: Record) -> Sheet:
        rows: list[list[object]] = []
        text, scores = record["text"], record["scores"]
        for word in record["words"]:
            first, *others = word["logprobs"]
            ratios = [None if first is None or other is None else first - other for other in others]
            rows.append([word["word"], *word["logprobs"], *ratios])
            if self._one_model:
                pieces = [token for token in scores[0]["tokens"] if word["start"] <= token["start"] < word["end"]]
                rows[-1].append("  ".join(f"{t['token']} {Share(t['prob']).shown}" for t in pieces if len(pieces) > 1))
        ratio_names = [f"{self._names[0]} − {name}" for name in self._names[1:]]
        extra = ["given away", "pieces, each with the others in view"] if self._one_model else ratio_names
        totals = "; ".join(
            f"{name}: {'pseudo-' * pseudo}perplexity {ppl_of(score):,.2f}, "
            f"{math.log2(ppl_of(score)) * score['length'] / max(1, len(text.strip())):.2f} bits a character"
            + "".join(f", {note}" for note in notes(score))
            for name, pseudo, score in zip(self._names, self._pseudo, scores, strict=True)
        )
        return Sheet(["word", *(f"ln P {name}" for name in self._names), *extra], rows, text, totals)

    def rankings(self) -> Iterator[Sheet]:
        for models, (texts, ppls) in self._seen.items():
            first, *others = (ppls[side :: len(models)] for side in range(len(models)))
            for name, other in zip(self._names[1:], others, strict=True):
                if len(texts) > 2 and (correlation := spearman(first, other)) is not None:
                    before, after = ranks(first), ranks(other)
                    movers = np.argsort(-abs(after - before), kind="stable")[:_MOVERS]
                    yield Sheet(
                        [f"rank by {self._names[0]}", f"rank by {name}", "text"],
                        [[int(before[i]), int(after[i]), texts[i]] for i in movers if before[i] != after[i]],
                        f"{f'{models[0]}: ' * self._one_model}the rankings of {len(texts):,} texts by "
                        f"{self._names[0]} and by {name} have a Spearman correlation of {correlation:.3f}",
                        "The texts that move most. Rank 1 has the lowest perplexity.",
                    )
