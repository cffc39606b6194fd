"""ONNX's own node tests: all on `reference`, and a sample on `cpu`. What does not pass must be an error."""

import zlib

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import frit
from onnx_cases import load_cases

CASES = load_cases()
IN_SCOPE = sorted(name for name, case in CASES.items() if case.in_scope)
ONE_IN = 150  # Of the cases, on a device that compiles.
REFUSALS = (ValueError, TypeError)

# Cases that are in scope and that frit refuses.
KNOWN_FAILURES = {
    "attention_3d_with_past_and_present_qk_matmul_softcap",
    "attention_4d_with_qk_matmul_softcap",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "dequantizepacked_empty",
    "dequantizepacked_iq4_nl_float16",
    "scan_sum",
}
# These expect digits that their own graph, log(1 + tiny), rounds away. ONNX's evaluator misses them too.
UNREACHABLE = {
    f"logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}"
    for bits in (16, 32, 64)
    for axis in (-1, 0, 1)
    for version in ("", "_ver18")
}
# These expect the rounding of each piece of an attention that frit computes whole, in float32.
ROUNDED_ONCE = {"attention_4d_causal_fp16_expanded"}
# onnx 1.21 expects values here that ONNX Runtime does not give, and that later releases correct.
CORRECTED = {
    *(f"qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)),
    *(f"resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")),
}
NOT_PASSING = KNOWN_FAILURES | UNREACHABLE | ROUNDED_ONCE
if onnx.__version__.startswith("1.21."):
    NOT_PASSING |= CORRECTED


def check(case, place):
    model = frit.onnx.backend.prepare(onnx.load_from_string(case.model), place)
    for inputs, expected in case.data:
        outputs = model.run(inputs)
        assert len(outputs) == len(expected)
        for got, wanted in zip(outputs, expected, strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(got, wanted)
            else:
                # The tolerances are those of ONNX's own runner.
                rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
                wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
                np.testing.assert_allclose(got.astype(wide), wanted.astype(wide), rtol=rtol, atol=case.atol)


def pytest_generate_tests(metafunc):
    if "place" not in metafunc.fixturenames:
        return
    option = metafunc.config.getoption
    takes_all, seed = option("--conformance-full") or option("keyword"), option("--conformance-seed")
    names = [name for name in IN_SCOPE if name not in NOT_PASSING]
    sample = [name for name in names if takes_all or zlib.crc32(f"{seed} {name}".encode()) % ONE_IN == 0]
    pairs = [("reference", name) for name in names]
    if "cpu" in map(str, frit.devices()):
        pairs += [("cpu", name) for name in sample]
    metafunc.parametrize(("place", "name"), pairs)


def test_node(place, name):
    check(CASES[name], place)


@pytest.mark.parametrize("name", sorted(KNOWN_FAILURES & CASES.keys()))
def test_a_known_failure_is_an_error(name):
    with pytest.raises(REFUSALS):
        check(CASES[name], "reference")


@pytest.mark.parametrize("name", sorted(UNREACHABLE & CASES.keys()))
def test_an_unreachable_case_gives_what_its_graph_does(name):
    case = CASES[name]
    ((inputs, expected),) = case.data
    evaluated = ReferenceEvaluator(case.model).run(None, {"x": inputs[0]})
    assert not np.allclose(evaluated[0], expected[0], rtol=case.rtol, atol=case.atol)
    check(case._replace(data=[(inputs, evaluated)]), "reference")


@pytest.mark.parametrize("name", sorted(ROUNDED_ONCE & CASES.keys()))
def test_a_case_that_is_rounded_once_is_within_two_roundings(name):
    check(CASES[name]._replace(rtol=2 * float(np.finfo(np.float16).eps)), "reference")


@pytest.mark.parametrize("name", sorted(CORRECTED))
def test_a_corrected_case_gives_what_onnx_runtime_does(name):
    case = CASES[name]
    ((inputs, _),) = case.data
    session = onnxruntime.InferenceSession(case.model, providers=["CPUExecutionProvider"])
    feeds = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    check(case._replace(data=[(inputs, session.run(None, feeds))]), "reference")


@pytest.mark.parametrize("name", sorted(CASES.keys() - set(IN_SCOPE)))
def test_a_case_out_of_scope_is_an_error_or_right(name):
    try:
        check(CASES[name], "reference")
    except REFUSALS as error:
        assert "support" in str(error) or "Dropout" in str(error)


def test_nearly_all_cases_in_scope_pass():
    assert len(NOT_PASSING & set(IN_SCOPE)) <= 0.02 * len(IN_SCOPE)
