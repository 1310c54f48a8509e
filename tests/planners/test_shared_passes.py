import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl import Query
from pppl.engines import hardware
from pppl.engines.by_precision import Precisions
from tests import tiny
from tests.engines.test_kernels import PRECISIONS
from tests.jobs.helpers import interrupted, records, write_rows
from tests.test_scorer import MASKINGS, hidden, texts


@given(texts(9), MASKINGS, st.integers(1, 12))
def test_shared_passes_hide_what_each_mask_would_and_read_each_token_once(bert, text, masking, passes):
    alone, shared = (hidden(bert, text, masking=masking, passes=count) for count in (None, passes))
    assert sorted(p for _, read in shared for p in read) == [p for _, read in alone for p in read]
    for hide, read in shared:
        assert hide == [p for own_hide, own_read in alone if own_read[0] in read for p in own_hide]
        assert len(set(hide)) == len(hide)
    longest_word = max(map(len, bert.model.tokenizer.encode(text).words))
    assert len(shared) <= max(passes, longest_word if masking == "word" else 0)
    assert len(alone) > passes or shared == alone


@torch.no_grad()
def test_a_shared_pass_equals_the_stock_model_with_the_same_masks(bert, folder_of):
    model, tokenizer = tiny.stock(folder_of("bert"))
    text, expected = "the cat sat on a mat , unhappy dogs ran", {}
    for hide, read in hidden(bert, text, passes=5):
        ids = torch.tensor(tokenizer(text).input_ids)
        logprobs = model(ids.index_fill(0, torch.tensor(hide), tokenizer.mask_token_id)[None]).logits[0].log_softmax(-1)
        expected |= {position: logprobs[position, ids[position]].item() for position in read}
    assert tiny.logprobs(bert.score(text, passes=5)) == pytest.approx([expected[p] for p in sorted(expected)], abs=1e-4)


def test_repeats_of_a_word_go_into_different_passes(bert):
    assert not any({1, 7} <= set(hide) for hide, _ in hidden(bert, "cat a b c d e cat f g", passes=6))


def test_cost_is_linear(bert):
    """Both texts fit one window, where an exact score of the longer would take nine times the rows."""
    short, long = (bert.using(fast=True).plan(Query("the cat sat on a " * n)).rows for n in (3, 9))
    assert long <= 3 * short


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "text",
    [
        "The committee will publish its findings before the end of next year.",
        "医生建议他每天至少走八千步，并且少吃甜食。",
    ],
)
def test_fast_scores_are_close_and_say_what_they_are(real, precision, text):
    fast = real("auto").score(text, fast=True, precision=precision)
    assert fast.ppl == pytest.approx(real("auto").score(text).ppl, rel=0.15)
    assert f"precision:{precision}" in fast.signature and "passes:all" not in fast.signature


def test_a_resumed_job_keeps_the_precision_that_fast_picked(folder_of, tmp_path, monkeypatch):
    source, output = write_rows(tmp_path / "in.tsv", 200), tmp_path / "out.jsonl"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hardware, "precisions", lambda *_: Precisions({"fp32": "fp32", "half": "half"}, "half"))
        pppl.score_file(interrupted(pppl.load(folder_of("bert"), check_head=False)), source, output, fast=True)
    scorer = pppl.load(folder_of("bert"), check_head=False)
    assert "precision:half" not in scorer.score("a", fast=True).signature
    assert pppl.score_file(scorer, source, output, fast=True).resumed
    assert all("precision:half" in record["signature"] for record in records(output))
