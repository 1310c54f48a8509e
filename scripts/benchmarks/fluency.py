"""How much longer scoring takes for giving a fluency, with `fast`, where the rest weighs least."""

from dataclasses import replace
from functools import partial

import pppl
from pppl.model import Model
from scripts.measuring import arguments, interleaved, machine, markdown, sentences

SAMPLE = {"en": 80, "zh": 20}


def score(scorer: pppl.Scorer, texts: list[str]) -> None:
    list(scorer.score_many(texts))


def main() -> None:
    data, rows = arguments(__doc__).parse_args().data, []
    for language, count in SAMPLE.items():
        scorer, usual = pppl.load(language, fast=True), sentences(data, language, "report", count)
        assert isinstance(scorer.model, Model)
        both = {"with": scorer, "without": scorer.with_model(replace(scorer.model, fluency_scale=None))}
        cells = []
        for texts in usual, [text.rstrip(".?!。？！") or text for text in usual]:
            times = interleaved({name: partial(score, each, texts) for name, each in both.items()}, rounds=3)
            cells.append(f"{times['with'] / times['without'] - 1:+.0%}")
        rows.append([language, *cells])
    print(machine(), markdown(["", "as written", "no text has a final stop"], rows), sep="\n")


if __name__ == "__main__":
    main()
