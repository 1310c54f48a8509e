import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.engines.base import Pass
from pppl.engines.stock.prefixes import plant
from tests import tiny
from tests.engines.test_architectures import CAUSAL, save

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


def counting_rows(scorer):
    counts, embeddings = [], scorer.model.engines["fp32"]._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel()))
    return counts


@pytest.mark.parametrize("kind", ["gpt2", "bloom"])
@pytest.mark.parametrize("repeats", [10, 60])
def test_a_shared_context_is_computed_once(tmp_path, kind, repeats):
    settings = {"max_position_embeddings": 512} if kind == "gpt2" else CAUSAL[kind]
    *_, scorer = save(tmp_path, transformers.AutoModelForCausalLM, kind, settings)
    rows, context = counting_rows(scorer), "the cat sat on a mat " * repeats
    texts = [f"{first} {second} book" for first in tiny.WORDS[:8] for second in tiny.WORDS[:8]]
    scores = list(scorer.score_many(texts, context=context))
    assert sum(rows) <= 6 * repeats + 3 * len(texts) + 1
    assert tiny.logprobs(scores[9]) == pytest.approx(tiny.logprobs(scorer.score(context + texts[9]))[-3:], abs=1e-4)


def test_a_shared_beginning_is_computed_once(folder_of):
    scorer = pppl.load(folder_of("gpt2"))
    rows = counting_rows(scorer)
    scores = list(scorer.score_many([f"the cat sat on the mat {ending}" for ending in ("playing", "on it", "a")]))
    assert sum(rows) < 0.6 * sum(score.length for score in scores)
