import numpy as np
import pytest
import torch
import transformers

from pppl.engines.base import Pass
from pppl.options import LoadOptions
from pppl.training import on_bert
from pppl.training.preferences.decoder import Decoder


@pytest.fixture
def decoder(folder_of, exact):
    start = on_bert.StartingModel(str(folder_of("gpt2")), LoadOptions())
    return Decoder(start.thaw(start.load()))


@torch.no_grad()
def stock_logprobs(folder, ids):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)(torch.tensor(ids)[None]).logits[0].log_softmax(-1)


def test_padded_and_cached_sampling_scores_as_a_plain_forward_pass(decoder, folder_of):
    prompts = [np.array([0, *range(5, 5 + length)]) for length in (7, 0, 3)]
    passes, sampled = decoder.sample(prompts, 6, None, np.random.default_rng(0))
    expected = [stock_logprobs(folder_of("gpt2"), one.ids)[np.array(one.read) - 1, one.ids[-6:]] for one in passes]
    again = decoder.forward(passes)
    torch.testing.assert_close(sampled.logprobs, torch.cat(expected), atol=1e-4, rtol=0)
    torch.testing.assert_close(again, sampled, atol=1e-4, rtol=0)


def test_samples_follow_the_distribution_and_stop_at_the_end_token(decoder, folder_of):
    probs = stock_logprobs(folder_of("gpt2"), [0, 9])[-1].exp().numpy()
    end = int(probs.argmax())
    passes, sampled = decoder.sample([np.array([0, 9])] * 4000, 2, end, np.random.default_rng(0))
    counts = np.bincount([one.ids[2] for one in passes], minlength=len(probs))
    assert np.abs(counts.cumsum() / 4000 - probs.cumsum()).max() < 0.03
    assert all(len(one.read) == (1 if one.ids[2] == end else 2) for one in passes)
    assert len(sampled.logprobs) == 8000 - counts[end]


def test_a_batch_too_large_to_keep_gives_the_same_gradients(decoder, monkeypatch):
    passes = [Pass(np.arange(length), range(2, length)) for length in (30, 4, 17, 9)]

    def gradients():
        logprobs = decoder.forward(passes).logprobs
        return torch.autograd.grad(logprobs @ torch.arange(52.0), [*decoder.model.transformer.h[0].parameters()])

    whole = gradients()
    monkeypatch.setattr(on_bert, "_PART_ROWS", 20)
    monkeypatch.setattr(on_bert, "_MOST_ROWS_KEPT", 20)
    torch.testing.assert_close(gradients(), whole, atol=1e-2, rtol=1e-3)
