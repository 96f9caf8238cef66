"""From held-out logits: how much each voter counts, how sure the result may be, and how images make a group."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simtrip.classify.minimise import minimise
from simtrip.model.card import Pooling

PRIOR_STRENGTH = 3
"""How many labels' worth of evidence the voters' usual shares stand for."""
LEAST_SHARE = 0.04
"""A voter below this is dropped, which makes prediction faster."""
MOST_ROWS = 4000


def blend_weights(logits: np.ndarray, y: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """A weight for each of `[voters, labels, classes]` logits, whose weighted sum is then calibrated."""
    shares = prior / prior.sum()
    if not len(y):
        return np.asarray(shares)
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    votes, truth = torch.from_numpy(logits[:, rows]).float(), torch.from_numpy(y[rows]).long()
    if len(shares) > 1:
        # The shares are chosen with rare classes counting alike; the sharpness below, with each label alike.
        shares = _fit(votes, truth, shares, balanced=True)[0]
        shares = np.where(shares < LEAST_SHARE, 0, shares)
    blended = torch.einsum("v,vlc->lc", torch.from_numpy(shares).float(), votes)
    return np.asarray(shares * _fit(blended[None], truth, np.ones(1), balanced=False)[1])


def fit_pooling(evidence: np.ndarray, y: np.ndarray) -> Pooling:
    """From each labelled group's `[2, classes]` evidence."""
    votes, truth = torch.from_numpy(evidence).float(), torch.from_numpy(y).long()
    centre = votes.sum(0) / max(len(y), 1)
    log_weights, bias = torch.zeros(2, requires_grad=True), torch.zeros(votes.shape[2], requires_grad=True)

    def loss() -> Tensor:
        logits = torch.einsum("v,gvc->gc", log_weights.exp(), votes - centre) + bias
        return _surprise(logits, truth).sum() + (log_weights.square().sum() + bias.square().sum()) / 4

    minimise(loss, [log_weights, bias])
    weights = log_weights.detach().exp()
    return Pooling(mean=weights[0].item(), peak=weights[1].item(), bias=tuple((bias - weights @ centre).tolist()))


def _fit(votes: Tensor, truth: Tensor, prior: np.ndarray, balanced: bool) -> tuple[np.ndarray, float]:
    usual = torch.from_numpy(prior).float()
    log_shares, log_scale = usual.log().requires_grad_(), torch.zeros(1, requires_grad=True)
    weights = torch.bincount(truth)[truth] ** -float(balanced)

    def loss() -> Tensor:
        logits = torch.einsum("v,vlc->lc", log_shares.softmax(0) * log_scale.exp(), votes)
        belief = PRIOR_STRENGTH * (usual * log_shares.log_softmax(0)).sum() - log_scale.square().sum() / 2
        return ((_surprise(logits, truth) * weights / weights.mean()).sum() - belief) / len(truth)

    minimise(loss, [log_shares, log_scale])
    return log_shares.detach().softmax(0).numpy(), log_scale.exp().item()


def _surprise(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy with a little doubt, so that a few labels that are all right do not prove certainty."""
    return functional.cross_entropy(logits, truth, label_smoothing=0.25 / (len(truth) + 2), reduction="none")
