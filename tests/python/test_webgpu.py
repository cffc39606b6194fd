"""The webgpu back end, and the integers that it emulates."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import frit
from vulkan_support import GPUS, STAND_IN, lose_device, run_python

pytestmark = pytest.mark.skipif("webgpu" in frit.missing_backends(), reason="there is no WebGPU device")
needs_stand_in = pytest.mark.skipif(not STAND_IN.exists(), reason="it is built with the vulkan back end")


def on_gpu(values, **options):
    return frit.asarray(values, device="webgpu", **options)


def of_every_length(dtype, count, seed):
    """Integers of any number of bits, among them those next to powers of two."""
    random = np.random.default_rng(seed)
    bits = random.integers(0, 2**64, count, np.uint64) >> random.integers(0, 64, count, np.uint64)
    near_powers = np.array(
        [(2**power + step) % 2**64 for power in range(65) for step in (-1, 0, 1)], np.uint64
    )
    bits[: 2 * len(near_powers)] = random.permutation(np.concatenate([near_powers, -near_powers]))
    return np.where(random.random(count) < 0.3, ~bits, bits).view(dtype)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_pairs_of_words_compute_as_64_bit_integers(dtype):
    a, b = of_every_length(dtype, 50_001, 0), of_every_length(dtype, 50_001, 1)
    # Multiples of the divisor and their neighbours are where an estimated quotient goes wrong.
    with np.errstate(all="ignore"):
        a[1000:9000] = (a // b * b)[1000:9000] - np.arange(8000).astype(dtype) % 2

        def results(x, y):
            return [x + y, x - y, x * y, x // y, x % y, x << (y & 63), x >> (y & 63), x < y, x <= y, x == y]

        expected = results(a, b)
    actual = results(on_gpu(a), on_gpu(b))
    frit.eval(actual)
    for result, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(result), wanted)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_a_64_bit_integer_is_rounded_once_to_f32_and_comes_back(dtype):
    ties = [(2**24 + odd << shift) + step for odd in (1, 3) for shift in range(1, 39) for step in (-1, 0, 1)]
    integers = np.concatenate([of_every_length(dtype, 5000, 2), np.array(ties, dtype)])
    floats = integers.astype(np.float32)
    np.testing.assert_array_equal(np.asarray(frit.astype(on_gpu(integers), "f32")), floats)
    floats = floats[floats < np.iinfo(dtype).max] * np.float32(0.75)
    np.testing.assert_array_equal(
        np.asarray(frit.astype(on_gpu(floats), dtype.__name__)), floats.astype(dtype)
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
def test_a_store_of_part_of_a_word_spares_the_rest(dtype):
    expected = np.arange(3001).astype(dtype)
    x = on_gpu(expected)
    x[1:-2:3] = x[2:-1:3] * 77
    expected[1:-2:3] = expected[2:-1:3] * 77
    np.testing.assert_array_equal(np.asarray(x), expected)


def test_the_device_says_that_it_lacks_f64():
    device = frit.Device("webgpu")
    names = "f64", "c128", "c64", "i64", "u64", "i8", "u16", "f16", "bf16", "f8e4m3", "bool"
    assert [name for name in names if not device.supports(name)] == ["f64", "c128"]
    with pytest.raises(TypeError, match="asarray: webgpu cannot store f64"):
        on_gpu(np.ones(2))


@needs_stand_in
@pytest.mark.parametrize(("gpu", "tests"), [("modest", "kernels"), ("discrete", "runtime")])
def test_it_runs_on_other_gpus(gpu, tests):
    run_python("-m", "pytest", f"tests/vulkan/test_{tests}.py", FRIT_DEVICE="webgpu", **GPUS[gpu])


@needs_stand_in
@pytest.mark.parametrize(
    ("function", "what"), [("vkQueueSubmit", "submission"), ("vkWaitSemaphores", "wait")]
)
def test_a_lost_device_is_an_error_from_then_on_and_spares_the_others(function, what):
    printed = lose_device("webgpu", function)
    assert printed == [f"webgpu: the device is lost: a {what} failed"] * 2 + ["2.0"]


def test_the_programs_own_abort_still_ends_it(tmp_path):
    program = "import os, frit; frit.asarray([1], device='webgpu').item(); os.abort()"
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False).returncode
        == -signal.SIGABRT
    )


FORKING = """
import os, frit
x = frit.asarray([1.0], device="webgpu") + 1
x.item()
if os.fork() == 0:
    try:
        x.item()
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
for _ in range(100):  # The process ends while the device is still at work.
    x = frit.contiguous(frit.sin(x))
"""


def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    assert (
        run_python("-c", FORKING) == "webgpu: a forked process cannot use a device that its parent opened\n"
    )


def test_a_missing_driver_is_explained(tmp_path):
    program = "import frit; print(frit.missing_backends()['webgpu'])"
    assert "wgpu found no Vulkan" in run_python("-c", program, VK_ICD_FILENAMES=str(tmp_path / "none.json"))


def test_a_compiled_functions_numbers_are_f32_and_still_take_the_tensors_type():
    scale = frit.compile(lambda x, factor: x * (1 - factor))
    for dtype in "f16", "f32":
        result = scale(on_gpu([2.0, 4.0], dtype=dtype), 0.25)
        assert (str(result.dtype), result.tolist()) == (dtype, [1.5, 3.0])


def test_adam_steps_without_f64_as_pytorch_does():
    torch = pytest.importorskip("torch")
    start = np.linspace(-1, 2, 12, dtype=np.float32)
    theirs = torch.tensor(start, requires_grad=True)
    their_optimizer = torch.optim.AdamW([theirs], lr=0.1, weight_decay=0.01)
    model, optimizer = {"w": on_gpu(start)}, frit.optim.AdamW(lr=0.1, weight_decay=0.01)
    for _ in range(3):
        theirs.grad = 2 * theirs.detach()
        their_optimizer.step()
        optimizer.step(model, {"w": 2 * model["w"]})
    np.testing.assert_allclose(np.asarray(model["w"]), theirs.detach().numpy(), rtol=0, atol=1e-6)
    assert optimizer.lr() == np.float32(0.1)
