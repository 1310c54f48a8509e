import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.engines.base import Pass
from pppl.engines.stock.prefixes import plant
from tests import tiny

ENDINGS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=30), min_size=1, max_size=12)


def passes_of(context, endings):
    sequences = [np.array([0, *context, *ending]) for ending in endings]
    return [Pass(ids, range(1 + len(context), len(ids))) for ids in sequences]


@given(st.lists(st.integers(1, 3), max_size=10), ENDINGS)
def test_the_node_that_predicts_a_token_sees_just_the_tokens_before_it(context, endings):
    passes = passes_of(context, endings)
    forest = plant(passes, 200)
    wanted = [one.ids[:position].tolist() for one in passes for position in one.read]
    for before, row in zip(wanted, forest.read_rows, strict=True):
        line, node = divmod(row, forest.ids.shape[1])
        seen = forest.sees[line, node]
        assert forest.ids[line, seen].tolist() == before
        assert forest.positions[line, seen].tolist() == list(range(len(before)))


@given(st.lists(st.integers(1, 3), max_size=10), ENDINGS)
def test_passes_run_together_as_they_do_alone(tiny_model, context, endings):
    engine = tiny_model("gpt2").model.engines["fp32"]
    passes = [one._replace(distributions=True) for one in passes_of(context, endings)]
    for one, reading in zip(passes, engine.run(passes), strict=True):
        (alone,) = engine.run([one])
        np.testing.assert_allclose(reading.logprobs, alone.logprobs, atol=1e-4)
        np.testing.assert_allclose(reading.distributions, alone.distributions, atol=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "gemma2"])
def test_a_shared_context_is_computed_once(folder_of, kind):
    scorer, embedded = pppl.load(folder_of(kind)), []
    embeddings = scorer.model.engines["fp32"]._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: embedded.append(inputs[0].numel()))
    context = " ".join(["the cat sat on the mat"] * 4)
    scores = list(scorer.score_many(["the cat", "on a mat", "sat", "playing"], context=context))
    assert sum(embedded) <= len(scorer.model.tokenizer.encode(context).ids) + sum(score.length for score in scores)
    assert tiny.logprobs(scores[1]) == pytest.approx(tiny.logprobs(scorer.score("on a mat", context=context)), abs=1e-4)
