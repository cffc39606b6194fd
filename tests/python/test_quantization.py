"""Quantized tensors: their bytes against the `gguf` package, and their products against NumPy."""

import copy
import itertools
import pickle

import gguf
import numpy as np
import pytest

import frit
from frit import nn

SIMPLE = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "mxfp4"]
GGUF = [*SIMPLE, "q4_k", "q5_k", "q6_k"]
OWN = [
    f"q{bits}_{granularity}{offset}"
    for bits in (8, 4, 2)
    for granularity in ("tensor", "channel", "block32", "block64", "block128", "block256")
    for offset in ("", "_affine")
]
# Each number of bits, kind of granularity and kind of offset.
SOME_OWN = ["q8_channel", "q4_block64_affine", "q2_tensor_affine", "q2_block128"]
EPS = np.finfo(np.float32).eps


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, dtype=np.float32)


def gguf_type(scheme):
    return gguf.GGMLQuantizationType[scheme.upper()]


def quantized(values, scheme, axis=-1):
    return frit.quantize(frit.asarray(values), scheme, axis)


def bytes_of(q):
    return np.asarray(frit.quantized_bytes(q))


def values_of(q):
    return np.asarray(frit.dequantize(q.to("reference")))


def round_trip(values, scheme):
    return values_of(frit.quantize(frit.asarray(values, device="reference"), scheme))


def assert_same(q, expected):
    assert q.dtype.is_quantized
    np.testing.assert_array_equal(values_of(q), expected, strict=True)


def assert_product(actual, x, w, rounds=True, eps=EPS):
    """`actual` is `x @ w`, but for rounding each 32 of a row of `x` to 8 bits, f32 sums and its `eps`."""
    x, w = x.astype(np.float64), w.astype(np.float64)
    depth = x.shape[-1]
    peaks = np.maximum.reduceat(abs(x), range(0, depth, 32), -1).repeat(32, -1)[..., :depth]
    bound = (rounds * peaks / 254 + depth * min(eps, EPS) * abs(x)) @ abs(w) + eps * abs(x @ w)
    actual = np.asarray(actual)
    assert actual.shape == bound.shape
    assert (abs(actual - x @ w) <= bound).all()


# Encoding.


@pytest.mark.parametrize("scheme", SIMPLE)
def test_bytes_equal_those_of_gguf(scheme):
    ties = np.random.default_rng(0).integers(-254, 255, (40, 96)).astype(np.float32) / 2
    ties[:, ::32] = 127
    coarse = np.random.default_rng(1).integers(-16, 17, (40, 96)).astype(np.float32)
    scaled = normal(400, 96) * np.logspace(-12, 3, 400, dtype=np.float32)[:, None]
    x = np.concatenate([ties, coarse, scaled, np.float32([[0], [3], [-3]]).repeat(96, 1)])
    np.testing.assert_array_equal(bytes_of(quantized(x, scheme)), gguf.quantize(x, gguf_type(scheme)))


# What `ggml_quantize_chunk` leaves of these samples, as a share of their root mean square.
@pytest.mark.parametrize(("scheme", "of_llama_cpp"), [("q4_k", 0.07134), ("q5_k", 0.036), ("q6_k", 0.01778)])
def test_k_formats_are_as_accurate_as_llama_cpp(scheme, of_llama_cpp):
    x = normal(64, 1024) * np.float32(0.02)
    decoded = gguf.dequantize(bytes_of(quantized(x, scheme)), gguf_type(scheme))
    assert np.linalg.norm(decoded - x) / np.linalg.norm(x) <= of_llama_cpp


@pytest.mark.parametrize("scheme", OWN)
def test_own_schemes_have_the_stated_layout_and_err_by_half_a_step(scheme):
    bits, granularity, block, affine = frit.scheme_of(scheme)
    assert frit.quantized_dtype(bits, granularity=granularity, block_size=block, affine=affine).name == scheme
    x = normal(3, 300) * np.float32([[1], [50], [0.01]]) + np.float32([[0], [-9], [7]])
    q = quantized(x, scheme)
    run = block if granularity == "block" else 320
    head = 8 if affine else 4
    runs = bytes_of(q).reshape(3, -1, head + run * bits // 8)
    assert runs[0].size == frit.quantized_row_bytes(scheme, 300)
    numbers = runs[..., :head].copy().view("<f4")
    groups = runs[..., head:].reshape(3, -1, 1, 4 * bits)
    codes = (groups >> np.arange(0, 8, bits)[:, None]).reshape(3, -1, run) % 2**bits
    steps = (codes - (0 if affine else 2 ** (bits - 1))).astype(np.float32)
    decoded = (numbers[..., :1] * steps + (numbers[..., 1:] if affine else 0)).reshape(3, -1)[:, :300]
    assert_same(q, decoded)

    for row, start in itertools.product(range(3), range(0, 300, run)):
        part = row, slice(start, start + run)
        shared = x if granularity == "tensor" else x[part]
        step = np.ptp(shared) / (2**bits - 1) if affine else abs(shared).max() / (2 ** (bits - 1) - 1)
        assert abs(decoded[part] - x[part]).max() <= step / 2 + 4 * EPS * abs(shared).max()


@pytest.mark.parametrize("scheme", GGUF + SOME_OWN)
def test_constant_tiny_and_huge_rows(scheme):
    assert not round_trip(np.zeros((2, 256), np.float32), scheme).any()
    for constant in (0.75, -3):
        np.testing.assert_allclose(
            round_trip(np.full(256, constant, np.float32), scheme), constant, rtol=2**-9
        )
    for size in (1e-44, 1e-38, 1e-20, 1e-7, 1e3) + ((1e37,) if scheme in ("mxfp4", *OWN) else ()):
        x = normal(2, 256) * np.float32(size)
        # A scale too small to store leaves 0, or in an affine format the least value.
        assert abs(round_trip(x, scheme) - x).max() <= np.ptp(x)
    largest = np.finfo(np.float32).max
    if scheme in ("mxfp4", *OWN):
        x = np.linspace(0, largest, 256).astype(np.float32)
        np.testing.assert_allclose(round_trip(x, scheme)[-1], largest, rtol=0.25)
    else:
        with pytest.raises(ValueError, match=f"overflow the f16 scales of {scheme}"):
            quantized(normal(256) * np.float32(1e10), scheme)


@pytest.mark.parametrize("dtype", ["f8e4m3", "f16", "bf16", "flex32", "f64"])
def test_any_float_type_layout_and_axis_is_read(dtype):
    x = frit.astype(frit.asarray(normal(3, 128, 40), device="reference"), dtype)[::-1, ::2, 3:35]
    wide = np.asarray(frit.astype(x, "f32"))
    for axis in (1, 2):
        q = frit.quantize(x, "q4_1", axis)
        assert (q.shape, frit.quantized_axis(q)) == (x.shape, axis)
        rows = np.ascontiguousarray(np.moveaxis(wide, axis, -1))
        np.testing.assert_array_equal(bytes_of(q), gguf.quantize(rows, gguf_type("q4_1")))


def test_a_half_tensor_is_not_widened():
    x = frit.asarray(normal(256, 1024).astype(np.float16))
    frit.reset_peak_memory()
    before = frit.stats()["bytes_peak"]
    frit.quantize(x, "q8_0", 0)
    assert frit.stats()["bytes_peak"] - before < 2 * x.size


def test_the_default_scheme_and_requantizing(device):
    q = frit.quantize(frit.asarray(normal(32, 64)))
    assert (q.dtype, q.device) == (device.defaults().quantized, device)
    assert_same(frit.quantize(q), values_of(q))
    assert_same(frit.quantize(q, "q4_0", 0), round_trip(values_of(q).T, "q4_0").T)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: quantized([1.0, np.nan], "q8_block32"), ValueError, "not finite"),
        (lambda: quantized([[1.0], [-np.inf]], "q8_tensor"), ValueError, "not finite"),
        (lambda: quantized(np.full(32, 1e300), "q8_0"), ValueError, "not finite in f32"),
        (lambda: quantized([-3e38, 3e38], "q8_channel_affine"), ValueError, "overflow the f32 scales"),
        (lambda: quantized(normal(2, 96), "q4_k"), ValueError, r"axis 1 of \[2, 96\] does not fill blocks"),
        (lambda: quantized(1.0, "q8_0"), ValueError, "no axis"),
        (lambda: quantized(normal(32), "q8_0", 1), (ValueError, IndexError), "axis 1"),
        (lambda: quantized([1, 2], "q8_channel"), TypeError, "expected a real floating type, got i64"),
        (lambda: quantized(normal(32), "f16"), TypeError, "expected a quantized dtype"),
        (lambda: frit.compile(frit.quantize)(frit.ones(32)), ValueError, "quantize: cannot read a traced"),
        (lambda: frit.quantized_dtype(3), ValueError, "bits are 8, 4 or 2"),
        (lambda: frit.quantized_dtype(4, granularity="row"), ValueError, "not 'row'"),
        (lambda: frit.from_quantized_bytes(frit.zeros(33, dtype="u8"), "q8_0", 32), ValueError, "34 bytes"),
        (lambda: nn.quantize_weights(nn.Linear(32, 1), "f16"), TypeError, "expected a quantized dtype"),
        (lambda: nn.quantize_weights({"weight": frit.ones((1, 32)) / 0}), ValueError, "weights: weight: "),
    ],
)
def test_what_cannot_be_quantized_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


# Decoding and products.


@pytest.mark.parametrize("scheme", GGUF)
def test_values_equal_those_of_gguf(device, scheme):
    written = bytes_of(quantized(normal(3, 512), scheme))
    noise = np.random.default_rng(0).integers(0, 256, (40, written.shape[1]), dtype=np.uint8)
    data = np.concatenate([written, noise])
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(data, gguf_type(scheme))
    actual = np.asarray(frit.dequantize(frit.from_quantized_bytes(frit.asarray(data), scheme, 512)))
    # Only the host is sure to keep subnormal numbers, and products with a scale that is not finite.
    kept = str(device) in ("cpu", "reference") or np.isfinite(expected) & (abs(expected) > 2e-37)
    np.testing.assert_array_equal(np.where(kept, actual, 0), np.where(kept, expected, 0))


@pytest.mark.parametrize("scheme", SOME_OWN)
def test_own_schemes_decode_as_on_the_reference(device, scheme):
    q = quantized(normal(5, 203), scheme)
    np.testing.assert_array_equal(np.asarray(frit.dequantize(q)), values_of(q))


def product_cases():
    """Every scheme with every number of rows in a full run, and else each scheme with one in turn."""
    for (place, scheme), (turn, rows) in itertools.product(enumerate(GGUF + OWN), enumerate([1, 3, 17, 70])):
        usual = scheme == "q4_0" or (scheme in GGUF + SOME_OWN and place % 4 == turn)
        yield scheme, rows, usual


@pytest.mark.parametrize(("scheme", "rows"), [case[:2] for case in product_cases() if case[2]])
def test_products_both_ways_round(device, scheme, rows):
    depth = 203 if scheme in OWN else 768 if scheme.endswith("_k") else 160
    q = quantized(normal(37, depth), scheme)
    w = values_of(q)
    x, across = normal(rows, depth, seed=1), normal(rows, 37, seed=1)
    assert_product(nn.linear(frit.asarray(x), q), x, w.T, rounds=str(device) != "reference")
    assert_product(frit.asarray(across) @ q, across, w, rounds=False)
    # Rounding leaves these as they are, so that the bound is that of f32 alone.
    whole = np.round(x * 20).clip(-127, 127)
    whole[:, ::32] = 127
    assert_product(nn.linear(frit.asarray(whole), q), whole, w.T, rounds=False)


def test_products_of_every_scheme_and_number_of_rows(device, pytestconfig):
    if not pytestconfig.getoption("--conformance-full"):
        pytest.skip("needs --conformance-full")
    for scheme, rows, _ in product_cases():
        test_products_both_ways_round(device, scheme, rows)


@pytest.mark.parametrize(
    ("left", "right", "axis"),
    [
        ((64,), (64, 5), 0),
        ((2, 3, 64), (64, 5), 0),
        ((3, 64), (64,), 0),
        ((64,), (64,), 0),
        ((3, 64), (2, 64, 5), 1),
        ((2, 1, 3, 64), (2, 64, 5), 1),
        ((2, 3, 5), (2, 5, 64), 2),
        ((3, 4), (32, 4, 5), 0),
    ],
)
def test_vectors_batches_and_the_left_side(device, left, right, axis):
    x, q = normal(*left), quantized(normal(*right, seed=1), "q8_0", axis)
    assert_product(frit.asarray(x) @ q, x, values_of(q))

    def flipped(factor):
        return factor.mT if factor.ndim > 1 else factor

    product = flipped(q) @ flipped(frit.asarray(x))
    assert_product(product.mT if min(x.ndim, q.ndim) > 1 else product, x, values_of(q))


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f64", "i32"])
def test_a_product_has_the_float_type_of_the_other_factor(device, dtype):
    x, q = frit.astype(frit.asarray(normal(3, 64) * 4), dtype), quantized(normal(64, 64), "q4_0")
    wide = "f64" if dtype == "f64" else "f32"
    for w in (q.T, q):
        y = x @ w
        assert y.dtype.name == ("f32" if dtype == "i32" else dtype)
        actual, exact = frit.astype(y, wide), np.asarray(frit.astype(x, wide))
        assert_product(actual, exact, values_of(w), dtype != "f64", frit.finfo(y.dtype).eps)


def test_both_factors_may_be_quantized(device):
    a, b = quantized(normal(3, 64), "q8_0"), quantized(normal(5, 64), "q4_0")
    assert_product(a @ b.T, values_of(a), values_of(b).T)


@pytest.mark.parametrize("scheme", ["q4_0", "q8_channel_affine"])
def test_empty_shapes(device, scheme):
    for out, depth, rows in [(0, 32, 2), (3, 0, 2), (3, 32, 0)]:
        q = quantized(normal(out, depth), scheme)
        assert frit.dequantize(q).shape == (out, depth)
        np.testing.assert_array_equal(nn.linear(frit.ones((rows, depth)), q), np.zeros((rows, out)))
        np.testing.assert_array_equal(q @ frit.ones((depth, rows)), np.zeros((out, rows)))
        assert nn.embedding(frit.zeros(0, dtype="i64"), q).shape == (0, depth)
        assert_same(frit.concat([q, q])[:out], values_of(q))
    with pytest.raises(ValueError, match="reshape"):
        frit.reshape(quantized(normal(3, 0), "q8_channel"), (3, 0, 5))


def test_products_lookups_and_gradients_never_expand_the_weights(device):
    q = quantized(normal(1024, 1024), "q4_0")
    x, ids = frit.asarray(normal(3, 1024)), frit.asarray([5, 1000])
    for work in (
        lambda: nn.linear(x, q),
        lambda: x @ q,
        lambda: q @ x.T,
        lambda: nn.embedding(ids, q),
        lambda: frit.grad(lambda x: frit.sum(nn.linear(x, q) ** 2))(x),
    ):
        frit.reset_peak_memory()
        before = frit.stats()["bytes_peak"]
        frit.eval(work())
        assert frit.stats()["bytes_peak"] - before < q.size  # Even 8 bits an element would be too many.


# Views and transforms.


@pytest.mark.parametrize(
    "view",
    [
        lambda xp, x: x[1],
        lambda xp, x: x[::-1, :, None, 1::2],
        lambda xp, x: x[xp.asarray([[2, 0], [-1, 2]])],
        lambda xp, x: xp.take(x, xp.asarray([3, 3, 0]), axis=2),
        lambda xp, x: x[:, :, xp.asarray([[1], [2]])],
        lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
        lambda xp, x: xp.reshape(x, (3, 1, 32, 2, 2)),
        lambda xp, x: xp.broadcast_to(x[:, :, :1], (2, 3, 32, 5)),
        lambda xp, x: xp.concat([x, x[:, :, 1:]], axis=2),
        lambda xp, x: xp.stack([x[0], x[2]], axis=1),
        lambda xp, x: xp.tile(xp.roll(x, 1, axis=0), (2, 1, 1)),
    ],
)
def test_other_axes_can_be_viewed_picked_and_joined(device, view):
    q = quantized(normal(3, 32, 4), "q5_0", 1)
    assert_same(view(frit, q), view(np, values_of(q)))


def test_lookups_and_products_read_views(device):
    q = quantized(normal(9, 64), "q4_0")[::-2]
    ids, x = np.array([[4, 0, 4], [1, -1, 2]]), normal(3, 64)
    np.testing.assert_array_equal(nn.embedding(frit.asarray(ids), q), values_of(q)[ids], strict=True)
    assert_product(nn.linear(frit.asarray(x), q), x, values_of(q).T)
    by_columns = frit.from_quantized_bytes(frit.asarray(bytes_of(q).T.copy()).T, q.dtype, 64)
    assert_product(nn.linear(frit.asarray(x), by_columns), x, values_of(q).T)
    with pytest.raises(IndexError, match="out of range"):
        np.asarray(nn.embedding(frit.asarray([2]) + 3, q))


@pytest.mark.parametrize(
    "misuse",
    [
        np.asarray,
        np.from_dlpack,
        frit.finfo,
        frit.iinfo,
        frit.exp,
        frit.sum,
        frit.max,
        frit.sort,
        frit.isnan,
        frit.floor,
        frit.mean,
        frit.sigmoid,
        frit.zeros_like,
        nn.softmax,
        nn.layer_norm,
        lambda q: nn.layer_norm(frit.ones(32), q[0], None),
        lambda q: nn.layer_norm(frit.ones(32), None, q[0]),
        lambda q: nn.rms_norm(frit.ones(32), q[0]),
        lambda q: nn.group_norm(frit.ones((2, 32)), 2, q[0]),
        lambda q: nn.mse_loss(q, q),
        lambda q: nn.cross_entropy(frit.ones((1, 32)), frit.asarray([0]), weight=q[0]),
        lambda q: nn.binary_cross_entropy_with_logits(frit.ones(32), frit.ones(32), weight=q[0]),
        lambda q: nn.binary_cross_entropy_with_logits(frit.ones(32), frit.ones(32), pos_weight=q[0]),
        lambda q: q.tolist(),
        lambda q: q + q,
        lambda q: q * 2,
        lambda q: q == q,
        lambda q: q[:, :16],
        lambda q: q[:, frit.asarray([0])],
        lambda q: q.__setitem__(0, 1.0),
        lambda q: frit.reshape(q, (-1,)),
        lambda q: frit.concat([q, q], axis=1),
        lambda q: frit.concat([q, frit.ones((2, 32))]),
        lambda q: frit.concat([frit.ones((2, 32)), q]),
        lambda q: frit.zeros(32, dtype=q.dtype),
        lambda q: frit.asarray([1.0], dtype=q.dtype),
        lambda q: frit.astype(frit.ones(32), q.dtype),
        lambda q: frit.vmap(frit.dequantize, in_axes=1)(q),
        lambda q: quantized([1.0], "q8_tensor").item(),
    ],
)
def test_all_else_is_an_error_that_names_the_scheme(misuse):
    with pytest.raises((TypeError, ValueError, BufferError), match="q8_"):
        misuse(quantized(normal(2, 32), "q8_0"))


@pytest.mark.parametrize("transposed", [False, True])
def test_derivatives_of_every_order_in_the_other_factor(device, transposed):
    q = quantized(normal(64, 64) / 8, "q4_1")
    q = q.T if transposed else q
    w, x, v = values_of(q), normal(3, 64), normal(3, 64, seed=1)
    point, direction = frit.asarray(x), frit.asarray(v)
    assert_product(frit.jvp(lambda x: x @ q, [point], [direction])[1], v, w)
    assert_product(frit.vjp(lambda x: x @ q, point)[1](direction)[0], v, w.T)

    # The Hessian of half the squared product is w w', whose second factor is applied to a rounded result.
    slope = frit.grad(lambda x: frit.sum((x @ q) ** 2) / 2)
    curvature = frit.grad(lambda x: frit.sum(slope(x) * direction))(point)
    assert_product(curvature, np.asarray(direction @ q), w.T)


def test_compile_and_recompute_take_give_and_capture_them(device):
    x = normal(3, 32)
    first, second = (quantized(normal(32, 32, seed=seed), "q4_0") for seed in (1, 2))
    for transform in (frit.compile, frit.recompute):
        call = transform(lambda x, q: (x @ q, x @ first, q.T))
        for q in (first, second, second.T, frit.quantize(second, "q8_0")):
            given, captured, turned = call(frit.asarray(x), q)
            assert_product(given, x, values_of(q))
            assert_product(captured, x, values_of(first))
            assert_same(turned, values_of(q).T)
        pull = frit.vjp(lambda x, call=call: call(x, second)[0], frit.asarray(x))[1]
        assert_product(pull(frit.asarray(x))[0], x, values_of(second).T)


def test_vmap_over_either_factor(device):
    q, x = quantized(normal(2, 5, 32), "q8_0"), normal(2, 3, 32)
    w, inputs = values_of(q).swapaxes(1, 2), frit.asarray(x)
    assert_product(frit.vmap(nn.linear)(inputs, q), x, w)
    assert_product(frit.vmap(nn.linear, in_axes=(0, None))(inputs, q[0]), x, w[0])
    assert_product(frit.vmap(nn.linear, in_axes=(None, 0))(inputs[0], q), x[0], w)
    assert_product(frit.vmap(frit.matmul, in_axes=(0, 2))(inputs, frit.permute_dims(q, (2, 1, 0))), x, w)
    assert_same(frit.vmap(lambda one: one.T, out_axes=2)(q), np.moveaxis(w, 0, 2))
    ids = np.array([[4, 0], [1, 1]])
    rows = frit.vmap(nn.embedding)(frit.asarray(ids), q)
    np.testing.assert_array_equal(rows, values_of(q)[np.arange(2)[:, None], ids])


def test_scan_steps_along_stacked_weights_and_carries_them(device):
    q, x = quantized(normal(3, 32, 32) / 6, "q8_0"), frit.asarray(normal(2, 32))

    def looped(x):
        def body(carry, layer):
            return (nn.linear(nn.linear(carry[0], layer), carry[1]), carry[1]), layer.T

        (y, _), turned = frit.scan(body, (x, q[0]), q)
        return frit.sum(y * y), turned

    def unrolled(x):
        for layer in q:
            x = nn.linear(nn.linear(x, layer), q[0])
        return frit.sum(x * x)

    gradient, turned = frit.grad(looped, has_aux=True)(x)
    expected = np.asarray(frit.grad(unrolled)(x))
    np.testing.assert_allclose(gradient, expected, rtol=0, atol=256 * EPS * abs(expected).max())
    assert_same(turned, values_of(q).swapaxes(1, 2))
    with pytest.raises(ValueError, match="moves the quantized axis"):
        frit.scan(lambda carry, _: (carry.T, None), q[0], length=2)


# Models.


class Projection(nn.Module):
    weight_axis = 0

    def __init__(self):
        self.weight = frit.asarray(normal(64, 5))


def schemes_in(tree):
    leaves = frit.named_leaves(tree).items()
    return {path: (q.dtype.name, frit.quantized_axis(q)) for path, q in leaves if q.dtype.is_quantized}


def test_one_call_quantizes_the_matrices_that_fit():
    model = {
        "table": nn.Embedding(7, 32),
        "head": nn.Linear(32, 7),
        "attention": nn.MultiheadAttention(32, 2),
        "projection": Projection(),
        "lora": nn.LoRA(nn.Linear(32, 32), 32),
        "kept": [nn.Linear(33, 32), nn.LayerNorm(32), nn.Conv1d(32, 32, 32), nn.GRU(32, 32)],
    }
    model["head"].weight = model["table"].weight
    small = nn.quantize_weights(model, "q4_0")
    paths = ["table.weight", "head.weight", "attention.in_proj_weight", "attention.out_proj.weight"]
    expected = dict.fromkeys([*paths, "lora.base_layer.weight"], ("q4_0", 1))
    assert schemes_in(small) == {**expected, "projection.weight": ("q4_0", 0)}
    assert not schemes_in(model)
    assert np.shares_memory(bytes_of(small["head"].weight), bytes_of(small["table"].weight))
    assert_same(small["head"].weight, round_trip(np.asarray(model["head"].weight), "q4_0"))
    assert small["lora"].count_trainable() == 2 * 32 * 32
    chosen = nn.quantize_weights(model, include=lambda path: path.startswith("head"))
    assert schemes_in(chosen) == {"head.weight": ("q8_0", 1)}


def test_a_quantized_model_is_copied_moved_and_printed(device):
    model = nn.quantize_weights(nn.Sequential(nn.Linear(32, 2), Projection()), "q4_0")
    frit.eval(model)
    moved = copy.deepcopy(model).to("f16", "reference")
    assert (moved[0].bias.dtype, moved[0].weight.device) == (frit.float16, frit.Device("reference"))
    for other in (pickle.loads(pickle.dumps(model)), moved.to(device=device)):
        assert schemes_in(other) == schemes_in(model)
        for layer in (0, 1):
            assert other[layer].weight.device == device
            assert_same(other[layer].weight, values_of(model[layer].weight))
    weight = model[0].weight
    assert str(weight) == str(frit.dequantize(weight))
    assert "dtype=q4_0" in repr(weight)


@pytest.mark.parametrize("compiled", [False, True])
def test_lora_trains_over_quantized_weights(device, compiled):
    frit.random.seed(0)
    bases = nn.quantize_weights([nn.Linear(32, 32), nn.Linear(32, 8, bias=False)], "q4_0")
    model = nn.Sequential(nn.LoRA(bases[0], 4), frit.tanh, nn.LoRA(bases[1], 4))
    x = frit.asarray(normal(16, 32))
    target = model(x) + x @ frit.asarray(normal(32, 2) @ normal(2, 8) / 8)
    optimizer = frit.optim.Adam(0.02)

    def step(model, optimizer):
        def loss_of(model):
            return frit.mean((frit.recompute(nn.Sequential.__call__)(model, x) - target) ** 2)

        loss, gradients = frit.value_and_grad(loss_of)(model)
        assert list(frit.named_leaves(gradients)) == [f"{i}.lora_{m}.weight" for i in (0, 2) for m in "AB"]
        optimizer.step(model, gradients)
        return loss

    step = frit.compile(step) if compiled else step
    losses = [float(step(model, optimizer)) for _ in range(30)]
    assert losses[-1] < losses[0] / 10
    layer = model[0]
    assert_same(layer.base_layer.weight, values_of(bases[0].weight))
    update = np.asarray(layer.lora_B.weight) @ np.asarray(layer.lora_A.weight)
    np.testing.assert_allclose(layer.merged().weight, values_of(bases[0].weight) + update, atol=8 * EPS)
    assert layer.merged().count_trainable() == 33 * 32
