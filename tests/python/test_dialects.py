"""The source that `explain` gives in HIP, Metal and OpenCL C passes each language's compiler."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import frit
from kernel_samples import loop_nests, stored

METAL_MODEL = Path(__file__).resolve().parents[1] / "metal"
EXAMPLE = Path(frit.__file__).parent / "bin/example_kernels"
CLANG = "clang-19"


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not installed")


def sample(widest_float):
    heads = [stored(1, 2, 40, 16) for _ in range(3)]
    return [
        *loop_nests(widest_float),
        frit.argmax(stored(64, 300, dtype="float16"), axis=1),
        frit.sum(stored(64, 300, dtype="int64"), axis=1),
        stored(40, 50) @ stored(50, 60),
        stored(1, 300) @ stored(300, 200),
        frit.nn.attention(*heads),
        frit.nn.conv2d(stored(2, 3, 9, 9), stored(4, 3, 3, 3)),
    ]


def run_compiler(folder, name, source, *command):
    (folder / name).write_text(source)
    return subprocess.run([*command, name], cwd=folder, capture_output=True, text=True, check=False)


def check_metal(folder, source):
    options = ["-x", "clcpp", "--target=spir64", "-cl-no-stdinc", "-fsyntax-only", f"-I{METAL_MODEL}"]
    return run_compiler(folder, "kernels.metal", source, CLANG, *options, "-Werror=unknown-attributes")


def check_hip(folder, source):
    options = ["--offload-arch=gfx90a", "--genco", "-O1", "-o", "kernels.co"]
    return run_compiler(folder, "kernels.hip", source, "hipcc", *options)


def check_opencl(folder, source):
    options = ["-cl-std=CL1.2", "--target=spir64", "-fsyntax-only", "-pedantic-errors"]
    return run_compiler(folder, "kernels.cl", source, CLANG, *options)


@needs("hipcc")
def test_hip_source_compiles_for_an_amd_gpu(tmp_path):
    source = frit.explain(sample("float64"), target="hip")
    result = check_hip(tmp_path, source)
    assert result.returncode == 0, result.stderr
    names = re.findall(r"\) (frit_\w+)\(", source)
    code = (tmp_path / "kernels.co").read_bytes()
    assert len(names) >= 15
    assert [name for name in names if f"{name}.kd".encode() not in code] == []


@needs(CLANG)
def test_opencl_source_is_opencl_c_1_2(tmp_path):
    result = check_opencl(tmp_path, frit.explain(sample("float64"), target="opencl"))
    assert result.returncode == 0, result.stderr


@needs(CLANG)
def test_metal_source_compiles_against_a_model_of_metal(tmp_path):
    result = check_metal(tmp_path, frit.explain(sample("float32"), target="metal"))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("language", "check"),
    [
        pytest.param("hip", check_hip, marks=needs("hipcc")),
        pytest.param("metal", check_metal, marks=needs(CLANG)),
        pytest.param("opencl", check_opencl, marks=needs(CLANG)),
    ],
)
def test_users_kernels_with_atomics_and_subgroups_compile(tmp_path, language, check):
    source = subprocess.check_output([EXAMPLE, language], text=True)
    assert "atomic" in source
    result = check(tmp_path, source)
    assert result.returncode == 0, result.stderr


@needs(CLANG)
def test_the_model_of_metal_checks_address_spaces(tmp_path):
    source = frit.explain(frit.sort(stored(5000)), target="metal")
    assert "(device " in source
    errors = check_metal(tmp_path, source.replace("(device ", "(threadgroup ")).stderr
    assert re.search("cannot initialize .*__global .*__local ", errors)


def test_a_metal_kernel_fits_the_table_of_31_buffers():
    source = frit.explain(sum(stored(8) for _ in range(100)), target="metal")
    tables = [re.findall(r"\[\[buffer\((\d+)\)\]\]", head) for head in re.findall("kernel void .*", source)]
    assert all(table == [str(i) for i in range(len(table))] for table in tables)
    assert 20 < max(map(len, tables)) <= 31


def test_metal_has_no_f64():
    with pytest.raises(TypeError, match="Metal has no type for f64"):
        frit.explain(stored(8, dtype="float64") * 2, target="metal")


def test_an_unknown_language_is_answered_with_the_known_ones():
    with pytest.raises(ValueError, match=r"unknown target 'hlsl'; the targets are ir, mlir, .*metal"):
        frit.explain(stored(8) * 2, target="hlsl")
