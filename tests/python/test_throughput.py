"""`device_throughput`. Rates depend on the machine, so these check what is measured."""

import json

import pytest

import frit
from frit import ThroughputKey
from model_support import run_program


def test_each_key_gets_a_count_and_a_duration_in_order(device):
    keys = [
        ThroughputKey("write", bytes=1 << 16),
        ThroughputKey("arithmetic", frit.int8),
        ThroughputKey("launch"),
        ThroughputKey("read", bytes=1 << 16),
        frit.matmul_key(device, "bf16"),
        ThroughputKey("copy", bytes=1 << 16),
        ThroughputKey("arithmetic", frit.float64),
    ]
    peaks = frit.device_throughput(device, keys)
    assert [peak.key for peak in peaks] == keys
    for peak in peaks:
        assert peak.count > 0
        assert peak.per_second == peak.count / peak.seconds


@pytest.mark.parametrize("size", [1, 1001])
def test_a_working_set_may_have_any_size(device, size):
    (peak,) = frit.device_throughput(device, [("copy", None, size)])
    assert peak.key.bytes == size
    assert peak.count > 0


def test_the_cpu_computes_narrow_floats_at_the_rate_of_f32():
    peaks = frit.device_throughput("cpu", [("arithmetic", name) for name in ("f32", "f16", "bf16", "c64")])
    assert len({(peak.count, peak.seconds) for peak in peaks}) == 1


def test_the_usual_keys_cover_the_device(device):
    keys = frit.throughput_keys(device)
    assert {key.kind for key in keys} - {"matrix"} == {"arithmetic", "read", "write", "copy", "launch"}
    for dtype in frit.float32, frit.bfloat16, frit.int8:
        assert ThroughputKey("arithmetic", dtype) in keys
        assert (ThroughputKey("matrix", dtype) in keys) == device.support(dtype).matmul_hardware
        assert frit.matmul_key(device, dtype) in keys


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (("matrix", "f32"), TypeError, "cpu has no matrix hardware for f32"),
        (("arithmetic", "bool"), TypeError, "cpu has no arithmetic on bool"),
        (("read",), ValueError, "read needs a working set of at least 1 byte, not 0"),
        (("copy", None, -5), ValueError, "not -5"),
        (("write", None, 1 << 60), MemoryError, "memory|allocate"),
        (("read", None, (1 << 63) - 1), MemoryError, "memory|allocate"),
        (("flops",), ValueError, "unknown kind 'flops'; the kinds are arithmetic, matrix"),
        ("read", TypeError, "ThroughputKey"),
        ((), TypeError, "ThroughputKey"),
    ],
)
def test_a_bad_key_is_explained(key, error, message):
    with pytest.raises(error, match=message):
        frit.device_throughput("cpu", [key])


def test_the_program_prints_a_list_of_objects():
    listed = json.loads(run_program("throughput", "--device", "cpu", "--json").stdout)
    expected = [(kind, dtype and str(dtype), size) for kind, dtype, size in frit.throughput_keys("cpu")]
    assert [(entry["kind"], entry["dtype"], entry["bytes"]) for entry in listed] == expected
    assert all(entry["per_second"] == entry["count"] / entry["seconds"] > 0 for entry in listed)


def test_the_program_prints_a_line_for_each_key():
    lines = run_program("throughput", "--device", "cpu", "--threads", "1").stdout.splitlines()
    assert "1 thread," in lines[0]
    assert len(lines) == 1 + len(frit.throughput_keys("cpu"))
    assert any(line.startswith("arithmetic f32") and line.endswith("GFLOP/s") for line in lines)
    assert any(line.startswith("read 32 KiB") and line.endswith("GB/s") for line in lines)


def test_the_program_names_an_unknown_device():
    result = run_program("throughput", "--device", "abacus")
    assert (result.returncode, result.stdout) == (1, "")
    assert "abacus" in result.stderr
