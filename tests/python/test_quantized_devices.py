"""Quantized tensors on GPUs and on mlx: each kernel and each alignment, against `gguf` and NumPy."""

import itertools
import re

import gguf
import numpy as np
import pytest

import frit
from kernel_samples import stored
from nvrtc import compile_source, needs_nvrtc
from test_cuda import needs_stand_in, on_stand_in
from test_dialects import CLANG, check_hip, check_metal, needs

# Where a block of each GGUF format has f16 numbers.
HALVES = {
    "q8_0": [0], "q4_0": [0], "q4_1": [0, 2], "q5_0": [0], "q5_1": [0, 2],
    "q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208], "mxfp4": [],
}  # fmt: skip
GRAINS = ["tensor", "channel", "block32", "block64", "block128", "block256"]
SCHEMES = [*HALVES, *map("".join, itertools.product(["q8_", "q4_", "q2_"], GRAINS, ["", "_affine"]))]
ROUNDING = {"float32": 2.0**-24, "float16": 2.0**-11, "bfloat16": 2.0**-8}


@pytest.fixture
def gpu(device):
    if str(device) in ("cpu", "reference"):
        pytest.skip("these shapes are chosen for a GPU's templates and for mlx")


def draw_gguf(random, scheme, rows, length):
    kind = gguf.GGMLQuantizationType[scheme.upper()]
    block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (rows, -(-length // block), block_bytes), np.uint8)
    for place in HALVES[scheme]:
        blocks[..., place : place + 2] = (
            random.normal(0, 0.01, (*blocks.shape[:2], 1)).astype("<f2").view("u1")
        )
    if not HALVES[scheme]:
        blocks[..., 0] = random.integers(120, 130, blocks.shape[:2])
    data = blocks.reshape(rows, -1)
    return data, gguf.dequantize(data, kind)


def draw_plain(random, scheme, rows, length):
    bits, block, affine = re.fullmatch(r"q(\d)_[a-z]+(\d*)(_affine)?", scheme).groups()
    bits, block = int(bits), int(block or -(-length // 32) * 32)
    codes = random.integers(0, 1 << bits, (rows, -(-length // block), block), np.uint8)
    scales = random.normal(0, 0.01, (*codes.shape[:2], 2 if affine else 1)).astype("<f4")
    whole = codes.astype("f4")
    values = scales[..., :1] * whole + scales[..., 1:] if affine else scales * (whole - (1 << bits - 1))
    # The first elements of each 32 are in the lowest bits of their bytes.
    layers = codes.reshape(*codes.shape[:2], -1, 8 // bits, 4 * bits)
    packed = (layers << np.arange(0, 8, bits, np.uint8)[:, None]).sum(-2, np.uint8)
    data = np.concatenate([scales.view("u1"), packed.reshape(*codes.shape[:2], -1)], -1)
    return data.reshape(rows, -1), values.reshape(rows, -1)[:, :length]


def draw(scheme, rows, length, skew=0):
    """A matrix of random blocks and its values. GGUF's rows are longer, to fill their blocks.

    With `skew`, it is a slice that starts that many bytes into its second row.
    """
    random = np.random.default_rng([rows, length])
    data, values = (draw_gguf if scheme in HALVES else draw_plain)(random, scheme, rows, length)
    margin = (1, 0) if skew else (0, 0)
    bytes_ = frit.asarray(np.pad(data, (margin, (skew, 0))))[margin[0] :, skew:]
    return frit.from_quantized_bytes(bytes_, scheme, values.shape[1]), values


def check_product(scheme, rows, along_depth, dtype, shape, skew=0, transposed=False):
    matrix, values = draw(scheme, *shape, skew)
    matrix, values = (matrix.T, values.T) if along_depth else (matrix, values)
    # Every dtype holds these exactly.
    x = np.random.default_rng(rows).integers(-64, 64, (rows, len(values))).astype("f4") / 16
    ours = frit.contiguous(frit.asarray(x.T if transposed else x, dtype=dtype))
    result = frit.matmul(ours.T if transposed else ours, matrix)
    assert result.dtype == frit.dtype(dtype)
    expected = x.astype("f8") @ values
    # The result rounds, each step of a sum does, and matrix units round the weights.
    spread = np.sqrt(np.square(x, dtype="f8") @ np.square(values, dtype="f8"))
    steps = np.sqrt(len(values)) * ROUNDING["float32"] + ROUNDING[dtype]
    error = np.abs(np.asarray(frit.astype(result, "float32").to("reference")) - expected)
    assert np.all(error <= ROUNDING[dtype] * np.abs(expected) + 4 * steps * spread)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_values_are_exact(gpu, scheme):
    number = SCHEMES.index(scheme)
    matrix, values = draw(scheme, 7, [300, 301][number % 2], skew=[0, 0, 1, 2, 4][number % 5])
    assert frit.Device().supports(scheme)
    assert np.asarray(frit.dequantize(matrix).to("reference")).tobytes() == values.tobytes()


def test_an_embedding_takes_its_epilogue_and_rows_may_run_backwards(gpu):
    matrix, values = draw("q5_0", 9, 96)
    rows = frit.nn.embedding(frit.asarray([[8, 0], [3, 3]]), matrix[::-1]) * 2 + frit.arange(96.0)
    expected = values[::-1][[[8, 0], [3, 3]]] * 2 + np.arange(96, dtype="f4")
    np.testing.assert_array_equal(np.asarray(rows.to("reference")), expected)


# x's rows, whether it sums along the blocks, x's dtype, the matrix's shape and skew, and if x is transposed.
PRODUCTS = [
    (1, True, "float32", (37, 1100)),
    (35, True, "float32", (45, 301), 1),
    (3, False, "float32", (67, 301)),
    (2, True, "float16", (19, 512), 2),
    (21, False, "bfloat16", (75, 131), 4),
    (7, True, "float32", (33, 77), 0, True),
    (70, True, "float16", (67, 333)),
]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_products(gpu, scheme, pytestconfig):
    own = PRODUCTS[SCHEMES.index(scheme) % len(PRODUCTS)]
    for product in PRODUCTS if pytestconfig.getoption("--conformance-full") else [own]:
        check_product(scheme, *product)


@pytest.mark.parametrize(
    ("scheme", "product"),
    [
        ("q4_k", (1, True, "float32", (3, 140000))),
        ("q4_block64", (17, True, "float32", (5, 70001))),
        ("q8_0", (8, False, "float32", (70001, 32))),
        ("q6_k", (2, True, "float32", (8300, 256))),
        ("q6_k", (2, False, "float32", (8300, 256))),
    ],
    ids=range(5),
)
def test_products_that_are_cut_into_parts_or_slabs(gpu, scheme, product):
    check_product(scheme, *product)


def test_each_view_of_one_buffer_keeps_its_own_values(gpu):
    matrix, values = draw("q4_0", 12, 64)
    x = np.ones((1, 64), "f4")
    for rows in 2 * [np.s_[:6], np.s_[6:], np.s_[::2], np.s_[:], np.s_[::-1]]:
        result = frit.nn.linear(frit.asarray(x), matrix[rows], frit.ones(len(values[rows])))
        np.testing.assert_allclose(np.asarray(result.to("reference")), x @ values[rows].T + 1, atol=1e-6)


@needs_stand_in
@pytest.mark.parametrize(("capability", "schemes"), [("90", "q8_0 q5_0 q5_1 q4_k q5_k"), ("80", "q5_k")])
def test_the_cuda_stand_in_gives_right_results(capability, schemes):
    program = f"""
import sys
sys.path.append("tests/python")
import frit, test_quantized_devices as tests
frit.set_default_device("cuda")
for scheme in {schemes.split()}:
    tests.check_product(scheme, *tests.PRODUCTS[tests.SCHEMES.index(scheme)])
"""
    on_stand_in("-c", program, STAND_IN_CAPABILITY=capability)


def one_of_each_kernel():
    def matrix(scheme):
        return draw(scheme, 256, 256)[0]

    return [
        frit.dequantize(matrix("mxfp4"), "float16"),
        stored(1, 256) @ matrix("q4_k").T,
        stored(8, 256) @ matrix("q4_0").T,
        stored(2, 256) @ matrix("q5_0"),
        stored(40, 256) @ matrix("q6_k").T,
        stored(40, 256, dtype="bfloat16") @ matrix("q2_channel_affine").T,
    ]


@needs_nvrtc
def test_cuda_source_uses_matrix_units_and_does_not_spill():
    ptx, log = compile_source(frit.explain(one_of_each_kernel(), target="cuda"), "sm_90a")
    assert "wgmma.mma_async" in ptx
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill stores)", log)) == {"0"}, log
    assert "Performance Loss" not in log and "warning" not in log, log


@pytest.mark.parametrize(
    ("language", "check"),
    [
        pytest.param("hip", check_hip, marks=needs("hipcc")),
        pytest.param("metal", check_metal, marks=needs(CLANG)),
    ],
)
def test_source_compiles(tmp_path, language, check):
    result = check(tmp_path, frit.explain(one_of_each_kernel(), target=language))
    assert result.returncode == 0, result.stderr
