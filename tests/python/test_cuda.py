"""The cuda back end without a GPU: NVRTC compiles its source, and it runs on the stand-in driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import frit
from bench.libraries import map_tree
from bench.workload import Sizes
from bench.workloads.programs import Decoder
from build_folder import BUILD
from kernel_samples import loop_nests, stored
from model_support import write_tiny_gpt2
from nvrtc import compile_source, needs_nvrtc

ROOT = Path(__file__).resolve().parents[2]
STAND_IN = BUILD / "stand-in"
needs_stand_in = pytest.mark.skipif(
    not STAND_IN.exists(), reason="the stand-in for CUDA is built with GCC alone"
)


def on_stand_in(*arguments, **settings):
    """Runs Python with the stand-in as its driver, and gives what it printed."""
    environment = os.environ | {"LD_LIBRARY_PATH": str(STAND_IN)} | settings
    result = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@needs_nvrtc
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_the_loop_nests_compile_with_no_warning_and_no_spill(architecture):
    source = frit.explain(loop_nests(), target="cuda")
    _, log = compile_source(source, architecture)
    assert "warning" not in log
    assert re.findall(r"(\d+) bytes spill stores", log) == ["0"] * source.count("__global__")


@needs_nvrtc
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_layer_norm_reads_its_row_once_in_128_bit_accesses_and_divides_no_index(dtype):
    result = frit.nn.layer_norm(stored(4096, 1024, dtype=dtype))
    ptx, _ = compile_source(frit.explain(result, target="cuda"), "sm_90")
    loads, stores = re.findall(r"ld\.global\S*", ptx), re.findall(r"st\.global\S*", ptx)
    assert len(loads) == len(stores) > 0
    assert all(re.search(r"\.v4\.[bfu]32$", access) for access in loads + stores)
    assert not re.search(r"(div|rem)\.[su]\d\d", ptx)


@needs_nvrtc
def test_a_sample_of_the_conformance_suite_compiles():
    arguments = "tests/python/conformance", "--nvrtc", "--devices", "cpu", "--one-in", "100"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *arguments], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout


@needs_nvrtc
@pytest.mark.parametrize(("dtype", "architecture"), [("f32", "sm_80"), ("bf16", "sm_90a")])
def test_gpt2_compiles_forward_and_backward(tmp_path, dtype, architecture):
    write_tiny_gpt2(tmp_path)
    logits = frit.models.LanguageModel.load(tmp_path, dtype=dtype).logits(list(range(40)))
    decoder = Decoder(Sizes())
    inputs = map_tree(
        lambda x: frit.asarray(x, dtype=dtype if x.dtype == np.float32 else None), decoder.inputs()
    )
    frit.eval(inputs)
    for results in logits, decoder.frit(frit, *inputs):
        source = frit.explain(results, target="cuda")
        assert source.count("__global__") > 5
        assert "warning" not in compile_source(source, architecture)[1]


@needs_stand_in
def test_the_runtime_keeps_the_drivers_rules():
    on_stand_in(
        "-m", "pytest", "tests/cuda/test_runtime.py", STAND_IN_GPUS="2", STAND_IN_MEMORY=str(64 << 20)
    )


@needs_stand_in
def test_gpu_arrays_pass_both_ways_through_dlpack():
    on_stand_in("-m", "pytest", "tests/cuda/test_dlpack.py", STAND_IN_GPUS="2")


@pytest.mark.skipif(not (STAND_IN / "libcublasLt.so.13").exists(), reason="its stand-in needs cublasLt.h")
def test_tuning_can_hand_a_plain_matmul_to_cublaslt():
    on_stand_in("-m", "pytest", "tests/cuda/test_blas.py")


@needs_stand_in
@pytest.mark.parametrize("name", ["test_loop_nests", "test_cases"])
def test_the_generated_source_gives_right_results(name):
    on_stand_in("-m", "pytest", f"tests/python/{name}.py", "-k", "cuda")


@needs_stand_in
def test_kernels_are_profiled_and_peaks_measured():
    on_stand_in(
        "-m", "pytest", "tests/python/test_profile.py", "tests/python/test_throughput.py", "-k", "cuda"
    )


@needs_stand_in
def test_the_matrix_peak_is_measured_on_fragments_too():
    program = "import frit; print(frit.device_throughput('cuda', [('matrix', 'flex32')])[0].count)"
    assert int(on_stand_in("-c", program, STAND_IN_CAPABILITY="80")) > 0


@needs_stand_in
def test_random_programs_agree_with_the_reference():
    on_stand_in("-m", "fuzz", "12", "--device", "cuda", PYTHONPATH=f"{BUILD}/python:{ROOT}/tests/python")


@needs_stand_in
def test_a_second_process_finds_its_kernels_on_the_disk(tmp_path):
    program = (
        "import frit; frit.eval(frit.arange(3, device='cuda') * 2); print(frit.stats()['kernels_compiled'])"
    )
    assert [on_stand_in("-c", program, FRIT_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["1\n", "0\n"]


@needs_stand_in
def test_a_missing_gpu_is_explained():
    reason = on_stand_in("-c", "import frit; print(frit.missing_backends()['cuda'])", STAND_IN_GPUS="0")
    assert "cannot start the driver: no CUDA-capable device is detected" in reason
