"""A GPU's matmul and attention templates agree with NumPy in float64, or exactly on integers."""

import numpy as np
import pytest

import frit

GPUS = [device for device in frit.devices() if str(device).startswith("cuda")]
pytestmark = pytest.mark.skipif(not GPUS, reason="there is no cuda device")

# The bits of precision in a result. Sums are at least f32's.
DIGITS = {"f8e4m3": 4, "f8e5m2": 3, "bf16": 8, "f16": 11, "flex32": 24, "f32": 24, "f64": 53}


def draw(random, shape, dtype, layout="rows"):
    """Random values as a view on the GPU, and as NumPy holds them. What the view leaves out is poison."""
    if dtype in DIGITS:
        host = frit.astype(frit.asarray(random.normal(size=shape), device="reference"), dtype)
        values, poison = np.asarray(frit.astype(host, "f64")), np.nan
    else:
        limits = frit.iinfo(frit.dtype(dtype))
        kind = np.dtype(f"{dtype[0]}{limits.bits // 8}")
        values, poison = random.integers(limits.min, limits.max, shape, kind, endpoint=True), 77
    stored = values.swapaxes(-1, -2) if layout.startswith("columns") else values
    lines, length = stored.shape[-2:]
    room, window = {
        "": ((lines, length), np.s_[..., :, :]),
        "padded": ((lines + 1, length // 16 * 16 + 16), np.s_[..., :lines, :length]),
        "shifted": ((lines, length // 16 * 16 + 16), np.s_[..., :, 1 : length + 1]),
        "strided": ((lines, 2 * length), np.s_[..., ::-1, ::2]),
    }[layout.partition(" ")[2]]
    whole = np.full(stored.shape[:-2] + room, poison, values.dtype)
    whole[window] = stored
    view = frit.astype(frit.asarray(whole, device="reference"), dtype).to(GPUS[0])[window]
    return (view.mT if layout.startswith("columns") else view), values


def read(tensor):
    host = tensor.to("reference")
    return np.asarray(frit.astype(host, "f64") if str(host.dtype) in DIGITS else host)


def assert_within(actual, expected, bound):
    assert actual.shape == expected.shape
    excess = np.abs(actual - expected) / bound
    assert np.all(excess <= 1), f"{np.sum(~(excess <= 1))} errors, up to {np.max(excess)} times the bound"


def product_bound(a, b, dtype):
    """One rounding of the result, and a random walk of roundings of the sum. flex32 rounds its operands."""
    summing = 2.0 ** -max(DIGITS[dtype], 24) * 4 * np.sqrt(a.shape[-1]) + (dtype == "flex32") * 2.0**-10
    least = {"f8e4m3": 2.0**-10, "f8e5m2": 2.0**-17, "f16": 2.0**-25}.get(dtype, 0)
    return 2.0 ** -DIGITS[dtype] * np.abs(a @ b) + summing * (np.abs(a) @ np.abs(b)) + least


def check_matmul(dtype, batch, rows, depth, columns, a_layout, b_layout, result=None):
    random = np.random.default_rng(rows + depth + columns)
    a, a_values = draw(random, (*batch, rows, depth), dtype, a_layout)
    b, b_values = draw(random, (*batch[1:], depth, columns), dtype, b_layout)
    actual = read(frit.matmul(a, b, dtype=result))
    if dtype in DIGITS:
        assert_within(actual, a_values @ b_values, product_bound(a_values, b_values, result or dtype))
    else:
        np.testing.assert_array_equal(actual, a_values.astype(actual.dtype) @ b_values.astype(actual.dtype))


def cases(*rows):
    return pytest.mark.parametrize("case", rows, ids=lambda row: "-".join(map(str, row)).replace(" ", ""))


@cases(
    ("f32", (), 131, 36, 140, "rows", "rows"),
    ("f32", (2, 3), 35, 19, 33, "columns", "columns strided"),
    ("f64", (), 68, 20, 67, "columns", "columns"),
    ("f32", (), 12, 3001, 13, "rows", "rows"),
    ("i16", (3,), 20, 7, 24, "rows", "rows"),
    ("u32", (), 33, 18, 17, "rows shifted", "rows", "u64"),
)
def test_matmul_by_threads(case):
    check_matmul(*case)


@cases(
    ("f32", (), 1, 300, 72, "rows", "rows"),
    ("bf16", (), 3, 520, 37, "rows", "columns"),
    ("f16", (2, 2), 2, 77, 45, "columns", "rows"),
    ("f64", (), 50, 35, 7, "rows", "rows"),
    ("i8", (), 1, 20000, 16, "rows", "rows", "i32"),
    ("f32", (), 1, 12345, 1, "rows", "rows"),
)
def test_thin_matmul(case):
    check_matmul(*case)


@cases(
    ("bf16", (), 141, 395, 267, "rows padded", "rows padded"),
    ("f16", (2, 2), 70, 72, 80, "columns padded", "columns"),
    ("bf16", (2,), 40, 67, 33, "columns strided", "rows shifted", "f32"),
    ("f16", (), 9, 4000, 24, "rows", "columns"),
    ("i8", (), 70, 150, 40, "rows padded", "rows", "i32"),
    ("flex32", (), 130, 45, 129, "columns", "columns"),
    ("f8e4m3", (), 20, 40, 24, "rows", "rows", "f32"),
)
def test_matmul_by_cores(case):
    check_matmul(*case)


def test_flex32_rounds_its_operands_to_nearest_and_f32_keeps_them():
    value = 1 + 2.0**-11 + 2.0**-12
    for dtype, expected in [("flex32", 1 + 2.0**-10), ("f32", value)]:
        a, b = (
            frit.asarray(x, dtype=dtype, device=GPUS[0]) for x in (np.full((128, 128), value), np.eye(128))
        )
        assert np.all(read(a @ b) == expected)


@cases(("f32", 2, 3, 40), ("f32", 35, 2000, 12), ("bf16", 35, 64, 72))
def test_an_epilogue_sees_the_rounded_product_at_its_own_place(case):
    dtype, rows, depth, columns = case
    random = np.random.default_rng(0)
    a, b, bias, residual = (
        draw(random, shape, dtype)[0]
        for shape in [(2, rows, depth), (depth, columns), (rows, 1), (2, rows, columns)]
    )
    product = a @ b
    fused = frit.maximum(product + bias, 0) * residual
    frit.eval(product, fused)
    a, b, bias, residual, host = (x.to("reference") for x in (a, b, bias, residual, product))
    assert_within(read(host), read(a) @ read(b), product_bound(read(a), read(b), dtype))
    np.testing.assert_array_equal(read(fused), read(frit.maximum(host + bias, 0) * residual))


def check_attention(dtype, heads, key_heads, queries, keys, width, value_width, options, layout="rows"):
    random = np.random.default_rng(queries + keys)
    q, q_values = draw(random, (2, heads, queries, width), dtype, layout)
    k, k_values = draw(random, (2, key_heads, keys, width), dtype, layout)
    v, v_values = draw(random, (2, key_heads, keys, value_width), dtype, layout)
    k_values, v_values = (np.repeat(x, heads // key_heads, axis=1) for x in (k_values, v_values))
    scale = -0.25 if "negative" in options else width**-0.5
    scores = q_values @ k_values.swapaxes(-1, -2) * scale
    mask, length = None, keys
    if "bool" in options:
        attends = random.random((2, 1, queries, keys)) < 0.7
        attends[0, 0, 0] = False
        mask, scores = frit.asarray(attends, device=GPUS[0]), np.where(attends, scores, -np.inf)
    if "added" in options:
        mask, added = draw(random, (heads, queries, keys), dtype, "columns")
        scores += added
    if "length" in options:
        length = 0 if "empty" in options else keys * 2 // 3
        used = frit.asarray(np.arange(keys)[:, None] < length, device=GPUS[0])
        k, v = (frit.where(used, x, np.nan) for x in (k, v))
    visible = np.arange(queries)[:, None] + 1 + length - queries if "causal" in options else length
    scores = np.where(np.arange(keys) < visible, scores, -np.inf)
    weights = np.exp(scores - np.maximum(scores.max(axis=-1, keepdims=True), -1e300))
    weights /= np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)

    used = frit.asarray(length, device=GPUS[0]) if "length" in options else None
    actual = read(frit.nn.attention(q, k, v, mask, "causal" in options, scale, length=used))
    # The result and the weights each round once, and a score's error is that of a sum of `width` products.
    relative = 2.0 ** -DIGITS[dtype] * 2 + 2.0 ** -max(DIGITS[dtype], 24) * 8 * np.sqrt(width + keys)
    assert_within(actual, weights @ v_values, relative * (weights @ np.abs(v_values)) + 1e-300)


@cases(
    ("f32", 2, 1, 70, 150, 20, 24, "causal length bool"),
    ("f64", 1, 1, 67, 40, 7, 70, "causal added", "columns"),
    ("f16", 1, 1, 9, 70, 35, 131, "negative"),
)
def test_attention_by_threads(case):
    check_attention(*case)


@cases(
    ("f32", 4, 2, 1, 700, 64, 48, "causal length"),
    ("bf16", 2, 1, 3, 90, 40, 128, "causal bool"),
    ("f64", 1, 1, 2, 33, 67, 5, "added negative", "columns"),
    ("f32", 4, 2, 1, 700, 64, 48, "causal length empty"),
)
def test_attention_for_single_queries(case):
    check_attention(*case)


@cases(
    ("bf16", 2, 1, 150, 300, 64, 64, "causal length"),
    ("f16", 1, 1, 135, 100, 75, 40, "causal bool negative", "rows padded"),
    ("f16", 1, 1, 20, 140, 136, 256, "added"),
    ("bf16", 2, 1, 150, 300, 64, 64, "causal length empty"),
)
def test_attention_by_cores(case):
    check_attention(*case)


@cases(("f16", 20), ("f32", 20), ("f16", 1))
def test_attention_with_huge_scores_picks_the_best_key(case):
    dtype, queries = case
    keys = np.zeros((1, 1, 70, 16))
    keys[..., 0] = np.roll(np.arange(70), 9) * 512
    values = np.arange(70 * 16).reshape(keys.shape)
    q, k, v = (
        frit.asarray(x, dtype=dtype, device=GPUS[0])
        for x in (np.full((1, 1, queries, 16), 6e4), keys, values)
    )
    assert np.all(read(frit.nn.attention(q, k, v)) == values[0, 0, 8])


def test_what_tuning_tries_gives_the_default_s_result():
    random = np.random.default_rng(0)

    def work():
        pairs = [
            [draw(random, shape, dtype)[0] for shape in ((40, 136), (136, 24))] for dtype in ("f32", "f16")
        ]
        return [a @ b for a, b in pairs]

    kernels = frit.tune(work, seconds=4, file="").kernels
    frit.clear_tuning()
    assert sum(kernel.candidates for kernel in kernels) > 0
    assert [kernel for kernel in kernels if kernel.rejected] == []
