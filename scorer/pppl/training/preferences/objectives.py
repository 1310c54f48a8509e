"""The losses, on tensors alone. A response is a row, and `present` marks the tokens that it has."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

CLIP = 0.2
GAE_LAMBDA = 0.95


def margins(rewards: Tensor, merits: Tensor) -> Tensor:
    """For each better and worse pair of one group's candidates, how much more reward the better one has."""
    return (rewards[:, None] - rewards)[merits[:, None] > merits]


def pairwise_loss(rewards: Tensor, merits: Tensor) -> Tensor:
    """The logistic loss, divided by the number of pairs, so that each group counts the same."""
    return -logsigmoid(margins(rewards, merits)).mean()


def token_rewards(rewards: Tensor, log_ratios: Tensor, present: Tensor, kl: float) -> Tensor:
    """Each token pays for its log-ratio of policy to starting model, and the last one gets the response's reward."""
    last = present & ~pad(present[:, 1:], (0, 1))
    return rewards[:, None] * last - kl * log_ratios * present


def advantages(rewards: Tensor, values: Tensor, present: Tensor) -> Tensor:
    """Generalised advantage estimation (Schulman et al. 2016), with no discount."""
    values = values * present
    estimates = rewards + pad(values[:, 1:], (0, 1)) - values
    for position in reversed(range(estimates.shape[1] - 1)):
        estimates[:, position] += GAE_LAMBDA * estimates[:, position + 1]
    return estimates


def clipped_loss(logprobs: Tensor, sampled_logprobs: Tensor, advantages: Tensor) -> Tensor:
    """PPO's objective, negated. A token gains nothing by moving further than `CLIP` from its sampled probability."""
    ratios = (logprobs - sampled_logprobs).exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
