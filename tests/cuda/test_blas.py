"""Matmuls that tuning gives to cuBLASLt. tests/python/test_cuda.py runs this on the stand-in."""

import numpy as np
import pytest
from test_runtime import calls, on_gpu

import frit

RANDOM = np.random.default_rng(0)


def save(tmp_path, *classes):
    lines = [f"cuda Stand-in\t{size_class}\tlibrary\t1" for size_class in classes]
    (tmp_path / "tuning.tsv").write_text("\n".join(["frit tuning 1", *lines, "end\n"]))
    frit.load_tuning(tmp_path / "tuning.tsv")


def operand(shape, dtype, transposed):
    """A tensor that starts some way into its buffer, its values, and how a size class spells it."""
    *batch, rows, columns = shape
    stored = RANDOM.integers(-2, 3, (2, *batch, *((columns, rows) if transposed else (rows, columns))))
    tensor = on_gpu(stored, dtype=dtype)[1, ...]
    sizes = [*batch, f"{rows}*", columns] if transposed else [*batch, rows, f"{columns}*"]
    name = f"{dtype}[{','.join(map(str, sizes))}]"
    return (tensor.mT, stored[1].swapaxes(-1, -2), name) if transposed else (tensor, stored[1], name)


@pytest.mark.parametrize("transposed", [(False, False), (False, True), (True, False), (True, True)])
@pytest.mark.parametrize(
    ("dtype", "batch"), [("f32", ()), ("bf16", (6,)), ("f16", ()), ("f64", (3,)), ("flex32", ())]
)
def test_every_layout_and_dtype_is_right(tmp_path, dtype, batch, transposed):
    a, a_values, a_name = operand((*batch, 16, 24), dtype, transposed[0])
    b, b_values, b_name = operand((*batch, 24, 32), dtype, transposed[1])
    save(tmp_path, f"matmul {dtype} of {a_name} {b_name}")
    before = calls("cublasLtMatmul")
    product = (a @ b).tolist()
    assert calls("cublasLtMatmul") == before + 1
    np.testing.assert_array_equal(product, a_values @ b_values)


def test_an_epilogue_or_unaligned_lines_keep_frit_s_own_kernel(tmp_path):
    a, a_values, a_name = operand((16, 24), "f32", transposed=False)
    b, b_values, b_name = operand((24, 32), "f32", transposed=False)
    save(tmp_path, f"matmul f32 of {a_name} {b_name}")
    before = calls("cublasLtMatmul")
    np.testing.assert_array_equal((a @ b + 1).tolist(), a_values @ b_values + 1)
    np.testing.assert_array_equal((a[:, 1:] @ b[1:, :]).tolist(), a_values[:, 1:] @ b_values[1:])
    assert calls("cublasLtMatmul") == before


def test_explain_leaves_out_a_call_that_has_no_source(tmp_path):
    x, _, name = operand((16, 16), "f32", transposed=False)
    save(tmp_path, f"matmul f32 of {name} {name}")
    frit.eval(x)
    assert frit.explain(x @ x, x + 1, target="cuda").count("__global__") == 1


def test_a_plan_with_library_calls_runs_again_on_new_data(tmp_path):
    x, values, name = operand((16, 16), "f64", transposed=False)
    save(tmp_path, f"matmul f64 of {name} {name}")
    for step in range(4):
        y = x + step
        frit.eval(y)
        before = calls("cublasLtMatmul")
        power = (y @ y @ y @ y @ y).tolist()
        assert calls("cublasLtMatmul") == before + 4
        np.testing.assert_array_equal(power, np.linalg.matrix_power(values + step, 5))
