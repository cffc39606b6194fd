"""How the cuda back end uses the driver. tests/python/test_cuda.py runs this on the stand-in, with two GPUs
of 64 MiB. The stand-in runs nothing until the host waits, and refuses calls that break the driver's rules.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit

driver = ctypes.CDLL("libcuda.so.1")
MIB = 1 << 20


def calls(*names):
    return sum(driver.stand_in_calls(name.encode()) for name in names)


def waits():
    return calls("cuStreamSynchronize", "cuEventSynchronize")


def on_gpu(values, **options):
    return frit.asarray(values, device="cuda", **options)


def four_kernels(x, factor):
    for axis in 0, 1, 0, 1:
        x = frit.cumulative_sum(x * factor, axis=axis)
    return x


def test_a_transfer_of_many_pieces_arrives_whole():
    values = np.random.default_rng(0).integers(256, size=11 * MIB + 3, dtype=np.uint8)
    np.testing.assert_array_equal(np.asarray(on_gpu(values)[5:]), values[5:])


def test_pinned_memory_is_not_reused_before_its_copy_has_run():
    tensors = [on_gpu([value]) for value in range(200)]
    assert [tensor.item() for tensor in tensors] == list(range(200))
    before = calls("cuMemHostAlloc")
    assert [on_gpu([value]).item() for value in range(200)] == list(range(200))
    assert calls("cuMemHostAlloc") == before


def test_nothing_waits_until_a_value_is_read():
    table = on_gpu([10, 20, 30])
    frit.eval(table)
    before = waits(), frit.stats()["kernels_launched"]
    # `contiguous` computes its result at once.
    picked = frit.contiguous(frit.take(table, on_gpu([2, 0])))
    assert (waits(), frit.stats()["kernels_launched"]) == (before[0], before[1] + 1)
    assert picked.tolist() == [30, 10]


def test_an_index_out_of_range_fails_the_values_that_depend_on_it_when_they_are_read():
    table = on_gpu([10, 20, 30])
    good, bad = (frit.contiguous(frit.take(table, on_gpu([index]) + 0)) for index in (1, 7))
    for dependent in frit.contiguous(good + bad), frit.contiguous(bad + good), bad:
        with pytest.raises(IndexError, match="index 7 is out of range for an axis of size 3"):
            dependent.item()
    assert (good + good).item() == 40


def test_a_failure_outlasts_hundreds_of_later_checks():
    table = on_gpu([1, 0])
    index = on_gpu([2]) + 0
    for _ in range(300):
        index = frit.contiguous(frit.take(table, index))
    with pytest.raises(IndexError, match="index 2 is out of range"):
        index.item()


def test_a_repeated_plan_becomes_a_graph_that_follows_its_arguments():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    before = calls("cuGraphLaunch"), calls("cuGraphInstantiateWithFlags")
    results = [frit.contiguous(four_kernels(on_gpu(x + step), 0.5 * step)) for step in range(6)]
    assert (calls("cuGraphLaunch"), calls("cuGraphInstantiateWithFlags")) == (before[0] + 4, before[1] + 1)
    for step, result in enumerate(results):
        expected = (x + step).cumsum(0).cumsum(1).cumsum(0).cumsum(1) * (0.5 * step) ** 4
        np.testing.assert_array_equal(np.asarray(result), expected)


def test_a_steady_loop_allocates_nothing_and_leaves_its_graph_alone():
    x = on_gpu(np.ones((2, 3), np.float32))
    counts = []
    for _ in range(8):
        frit.eval(four_kernels(x, 2.0))
        counts.append(calls("cuMemAlloc_v2", "cuGraphExecKernelNodeSetParams_v2", "cuLaunchKernel"))
    assert counts[3] == counts[7]


def test_running_out_of_memory_is_an_error_that_harms_nothing():
    kept = on_gpu([1.0, 2.0])
    with pytest.raises(MemoryError, match=r"out of memory on cuda: cannot allocate 134217728 bytes; \d+ of"):
        frit.eval(frit.broadcast_to(kept, (16 * MIB, 2)) + 1)
    with pytest.raises(MemoryError):  # Its grid would be too large as well.
        frit.eval(frit.broadcast_to(kept, (2**44, 2)) + 1)
    assert (kept + 1).tolist() == [2, 3]


def test_idle_memory_is_given_up_to_make_room():
    for size in 40, 50, 30:
        assert on_gpu(np.full(size * MIB, size, np.uint8))[-1].item() == size


def test_each_gpu_has_its_own_memory_and_kernels():
    first, second = on_gpu([1.0, 2.0]), frit.asarray([5.0, 6.0], device="cuda:1")
    assert [str(first.device), str(second.device)] == ["cuda", "cuda:1"]
    assert [(first * 2).tolist(), (second * 2).tolist()] == [[2, 4], [10, 12]]
    assert (frit.asarray(first * 2, device="cuda:1") + second).tolist() == [7, 10]
    with pytest.raises(RuntimeError, match="the last is cuda:1"):
        frit.Device("cuda:2")


def test_threads_share_a_gpu_and_a_graph():
    def work(value):
        return four_kernels(on_gpu(np.full((2, 3), value, np.float32)), 1.0)[1, 2].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [18 * value for value in range(100)]


def test_no_context_is_left_current():
    assert (on_gpu([1]) + 1).item() == 2
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p())) != 0
