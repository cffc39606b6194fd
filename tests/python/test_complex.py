"""Complex arithmetic and functions, which frit composes from real ones, against NumPy's."""

import itertools

import numpy as np
import pytest

import frit

FUNCTIONS = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
DTYPES = [np.complex64, np.complex128]
# A composition chains about four real functions, each within 4 ulp.
ULPS = 16


def grid(parts, dtype):
    return np.array([complex(x, y) for x, y in itertools.product(parts, repeat=2)], dtype)


def finite_grid(dtype):
    info = np.finfo(dtype)
    overflow = np.log(info.max) + 0.3
    sizes = [
        0,
        info.smallest_subnormal * 3,
        1e-20,
        1e-5,
        0.3,
        0.6,
        0.8,
        0.999,
        1,
        1.001,
        2,
        21,
        overflow,
        1e9,
    ]
    return grid([sign * size for size in [*sizes, info.max * 0.9] for sign in (1.0, -1.0)], dtype)


def assert_close(actual, exact, inputs):
    """Within `ULPS` of the larger part, and with the same parts not finite."""
    actual = np.asarray(actual)
    info = np.finfo(actual.dtype)
    expected = exact.astype(actual.dtype)
    size = np.minimum(np.fmax(abs(expected.real), abs(expected.imag)), info.max)
    bound = ULPS * (size * info.eps + info.smallest_subnormal)
    good = np.ones(actual.shape, bool)
    for a, e in (actual.real, expected.real), (actual.imag, expected.imag):
        good &= (a == e) | (np.isnan(a) & np.isnan(e)) | (abs(a - e) <= bound)
    assert good.all(), list(zip(inputs[~good], actual[~good], expected[~good], strict=True))[:6]


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*FUNCTIONS.split(), "log2", "log10"])
def test_functions_are_accurate_over_the_whole_plane(device, name, dtype):
    z = finite_grid(dtype)
    assert_close(getattr(frit, name)(frit.asarray(z)), getattr(np, name)(z.astype(np.clongdouble)), z)


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions_have_the_special_values_of_c(device, name):
    z = grid([0.0, -0.0, 1, -1, 2, -2, np.inf, -np.inf, np.nan], np.complex128)
    actual = np.asarray(getattr(frit, name)(frit.asarray(z)))
    expected = getattr(np, name)(z)
    # C leaves open the sign of an infinity or zero that comes from a NaN or from an infinite angle.
    open_sign = np.isnan(z) | np.isnan(expected) | ((name == "exp") & np.isinf(z.imag))
    for part in np.real, np.imag:
        a, e = part(actual), part(expected)
        np.testing.assert_allclose(abs(a), abs(e), rtol=ULPS * np.finfo(float).eps)
        # The Array API gives tanh(inf + 2j) the zero of the sign of 2, where C takes that of sin(4).
        checked = ~open_sign & ~((name in ("tan", "tanh")) & np.isinf(z) & (e == 0))
        assert not z[checked & (np.signbit(a) != np.signbit(e))].tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_expm1_and_log1p_keep_small_arguments(device, dtype):
    z = grid([0, 1e-20, -1e-7, 1e-3, -0.2], dtype)
    wide = z.astype(np.clongdouble)
    assert_close(frit.expm1(frit.asarray(z)), 2 * np.exp(wide / 2) * np.sinh(wide / 2), z)
    assert_close(frit.log1p(frit.asarray(z)), 2 * np.atanh(wide / (2 + wide)), z)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "pow"])
def test_arithmetic_agrees_with_numpy(device, name, dtype):
    a, b = np.meshgrid(grid([-1.5, 0.25, 2], dtype), grid([-0.5, 0, 1.25], dtype))
    for x, y in (a, b), (a.real, b), (a, b.real):
        exact = getattr(np, name)(x.astype(np.clongdouble), y.astype(np.clongdouble))
        assert_close(getattr(frit, name)(frit.asarray(x), frit.asarray(y)), exact, a)
