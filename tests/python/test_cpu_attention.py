"""Attention's gradient on the CPU, whether or not a head is shared among threads."""

import numpy as np
import pytest

import frit

CASES = {
    "plain": {},
    "causal": {"causal": True},
    "causal_within_a_length": {"causal": True, "length": 120},
    "masked": {"mask": np.random.default_rng(0).random((131, 203)) > 0.4},
}


def gradients(device, options):
    random = np.random.default_rng(1)
    shapes = [(1, 2, 131, 24), (1, 1, 203, 24), (1, 1, 203, 24), (1, 2, 131, 24)]
    *inputs, weights = (
        frit.asarray(random.standard_normal(s, dtype=np.float32), device=device) for s in shapes
    )
    if "mask" in options:
        options = {"mask": frit.asarray(options["mask"], device=device)}
    result = frit.grad(lambda qkv: frit.sum(frit.nn.attention(*qkv, **options) * weights))(inputs)
    return [np.asarray(part) for part in result]


@pytest.mark.parametrize("case", CASES)
def test_sharing_a_head_changes_no_bit_of_its_gradient(case):
    threads = frit.thread_count()
    try:
        frit.set_thread_count(1)
        whole = gradients("cpu", CASES[case])
        frit.set_thread_count(16)
        shared = gradients("cpu", CASES[case])
    finally:
        frit.set_thread_count(threads)
    for one, other, expected in zip(whole, shared, gradients("reference", CASES[case]), strict=True):
        np.testing.assert_array_equal(one, other)
        np.testing.assert_allclose(one, expected, atol=1e-5 * np.abs(expected).max())
