"""Each function of the Array API is bound to the right operation, with its arguments in the right places."""

import inspect
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import frit

ON_FLOATS = """
abs acos acosh asin asinh atan atanh ceil conj cos cosh exp expm1 floor isfinite isinf isnan log log10 log1p
log2 logical_not negative positive real reciprocal round sign signbit sin sinh sqrt square tan tanh trunc
add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp
logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract
"""
ON_INTEGERS = "bitwise_invert bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"

# x is a [3, 4] matrix, v a vector with repeats, and i a [3, 2] matrix of indices.
CALLS = """
arange(2, 11, 3, dtype=float32); arange(7, step=2); linspace(0, 1, 4, endpoint=False, dtype=float64)
eye(2, 3, k=1, dtype=int8); full((2, 1), 7); full_like(x, 2, dtype=int8); ones(2, dtype=bool); zeros_like(i)
zeros((), dtype=uint8); ones_like(x); empty((2, 3)).shape; empty_like(x).shape
meshgrid(v, v[:2], indexing="ij"); tril(x, k=1); triu(x, k=-1); astype(x, int32); imag(x * 1j)
clip(x, 2, 5); clip(x, max=x[0]); where(x > 4, x, 0)
take(x, i[0], axis=1); take_along_axis(x, i, axis=1); matmul(x, x.T); matrix_transpose(x); x.mT
tensordot(x, x.T, axes=1); tensordot(x, x, axes=([0], [0])); vecdot(x, x, axis=-2)
broadcast_arrays(x, x[0]); broadcast_to(v, (2, 5)); broadcast_shapes((3, 1), (2,)); concat([x, x], axis=None)
concat((x, x), axis=1); expand_dims(x, axis=1); flip(x, axis=0); moveaxis(x[None], 0, -1)
permute_dims(x, (1, 0)); repeat(x, 2, axis=0); repeat(v[:2], i[0]); reshape(x, (2, -1)); split(x, 2, 1)
roll(x, (1, 2), axis=(0, 1)); roll(x, 1); squeeze(x[None], 0); stack([x, x], axis=2); tile(v, (2, 1))
unstack(x, axis=1); swapaxes(x, 0, 1); pad(x, 1); pad(x, (1, 2), "edge"); pad(x, ((0, 1), (2, 0)), "reflect")
argmax(x, axis=0, keepdims=True); argmin(x); count_nonzero(x, axis=1); nonzero(x > 4)
searchsorted(sort(v), v, side="right"); searchsorted(v, v, sorter=argsort(v))
unique_all(v); unique_counts(v); unique_inverse(v); sort(unique_values(v))
sort(x, axis=0); argsort(v, stable=True)
sum(x, axis=0, dtype=float64, keepdims=True); prod(x, axis=1); max(x, axis=(0, 1)); min(x, axis=-1); mean(x)
std(x, axis=0, correction=1); var(x, axis=1, keepdims=True); all(x, axis=0); any(x > 9, axis=1)
cumulative_sum(x, axis=1, include_initial=True); cumulative_prod(v, dtype=float64)
diff(x, axis=0, n=2, prepend=x[:1], append=x[1:]); einsum("ij,kj->ik", x, x)
"""
ARRAYS = {
    "x": np.array([[3, 0, 9, 4], [8, 1, 5, 11], [2, 7, 10, 6]], np.float32),
    "v": np.array([4, 1, 4, 2, 1], np.float32),
    "i": np.array([[3, 1], [0, 0], [2, 1]]),
}


def assert_same(actual, expected):
    if isinstance(expected, list | tuple):
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for actual_part, expected_part in zip(actual, expected, strict=True):
            assert_same(actual_part, expected_part)
    else:
        assert_allclose(np.asarray(actual), expected, rtol=1e-6, strict=True)


def evaluate(expression, module):
    return eval(
        expression, {**vars(module), **{name: module.asarray(value) for name, value in ARRAYS.items()}}
    )


@pytest.mark.parametrize(
    "call", [call.strip() for line in CALLS.split("\n") for call in line.split(";") if call]
)
def test_a_call_gives_what_it_does_in_numpy(call):
    assert_same(evaluate(call, frit), evaluate(call, np))


@pytest.mark.parametrize("name", ON_FLOATS.split() + ON_INTEGERS.split())
def test_an_elementwise_function_gives_what_it_does_in_numpy(name):
    operands = np.array([[-1.75, 0, 0.5, 2.5], [1.5, 0, 0.5, 3]], np.float32)
    operands = np.array([[-9, 6, 12], [1, 3, 2]]) if name in ON_INTEGERS.split() else operands
    operands = operands[: len(inspect.signature(getattr(frit, name)).parameters)]
    with np.errstate(all="ignore"):
        assert_same(getattr(frit, name)(*map(frit.asarray, operands)), getattr(np, name)(*operands))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("sort(v, descending=True)", [4, 4, 2, 1, 1]),
        ("topk(v, 2, largest=False).indices", [1, 4]),
        ("gather(x, i[:1], 1)", [[4, 0]]),
        ("scatter(v, i[0], 9)", [4, 9, 4, 9, 1]),
        ("scatter_add(v, i[1], 3)", [10, 1, 4, 2, 1]),
        ("scatter_multiply(v, i[1], 3)", [36, 1, 4, 2, 1]),
        ("scatter_max(v, i[2], 3)", [4, 3, 4, 2, 1]),
        ("scatter_min(v, i[2], 3)", [4, 1, 3, 2, 1]),
        ("index_add(v, i[1], v[:2])", [9, 1, 4, 2, 1]),
        ("update_slice(v, v[:2], 0, 3)", [4, 1, 4, 4, 1]),
        ("one_hot(i[2], 3)", [[0, 0, 1], [0, 1, 0]]),
        ("bitcast(v[1], int32)", 0x3F800000),
        ("fma(v[0], 2, v[1])", 9),
        ("real(complex(v[0], 2) * 1j)", -2),
        ("rsqrt(v[0])", 0.5),
        ("erf(v[1])", math.erf(1)),
        ("sigmoid(v[1])", 1 / (1 + math.exp(-1))),
        ("logsumexp(v[:2])", math.log(math.exp(4) + math.e)),
    ],
)
def test_a_function_beyond_the_standard_gives_its_value(call, expected):
    assert_allclose(np.asarray(evaluate(call, frit)), expected, rtol=1e-6)


def test_dtype_functions_take_dtypes_and_tensors():
    assert frit.finfo(frit.complex64) == (
        32,
        2**-23,
        (2 - 2**-23) * 2**127,
        -(2 - 2**-23) * 2**127,
        2**-126,
        frit.float32,
    )
    assert frit.iinfo(frit.zeros(1, dtype="u64")) == (64, 2**64 - 1, 0, frit.uint64)
    assert (frit.can_cast(frit.zeros(1), frit.float64), frit.can_cast(frit.int8, frit.uint8)) == (True, False)
    assert frit.isdtype(frit.int8, ("real floating", frit.int8))
    assert not frit.isdtype(frit.bool, "numeric")
    assert frit.result_type(1, frit.uint8, frit.zeros(1, dtype="i8")) is frit.int16
    assert frit.result_type(frit.float64, 1j) is frit.complex128


def test_the_namespace_describes_itself():
    info = frit.__array_namespace_info__()
    assert frit.zeros(1).__array_namespace__(api_version=frit.__array_api_version__) is frit
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert set(info.dtypes()) == set(np.__array_namespace_info__().dtypes())
    assert info.default_dtypes()["complex floating"] is frit.complex64
    assert info.default_device() in info.devices()
    assert info.capabilities()["max dimensions"] == 32


def test_random_functions_take_their_parameters_and_keys():
    random, key = frit.random, frit.random.key(7)
    assert random.uniform(3, key=key).tolist() == random.uniform((3,), 0, 1, key=key).tolist()
    assert set(random.integers(200, -1, 2, key=key).tolist()) == {-1, 0, 1}
    assert random.normal(2, 5, 0, dtype=frit.float16).tolist() == [5, 5]
    assert random.bernoulli(2, frit.asarray([0.0, 1.0])).tolist() == [False, True]
    assert random.categorical(frit.asarray([-frit.inf, 0])).item() == 1
    assert (
        sorted(random.permutation(4).tolist())
        == sorted(random.permutation(frit.arange(4)).tolist())
        == [0, 1, 2, 3]
    )
    assert len(set(random.split(key, 3).tolist())) == 3
    draws = []
    for _ in range(2):
        random.seed(2**64 - 1)
        draws.append(random.bits(2).tolist())
    assert draws[0] == draws[1]
