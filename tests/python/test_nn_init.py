"""First values have the distributions of PyTorch's."""

import numpy as np
import pytest
import torch

import frit
from frit import nn

SHAPE = (60, 40, 3)


@pytest.fixture(autouse=True)
def seeds():
    frit.random.seed(0)
    torch.manual_seed(0)


def assert_same_distribution(ours, theirs, name=""):
    """Kolmogorov and Smirnov's test, which a right sample fails once in a million."""
    assert ours.shape == theirs.shape, name
    a, b = np.sort(np.asarray(ours), axis=None), np.sort(theirs.detach().numpy(), axis=None)
    both = np.concatenate([a, b])
    distance = np.abs(np.searchsorted(a, both, "right") - np.searchsorted(b, both, "right")).max() / a.size
    assert distance < np.sqrt(np.log(2e6) / a.size), name


@pytest.mark.parametrize(
    ("name", "arguments", "torch_name"),
    [
        ("xavier_uniform", (2.0,), "xavier_uniform_"),
        ("xavier_normal", (), "xavier_normal_"),
        ("kaiming_uniform", (), "kaiming_uniform_"),
        ("kaiming_normal", (), "kaiming_normal_"),
        ("truncated_normal", (1.0, 2.0, 0.5, 4.0), "trunc_normal_"),
        ("truncated_normal", (0.0, 0.02), "trunc_normal_"),
        ("orthogonal", (3.0,), "orthogonal_"),
    ],
)
def test_an_initializer_draws_as_pytorchs_does(name, arguments, torch_name):
    theirs = getattr(torch.nn.init, torch_name)(torch.empty(SHAPE), *arguments)
    assert_same_distribution(getattr(nn.init, name)(SHAPE, *arguments), theirs)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Linear", (20, 400)),
        ("Embedding", (80, 50)),
        ("Conv2d", (8, 200, 3, 1, 0, 1, 2)),
        ("ConvTranspose2d", (8, 200, 3, 1, 0, 0, 2)),
        ("MultiheadAttention", (48, 2)),
        ("GroupNorm", (2, 40)),
        ("LSTM", (10, 50)),
    ],
)
def test_a_layer_starts_as_pytorchs_does(name, arguments):
    ours = frit.named_leaves(getattr(nn, name)(*arguments))
    for path, theirs in getattr(torch.nn, name)(*arguments).named_parameters():
        assert_same_distribution(ours[path], theirs, path)


@pytest.mark.parametrize("shape", [(5, 9), (9, 5), (6, 6)])
def test_orthogonal_matrices_are_orthonormal(shape):
    matrix = np.asarray(nn.init.orthogonal(shape, dtype=frit.float64))
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 1, rtol=1e-14)
