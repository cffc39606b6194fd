"""What is particular to the opencl back end. Faults and other devices come from tests/opencl's layer."""

import inspect
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit
from build_folder import BUILD

LAYER = BUILD / "tests/libaltered_opencl.so"

pytestmark = pytest.mark.skipif("opencl" in frit.missing_backends(), reason="there is no OpenCL device")


def run_apart(function, **settings):
    """Runs `function` in a process of its own, on the altered driver, and gives what it printed."""
    program = f"import os, numpy as np, pytest, frit\n{inspect.getsource(function)}\n{function.__name__}()"
    environment = os.environ | {"FRIT_DEVICE": "opencl", "OPENCL_LAYERS": str(LAYER)} | settings
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def exhaust_memory():
    ones = np.ones(1 << 20, np.float32)
    kept = [frit.asarray(ones)]
    with pytest.raises(MemoryError, match="out of memory on opencl: cannot allocate 4194304 bytes"):
        for _ in range(8):
            kept.append(kept[-1] + 1)
            frit.eval(kept[-1])
    assert np.array_equal(kept[2], ones + 2)
    del kept[1:]
    # The idle blocks are of another size, so they must go back to the driver.
    assert np.array_equal(frit.asarray(np.tile(ones, 4)), np.tile(ones, 4))


def test_running_out_of_memory_is_an_error_that_leaves_other_tensors_usable():
    run_apart(exhaust_memory, ALTERED_MEMORY=str(22 << 20))


def test_a_tensor_beyond_the_largest_buffer_is_an_error():
    with pytest.raises(MemoryError, match="its largest buffer has"):
        frit.eval(frit.arange(1 << 42, device="opencl"))


def lose_the_device():
    x = frit.asarray(np.ones(1 << 20, np.float32))
    frit.eval(x + 1)
    os.environ["ALTERED_LOST"] = "1"
    with pytest.raises(RuntimeError, match="the device was lost"):
        np.asarray(x + 1)
    # A driver may report a loss only once.
    del os.environ["ALTERED_LOST"]
    for read in (np.asarray, frit.eval):
        with pytest.raises(RuntimeError, match="the device was lost"):
            read(x + 1)
    assert frit.sum(frit.arange(5, device="cpu")) == 10


def test_a_lost_device_is_an_error_from_then_on():
    run_apart(lose_the_device)


def use_a_small_gpu():
    with pytest.raises(TypeError, match="f64"):
        frit.eval(frit.ones(3, dtype="float64"))
    with pytest.raises(MemoryError, match="its largest buffer has 134217728"):
        frit.eval(frit.arange(1 << 25))
    a, b = np.random.default_rng(0).integers(1, 9, (2, 70, 3000)).astype(np.float32)
    x, y = frit.asarray(a), frit.asarray(b)
    assert np.array_equal(frit.astype(frit.sqrt(x / y), "float16"), np.sqrt(a / b).astype(np.float16))
    assert np.array_equal(frit.sum(frit.astype(x, "float16"), axis=1), a.sum(axis=1).astype(np.float16))
    assert np.array_equal(x @ y.T, a @ b.T)


def test_the_limits_and_dtypes_are_those_that_the_device_reports():
    run_apart(use_a_small_gpu, ALTERED_GPU="1")


def count_compilations():
    assert (frit.arange(3) * 2).tolist() == [0, 2, 4]
    print(frit.stats()["kernels_compiled"])


def test_a_second_process_finds_its_kernels_on_the_disk(tmp_path):
    counts = [run_apart(count_compilations, ALTERED_GPU="1", FRIT_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert counts == ["1\n", "0\n"]


def leave_work_waiting():
    frit.submit(frit.tanh(frit.arange(1000.0)))


def test_a_process_may_end_while_the_driver_is_still_compiling(tmp_path):
    run_apart(leave_work_waiting, POCL_CACHE_DIR=str(tmp_path))


def explain_absence():
    print(frit.missing_backends()["opencl"])


def test_a_missing_driver_is_explained(tmp_path):
    assert "no OpenCL driver is installed" in run_apart(explain_absence, OCL_ICD_VENDORS=str(tmp_path))


def test_arguments_past_the_devices_limit_come_in_a_buffer():
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 9, (3,) * 4, np.int32).transpose(rng.permutation(4)) for _ in range(40)]
    views = [frit.asarray(np.repeat(a, 2, axis=-1), device="opencl")[::-1, :, ::-1, ::2] for a in arrays]
    total = sum(views)
    assert "words->" in frit.explain(total, target="opencl")
    assert np.array_equal(total, sum(arrays)[::-1, :, ::-1])


def test_threads_share_one_kernel():
    def count(start):
        x = frit.asarray(np.full(1 << 10, start, np.float32), device="opencl")
        for _ in range(200):
            x = x + 1
            frit.submit(x)
        return set(x.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(8))) == [{start + 200} for start in range(8)]
