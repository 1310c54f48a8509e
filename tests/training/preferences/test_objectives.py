import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import tensor

from pppl.training.preferences import objectives


def test_the_pairwise_loss_is_the_mean_over_unequal_pairs():
    # Margins of ln 3 and 0 give -ln(3/4) and -ln(1/2). The two candidates that tie make no pair.
    loss = objectives.pairwise_loss(tensor([math.log(3), 0.0, math.log(3)]), tensor([5, 1, 1]))
    assert loss.item() == pytest.approx((0.287682 + 0.693147) / 2, abs=1e-6)


@given(st.lists(st.tuples(st.floats(-50, 50, width=32), st.integers(0, 3)), max_size=8))
def test_the_pairwise_loss_matches_a_loop(candidates):
    candidates = [*candidates, (0.0, 0), (1.0, 1)]
    losses = [math.log1p(math.exp(b - a)) for a, good in candidates for b, bad in candidates if good > bad]
    loss = objectives.pairwise_loss(*map(tensor, zip(*candidates, strict=True)))
    assert loss.item() == pytest.approx(sum(losses) / len(losses), rel=1e-4, abs=1e-6)


def test_each_token_pays_for_its_drift_and_the_last_gets_the_reward():
    present = tensor([[True, True, True], [True, False, False]])
    found = objectives.token_rewards(tensor([2.0, -1.0]), tensor([[1.0, -2.0, 0.5], [3.0, 9.0, 9.0]]), present, kl=0.1)
    torch.testing.assert_close(found, tensor([[-0.1, 0.2, 1.95], [-1.3, 0.0, 0.0]]))


def test_advantages_worked_by_hand():
    # The first row's errors are -0.1 + 0.3 - 0.5, 0.2 + 1 - 0.3 and 1.95 - 1. So its advantages, from the end, are
    # 0.95, then 0.9 + 0.95 * 0.95 = 1.8025, then -0.3 + 0.95 * 1.8025. No value after a response's end counts.
    rewards, values = tensor([[-0.1, 0.2, 1.95], [-1.3, 0.0, 0.0]]), tensor([[0.5, 0.3, 1.0], [0.2, 9.0, 9.0]])
    found = objectives.advantages(rewards, values, tensor([[True, True, True], [True, False, False]]))
    torch.testing.assert_close(found, tensor([[1.412375, 1.8025, 0.95], [-1.5, 0.0, 0.0]]))


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "gradient"),
    [
        (1.1, 2.0, -2.2, -2.2),
        (1.5, 2.0, -2.4, 0.0),  # A good token has risen far enough.
        (0.5, 2.0, -1.0, -1.0),  # A good token that fell is pulled back, however far it is.
        (0.5, -2.0, 1.6, 0.0),
        (1.5, -2.0, 3.0, 3.0),
    ],
)
def test_the_clipped_objective_worked_by_hand(ratio, advantage, loss, gradient):
    logprobs = tensor([math.log(0.1 * ratio)] * 2, requires_grad=True)
    found = objectives.clipped_loss(logprobs, tensor([math.log(0.1)] * 2), tensor([advantage] * 2))
    found.backward()
    assert (found.item(), logprobs.grad.sum().item()) == pytest.approx((loss, gradient), abs=1e-5)
