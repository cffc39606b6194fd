"""Matrix products at the sizes and layouts where a template changes its method."""

from . import errors, layouts, sampling, values
from .check import Row, check, quiet
from .elements import DTYPES
from .layouts import Operand

# The shapes of the two operands.
SIZES = {
    "dot": ((700,), (700,)),
    "one_row": ((1, 650), (650, 310)),
    "two_rows": ((2, 131), (131, 77)),
    "few_rows": ((5, 613), (613, 305)),
    "one_column": ((210, 640), (640, 1)),
    "few_columns": ((150, 70), (70, 3)),
    "outer": ((37, 1), (1, 45)),
    "one_tile": ((6, 8), (8, 16)),
    "ragged": ((13, 29), (29, 19)),
    "aligned": ((128, 128), (128, 256)),
    "every_block": ((151, 617), (617, 323)),
    "deep": ((9, 5003), (5003, 11)),
    "batch": ((3, 18, 33), (3, 33, 21)),
    "many_small": ((70, 3, 4), (70, 4, 2)),
    "shared_right": ((2, 3, 7, 40), (40, 35)),
    "shared_left": ((20, 40), (3, 40, 35)),
    "crossed_batches": ((2, 1, 9, 17), (1, 3, 17, 10)),
    "batch_of_rows": ((4, 1, 610), (4, 610, 40)),
}


def transposed(shape, _position):
    if len(shape) < 2:
        return layouts.contiguous(shape, 0)
    return (*shape[:-2], shape[-1], shape[-2]), lambda xp, x: xp.matrix_transpose(x)


ARRANGEMENTS = {
    "plain": (layouts.contiguous, layouts.contiguous),
    "left_transposed": (transposed, layouts.contiguous),
    "right_transposed": (layouts.contiguous, transposed),
    "both_transposed": (transposed, transposed),
    "negative_step": (layouts.negative_step, layouts.negative_step),
    "offset": (layouts.offset, layouts.offset),
    "left_broadcast": (layouts.broadcast, layouts.contiguous),
    "right_broadcast": (layouts.contiguous, layouts.broadcast),
}
WIDER = {"i8": "i32", "u8": "u32", "i16": "i64", "f8e4m3": "f32", "f16": "f32", "bf16": "f32", "f32": "f64"}


def pytest_generate_tests(metafunc):
    name = metafunc.function.__name__
    dtypes, count = (DTYPES, 8) if name == "test_matmul" else (list(WIDER), 1)
    cases = [
        (size, *case)
        for size in SIZES
        for case in sampling.cases(metafunc.config, size, count, dtypes, ARRANGEMENTS)
    ]
    metafunc.parametrize(("size", "dtype", "arrangement"), cases)
    metafunc.parametrize("device", sampling.devices())


def operands_of(config, size, dtype, arrangement):
    rng = sampling.generator(config, size, dtype, arrangement)
    draw = values.sparse if dtype == "bool" else values.ordinary
    sides = zip("xy", SIZES[size], ARRANGEMENTS[arrangement], strict=True)
    return {
        name: Operand.drawn(rng, draw, shape, dtype, arrange, i)
        for i, (name, shape, arrange) in enumerate(sides)
    }


def test_matmul(pytestconfig, device, size, dtype, arrangement):
    sampling.require_support(device, dtype)
    with quiet():
        check(
            Row("x @ y", error=errors.summed),
            device,
            dtype,
            operands_of(pytestconfig, size, dtype, arrangement),
        )


def test_matmul_into_a_wider_dtype(pytestconfig, device, size, dtype, arrangement):
    sampling.require_support(device, dtype, WIDER[dtype])
    with quiet():
        row = Row("matmul(x, y, dtype=dtype)", error=errors.summed)
        check(row, device, WIDER[dtype], operands_of(pytestconfig, size, dtype, arrangement))
