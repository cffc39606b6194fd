"""Convolution, pooling and resizing against PyTorch: the CPU's templates, and the compositions elsewhere."""

import numpy as np
import pytest
import torch

import frit

PEER = torch.nn.functional
ROUNDING = {"float64": 2.0**-53, "float32": 2.0**-24, "float16": 2.0**-11, "bfloat16": 2.0**-8}

# The function, its arguments' shapes, and its options.
CONVOLUTIONS = [
    ("conv2d", [(2, 3, 9, 11), (7, 3, 3, 3), (7,)], {"padding": 1}),
    ("conv2d", [(3, 1, 13, 17), (20, 1, 3, 3), (20,)], {"padding": 1}),
    ("conv2d", [(2, 5, 12, 19), (5, 1, 3, 3), (5,)], {"padding": 1, "groups": 5}),
    ("conv2d", [(2, 4, 11, 21), (6, 2, 3, 3)], {"stride": 2, "padding": (0, 4), "groups": 2}),
    ("conv2d", [(1, 2, 14, 15), (5, 2, 2, 3)], {"stride": (3, 2), "dilation": (2, 3), "padding": 2}),
    ("conv2d", [(3, 8, 8), (4, 3, 1, 1)], {"stride": 2}),
    ("conv1d", [(2, 3, 40), (4, 3, 18), (4,)], {"padding": "same"}),
    ("conv3d", [(2, 2, 5, 6, 7), (5, 2, 3, 2, 3)], {"stride": (2, 1, 1), "padding": (2, 0, 1)}),
    ("conv_transpose2d", [(2, 4, 5, 6), (4, 3, 4, 3), (6,)], {"stride": 2, "padding": 1, "groups": 2}),
    ("conv_transpose1d", [(2, 3, 7), (3, 2, 3)], {"stride": 3, "output_padding": 2, "dilation": 2}),
    ("conv_transpose3d", [(1, 2, 3, 4, 3), (2, 3, 2, 2, 2)], {"dilation": 2, "output_padding": 1}),
]
POOLS = [
    ("max_pool2d", [(2, 3, 9, 21)], {"size": 2}),
    ("max_pool2d", [(3, 10, 12)], {"size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool1d", [(2, 2, 31)], {"size": 3, "stride": 1, "padding": 1, "dilation": 2}),
    ("max_pool3d", [(1, 2, 5, 6, 10)], {"size": (2, 2, 3), "padding": (1, 0, 0), "ceil_mode": True}),
    ("avg_pool2d", [(2, 3, 8, 6)], {"size": 2}),
    ("avg_pool2d", [(2, 2, 10, 9)], {"size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("avg_pool1d", [(2, 2, 9)], {"size": 3, "stride": 1, "padding": 1, "count_include_pad": False}),
    ("avg_pool3d", [(1, 2, 4, 5, 4)], {"size": 2, "divisor_override": 3}),
    ("adaptive_avg_pool2d", [(2, 2, 7, 6)], {"size": (3, 2)}),
    ("adaptive_avg_pool1d", [(2, 3)], {"size": 5}),
    ("adaptive_avg_pool3d", [(2, 2, 3, 4, 5)], {"size": 1}),
]
RESIZES = [
    ("interpolate", [(2, 2, 3, 5)], {"scale_factor": 2}),
    ("interpolate", [(1, 2, 7, 5)], {"size": (4, 13)}),
    ("interpolate", [(1, 2, 7)], {"scale_factor": 1.7, "mode": "nearest-exact"}),
    ("interpolate", [(2, 2, 7)], {"size": 3, "mode": "linear"}),
    ("interpolate", [(1, 2, 4, 9)], {"scale_factor": (2.3, 0.6), "mode": "bilinear"}),
    ("interpolate", [(1, 2, 3, 4, 3)], {"size": (5, 1, 4), "mode": "trilinear", "align_corners": True}),
    ("interpolate", [(1, 2, 5, 6)], {"size": (8, 4), "mode": "bicubic"}),
    ("interpolate", [(1, 2, 7, 6)], {"size": (3, 2), "mode": "area"}),
]
# Several bands, pieces of rows, blocks of channels and filters, and chunks.
LARGE = [
    ("conv2d", [(5, 70, 37, 41), (75, 70, 3, 3), (75,)], {"padding": 1}),
    ("conv2d", [(1, 3, 3, 2500), (7, 3, 3, 3), (7,)], {"padding": 1}),
    ("conv2d", [(3, 5, 61, 67), (5, 1, 3, 3), (5,)], {"padding": 1, "groups": 5}),
    ("max_pool2d", [(9, 90, 150)], {"size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool2d", [(5, 15, 7, 9)], {"size": 2}),
    ("max_pool2d", [(3, 23, 13, 14)], {"size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool3d", [(2, 33, 4, 5, 6)], {"size": 2, "stride": 1, "padding": (1, 0, 1), "dilation": (1, 2, 2)}),
    ("max_pool1d", [(2, 2, 3001)], {"size": 3, "stride": 1, "padding": 1, "dilation": 2}),
]
# Enough filters and channels for the templates that are built on a matmul.
DEEP = [
    ("conv2d", [(2, 900, 7, 7), (131, 900, 1, 1), (131,)], {}),
    ("conv2d", [(2, 260, 21, 18), (260, 130, 1, 1)], {"stride": 2, "groups": 2}),
    ("conv2d", [(3, 101, 27, 28), (130, 101, 3, 3), (130,)], {"stride": 2, "padding": 1}),
    ("conv2d", [(1, 20, 40, 47), (129, 20, 3, 4)], {"stride": (2, 3), "dilation": (2, 1), "padding": (0, 5)}),
    ("conv1d", [(2, 30, 700), (140, 30, 5)], {"padding": 2}),
    ("conv3d", [(2, 9, 5, 9, 12), (128, 9, 3, 3, 2)], {"stride": (2, 2, 1), "padding": (1, 0, 1)}),
    ("conv_transpose2d", [(2, 800, 3, 6), (800, 5, 4, 4), (10,)], {"stride": 2, "padding": 1, "groups": 2}),
    ("conv_transpose2d", [(2, 25, 5, 4), (25, 3, 2, 3)], {"stride": (3, 2), "output_padding": (2, 1)}),
]


@pytest.fixture(autouse=True)
def without_winograd():
    """Its wider error has tests of its own."""
    before = frit.winograd_enabled()
    frit.set_winograd_enabled(False)
    yield
    frit.set_winograd_enabled(before)


def cases(table):
    return pytest.mark.parametrize("case", table, ids=[f"{case[0]}-{i}" for i, case in enumerate(table)])


def functions(case):
    """frit's function and PyTorch's, with the options bound."""
    name, _, options = case
    rest = dict(options)
    size = [rest.pop("size")] if "pool" in name else []
    return (
        lambda *arrays: getattr(frit.nn, name)(*arrays, **options),
        lambda *arrays: getattr(PEER, name)(*arrays, *size, **rest),
    )


def draw(shapes, dtype="float64"):
    """Arrays of f64 that hold values of `dtype`."""
    generator = torch.Generator().manual_seed(0)
    normals = (torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes)
    return [normal.to(getattr(torch, dtype)).double() for normal in normals]


def ours(arrays, dtype="float64"):
    """They are converted on the host, since a device may have no f64."""
    hosted = (frit.asarray(array.detach().numpy(), dtype=dtype, device="reference") for array in arrays)
    return [array.to(frit.Device()) for array in hosted]


def read(tensor):
    return np.asarray(frit.astype(tensor.to("reference"), "float64"))


def assert_close(actual, expected, dtype="float64"):
    """Allows a few dozen roundings of the accumulator at the largest result, and then one of `dtype`."""
    expected = expected.detach().numpy()
    assert actual.dtype == frit.dtype(dtype)
    assert tuple(actual.shape) == expected.shape
    error = 64 * min(ROUNDING[dtype], ROUNDING["float32"]) * np.abs(expected).max()
    np.testing.assert_allclose(read(actual), expected, ROUNDING[dtype], error)


def check_values_and_gradients(case, dtype):
    function, peer = functions(case)
    arrays = [array.requires_grad_() for array in draw(case[1], dtype)]
    expected = peer(*arrays)
    (cotangent,) = draw([expected.shape], dtype)
    result, pull = frit.vjp(function, *ours(arrays, dtype))
    assert_close(result, expected, dtype)
    gradients = pull(*ours([cotangent], dtype))
    for actual, wanted in zip(gradients, torch.autograd.grad(expected, arrays, cotangent), strict=True):
        assert_close(actual, wanted, dtype)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@cases(CONVOLUTIONS + POOLS + RESIZES)
def test_values_and_gradients_agree_with_pytorch(device, case):
    check_values_and_gradients(case, "float32")


@cases(LARGE + DEEP)
def test_large_images_agree_with_pytorch(case):
    check_values_and_gradients(case, "float32")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@cases([CONVOLUTIONS[0], POOLS[0], LARGE[5], DEEP[2]])
def test_half_types_round_once(case, dtype):
    check_values_and_gradients(case, dtype)


@cases([CONVOLUTIONS[3], POOLS[1], DEEP[7]])
def test_second_derivatives_agree_with_pytorch(case):
    def of_second_order(library, grad, function, places):
        first = grad(lambda *arrays: library.sum(function(*arrays) ** 3), places)
        return grad(lambda *arrays: sum(library.sum(part * part) for part in first(*arrays)), places)

    function, peer = functions(case)
    arrays = draw(case[1])
    places = tuple(range(len(arrays)))
    actual = of_second_order(frit, frit.grad, function, places)(*ours(arrays))
    expected = of_second_order(torch, torch.func.grad, peer, places)(*arrays)
    for part, wanted in zip(actual, expected, strict=True):
        assert_close(part, wanted)


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)], ids=str)
def test_vmap_of_gradients_equals_a_loop(axes):
    def gradients(library, grad, nn):
        return grad(lambda x, w: library.sum(nn.max_pool2d(nn.conv2d(x, w, groups=2), 2) ** 2), (0, 1))

    shapes = [(2, 4, 7, 8), (6, 2, 3, 3)]
    arrays = draw([shape if axis is None else (3, *shape) for shape, axis in zip(shapes, axes, strict=True)])
    actual = frit.vmap(gradients(frit, frit.grad, frit.nn), axes)(*ours(arrays))
    for i in range(3):
        taken = [array if axis is None else array[i] for array, axis in zip(arrays, axes, strict=True)]
        for part, wanted in zip(actual, gradients(torch, torch.func.grad, PEER)(*taken), strict=True):
            assert_close(part[i], wanted)


def test_a_transposed_convolution_takes_slices_and_vmap():
    x, weights = draw([(2, 25, 5, 9), (3, 25, 4, 3, 3)])
    image, filters = ours([x, weights])
    actual = frit.vmap(lambda weight: frit.nn.conv_transpose2d(image[..., 1:7], weight, stride=2))(filters)
    assert_close(actual, torch.stack([PEER.conv_transpose2d(x[..., 1:7], w, stride=2) for w in weights]))


def test_views_are_read_as_they_lie():
    x, weight = draw([(2, 9, 11, 3), (3, 3, 3, 7)])
    image, filters = ours([x, weight])
    image = frit.flip(frit.permute_dims(image, (0, 3, 1, 2)), axis=2)
    actual = frit.nn.conv2d(image, frit.permute_dims(filters, (3, 0, 1, 2)), padding=1)
    assert_close(actual, PEER.conv2d(x.permute(0, 3, 1, 2).flip(2), weight.permute(3, 0, 1, 2), padding=1))


@pytest.mark.parametrize("count", [6, 70])
def test_max_pool_settles_ties_and_nans_as_pytorch_does(device, count):
    values = np.random.default_rng(0).choice(
        [-np.inf, 0, 1, np.nan], (count, 10, 12), p=[0.7, 0.1, 0.15, 0.05]
    )
    function, peer = functions(POOLS[1])
    x = torch.tensor(values, requires_grad=True)
    result, pull = frit.vjp(function, *ours([x], "float32"))
    np.testing.assert_array_equal(np.asarray(result), peer(x).detach().numpy())
    (cotangent,) = draw([tuple(result.shape)], "float32")
    assert_close(*pull(*ours([cotangent], "float32")), *torch.autograd.grad(peer(x), x, cotangent), "float32")


def test_max_pool_takes_integers():
    x = frit.asarray([[-7, -3, -9, -4]], dtype="int8")
    assert frit.nn.max_pool1d(x, 2, padding=1).tolist() == [[-7, -3, -4]]


@cases([LARGE[0], DEEP[2]])
def test_the_thread_count_changes_no_bit(case):
    function, _ = functions(case)
    before = frit.thread_count()
    results = []
    try:
        for threads in (1, 3, 64):
            frit.set_thread_count(threads)
            result, pull = frit.vjp(function, *ours(draw(case[1]), "float32"))
            results.append([np.asarray(part).tobytes() for part in (result, *pull(result))])
    finally:
        frit.set_thread_count(before)
    assert results[0] == results[1]


def test_bias_and_relu_join_the_convolution():
    arrays = ours(draw(CONVOLUTIONS[0][1]), "float32")
    frit.eval(arrays)
    before = frit.stats()["kernels_launched"]
    frit.eval(frit.nn.relu(frit.nn.conv2d(*arrays, padding=1)))
    assert frit.stats()["kernels_launched"] == before + 1


def test_empty_batches_and_channels():
    assert frit.nn.conv2d(frit.ones((0, 2, 5, 5)), frit.ones((3, 2, 3, 3))).shape == (0, 3, 3, 3)
    assert frit.nn.max_pool2d(frit.ones((0, 2, 5, 5)), 2).shape == (0, 2, 2, 2)
    bias = frit.asarray([2.0])
    assert frit.nn.conv1d(frit.ones((1, 0, 3)), frit.ones((1, 0, 2)), bias).tolist() == [[[2, 2]]]


IMAGE, WEIGHT = (1, 4, 5, 5), (6, 4, 3, 3)


@pytest.mark.parametrize(
    ("name", "shapes", "options", "message"),
    [
        ("conv2d", [(5, 5), WEIGHT], {}, r"2 spatial axes, got \[5, 5\]"),
        ("conv2d", [IMAGE, (6, 4, 3)], {}, "a weight with 4 axes"),
        ("conv2d", [IMAGE, (6, 3, 3, 3)], {}, "takes 3 channels"),
        ("conv2d", [IMAGE, WEIGHT], {"groups": 4}, "into 4 groups"),
        ("conv2d", [IMAGE, WEIGHT, (5,)], {}, r"bias of shape \[6\]"),
        ("conv2d", [IMAGE, WEIGHT], {"stride": 0}, r"stride \[0\] must be from 1"),
        ("conv2d", [IMAGE, WEIGHT], {"padding": (1, 1, 1)}, "one for each of 2"),
        ("conv2d", [IMAGE, WEIGHT], {"dilation": 3}, r"spans \[7, 7\] does not fit"),
        ("conv2d", [IMAGE, WEIGHT], {"padding": "same", "stride": 2}, "takes stride 1"),
        ("conv_transpose2d", [IMAGE, (4, 2, 3, 3)], {"output_padding": 1}, "must be less than the stride"),
        ("conv_transpose2d", [IMAGE, (4, 2, 3, 3)], {"padding": 4}, "leaves nothing"),
        ("max_pool2d", [IMAGE], {"size": 2, "padding": 2}, "more than half"),
        ("max_pool2d", [(1, 0, 5)], {"size": 1}, "is empty"),
        ("avg_pool2d", [IMAGE], {"size": 2, "divisor_override": 0}, "must not be 0"),
        ("interpolate", [IMAGE], {}, "either a size or a scale factor"),
        ("interpolate", [IMAGE], {"size": 2, "mode": "linear"}, "takes 1 spatial axes"),
        ("interpolate", [IMAGE], {"size": 2, "mode": "best"}, "is not one of nearest"),
        ("interpolate", [IMAGE], {"scale_factor": 0.1}, "cannot scale axis 2"),
    ],
)
def test_bad_arguments_are_named(name, shapes, options, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        getattr(frit.nn, name)(*map(frit.ones, shapes), **options)
