"""The matmul of the CPU at the sizes where it changes its method."""

import itertools

import numpy as np
import pytest

import frit

# Rows, depth and columns.
SIZES = {
    "thin": (3, 1301, 203),
    "thin_with_more_rows": (5, 301, 203),
    "transposed_product": (19, 1100, 701),
    "transposed_product_in_blocks": (200, 530, 1700),
    "colliding_rows": (61, 1024, 400),
    "kept_copies": (301, 1031, 1100),
    "tall": (3100, 33, 17),
    "one_vector_of_columns": (3100, 530, 7),
    "three_vectors_of_columns": (3100, 530, 41),
}
ORDERS = list(itertools.product("CF", repeat=2))


def operands(size, orders, dtype, limit):
    rows, depth, columns = SIZES[size]
    random = np.random.default_rng(1)
    low = 0 if dtype == "u8" else -limit
    arrays = [random.integers(low, limit, shape) for shape in ((rows, depth), (depth, columns))]
    tensors = [
        frit.asarray(array, dtype=dtype) if order == "C" else frit.asarray(array.T.copy(), dtype=dtype).T
        for array, order in zip(arrays, orders, strict=True)
    ]
    frit.eval(tensors)
    return tensors, (arrays[0].astype(np.float64) @ arrays[1]).astype(np.int64)


@pytest.mark.parametrize("orders", ORDERS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("dtype", "result"), [("f32", "f32"), ("f64", "f64"), ("bf16", "f32")])
def test_small_whole_numbers_multiply_exactly_with_an_epilogue(dtype, result, size, orders):
    (a, b), expected = operands(size, orders, dtype, 50)
    bias = np.arange(expected.shape[1])
    actual = frit.matmul(a, b, dtype=result) + frit.asarray(bias, dtype=result)
    np.testing.assert_array_equal(np.asarray(actual), expected + bias)


@pytest.mark.parametrize("orders", ORDERS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("dtype", "limit"), [("i8", 128), ("u8", 256), ("i16", 32768)])
def test_narrow_integers_multiply_into_i32_and_wrap(dtype, limit, size, orders):
    (a, b), expected = operands(size, orders, dtype, limit)
    np.testing.assert_array_equal(np.asarray(frit.matmul(a, b, dtype="i32")), expected.astype(np.int32))


@pytest.mark.parametrize("size", ["transposed_product", "kept_copies"])
def test_operands_without_a_unit_stride_multiply_exactly(size):
    (a, b), expected = operands(size, "CC", "bf16", 50)
    wide = [frit.stack([x, frit.full_like(x, np.nan)], axis=-1) for x in (a, b)]
    frit.eval(wide)
    np.testing.assert_array_equal(np.asarray(frit.matmul(*(x[..., 0] for x in wide), dtype="f32")), expected)


@pytest.mark.parametrize(("first", "depth", "stride"), [(1, 64, 66), (0, 63, 66), (0, 64, 67)])
def test_bf16_rows_may_start_and_end_anywhere(first, depth, stride):
    random = np.random.default_rng(4)
    rows, other = np.full((500, stride), np.nan), random.integers(-50, 50, (depth, 40))
    inside = np.s_[:, first : first + depth]
    rows[inside] = random.integers(-50, 50, (500, depth))
    a, b = (frit.asarray(array, dtype="bf16") for array in (rows, other))
    frit.eval(a, b)
    np.testing.assert_array_equal(np.asarray(frit.matmul(a[inside], b, dtype="f32")), rows[inside] @ other)


# Some processors have an instruction for bf16 that takes subnormal factors and sums for 0.
@pytest.mark.parametrize("orders", ORDERS)
@pytest.mark.parametrize("size", ["transposed_product", "kept_copies", "one_vector_of_columns"])
@pytest.mark.parametrize("exponents", [(-133, 100), (100, -133), (-70, -70), (-64, -63), (-56, -56)])
def test_bf16_keeps_subnormal_factors_and_sums(exponents, size, orders):
    (a, b), expected = operands(size, orders, "bf16", 50)
    a, b = (x * 2.0**exponent for x, exponent in zip((a, b), exponents, strict=True))
    frit.eval(a, b)
    actual = frit.matmul(a, b, dtype="f32")
    np.testing.assert_array_equal(np.asarray(actual), expected * 2.0 ** sum(exponents))


@pytest.mark.parametrize("exponent", [-56, -57, -63])
def test_bf16_products_that_cancel_leave_their_last_bit(exponent):
    a, b = np.zeros((40, 8)), np.zeros((8, 40))
    a[:, 0] = b[0] = 1 + 2**-7
    a[:, 1], b[1] = -(1 + 2**-6), 1
    a, b = (frit.asarray(array * 2.0**exponent, dtype="bf16") for array in (a, b))
    frit.eval(a, b)
    np.testing.assert_array_equal(np.asarray(frit.matmul(a, b, dtype="f32")), 2.0 ** (2 * exponent - 14))


@pytest.mark.parametrize("place", [0, 517, 1100])
def test_a_tiny_bf16_counts_and_changes_no_bit_of_the_rows_beside_it(place):
    random = np.random.default_rng(3)
    x, weight = (random.standard_normal((count, 1101), np.float32) for count in (300, 599))
    weight[:, place] = 2.0**100

    def product(value):
        x[:, place] = x[100] = 0
        x[100, place] = value
        a, b = (frit.asarray(array, dtype="bf16") for array in (x, weight))
        frit.eval(a, b)
        return np.array(frit.matmul(a, b.T, dtype="f32"))

    expected = product(0)
    expected[100] = 2.0**-30
    np.testing.assert_array_equal(product(2.0**-130), expected)


def test_a_row_has_the_same_bits_in_any_batch_and_with_any_threads():
    random = np.random.default_rng(2)
    x, weight = (frit.asarray(random.standard_normal((n, 1300), dtype=np.float32)) for n in (900, 800))
    expected = np.asarray(frit.nn.linear(x, weight))[:7]
    threads = frit.thread_count()
    try:
        for count in (1, 3, 64):
            frit.set_thread_count(count)
            np.testing.assert_array_equal(np.asarray(frit.nn.linear(x[:7], weight)), expected)
            np.testing.assert_array_equal(np.asarray(frit.nn.linear(x, weight))[:7], expected)
    finally:
        frit.set_thread_count(threads)


@pytest.mark.parametrize("dtypes", [("u8", "u8"), ("u8", "i8"), ("i8", "i16")])
def test_mixed_narrow_integers_are_widened_inside_the_matmul(dtypes):
    arrays = [
        np.arange(start, start + 35 * 35).reshape(35, 35).astype(f"{name[0]}{int(name[1:]) // 8}")
        for start, name in enumerate(dtypes)
    ]
    product = frit.matmul(*map(frit.asarray, arrays), dtype="i32")
    assert frit.explain(product).count("tasks:") == 1
    np.testing.assert_array_equal(np.asarray(product), arrays[0].astype(np.int32) @ arrays[1])


# Up to six rows may be dot products, whose sums have another order.
@pytest.mark.parametrize("rows", [7, 8, 9, 19, 33, 56])
def test_a_layer_gives_few_rows_the_bits_that_it_gives_many(rows):
    random = np.random.default_rng(0)
    x, weight = (random.standard_normal((count, 1101), np.float32) for count in (300, 599))
    layer = frit.asarray(weight, device="cpu")
    few, many = (
        np.asarray(frit.nn.linear(frit.asarray(part, device="cpu"), layer)) for part in (x[:rows], x)
    )
    np.testing.assert_array_equal(few, many[:rows])
    np.testing.assert_allclose(few, x[:rows].astype(np.float64) @ weight.T, atol=1101 * 2**-22)
