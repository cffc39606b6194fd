"""Accelerate without a Mac, on OpenBLAS and a stand-in for BNNS. The tests write tuning's choice."""

import ctypes
import ctypes.util
import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from build_folder import BUILD

STAND_IN = BUILD / "tests/libstand_in_accelerate.so"
OPENBLAS = "libopenblas.so.0"
RANDOM = np.random.default_rng(0)
DTYPES = ["f32", "f64", "f16", "bf16"]
needs_openblas = pytest.mark.skipif(
    ctypes.util.find_library("openblas") != OPENBLAS, reason="OpenBLAS is not installed"
)

# From Apple's bnns_constants.h.
CODES = {
    **{"bool": 0x100008, "f16": 0x10010, "bf16": 0x18010, "f32": 0x10020, "flex32": 0x10020},
    **{"i8": 0x20008, "i16": 0x20010, "i32": 0x20020, "i64": 0x20040},
    **{"u8": 0x40008, "u16": 0x40010, "u32": 0x40020, "u64": 0x40040},
}


def test_each_dtype_has_apple_s_code():
    assert {name: frit.bnns_data_type(frit.dtype(name)) for name in CODES} == CODES


@pytest.mark.parametrize("name", ["c64", "c128", "f64", "f8e4m3", "f8e5m2"])
def test_a_dtype_that_bnns_has_no_code_for_is_refused(name):
    with pytest.raises(
        TypeError, match=f"^BNNS does not support {'complex' if name[0] == 'c' else name} types$"
    ):
        frit.bnns_data_type(name)


class StandIn:
    """The stand-in's counts and faults."""

    def __init__(self):
        self.library = ctypes.CDLL(str(STAND_IN))

    def __getitem__(self, name):
        return ctypes.c_int.in_dll(self.library, name).value

    def __setitem__(self, name, value):
        ctypes.c_int.in_dll(self.library, name).value = value

    def evaluate(self, tensor):
        """Its value, and how many products the library made for it."""
        self["bnns_products"] = self["cblas_products"] = 0
        frit.eval(tensor)
        return np.asarray(frit.astype(tensor, "f64")), self["bnns_products"] + self["cblas_products"]


@pytest.fixture
def stand_in():
    if not STAND_IN.exists():
        pytest.skip("the stand-in is built with the C++ tests")
    library = StandIn()
    frit.set_accelerate_library(STAND_IN)
    yield library
    library["sums_narrowly"] = library["refuses_products"] = library["fails_products"] = 0


def operand_class(dtype, array):
    def extent_class(extent):
        return min(
            size for size in (*range(9), *(n << i for n in (3, 4) for i in range(2, 32))) if size >= extent
        )

    axes = zip(array.shape, array.strides, strict=True)
    texts = [f"{extent_class(size)}{'*' * (size > 1 and stride == array.itemsize)}" for size, stride in axes]
    return f"{dtype}[{','.join(texts)}]"


@pytest.fixture
def choose_library(tmp_path):
    """Gives the library the size class of a product of these two arrays."""

    def write_and_load(a, b, dtype, result=None):
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        operands = " ".join(operand_class(dtype, np.broadcast_to(x, batch + x.shape[-2:])) for x in (a, b))
        device = "cpu " + re.sub(r", \d+ threads?", "", frit.Device("cpu").description)
        line = f"{device}\tmatmul {result or dtype} of {operands}\tlibrary\t1"
        (tmp_path / "chosen.tsv").write_text(f"frit tuning 1\n{line}\nend\n")
        frit.load_tuning(tmp_path / "chosen.tsv")

    return write_and_load


@pytest.fixture(autouse=True)
def no_library_afterwards():
    yield
    frit.clear_tuning()
    frit.set_accelerate_library("")


def stored(array, dtype):
    tensor = frit.asarray(array, dtype=dtype, device="cpu")
    frit.eval(tensor)
    return tensor


def whole_numbers(*shape):
    return RANDOM.integers(-50, 50, shape).astype(np.float64)


def rounded(sums, dtype):
    if dtype != "bf16":
        return sums.astype({"f16": np.float16, "f64": np.float64}.get(dtype, np.float32)).astype(np.float64)
    fraction, exponent = np.frexp(sums)
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def same(x):
    return x


def thrice(x):
    return x.__array_namespace__().broadcast_to(x, (3, *x.shape[1:]))


# For a and for b the stored shape and the view that is multiplied, and then the number of calls.
LAYOUTS = {
    "plain": ((13, 37), same, (37, 21), same, 1),
    "a_transposed": ((37, 13), lambda x: x.mT, (37, 21), same, 1),
    "b_transposed": ((13, 37), same, (21, 37), lambda x: x.mT, 1),
    "both_transposed": ((37, 13), lambda x: x.mT, (21, 37), lambda x: x.mT, 1),
    "cut_from_wider": ((15, 50), lambda x: x[2:, 3:40], (75, 30), lambda x: x[1::2, 5:26], 1),
    "cut_and_transposed": ((40, 20), lambda x: x[3:, 1:14].mT, (22, 41), lambda x: x[1:, 4:].mT, 1),
    "batches": ((6, 5, 37), same, (6, 21, 37), lambda x: x.mT, 6),
    "spaced_batches": ((6, 5, 37), lambda x: x[1::2], (3, 40, 21), lambda x: x[:, 3:], 3),
    "a_broadcast": ((1, 5, 37), same, (3, 37, 21), same, 3),
    "b_broadcast": ((3, 37, 5), lambda x: x.mT, (1, 37, 21), thrice, 3),
    "crossed_broadcasts": ((2, 1, 5, 37), same, (1, 3, 37, 21), same, 0),
    "reversed_rows": ((13, 37), lambda x: x[::-1], (37, 21), same, 0),
    "reversed_batches": ((3, 5, 37), lambda x: x[::-1], (3, 37, 21), same, 0),
    "no_contiguous_axis": ((13, 74), lambda x: x[:, ::2], (37, 21), same, 0),
    "one_row": ((1, 37), same, (37, 21), same, 0),
    "no_depth": ((13, 0), same, (0, 21), same, 0),
    "no_rows": ((0, 37), same, (37, 21), same, 0),
    "no_batches": ((0, 5, 37), same, (0, 37, 21), same, 0),
}


@needs_openblas
@pytest.mark.parametrize("dtype", [*DTYPES, "flex32"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_library_multiplies_the_layouts_that_it_can_take(stand_in, choose_library, layout, dtype):
    a_shape, a_view, b_shape, b_view, calls = LAYOUTS[layout]
    a, b = whole_numbers(*a_shape), whole_numbers(*b_shape)
    choose_library(a_view(a), b_view(b), dtype)
    actual, counted = stand_in.evaluate(a_view(stored(a, dtype)) @ b_view(stored(b, dtype)))
    assert_array_equal(actual, rounded(a_view(a) @ b_view(b), dtype), strict=True)
    assert counted == stand_in["bnns_products" if "16" in dtype else "cblas_products"] == calls


@needs_openblas
@pytest.mark.parametrize(
    ("dtype", "result"), [*zip(DTYPES, DTYPES, strict=True), ("bf16", "f32"), ("f16", "f32")]
)
def test_an_epilogue_sees_sums_that_were_rounded_once(stand_in, choose_library, dtype, result):
    a, b, bias = whole_numbers(2, 301, 45), whole_numbers(2, 45, 203), whole_numbers(203) / 4
    choose_library(a, b, dtype, result)
    product = frit.matmul(stored(a, dtype), stored(b, dtype), dtype=result)
    actual, calls = stand_in.evaluate(frit.maximum(frit.astype(product, "f64") + stored(bias, "f64"), 0))
    assert_array_equal(actual, np.maximum(rounded(a @ b, result) + bias, 0))
    assert calls == 2


@needs_openblas
@pytest.mark.parametrize("axis", [0, 1])
def test_a_product_can_be_stored_into_part_of_a_larger_result(stand_in, choose_library, axis):
    a, b, other = whole_numbers(13, 37), whole_numbers(37, 21), whole_numbers(13, 21)
    choose_library(a, b, "f32")
    parts = [stored(other, "f32"), stored(a, "f32") @ stored(b, "f32")]
    actual, calls = stand_in.evaluate(frit.concat(parts, axis=axis))
    assert_array_equal(actual, np.concatenate([other, a @ b], axis))
    assert calls == 1


@needs_openblas
@pytest.mark.parametrize(("stride", "calls"), [(2**30 - 1, 1), (2**30, 0), (2**31, 0)])
def test_a_matrix_that_spans_more_than_32_bits_count_is_not_offered(
    stand_in, choose_library, tmp_path, stride, calls
):
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(2, stride))
    a, b = np.asarray(sparse[:, :37]), whole_numbers(37, 21)
    a[:] = whole_numbers(2, 37)
    choose_library(a, b, "f32")
    actual, counted = stand_in.evaluate(frit.asarray(a, device="cpu", copy=False) @ stored(b, "f32"))
    assert_array_equal(actual, a @ b)
    assert counted == calls


@needs_openblas
def test_openblas_alone_gives_its_own_bits_and_leaves_half_types_to_frit(choose_library):
    a, b = (RANDOM.standard_normal(shape, np.float32) for shape in ((30, 3000), (3000, 20)))
    expected = np.empty((30, 20), np.float32)
    first, second, sums = (x.ctypes.data_as(ctypes.c_void_p) for x in (a, b, expected))
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    ctypes.CDLL(OPENBLAS).cblas_sgemm(
        101, 111, 111, 30, 20, 3000, one, first, 3000, second, 20, zero, sums, 20
    )

    multiply = frit.compile(frit.matmul)
    choose_library(a, b, "f32")
    frit.set_accelerate_library(OPENBLAS)
    assert_array_equal(multiply(stored(a, "f32"), stored(b, "f32")), expected)
    frit.set_accelerate_library("")
    assert not np.array_equal(multiply(stored(a, "f32"), stored(b, "f32")), expected)

    a, b = whole_numbers(13, 37), whole_numbers(37, 21)
    choose_library(a, b, "f16")
    frit.set_accelerate_library(OPENBLAS)
    assert_array_equal(stored(a, "f16") @ stored(b, "f16"), rounded(a @ b, "f16"))


@pytest.mark.parametrize("fault", ["sums_narrowly", "refuses_products"])
def test_frit_multiplies_where_bnns_would_sum_narrowly_or_refuses(stand_in, choose_library, fault):
    stand_in[fault] = 1
    if fault == "sums_narrowly":  # That is found when the library is opened, and a refusal for each product.
        frit.set_accelerate_library(STAND_IN)
    a, b = whole_numbers(13, 37), whole_numbers(37, 21)
    choose_library(a, b, "f16")
    actual, calls = stand_in.evaluate(stored(a, "f16") @ stored(b, "f16"))
    assert_array_equal(actual, rounded(a @ b, "f16"))
    assert calls == 0


def test_a_failure_of_bnns_is_an_error(stand_in, choose_library):
    a, b = whole_numbers(13, 37), whole_numbers(37, 21)
    choose_library(a, b, "bf16")
    stand_in["fails_products"] = 1
    with pytest.raises(RuntimeError, match=r"BNNS cannot multiply \[13, 37\] by \[37, 21\] in bf16"):
        frit.eval(stored(a, "bf16") @ stored(b, "bf16"))


@needs_openblas
@pytest.mark.parametrize(("dtype", "count"), [("f32", "cblas_products"), ("bf16", "bnns_products")])
def test_only_tuning_tries_the_library_and_it_accepts_the_results(stand_in, dtype, count):
    a, b = (stored(RANDOM.standard_normal(shape), dtype) for shape in ((13, 37), (37, 21)))
    assert stand_in.evaluate(a @ b)[1] == 0
    (kernel,) = frit.tune(lambda: a @ b, seconds=4.9, file="").kernels
    assert stand_in[count] > 0
    assert kernel.rejected == 0


def test_explain_and_the_profiler_take_a_library_s_launch(stand_in, choose_library):
    a, b = whole_numbers(13, 37), whole_numbers(37, 21)
    choose_library(a, b, "f16")
    x, y = stored(a, "f16"), stored(b, "f16")
    assert "its next phase" in frit.explain(x @ y)
    stand_in["bnns_products"] = 0
    with frit.Profiler() as profiler:
        frit.eval(x @ y)
    assert "matmul" in str(profiler.stop())
    assert stand_in["bnns_products"] == 1


def test_a_library_that_is_missing_or_of_another_kind_is_an_error(tmp_path):
    with pytest.raises(OSError, match=r"set_accelerate_library: .*missing"):
        frit.set_accelerate_library(tmp_path / "missing")
    with pytest.raises(ValueError, match="has none of cblas_sgemm"):
        frit.set_accelerate_library(ctypes.util.find_library("m"))


class Descriptor(ctypes.Structure):
    _fields_ = (
        *(("flags", ctypes.c_uint32), ("layout", ctypes.c_uint32)),
        *(("size", ctypes.c_size_t * 8), ("stride", ctypes.c_size_t * 8)),
        *(("data", ctypes.c_void_p), ("data_type", ctypes.c_uint32), ("rest", ctypes.c_size_t * 3)),
    )


def test_the_stand_in_refuses_malformed_descriptors(stand_in):
    def workspace(changed=None, **changes):
        fields = [
            {"layout": 0x20000, "size": size, "data_type": 0x10020} for size in ((3, 2), (4, 3), (4, 2))
        ]
        matrices = [Descriptor(**(x | changes if i == changed else x)) for i, x in enumerate(fields)]
        pointers = map(ctypes.byref, matrices)
        return stand_in.library.BNNSMatMulWorkspaceSize(False, False, ctypes.c_float(1), *pointers, None)

    assert workspace() == 3 * 4
    faults = [
        {"layout": 0},
        {"layout": 0x20001},
        {"size": (5, 5)},
        {"stride": (1, 2)},
        {"data_type": 0x10040},
    ]
    for matrix, fault in itertools.product(range(3), faults):
        assert workspace(matrix, **fault) == -1
