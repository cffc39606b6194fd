"""What is defined by bits: bit casts, neighbouring floats, random numbers, and PyTorch's narrow floats."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import frit

from . import sampling, values
from .check import quiet, same
from .elements import DTYPES, STORAGE, kind, widened
from .layouts import LAYOUTS, Operand

pytestmark = pytest.mark.parametrize("device", sampling.devices())

NUMBERS = [dtype for dtype in DTYPES if kind(dtype) in "uif"]
FLOATS = [dtype for dtype in DTYPES if kind(dtype) == "f"]
TORCH_DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
}
DRAWS = {
    "bits(shape, dtype=dtype, key=key)": "u",
    "integers(shape, 3, 100, dtype=dtype, key=key)": "ui",
    "permutation(shape[-1], dtype=dtype, key=key)": "ui",
    "uniform(shape, -2, 3, dtype=dtype, key=key)": "f",
    "normal(shape, 1, 2, dtype=dtype, key=key)": "f",
    "categorical(normal(shape, dtype=dtype, key=key), key=split(key)[1])": "f",
    "permutation(uniform(shape, dtype=dtype, key=key), axis=1, key=key)": "f",
    "bernoulli(shape, 0.3, key=key)": "b",
}


def pytest_generate_tests(metafunc):
    config = metafunc.config
    if "to" in metafunc.fixturenames:
        layouts = ["contiguous", "transposed", "negative_step"]
        metafunc.parametrize(
            ("dtype", "to", "layout"), sampling.cases(config, "", 30, NUMBERS, NUMBERS, layouts)
        )
    if "call" in metafunc.fixturenames:
        dtypes = {call: [dtype for dtype in DTYPES if kind(dtype) in kinds] for call, kinds in DRAWS.items()}
        cases = [
            (call, dtype) for call in DRAWS for (dtype,) in sampling.cases(config, call, 3, dtypes[call])
        ]
        metafunc.parametrize(("call", "dtype"), cases)


def assert_same(actual, expected):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    wrong = ~same(actual, expected, signed_zeros=True)
    assert not wrong.any(), (actual[wrong][:5], expected[wrong][:5])


def test_bitcast_keeps_every_byte(pytestconfig, device, dtype, to, layout):
    sampling.require_support(device, dtype, to)

    def any_bits(rng, shape, dtype):
        return values.ordinary(rng, shape, f"u{8 * np.dtype(STORAGE[dtype]).itemsize}").view(STORAGE[dtype])

    x = Operand.drawn(sampling.generator(pytestconfig), any_bits, (3, 5, 24), dtype, LAYOUTS[layout].arrange)
    expected = np.ascontiguousarray(x.view(np, x.stored)).view(STORAGE[to])
    result = frit.bitcast(x.on(device), to)
    assert (str(result.dtype), result.shape) == (to, expected.shape)
    assert_array_equal(frit.bitcast(frit.contiguous(result), "u8"), expected.view(np.uint8))


@pytest.mark.parametrize("dtype", FLOATS)
def test_nextafter_steps_in_the_operands_own_dtype(pytestconfig, device, dtype):
    sampling.require_support(device, dtype)
    rng = sampling.generator(pytestconfig, dtype)
    with quiet():
        x, y = (Operand.drawn(rng, values.special, (4099,), dtype) for _ in range(2))
        expected = np.where(x.stored == y.stored, y.stored, np.nextafter(x.stored, y.stored))
        assert_same(frit.nextafter(x.on(device), y.on(device)), widened(expected, dtype))


def test_a_key_gives_the_references_samples(device, call, dtype):
    sampling.require_support(device, dtype, "u64")
    actual, expected = (
        eval(
            call,
            {
                **vars(frit.random),
                "shape": (3, 101, 67),
                "dtype": dtype,
                "key": frit.random.key(7, device=on),
            },
        )
        for on in (device, "reference")
    )
    assert actual.device == frit.Device(device)
    assert len(np.unique(np.asarray(actual))) > 1
    assert_array_equal(actual, expected, strict=True)


def every_value(dtype):
    bits = TORCH_DTYPES[dtype].itemsize * 8
    return torch.arange(2**bits).to(torch.int16 if bits == 16 else torch.int8).view(TORCH_DTYPES[dtype])


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
def test_narrow_floats_widen_and_round_as_pytorchs_do(device, dtype):
    sampling.require_support(device, dtype)
    narrow = every_value(dtype)
    assert_same(frit.astype(frit.asarray(narrow, device=device), "f32"), narrow.float())
    ordered = narrow.double()[narrow.double().isfinite()].sort().values
    ties = ((ordered[1:] + ordered[:-1]) / 2).float()
    wide = torch.cat([ties, ties.nextafter(2 * ties), ties.nextafter(ties / 2)])
    assert_same(frit.astype(frit.asarray(wide, device=device), dtype), wide.to(narrow.dtype).float())


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_half_arithmetic_rounds_each_step_as_pytorchs_does(device, dtype):
    sampling.require_support(device, dtype)
    x = every_value(dtype)
    y = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))]

    def steps(xp, x, y):
        return (x * y + x) / xp.sqrt(xp.abs(y)) - y

    assert_same(
        steps(frit, frit.asarray(x, device=device), frit.asarray(y, device=device)),
        steps(torch, x, y).float(),
    )
