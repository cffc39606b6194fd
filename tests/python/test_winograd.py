"""3x3 convolutions by Winograd's method, against PyTorch in f64."""

import numpy as np
import pytest
import torch

import frit
from test_convolution import PEER, ROUNDING, draw, ours

# The images' shape, the filters' count, the options, and the side of the tiles at any width of vectors.
CASES = [
    ((2, 70, 37, 41), 75, {"padding": 1}, 4),
    ((3, 49, 9, 150), 63, {}, 4),
    ((40, 64, 11, 3), 48, {"padding": (0, 1)}, 4),
    ((2, 96, 14, 13), 96, {"padding": (3, 6), "groups": 2}, 4),
    ((1, 520, 7, 7), 190, {"padding": 1}, 4),
    ((3, 70, 10, 13), 258, {"padding": (0, 4), "groups": 2}, 4),
    ((30, 64, 2, 9), 64, {"padding": 1}, 2),
    ((50, 48, 5, 1), 47, {"padding": 1}, 2),
]


@pytest.fixture(autouse=True)
def restore_settings():
    threads, enabled = frit.thread_count(), frit.winograd_enabled()
    frit.set_winograd_enabled(True)
    yield
    frit.set_thread_count(threads)
    frit.set_winograd_enabled(enabled)


def arguments(case, dtype="float32"):
    shape, count, options, _ = case
    return draw([shape, (count, shape[1] // options.get("groups", 1), 3, 3), (count,)], dtype)


def assert_within_bound(actual, expected, dtype="float32"):
    expected = expected.detach().numpy()
    actual = np.asarray(frit.astype(actual, "float64"))
    np.testing.assert_allclose(actual, expected, ROUNDING[dtype], 1e-4 * np.abs(expected).max())


def check_values_and_gradients(case, dtype):
    options, side = case[2:]
    arrays = [array.requires_grad_() for array in arguments(case, dtype)]
    expected = PEER.conv2d(*arrays, **options)
    (cotangent,) = draw([expected.shape], dtype)
    result, pull = frit.vjp(lambda *given: frit.nn.conv2d(*given, **options), *ours(arrays, dtype))
    assert f"transform_sums_{side}" in frit.explain(result, target="ir")
    assert_within_bound(result, expected, dtype)
    gradients = pull(*ours([cotangent], dtype))
    for actual, wanted in zip(gradients, torch.autograd.grad(expected, arrays, cotangent), strict=True):
        assert_within_bound(actual, wanted, dtype)


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case[0]))
def test_values_and_gradients_agree_with_pytorch(case):
    check_values_and_gradients(case, "float32")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_are_computed_in_f32(dtype):
    check_values_and_gradients(CASES[1], dtype)


def test_a_large_mean_stays_within_the_bound():
    x, weight, _ = arguments(CASES[4])
    x = (x + 100).float().double()
    assert_within_bound(frit.nn.conv2d(*ours([x, weight], "float32")), PEER.conv2d(x, weight))


@pytest.mark.parametrize("step", [1, 2])
def test_views_are_read_as_they_lie(step):
    x, weight = draw([(2, 19, 21, 48 * step), (48, 3, 3, 40 * step)], "float32")
    image, filters = (
        frit.permute_dims(array[..., ::step], (0, 3, 1, 2)) for array in ours([x, weight], "float32")
    )
    actual = frit.nn.conv2d(frit.flip(image, axis=2), frit.permute_dims(filters, (1, 0, 2, 3)), padding=1)
    expected = PEER.conv2d(
        x[..., ::step].permute(0, 3, 1, 2).flip(2), weight[..., ::step].permute(3, 0, 1, 2), padding=1
    )
    assert_within_bound(actual, expected)


def test_the_thread_count_changes_no_bit():
    results = set()
    for threads in (1, 3, 64):
        frit.set_thread_count(threads)
        result, pull = frit.vjp(frit.nn.conv2d, *ours(arguments(CASES[0]), "float32"))
        results.add(tuple(np.asarray(part).tobytes() for part in (result, *pull(result))))
    assert len(results) == 1


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_value_that_is_not_finite_spreads_no_further_than_its_tiles(value):
    x, weight, _ = arguments(CASES[0])
    x[1, 5, 17, 17] = value
    expected = PEER.conv2d(x, weight).numpy()
    actual = np.asarray(frit.nn.conv2d(*ours([x, weight], "float32")))
    assert not np.isfinite(actual[1, :, 15:18, 15:18]).any()
    outside = np.ones(expected.shape, bool)
    outside[1, :, 12:20, 12:20] = False
    error = 1e-4 * np.abs(expected[outside]).max()
    np.testing.assert_allclose(actual[outside], expected[outside], 0, error)


@pytest.mark.parametrize("compiled", [False, True])
def test_switching_it_off_gives_exact_sums_of_integers(compiled):
    arrays = [(4 * array).round() for array in arguments(CASES[0])]
    expected = PEER.conv2d(*arrays).numpy()
    function = frit.compile(frit.nn.conv2d) if compiled else frit.nn.conv2d
    for enabled in (True, False, True):
        frit.set_winograd_enabled(enabled)
        assert frit.winograd_enabled() == enabled
        assert np.array_equal(np.asarray(function(*ours(arrays, "float32"))), expected) != enabled


def test_bias_and_relu_join_it():
    arrays = arguments(CASES[0])
    given = ours(arrays, "float32")
    frit.eval(given)
    before = frit.stats()["kernels_launched"]
    result = frit.nn.relu(frit.nn.conv2d(*given))
    frit.eval(result)
    assert frit.stats()["kernels_launched"] == before + 1
    assert_within_bound(result, PEER.conv2d(*arrays).relu())
