"""Attention at the sizes and options where a template changes its method."""

import numpy as np

from . import errors, layouts, sampling, values
from .check import Row, check, quiet
from .elements import DTYPES, converted, kind
from .layouts import Operand

# Batch, query heads, key heads, queries, keys, the width of keys and that of values.
SIZES = {
    "one_query": (1, 3, 3, 1, 300, 64, 64),
    "one_query_grouped": (2, 6, 2, 1, 97, 24, 24),
    "two_queries": (2, 2, 1, 2, 131, 16, 40),
    "17_queries": (1, 4, 2, 17, 100, 19, 7),
    "200_queries": (1, 2, 2, 200, 200, 32, 32),
    "200_queries_more_keys": (1, 2, 1, 200, 333, 64, 64),
    "more_queries_than_keys": (2, 1, 1, 17, 5, 8, 8),
    "wide": (1, 1, 1, 17, 129, 128, 128),
    "one_key": (1, 2, 2, 2, 1, 3, 5),
}
# `used` is two thirds of the keys.
OPTIONS = {
    "plain": "",
    "scale": "scale=0.03125",
    "causal": "causal=True",
    "mask": "mask=mask",
    "padding_mask": "mask=mask[:, :1, :1]",
    "float_mask": "mask=bias",
    "causal_mask": "mask=mask[0, 0], causal=True",
    "length": "length={used}",
    "causal_length": "causal=True, length=asarray({used})",
    "everything": "mask=bias, causal=True, scale=0.0625, length={used}",
}


def heads_inside(shape, _position):
    """As a projection leaves them: [batch, length, heads, width]."""
    return (shape[0], shape[2], shape[1], shape[3]), lambda xp, x: xp.swapaxes(x, 1, 2)


ARRANGEMENTS = {
    "contiguous": layouts.contiguous,
    "heads_inside": heads_inside,
    "transposed": layouts.transposed,
    "negative_step": layouts.negative_step,
}


def pytest_generate_tests(metafunc):
    floats = [dtype for dtype in DTYPES if kind(dtype) == "f"]
    cases = [
        (size, *case)
        for size in SIZES
        for case in sampling.cases(metafunc.config, size, len(OPTIONS), floats, OPTIONS, ARRANGEMENTS)
    ]
    metafunc.parametrize(("size", "dtype", "option", "arrangement"), cases)
    metafunc.parametrize("device", sampling.devices())


def visible(rng, shape, _dtype):
    """Some rows see no key, and some none of the first or last half."""
    half = np.arange(shape[-1]) < shape[-1] // 2
    patterns = np.stack([half | ~half, half | ~half, half, ~half, half & ~half])
    return (rng.random(shape) < 0.7) & patterns[rng.integers(len(patterns), size=shape[:-1])]


def biases(rng, shape, dtype):
    hidden = -np.inf if dtype != "f8e4m3" else -8
    return converted(np.where(visible(rng, shape, dtype), rng.standard_normal(shape), hidden), dtype)


def test_attention(pytestconfig, device, size, dtype, option, arrangement):
    sampling.require_support(device, dtype)
    rng = sampling.generator(pytestconfig, size, dtype, option, arrangement)
    batch, heads, key_heads, queries, keys, width, value_width = SIZES[size]
    shapes = {
        "x": (batch, heads, queries, width),
        "y": (batch, key_heads, keys, width),
        "z": (batch, key_heads, keys, value_width),
    }
    with quiet():
        operands = {
            name: Operand.drawn(rng, values.ordinary, shape, dtype, ARRANGEMENTS[arrangement])
            for name, shape in shapes.items()
        }
        operands["mask"] = Operand.drawn(rng, visible, (batch, heads, queries, keys), "bool")
        operands["bias"] = Operand.drawn(rng, biases, (heads, queries, keys), dtype)
        options = OPTIONS[option].format(used=(2 * keys + 2) // 3)
        check(Row(f"nn.attention(x, y, z, {options})", error=errors.attended), device, dtype, operands)
