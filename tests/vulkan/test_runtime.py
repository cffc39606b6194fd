"""How the default device uses the driver. test_vulkan.py and test_webgpu.py run this on the stand-in, whose
device seems busy until the host waits for it.
"""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit

driver = ctypes.CDLL("libvulkan.so.1")
MIB = 1 << 20
OUT_OF_DEVICE_MEMORY = -2


def calls(name):
    return driver.stand_in_calls(name.encode())


@contextlib.contextmanager
def failing(name, result):
    driver.stand_in_fail(name.encode(), result)
    try:
        yield
    finally:
        driver.stand_in_fail(name.encode(), 0)


def on_gpu(values, **options):
    return frit.asarray(values, **options)


def test_a_transfer_of_many_pieces_arrives_whole():
    values = np.random.default_rng(0).integers(256, size=21 * MIB + 3, dtype=np.uint8)
    np.testing.assert_array_equal(np.asarray(on_gpu(values)[5:]), values[5:])


def test_staging_memory_is_not_reused_before_its_copy_has_run():
    tensors = [on_gpu([value]) for value in range(2500)]
    assert [tensor.item() for tensor in tensors[::7]] == list(range(2500))[::7]


def test_small_tensors_share_allocations():
    before = calls("vkAllocateMemory")
    tensors = [on_gpu(np.full(300, value, np.float32)) for value in range(5000)]
    assert calls("vkAllocateMemory") - before <= 2
    assert tensors[4321][299].item() == 4321


def test_kernels_share_a_submission_and_nothing_waits_until_a_value_is_read():
    table, index = on_gpu([1, 2, 0]), on_gpu([0])
    frit.eval(table + 1)
    submissions, waits = calls("vkQueueSubmit"), calls("vkWaitSemaphores")
    launches = frit.stats()["kernels_launched"]
    for _ in range(50):
        index = frit.contiguous(frit.take(table, index))  # `contiguous` computes its result at once.
    assert frit.stats()["kernels_launched"] >= launches + 50
    assert calls("vkWaitSemaphores") == waits
    assert index.item() == 50 % 3
    assert calls("vkQueueSubmit") - submissions <= 3  # The first kernel, the rest, and the copy.


def test_an_index_out_of_range_fails_the_values_that_depend_on_it_when_they_are_read():
    table = on_gpu([10, 20, 30])
    good, bad = (frit.contiguous(frit.take(table, on_gpu([index]) + 0)) for index in (1, 7))
    with pytest.raises(IndexError, match="index 7 is out of range for an axis of size 3"):
        (good + bad).item()
    assert (good + good).item() == 40


def test_running_out_of_memory_is_an_error_that_harms_nothing():
    kept = on_gpu([1.0, 2.0])
    large = frit.broadcast_to(kept, (8 * MIB, 2)) + 1  # Too large to share an allocation.
    with (
        failing("vkAllocateMemory", OUT_OF_DEVICE_MEMORY),
        pytest.raises(MemoryError, match=f"out of memory on {frit.Device()}: cannot allocate 67108864"),
    ):
        frit.eval(large)
    assert (kept + 1).tolist() == [2, 3]
    frit.eval(large)
    assert large[-1].tolist() == [2, 3]


def test_a_tensor_larger_than_any_buffer_is_an_error():
    with pytest.raises(MemoryError, match=f"out of memory on {frit.Device()}"):
        frit.eval(frit.broadcast_to(on_gpu([1.0, 2.0]), (1 << 37, 2)) + 1)


def test_threads_share_a_device():
    def work(value):
        x = on_gpu(np.full((2, 3), value, np.float32))
        return frit.cumulative_sum(frit.cumulative_sum(x, axis=0), axis=1)[1, 2].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [6 * value for value in range(100)]
