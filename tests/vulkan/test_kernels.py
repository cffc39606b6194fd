"""One kernel of each kind against NumPy. tests/python/test_vulkan.py runs this under the validation layer, on
the device as it is and on the stand-in. Tensors of over 1 MiB take several bindings on the modest one.
"""

import numpy as np
import pytest

import frit

RANDOM = np.random.default_rng(0)


def whole(*shape, dtype=np.float32):
    """Small whole numbers, whose sums and products are exact."""
    return RANDOM.integers(0, 5, shape).astype(dtype)


def index_add(xp, x, rows, values):
    if xp is frit:
        return frit.index_add(x, rows, values)
    x = x.copy()
    np.add.at(x, rows, values)
    return x


def update(xp, x):
    x = x + 1
    if xp is frit:
        frit.eval(x)
    x[255:257] = 9
    return x


CASES = {
    "vectors": (lambda xp, x, y: x * y + 1, whole(300, 1024), whole(1024)),
    "quotients": (lambda xp, x, y: xp.sqrt(x / (y + 3)), whole(200), whole(200)),
    "bytes": (lambda xp, x: x[1:] * 77 > x[:-1], whole(1_100_001, dtype=np.uint8)),
    "halves": (lambda xp, x: x * x, whole(70, 8, dtype=np.float16)),
    "wide": (lambda xp, x: (x - 2) * 2**40 // 3, whole(140_000, dtype=np.int64)),
    "transposed": (lambda xp, x: x.T + x[::-1], whole(520, 520)),
    "rows": (lambda xp, x: x - xp.max(x, axis=1, keepdims=True), whole(300, 1000)),
    "columns": (lambda xp, x: xp.sum(x, axis=0), whole(500, 40, dtype=np.int16)),
    "total": (lambda xp, x: xp.sum(x), whole(300_000)),
    "scan": (lambda xp, x: xp.cumulative_sum(x), whole(9000)),
    "sort": (lambda xp, x: xp.argsort(x, stable=True), whole(5000)),
    "gather": (lambda xp, x, rows: xp.take(x, rows * 70, axis=0), whole(300, 1024), whole(9, dtype=np.int64)),
    "scatter": (index_add, whole(5, 8), whole(600, dtype=np.int64), whole(600, 8)),
    "update": (update, whole(300, 1024)),
    "matmul": (lambda xp, x, y: x @ y, whole(70, 50), whole(50, 90)),
    "thin matmul": (lambda xp, x, y: x @ y.T, whole(1, 512), whole(600, 512)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_agrees_with_numpy(name):
    function, *arrays = CASES[name]
    result = function(frit, *(frit.asarray(array) for array in arrays))
    frit.eval(result)
    np.testing.assert_array_equal(np.asarray(result), function(np, *arrays))


@pytest.mark.parametrize("name", ["trunc", "round", "floor", "ceil"])
def test_doubles_round_at_every_size(name):
    if not frit.Device("vulkan").supports("f64"):
        pytest.skip("it has no f64")
    x = np.array([0, 0.5, 1.5, 2.5, 2**24 + 0.5, 2**31 + 1.5, 2**51 + 0.5, 2**52 + 1, 1e300, np.inf])
    x = np.concatenate([x, -x])
    assert np.asarray(getattr(frit, name)(frit.asarray(x))).tobytes() == getattr(np, name)(x).tobytes()


def test_drivers_folding_changes_no_result():
    x = frit.asarray([np.inf, -1.0])
    assert str((x * frit.zeros_like(x)).tolist()) == "[nan, -0.0]"
    assert frit.abs(frit.astype(frit.asarray([-3], dtype="i32"), "i64")).tolist() == [3]


def test_each_kernel_is_timed():
    x = frit.asarray(whole(300, 100))
    with frit.Profiler(roofline=False) as profiler:
        frit.eval(frit.cumulative_sum(frit.cumulative_sum(x, axis=0), axis=1))
    profile = profiler.stop()
    assert len(profile.kernels) >= 2
    assert all(kernel.seconds > 0 for kernel in profile.kernels)
