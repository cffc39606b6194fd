"""A GPU's templates without a GPU: their results on the stand-in, and their machine code."""

import json
import re

import pytest

from nvrtc import compile_source, needs_nvrtc
from test_cuda import needs_stand_in, on_stand_in

pytestmark = needs_stand_in


@pytest.mark.parametrize(("capability", "selection"), [("90", ""), ("80", "by_cores")])
def test_the_templates_give_right_results(capability, selection):
    arguments = ["-m", "pytest", "tests/python/test_cuda_templates.py", "-k", selection]
    assert not re.search(r"\d+ skipped", on_stand_in(*arguments, STAND_IN_CAPABILITY=capability))


@pytest.mark.parametrize(
    ("capability", "selection"), [("90", "cuda"), ("80", "test_convolution_by_cores and cuda-0")]
)
def test_convolutions_pools_and_attention_s_gradient_are_right(capability, selection):
    arguments = ["-m", "pytest", "tests/python/test_gpu_templates.py", "-k", selection]
    assert " passed" in on_stand_in(*arguments, STAND_IN_CAPABILITY=capability)


@needs_nvrtc
@pytest.mark.parametrize(
    ("capability", "architecture", "instruction"),
    [("80", "sm_80", "mma.sync"), ("90", "sm_90a", "wgmma.mma_async")],
)
def test_the_templates_use_matrix_units_but_not_for_f32_and_never_spill(
    capability, architecture, instruction
):
    sources = on_stand_in(
        "tests/cuda/template_sources.py", STAND_IN_CAPABILITY=capability, STAND_IN_MULTIPROCESSORS="132"
    )
    for name, source in json.loads(sources).items():
        ptx, log = compile_source(source, architecture)
        if name.startswith("cores"):
            # The gradient of attention uses fragments on every architecture.
            assert ("mma.sync" if "gradient" in name else instruction) in ptx and "cp.async" in ptx, name
        else:
            assert "mma" not in ptx, name
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill stores)", log)) == {"0"}, f"{name}: {log}"
        # The assembler says so when it has to wait for each asynchronous product in turn.
        assert "Performance Loss" not in log and "warning" not in log, f"{name}: {log}"
