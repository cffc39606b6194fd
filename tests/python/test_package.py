"""The package as a whole: importing it, its devices and settings, and how its functions take arguments."""

import copy
import inspect
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import frit

ROOT = Path(__file__).resolve().parents[2]


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_importing_loads_neither_numpy_nor_a_back_end():
    result = run_python(
        "import sys, frit; print('numpy' in sys.modules, 'backend' in open('/proc/self/maps').read())"
    )
    assert (result.stdout, result.stderr) == ("False False\n", "")


def test_importing_loads_only_a_few_light_modules():
    # -S leaves out what `site` loads, which would hide `typing`, `re` or `pathlib`.
    code = "import sys, collections, functools, math; before = set(sys.modules); import frit; "
    code += "print(*sorted(name for name in set(sys.modules) - before if not name.startswith('frit')))"
    environment = os.environ | {"PYTHONPATH": str(Path(frit.__file__).parents[1])}
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], env=environment, text=True)
    assert loaded.split() == ["__future__", "atexit"]


def test_the_process_ends_quietly_with_borrowed_tensors_and_a_busy_daemon_thread():
    result = run_python("""
import array, threading, frit
x = frit.asarray(array.array('f', range(1000)), copy=False)
started = threading.Event()
def work():
    while True:
        frit.eval(x + 1)
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
""")
    assert (result.returncode, result.stderr) == (0, "")


def test_every_back_end_in_the_sources_works_or_says_why_not():
    in_sources = {folder.name for folder in (ROOT / "src/backends").iterdir() if folder.is_dir()} - {"common"}
    working = {device.name.split(":")[0] for device in frit.devices()}
    missing = frit.missing_backends()
    assert in_sources <= working | set(missing)
    if os.environ.get("CI") and sys.platform == "linux":
        # CI has no GPU, and test_cuda.py runs that back end on a stand-in.
        assert {name: missing[name] for name in in_sources - working - {"cuda"}} == {}


def test_the_environment_sets_the_defaults():
    code = "import frit; print(frit.Device(), frit.thread_count(), frit.fusion_enabled(), frit.cache_dir())"
    result = run_python(
        code, FRIT_DEVICE="reference", FRIT_THREADS="3", FRIT_FUSION="0", FRIT_CACHE_DIR="/a/b"
    )
    assert result.stdout == "reference 3 False /a/b\n"


def test_calls_change_the_settings():
    result = run_python("""
import pathlib, frit
frit.set_default_device('reference'), frit.set_thread_count(5), frit.set_fusion_enabled(False)
frit.set_cache_dir(pathlib.Path('/c'))
print(frit.zeros(1).device, frit.thread_count(), frit.fusion_enabled(), frit.cache_dir())
""")
    assert result.stdout == "reference 5 False /c\n"


def test_a_device_is_a_value(device):
    assert frit.Device(device.name) == device == frit.zeros(1, device=device.name).device
    assert {device: 1}[pickle.loads(pickle.dumps(device))] == 1
    assert device.supports("f32")
    assert device.support(frit.float32).store
    assert device.defaults().floating is frit.float32


def test_a_dtype_is_one_object_under_all_its_names():
    assert frit.dtype("BF16") is frit.dtype("bfloat16") is frit.bfloat16
    assert pickle.loads(pickle.dumps(frit.bool)) is copy.deepcopy(frit.bool) is frit.bool
    assert (str(frit.bfloat16), repr(frit.bfloat16), frit.bfloat16.size_in_bytes) == (
        "bf16",
        "frit.bfloat16",
        2,
    )
    assert frit.float32 != frit.flex32
    assert frit.float32 != "f32"


def test_functions_show_their_signatures_and_pickle_by_name():
    assert str(inspect.signature(frit.sum)) == "(x, /, *, axis=None, dtype=None, keepdims=False)"
    assert str(inspect.signature(frit.meshgrid)) == "(*arrays, indexing='xy')"
    assert str(inspect.signature(frit.zeros(1).to_device)) == "(device, /, *, stream=None)"
    for module in frit, frit.nn, frit.random:
        for name, function in vars(module).items():
            if inspect.isbuiltin(function) and not name.startswith("_"):
                assert inspect.signature(function) is not None
                assert function.__doc__
                assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: frit.sum(), TypeError, "sum: the argument x is missing"),
        (lambda x: frit.sum(x, 0), TypeError, "sum: got 2 positional arguments, but takes 1"),
        (lambda x: frit.sum(x=x), TypeError, "sum: takes no keyword argument 'x'"),
        (lambda x: frit.reshape(x, 6, shape=6), TypeError, "reshape: got two values for shape"),
        (lambda x: frit.sum([1]), TypeError, "sum: x must be a tensor, got list"),
        (lambda x: frit.sum(x, axis=0.5), TypeError, "sum: axis must be an integer, got float"),
        (lambda x: frit.sum(x, axis=2**40), OverflowError, "1099511627776 is too large for axis"),
        (lambda x: frit.sum(x, axis=2), IndexError, "sum"),
        (lambda x: frit.concat([x, None]), TypeError, "concat: arrays must be a tensor, got NoneType"),
        (lambda x: frit.add(x, "1"), TypeError, "add: x2 must be a tensor or a number, got str"),
        (lambda x: frit.zeros(1, dtype="x"), ValueError, "cannot parse 'x' as a dtype"),
        (lambda x: frit.zeros(1, device="abacus"), (ValueError, RuntimeError), "abacus"),
        (lambda x: x + x.T, ValueError, "[3, 2]"),
        (lambda x: x << x, TypeError, "f32"),
        (lambda x: frit.eval(frit.arange(2**50)), MemoryError, "bytes"),
        (lambda x: frit.Tensor.__new__(frit.Tensor) + 1, TypeError, "unsupported operand"),
    ],
)
def test_a_bad_call_raises_the_fitting_exception(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call(frit.ones((2, 3)))
