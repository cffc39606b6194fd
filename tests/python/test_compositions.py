"""Operations composed of many primitives, against NumPy on whole numbers, which sum exactly."""

import numpy as np
import pytest

import frit


def numbers(*shape, dtype=np.float32):
    rng = np.random.default_rng(shape)
    values = rng.integers(-3, 4, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-2, 3, shape)
    return np.asarray(values).astype(dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.complex64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bA", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("iiji->ji", [(2, 2, 3, 2)]),
        ("i,j,->ji", [(2,), (3,), ()]),
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 1, 6, 5)]),
        ("...ij,j...->i...", [(4, 1, 2, 3), (3, 5)]),
        ("ab,cd,bc,dx->a", [(2, 3), (4, 5), (3, 4), (5, 2)]),
        ("ij,ij->i", [(2, 1), (2, 3)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(device, equation, shapes, dtype):
    operands = [numbers(*shape, dtype=dtype) for shape in shapes]
    assert_same(frit.einsum(equation, *map(frit.asarray, operands)), np.einsum(equation, *operands))


@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.bool_, np.complex128])
@pytest.mark.parametrize(
    "shapes",
    [[(3,), (3,)], [(3,), (2, 3, 4)], [(2, 4, 3), (3,)], [(2, 1, 4, 3), (5, 3, 2)], [(4, 3), (1, 1, 3, 2)]],
)
def test_matmul_broadcasts(device, shapes, dtype):
    a, b = (numbers(*shape, dtype=dtype) for shape in shapes)
    assert_same(frit.asarray(a) @ frit.asarray(b), a @ b)


CALLS = {
    "tensordot": lambda xp, x: xp.tensordot(x, x, axes=((2, 0), (2, 0))),
    "vecdot": lambda xp, x: xp.vecdot(x, x[:1, ...], axis=-2),
    "prod": lambda xp, x: xp.prod(x, axis=2),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=2, include_initial=True),
    "diff": lambda xp, x: xp.diff(x, axis=1, n=2, prepend=x),
    "roll": lambda xp, x: xp.roll(x, (-1, 7), axis=(0, 2)),
    "roll flat": lambda xp, x: xp.roll(x, 3),
    "repeat": lambda xp, x: xp.repeat(x, 2, axis=1),
    "repeat by counts": lambda xp, x: xp.repeat(x, xp.asarray([2, 0, 3]), axis=1),
    "tile": lambda xp, x: xp.tile(x, (2, 1, 2, 3)),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)),
    "triu": lambda xp, x: xp.triu(x, k=-1),
    "nonzero": lambda xp, x: xp.stack(xp.nonzero(x)),
    "unique": lambda xp, x: xp.unique_inverse(x).values[xp.unique_inverse(x).inverse_indices],
    "take": lambda xp, x: xp.take(x, xp.asarray([[0, -1], [2, 2]]), axis=1),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.asarray([[[4, -2]]]), axis=2),
}


@pytest.mark.parametrize("dtype", [np.int64, np.complex64])
@pytest.mark.parametrize("shape", [(2, 3, 5), (0, 3, 5)])
@pytest.mark.parametrize("name", CALLS)
def test_agrees_with_numpy(device, name, shape, dtype):
    x = numbers(*shape, dtype=dtype)
    assert_same(CALLS[name](frit, frit.asarray(x)), CALLS[name](np, x))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("size", [0, 1, 8, 13])
def test_searchsorted(device, size, side):
    table, wanted = np.sort(numbers(size)), numbers(4, 5) * 1.5
    found = frit.searchsorted(frit.asarray(table), frit.asarray(wanted), side=side)
    assert_same(found, np.searchsorted(table, wanted, side))


@pytest.mark.parametrize(
    "x",
    [
        numbers(2, 2, 30) / 3,
        numbers(40, 40, dtype=np.int8),
        numbers(2, 3, dtype=np.complex64) / 4,
        numbers(3, dtype=np.float16) / 3,
        numbers(30, dtype=np.bool_),
        np.array([np.nan, -np.inf, 1.5]),
        np.array([1e-100, -2.5, 1e8]),
        np.array([np.nan]),
        np.array(0.1, np.float32),
        np.array(3.0),
        np.array(1e-7),
        np.array(True),
        np.zeros((0, 2)),
    ],
)
def test_prints_like_numpy(x):
    assert str(frit.asarray(x, device="reference")) == str(x)
