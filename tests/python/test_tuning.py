"""Tuning, and its file. What the search picks depends on the clock, so these tests write the choices."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import frit

RANDOM = np.random.default_rng(0)
A, B = (RANDOM.standard_normal(shape, np.float32) for shape in ((90, 3000), (3000, 70)))
SIZE_CLASS = "matmul f32 of f32[96,3072*] f32[3072,96*]"
# The depth of the slabs fixes the order of each sum, so the result's bits show which depth was taken.
SLABS = range(8, 2048, 8)


def product(a=A, b=B):
    return frit.asarray(a, device="cpu") @ frit.asarray(b, device="cpu")


def bits():
    return np.asarray(product()).tobytes()


def table(*lines):
    return "".join(f"{line}\n" for line in ("frit tuning 1", *lines, "end"))


def line(slab, device=None):
    device = device or "cpu " + re.sub(r", \d+ threads?", "", frit.Device("cpu").description)
    return f"{device}\t{SIZE_CLASS}\tslab\t{slab}"


@pytest.fixture(autouse=True)
def untuned():
    frit.clear_tuning()
    yield
    frit.clear_tuning()


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "loaded.tsv").write_text(text)
        frit.load_tuning(tmp_path / "loaded.tsv")

    return write_and_load


@pytest.fixture
def other_slab(load):
    """A depth that the template offers, and that is not its default."""
    default = bits()
    slab = next(slab for slab in SLABS if load(table(line(slab))) or bits() != default)
    frit.clear_tuning()
    return slab


def test_saved_choices_replace_earlier_plans_and_can_be_cleared(load, other_slab):
    compiled = frit.compile(frit.matmul)

    def compiled_bits():
        return np.asarray(compiled(frit.asarray(A, device="cpu"), frit.asarray(B, device="cpu"))).tobytes()

    default = bits()
    assert compiled_bits() == default
    load(table(line(other_slab)))
    assert compiled_bits() == bits() != default
    np.testing.assert_allclose(product(), A.astype(np.float64) @ B, atol=3000 * 2**-23)
    frit.clear_tuning()
    assert compiled_bits() == bits() == default


def test_choices_for_another_device_or_not_on_offer_are_ignored(load, other_slab):
    default = bits()
    for ignored in (line(other_slab, "cpu Another Processor"), line(0), line(-8), line(2**62)):
        load(table(ignored))
        assert bits() == default


def run_python(**environment):
    code = "import sys, test_tuning; sys.stdout.buffer.write(test_tuning.bits())"
    # The tests' conftest is not loaded, so the cache is the one that is given here.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)


def test_a_process_reads_the_named_file_or_else_the_cache_s(load, other_slab, tmp_path):
    default = bits()
    load(table(line(other_slab)))
    assert run_python(FRIT_TUNING_FILE=tmp_path / "loaded.tsv").stdout == bits()
    cached = (tmp_path / "loaded.tsv").rename(tmp_path / "tuning.tsv")
    assert run_python(FRIT_CACHE_DIR=tmp_path).stdout == bits()

    cached.write_text(cached.read_text().removesuffix("end\n"))
    assert run_python(FRIT_CACHE_DIR=tmp_path).stdout == default
    assert b"its end is missing" in run_python(FRIT_TUNING_FILE=cached).stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "another kind"),
        ("frit tuning 2\nend\n", "version 2"),
        ("frit tuning 1\n", "end is missing"),
        (table("cpu\tmatmul\tslab"), "line 2 is damaged"),
        (table(line(8), line("8x")), "line 3 is damaged"),
        (table(line(10**30)), "line 2 is damaged"),
    ],
)
def test_a_damaged_file_is_an_error_and_is_not_overwritten(tmp_path, text, reason):
    path = tmp_path / "damaged.tsv"
    path.write_text(text)
    with pytest.raises(OSError, match=reason):
        frit.load_tuning(path)
    with pytest.raises(OSError, match=reason):
        frit.tune(product, file=path)
    assert path.read_text() == text


def test_bad_arguments(tmp_path):
    with pytest.raises(OSError, match="No such file"):
        frit.load_tuning(tmp_path / "missing")
    with pytest.raises(OSError, match="cannot write"):
        frit.tune(product, file=tmp_path / "missing" / "file")
    for seconds in (0, float("nan")):
        with pytest.raises(ValueError, match="budget"):
            frit.tune(product, seconds=seconds, file="")
    with pytest.raises(TypeError, match="work"):
        frit.tune(3)
    with pytest.raises(ZeroDivisionError):
        frit.tune(lambda: 1 / 0, file="")


def test_tuning_finds_work_that_has_run_before_and_adds_to_the_file(tmp_path):
    path = tmp_path / "tuned.tsv"
    path.write_text(table(line(8, "cpu Another Processor")))
    frit.eval(product())
    seen = []
    report = frit.tune(lambda: (product(), product(A[:80])), seconds=60, file=path, on_result=seen.append)

    assert report == (seen, 0, str(path))
    (kernel,) = report.kernels
    assert kernel.size_class == SIZE_CLASS
    assert kernel.tuned_seconds <= kernel.default_seconds
    lines = path.read_text().splitlines()[1:-1]
    lines.remove(line(8, "cpu Another Processor"))
    assert {name: int(value) for _, _, name, value in (text.split("\t") for text in lines)} == kernel.choices
    assert os.listdir(tmp_path) == ["tuned.tsv"]


def test_every_candidate_gives_the_default_s_result():
    def normal(*shape, dtype="f32"):
        return frit.asarray(RANDOM.standard_normal(shape) * 9, device="cpu", dtype=dtype)

    def work():
        keys = normal(1, 2, 150, 24)
        return (
            normal(37, 700, dtype="bf16") @ normal(45, 700, dtype="bf16").T,
            frit.flip(normal(37, 700), axis=0) @ normal(700, 45) + normal(45),
            frit.nn.attention(keys, keys, keys, causal=True),
            frit.nn.conv2d(normal(1, 32, 15, 17), normal(32, 32, 3, 3), padding=1),
        )

    report = frit.tune(work, seconds=4.9, file="")  # Too short to measure the peaks, and stop at them.
    assert report.file == ""
    assert sum(kernel.candidates for kernel in report.kernels) > 0
    assert [kernel for kernel in report.kernels if kernel.rejected] == []


def test_a_budget_that_is_spent_skips_the_rest():
    assert frit.tune(product, seconds=1e-12, file="") == ([], 1, "")


def test_the_program_tunes_a_model(tmp_path):
    from model_support import run_program, write_tiny_gpt2  # It is too slow for `run_python` to import.

    (tmp_path / "model").mkdir()
    model, path = write_tiny_gpt2(tmp_path / "model"), tmp_path / "tuned.tsv"
    result = run_program("tune", model, "--seconds", "1", "--prompt-tokens", "24", "-o", path)
    assert result.returncode == 0, result.stderr
    assert "matmul" in result.stdout
    frit.load_tuning(path)


@pytest.mark.unsampled
@pytest.mark.parametrize(("dtype", "rows"), [("f32", 192), ("f16", 192), ("f32", 3)])
def test_the_matmul_for_real_gpus_is_right_on_software_drivers(device, load, dtype, rows):
    if "on the CPU" not in device.description:
        pytest.skip("this is no GPU driver that runs on the CPU")
    a, b = RANDOM.integers(-3, 4, (rows, 96)), RANDOM.integers(-3, 4, (96, 192))
    size_class = f"matmul {dtype} of {dtype}[{rows},96*] {dtype}[96,192*]"
    load(table(f"{device} {device.description.partition(',')[0]}\t{size_class}\tdirect\t0"))
    operands = [frit.asarray(side, dtype=dtype) for side in (a, b)]
    frit.eval(operands)
    product = operands[0] @ operands[1] + 1
    assert "barrier" in frit.explain(product, target="ir")
    np.testing.assert_array_equal(np.asarray(product), a @ b + 1)
