from itertools import permutations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity

from simtrip import NTXentLoss, TriLoss


def views(count, batch=6, width=5, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(batch, width, generator=generator, requires_grad=True) for _ in range(count)]


def assert_same_loss(own, theirs, inputs):
    torch.testing.assert_close(own, theirs)
    torch.testing.assert_close(torch.autograd.grad(own, inputs), torch.autograd.grad(theirs, inputs))


@pytest.fixture
def lightly_losses(monkeypatch):
    monkeypatch.setenv("LIGHTLY_DID_VERSION_CHECK", "True")
    return pytest.importorskip("lightly.loss")


@given(st.integers(1, 6), st.integers(2, 9), st.integers(0, 99))
def test_three_times_triloss_is_equation_7(batch, width, seed):
    z, v = views(3, batch, width, seed), views(3, batch, width, seed + 100)
    equation_7 = sum(
        -0.5 * torch.dot(z[i][n], v[j][n].detach()) / (z[i][n].norm() * v[j][n].detach().norm()) / batch
        for i, j in permutations(range(3), 2)
        for n in range(batch)
    )
    assert_same_loss(3 * TriLoss()(z, v), equation_7, z)


def test_no_gradient_reaches_the_stopped_branch():
    z, v = views(3), views(3, seed=1)
    TriLoss()(z, v).backward()
    assert all(view.grad is None for view in v)
    assert all(view.grad.abs().sum() > 0 for view in z)


def test_triloss_refuses_a_single_view():
    with pytest.raises(ValueError, match="two or more"):
        TriLoss()(views(1), views(1))


def test_two_view_triloss_is_lightlys_negative_cosine(lightly_losses):
    z, v, cosine = views(2), views(2, seed=1), lightly_losses.NegativeCosineSimilarity()
    assert_same_loss(TriLoss()(z, v), (cosine(z[0], v[1].detach()) + cosine(z[1], v[0].detach())) / 2, z)


@pytest.mark.parametrize("temperature", [0.1, 0.5])
def test_nt_xent_is_lightlys(lightly_losses, temperature):
    z = views(2)
    assert_same_loss(NTXentLoss(temperature)(z), lightly_losses.NTXentLoss(temperature)(*z), z)


def test_nt_xent_with_three_views_is_the_mean_over_positives():
    z = views(3, batch=4)
    flat, terms = torch.cat(z), []
    for a, b in permutations(range(12), 2):
        if a % 4 == b % 4:
            similarity = (cosine_similarity(flat[a : a + 1], flat) / 0.2).exp()
            terms.append(-(similarity[b] / (similarity.sum() - similarity[a])).log())
    assert_same_loss(NTXentLoss(0.2)(z), torch.stack(terms).mean(), z)


def test_losses_stay_in_float32_under_autocast():
    z = views(3)
    with torch.autocast("cpu", torch.bfloat16):
        reduced = NTXentLoss()(z), TriLoss()(z, z)
    torch.testing.assert_close(reduced, (NTXentLoss()(z), TriLoss()(z, z)))
