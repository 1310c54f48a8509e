from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.engines.base import Pass
from pppl.engines.stock import prefixes
from pppl.engines.stock.prefixes import build_trie, split_into_trees
from tests import tiny
from tests.engines.test_architectures import CAUSAL, save

ENDINGS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=30), min_size=1, max_size=12)


def passes_of(context, endings):
    sequences = [np.array([0, *context, *ending]) for ending in endings]
    return [Pass(ids, range(1 + len(context), len(ids))) for ids in sequences]


@given(st.lists(st.integers(1, 3), max_size=10), ENDINGS)
def test_the_node_that_predicts_a_token_sees_just_the_tokens_before_it(context, endings):
    passes = passes_of(context, endings)
    tree = build_trie(passes, 400)
    wanted = [one.ids[:position].tolist() for one in passes for position in one.read]
    for before, node in zip(wanted, tree.read_rows, strict=True):
        assert tree.ids[tree.sees[node]].tolist() == before
        assert tree.positions[tree.sees[node]].tolist() == list(range(len(before)))


@given(st.lists(st.integers(1, 3), max_size=10), ENDINGS, st.integers(1, 40))
def test_each_pass_is_in_one_tree_and_no_tree_is_too_large(context, endings, usual):
    passes = passes_of(context, endings)
    batches = list(split_into_trees(passes, usual, 40))
    assert sorted(id(one) for batch in batches for one in batch) == sorted(map(id, passes))
    assert all(len(build_trie(batch, 40).ids) <= 40 for batch in batches)


@given(st.integers(1, 100), st.integers(0, 40), st.floats(0, 1))
def test_sparse_attention_equals_dense_attention(queries, cached, density):
    torch.manual_seed(0)
    sees = (np.random.default_rng(0).random((queries, cached + queries)) < density**3) | np.eye(
        queries, cached + queries, cached, bool
    )
    query, (key, value) = torch.randn(1, 4, queries, 8), torch.randn(2, 1, 2, cached + queries, 8)
    mask, layer = prefixes.SparseMask(sees, torch.from_numpy), SimpleNamespace(num_key_value_groups=2)
    found, _ = prefixes._attend(layer, query, key, value, mask.whole, mask)
    expected = F.scaled_dot_product_attention(query, key, value, torch.from_numpy(sees), enable_gqa=True)
    torch.testing.assert_close(found, expected.transpose(1, 2))


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_a_tree_attends_only_to_nearby_keys(tmp_path, monkeypatch, kind):
    settings = CAUSAL.get(kind, {}) | {"max_position_embeddings": 1024}
    *_, scorer = save(tmp_path, transformers.AutoModelForCausalLM, kind, settings)
    scorer.score("a cat")
    keys, stock = [], prefixes.sdpa_attention_forward
    monkeypatch.setattr(
        prefixes, "sdpa_attention_forward", lambda *a, **k: keys.append(a[2].shape[2]) or stock(*a, **k)
    )
    list(scorer.score_many(f"{one} {other} sat on the mat" for one in tiny.WORDS[:9] for other in tiny.WORDS[:9]))
    assert max(keys) <= 48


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
