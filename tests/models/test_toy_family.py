"""All that a new family takes: a planner, an engine, and a `Model` that holds them."""

import math

import numpy as np
import pytest

import pppl
from pppl.engines.base import EngineOutput, Pass
from pppl.engines.by_precision import Engines
from pppl.model import Model
from pppl.planners.base import Family, OffsetPass, Planner
from pppl.text.whole_tokens import CONTROL, Splitter, WholeTokenizer

PROBABILITIES = {"the": 0.5, "cat": 0.3, "sat": 0.2}


class EachAlone(Planner):
    family = Family(description="it sees no context", refused_options=("masking", "passes"), distributions=False)

    def passes(self, passage, options):
        yield OffsetPass(Pass(np.array(passage.tokens.ids), read=passage.scored), offset=0)


class Unigrams:
    token_budget, off_cpu = 10_000, False
    logprobs = np.log([1e-9] * len(CONTROL) + list(PROBABILITIES.values()))

    def run(self, passes):
        return [EngineOutput(self.logprobs[one.ids[list(one.read)]]) for one in passes]


def test_a_toy_family_gets_the_tasks_and_the_files(tmp_path):
    tokenizer = WholeTokenizer(Splitter("word", lowercase=True), [*CONTROL, *PROBABILITIES])
    scorer = pppl.Scorer(Model("toy", "1", tokenizer, EachAlone(), Engines(lambda precision: Unigrams())))
    assert scorer.score("The cat sat").logprob == pytest.approx(math.log(0.03))
    assert pppl.pairs(scorer, [("the cat", "sat cat")]).overall.right == 1
    (tmp_path / "in.txt").write_text("the cat\nsat\n")
    assert pppl.score_file(scorer, tmp_path / "in.txt", tmp_path / "out.tsv").models["toy"].tokens == 3
    with pytest.raises(pppl.PpplError, match="sees no context"):
        scorer.score("the cat", masking="word")
