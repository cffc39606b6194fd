"""What is particular to the mlx device: its dtypes, its limits, its threads and MLX's `compile`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit

pytestmark = [
    pytest.mark.unsampled,
    pytest.mark.parametrize(
        "device", [one for one in frit.devices() if str(one) == "mlx"], ids=str, indirect=True
    ),
]


def run_python(code, **environment):
    environment = os.environ | {"FRIT_DEVICE": "mlx"} | environment
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def test_it_has_the_dtypes_of_mlx_and_refuses_the_rest(device):
    for name in ["bool", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "c64"]:
        assert device.supports(name)
    assert device.supports("f64") == ("CPU" in device.description)
    for name in ["flex32", "f8e4m3", "f8e5m2", "c128"]:
        with pytest.raises(TypeError, match=f"mlx cannot store {name}"):
            frit.zeros(2, dtype=name)


def test_more_elements_than_32_bits_count_are_refused_and_the_device_goes_on(device):
    x = frit.asarray([7], dtype="u8")
    with pytest.raises(ValueError, match="mlx cannot count to 2147483648"):
        frit.eval(frit.broadcast_to(x, (2**16, 2**15)) + 1)
    with pytest.raises(MemoryError, match=f"out of memory: cannot allocate {2**50} bytes"):
        frit.eval(frit.broadcast_to(x, (2**25, 2**25)) + 1)
    assert (x + 1).tolist() == [8]


def test_threads_compute_at_once(device):
    matrix = np.arange(64, dtype=np.float32).reshape(8, 8)
    x = frit.asarray(matrix)

    def work(number):
        return all(
            np.array_equal(np.asarray((x + step) @ x * number), (matrix + step) @ matrix * number)
            for step in range(100)
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_forked_child_computes_and_exits(device):
    if "GPU" in device.description:
        pytest.skip("no GPU survives a fork")
    run_python("""
import os, sys, frit
x = frit.ones((200, 200))
assert frit.sum(x @ x).item() == 200**3
child = os.fork()
assert frit.sum(x @ x + x).item() == 201 * 200**2
if child:
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
""")


# Enough runs of a long enough chain to be handed to MLX's `compile`.
RUN_OFTEN = """
import frit, numpy as np
def chain(x):
    y = x
    for _ in range(16):
        y = y * x + 0.123456789
    return y
numbers = np.random.default_rng(0).random(2**16, np.float32)
expected = chain(numbers)
x = frit.asarray(numbers)
for _ in range(600):
    assert np.array_equal(np.asarray(chain(x)), expected)
"""


def test_a_program_that_runs_often_keeps_its_bits(device, tmp_path):
    run_python(RUN_OFTEN, TMPDIR=str(tmp_path))


def test_a_compiler_that_fails_is_tried_once(device, tmp_path):
    if "GPU" in device.description:
        pytest.skip("only the CPU device runs a C++ compiler")
    compiler = tmp_path / "g++"
    compiler.write_text(f"#!/bin/sh\necho called >> '{tmp_path}/calls'\nexit 1\n")
    compiler.chmod(0o755)
    run_python(RUN_OFTEN, TMPDIR=str(tmp_path), PATH=str(tmp_path))
    assert (tmp_path / "calls").read_text() == "called\n"


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_integers_beside_a_tie_round_to_bf16_once(device, dtype):
    # With 8 digits, 257 is the tie between 256 and 258, and 259 that between 258 and 260.
    info = np.iinfo(dtype)
    cases = [
        (sign * ((tie << shift) + nudge), sign * (nearest << shift))
        for shift in range(1, info.bits - 9)
        for sign in ([1, -1] if info.min else [1])
        for tie, nudge, nearest in [(257, 0, 256), (257, 1, 258), (259, -1, 258), (259, 0, 260)]
    ]
    given, expected = zip(*cases, strict=True)
    rounded = frit.astype(frit.asarray(np.array(given, dtype)), "bf16")
    assert frit.astype(rounded, "f32").tolist() == list(expected)
