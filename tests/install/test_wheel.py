"""The wheel, and `pip install` from a git URL."""

import json
import re
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import nanobind
import pytest
from installations import (
    GENERATE_IN_PYTHON,
    PROMPT,
    ROOT,
    RUNTIME,
    TEXT,
    TOKENS,
    binaries,
    dynamic_entries,
    fixed_run_paths,
    generate,
    head_commit,
    inside,
    run,
)

from scripts import package

PIP = sys.executable, "-m", "pip"

# Each library compiles a kernel while the others are loaded. frit does so before the later imports too.
BESIDE_OTHERS = """
import importlib, sys
for name in sys.argv[1:]:
    module = importlib.import_module(name)
    if name == "frit":
        assert int(module.sum(module.arange(5) * 2)) == 20
import frit, jax, torch
x = torch.arange(12.0).reshape(3, 4)
y = jax.jit(lambda a: a @ a.T + 1)(jax.numpy.asarray(x.numpy()))
z = frit.from_dlpack(y) @ frit.from_dlpack(x) - 2
assert z.device.name == "cpu"
assert torch.equal(torch.from_dlpack(z), (x @ x.T + 1) @ x - 2)
try:
    z + frit.ones(5)
except ValueError:
    print(frit.__file__)
"""


def install(folder, *arguments):
    """Makes a virtual environment that holds frit alone."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin/python", "install", *arguments, CXX=package.COMPILER)
    return folder


@pytest.fixture(scope="module")
def environment(wheel, scratch):
    return install(scratch / "environment", "--no-index", wheel)


@pytest.fixture(scope="module")
def site(environment):
    (folder,) = environment.glob("lib/python*/site-packages")
    return folder


def assert_runs_the_model(environment, model):
    assert run(environment / "bin/python", "-c", GENERATE_IN_PYTHON, model, PROMPT, TOKENS) == TEXT
    assert generate([environment / "bin/frit"], model) == TEXT


def test_the_package_and_the_program_run_a_model(environment, model):
    assert_runs_the_model(environment, model)


def test_it_is_under_40_megabytes(wheel):
    assert wheel.stat().st_size < 40e6


def test_its_version_is_the_extensions(wheel, environment):
    version = run(environment / "bin/python", "-c", "import frit; print(frit.__version__)").strip()
    assert wheel.name.startswith(f"frit-{version}-")


def test_it_holds_the_sources_and_their_types(wheel):
    sources = run("git", "-C", ROOT / "python", "ls-files", "frit").split()
    assert {*sources, "frit/py.typed"} <= set(zipfile.ZipFile(wheel).namelist())


def test_only_optional_modules_need_more_than_a_bare_system_has(site):
    own = {file.name for file in binaries(site)} | {"libz.so.1"}  # Python needs zlib itself.
    needs = {
        (file.name, name.split(".")[0])
        for file in binaries(site)
        for name in dynamic_entries(file, "NEEDED")
        if name not in own and not RUNTIME.fullmatch(name)
    }
    assert needs - {("libfrit_mpi.so", "libmpi")} == {
        ("libfrit_network.so", "libcurl"),
        ("libfrit_network.so", "libcrypto"),
    }
    assert fixed_run_paths(site) == set()


def test_it_holds_the_licence_of_all_that_is_bundled(site):
    (folder,) = site.glob("frit-*.dist-info/licenses")
    assert (folder / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    notices = {file.stem for file in (folder / "third-party").iterdir() if file.stat().st_size > 500}
    assert {"Apache-2.0", "llvm", "mlir", "nanobind", "robin-map"} <= notices
    for library in (site / "frit.libs").iterdir():
        assert any(library.name.startswith(f"lib{name}") for name in notices), library.name


def test_it_shares_a_process_with_pytorch_and_jax_in_either_order(site):
    def run_in(order):
        variables = {"PYTHONPATH": str(site), "FRIT_CACHE_DIR": "/dev/null/none", "JAX_PLATFORMS": "cpu"}
        return run(sys.executable, "-c", BESIDE_OTHERS, *order, **variables).strip()

    with ThreadPoolExecutor() as pool:
        files = set(pool.map(run_in, [("frit", "torch", "jax"), ("jax", "torch", "frit")]))
    assert files == {str(site / "frit/__init__.py")}


@pytest.mark.slow
def test_it_runs_on_a_bare_system_and_says_what_is_missing_there(wheel, bare_root):
    run(*PIP, "install", "--no-index", "--target", bare_root / "site", wheel)
    python = *inside(bare_root), "env", "PYTHONPATH=/site", "/usr/bin/python3"
    assert run(*python, "-c", GENERATE_IN_PYTHON, "/model", PROMPT, TOKENS) == TEXT
    assert generate([*python, "-m", "frit"], "/model") == TEXT

    reasons = json.loads(run(*python, "-c", "import frit, json; print(json.dumps(frit.missing_backends()))"))
    assert "libvulkan" in reasons["vulkan"]
    assert "libOpenCL" in reasons["opencl"]
    with pytest.raises(AssertionError, match=re.compile("cannot download.*lib(curl|crypto)")):
        generate([*python, "-m", "frit"], "some/model", HF_ENDPOINT="http://127.0.0.1:1")


@pytest.mark.slow
def test_pip_installs_from_a_git_url(model, tmp_path):
    # pip's own copy of nanobind has a new path each time, for which ccache would hold nothing.
    nanobind_folder = f"-Ccmake.define.nanobind_DIR={nanobind.cmake_dir()}"
    url = f"git+{ROOT.as_uri()}@{head_commit()}"
    options = "--no-cache-dir", *package.pip_options("build"), nanobind_folder
    assert_runs_the_model(install(tmp_path / "environment", *options, url), model)
