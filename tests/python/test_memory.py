"""The limit on memory, and what compiled functions keep."""

import gc
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from build_folder import not_under_asan

MIB = 1 << 20


@pytest.fixture
def leave_room():
    """Sets the limit so many bytes above what is in use, for the length of the test."""
    previous = frit.memory_limit()

    def leave(room):
        gc.collect()
        frit.set_memory_limit(1)
        with pytest.raises(MemoryError, match=r"\d+ in use") as refusal:
            frit.asarray(np.zeros(MIB, np.uint8), device="cpu", copy=True)
        frit.set_memory_limit(int(str(refusal.value).partition(" in use")[0].split()[-1]) + room)

    yield leave
    frit.set_memory_limit(previous)


def filled(size, value=1):
    """A stored tensor of `size` bytes."""
    x = frit.arange(size // 4, dtype=frit.int32) * 0 + value
    frit.eval(x)
    return x


def run(code, limit):
    environment = os.environ | {"FRIT_MEMORY_LIMIT": limit}
    command = [sys.executable, "-c", f"import frit\n{code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("given", "expected"), [("12345", 12345), ("4G", 4 << 30), ("512MiB", 512 << 20), ("3kb", 3000)]
)
def test_the_environment_sets_the_limit(given, expected):
    assert int(run("print(frit.memory_limit())", given).stdout) == expected


@pytest.mark.parametrize("given", ["0", "G", "1.5G", "9999999T"])
def test_a_bad_limit_in_the_environment_is_named(given):
    error = run("frit.eval(frit.arange(1000))", given).stderr
    assert "ValueError: FRIT_MEMORY_LIMIT" in error
    assert f"got '{given}'" in error


def test_the_limit_is_by_default_no_more_than_the_machine_has():
    default = int(run("print(frit.memory_limit())", "").stdout)
    assert 0 < default <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def test_a_limit_must_be_positive():
    with pytest.raises(ValueError, match="set_memory_limit: expected at least 1 byte, got 0"):
        frit.set_memory_limit(0)


@pytest.mark.unsampled
def test_a_device_in_the_hosts_memory_refuses_at_the_limit_and_loses_nothing(device, leave_room):
    if not any(word in f"{device} {device.description}".lower() for word in ("cpu", "reference", "llvmpipe")):
        pytest.skip("a GPU has memory of its own")
    source = np.arange(MIB, dtype=np.int32)
    x = frit.asarray(source, copy=True)
    y = x + 1
    leave_room(MIB)
    with pytest.raises(MemoryError, match="memory_limit"):
        frit.asarray(source, copy=True)
    for _ in range(2):
        with pytest.raises(MemoryError, match=f"cannot allocate {4 * MIB} bytes"):
            frit.eval(y)
    assert (x[:3] + 1).tolist() == [1, 2, 3]
    leave_room(64 * MIB)
    assert_array_equal(y, source + 1)


@pytest.mark.parametrize("count", [2**40, 2**58])
def test_a_vast_tensor_is_refused_by_every_device(device, count):
    x = frit.asarray([1, 2], dtype=frit.int32)
    with pytest.raises(MemoryError):
        frit.eval(frit.broadcast_to(x, (count // 2, 2)) + 1)
    assert (x + 1).tolist() == [2, 3]


def test_sizes_whose_bytes_would_overflow_are_refused(leave_room):
    frit.set_memory_limit(2**63 - 1)
    vast = [frit.full((2**58,), 1j, dtype=frit.complex128) + shift for shift in range(5)]
    with pytest.raises(MemoryError, match="cannot allocate"):
        frit.eval(vast)
    with pytest.raises(MemoryError, match="the system refused"):
        frit.eval(frit.full((2**48,), 1j, dtype=frit.complex128) + 1)
    with pytest.raises(MemoryError, match="the system refused"):
        frit.eval(frit.sort(frit.arange(2**48)))
    with pytest.raises(MemoryError):
        frit.eval(frit.sort(frit.arange(2**58)))
    with pytest.raises(MemoryError):
        frit.eval(frit.ones((2**29, 2)) @ frit.ones((2, 2**29)))
    with pytest.raises(ValueError, match="too many elements"):
        frit.zeros((2**32, 2**32))


def test_tensors_may_fill_the_limit_whatever_their_size_classes(leave_room):
    leave_room(99 * MIB)
    held = [filled(33 * MIB, value) for value in range(3)]  # Each is in the class of 40 MiB.
    with pytest.raises(MemoryError):
        filled(MIB)
    held.pop()
    assert [x[-1].item() for x in [*held, filled(33 * MIB, 7)]] == [0, 1, 7]


def test_a_limit_below_what_is_in_use_refuses_only_new_memory(leave_room):
    x, y = filled(8 * MIB, 3), filled(8 * MIB, 5)
    leave_room(-4 * MIB)
    with pytest.raises(MemoryError):
        filled(MIB)
    x = x + 1  # In place.
    assert (x[0].item(), frit.max(y[:100]).item()) == (4, 5)
    del y
    assert filled(MIB)[0].item() == 1


@pytest.mark.parametrize("transform", [lambda step: step, frit.compile], ids=["eager", "compiled"])
def test_a_training_step_that_runs_out_of_memory_loses_nothing(transform, leave_room):
    def train(between_steps):
        frit.random.seed(0)
        model, optimizer = frit.nn.Linear(256, 256), frit.optim.AdamW(lr=1e-2)

        @transform
        def step(model, optimizer, x):
            loss, grads = frit.value_and_grad(lambda m: frit.mean(frit.tanh(m(x)) ** 2))(model)
            optimizer.step(model, grads)
            return loss

        x = frit.random.normal((2048, 256))
        for _ in range(2):  # The second is traced again, since the optimizer then has state.
            frit.eval(x, step(model, optimizer, x))
        between_steps(lambda: step(model, optimizer, x).item())
        return step(model, optimizer, x).item(), np.array(model.weight)

    def starve(step):
        leave_room(MIB)
        with pytest.raises(MemoryError):
            step()
        assert frit.sum(filled(4096)).item() == 1024
        leave_room(64 * MIB)

    (expected_loss, expected_weight), (loss, weight) = train(lambda step: step()), train(starve)
    assert loss == expected_loss
    assert_array_equal(weight, expected_weight)


def test_one_threads_refusals_leave_the_others_unharmed(leave_room):
    shared = frit.arange(1000) * 2  # Still pending, so that threads may wait for one that fails.
    leave_room(16 * MIB)
    outcomes = {}

    def work(size):
        outcomes[size] = []
        for _ in range(50):
            try:
                x = shared[:, None] + frit.arange(size)
                frit.eval(x)
                outcomes[size].append(x[-1, -1].item())
            except MemoryError:
                outcomes[size].append(None)

    threads = [threading.Thread(target=work, args=(size,)) for size in (10**5, 100, 10**6, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes == {10**5: [None] * 50, 100: [2097] * 50, 10**6: [None] * 50, 200: [2197] * 50}


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it reads the resident size from /proc")
@not_under_asan("ASan's own memory would count")
def test_idle_blocks_and_size_classes_keep_the_process_within_the_limit():
    code = """
import os, random
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
def make(size):
    x = frit.arange(size // 4, dtype=frit.int32) + 1
    frit.eval(x)
    return x
make(1 << 20)
random.seed(0)
start, most, held = resident(), 0, []
for _ in range(200):
    try:
        held.append(make(random.randrange(1 << 20, 12 << 20)))
    except MemoryError:
        held = random.sample(held, len(held) // 2)
    most = max(most, resident())
held.clear()
frit.set_memory_limit(1)
print(most - start, resident() - start)
"""
    most, at_end = map(int, run(code, "64MiB").stdout.split())
    assert 56 * MIB < most - at_end <= 64 * MIB
    assert at_end < 8 * MIB


def test_a_compiled_function_keeps_the_traces_of_its_last_256_shapes():
    traced = []
    function = frit.compile(lambda x: traced.append(x.size) or x + 1)
    for size in [*range(300), 299, 44, 43]:
        function(frit.zeros(size))
    assert traced == [*range(300), 43]


def test_a_compiled_function_keeps_fewer_traces_if_their_constants_are_large():
    mask = np.zeros(32 * MIB, np.uint8)
    function = frit.compile(lambda x: x + frit.asarray(mask, copy=True)[: x.size])
    before = frit.stats()["bytes_live"]
    for size in range(2, 14):
        frit.eval(function(frit.zeros(size, dtype=frit.uint8)))
    assert frit.stats()["bytes_live"] - before == 8 * mask.size
