"""Installs frit outside the checkout. Each build tree is deleted before a test uses what it made."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from installations import run

from scripts import package


@pytest.fixture(scope="session")
def scratch():
    """A folder that every user may read, unlike pytest's own. It holds the kernel cache too."""
    with tempfile.TemporaryDirectory(prefix="frit-install-") as name, pytest.MonkeyPatch.context() as patch:
        os.chmod(name, 0o755)
        patch.setenv("FRIT_CACHE_DIR", f"{name}/kernels")
        yield Path(name).resolve()


@pytest.fixture(scope="session")
def model(scratch):
    folder = scratch / "model"
    folder.mkdir()
    for name in "config.json", "model.safetensors", "tokenizer.json":
        shutil.copyfile(hf_hub_download("distilbert/distilgpt2", name), folder / name)
    return folder


@pytest.fixture(scope="session")
def wheel(scratch):
    package.build_wheel(scratch / "wheel")
    (file,) = (scratch / "wheel").iterdir()
    return file


@pytest.fixture(scope="session")
def installed(scratch, request):
    """Fills `prefix` by `cmake --install` and a move, and `debian` by cpack if a test wants it."""
    with package.built_libraries() as build:
        run("cmake", "--install", build, "--prefix", scratch / "first-prefix")
        if any("debian_package" in item.fixturenames for item in request.session.items):
            package.build_debian_package(build, scratch / "debian")
    (scratch / "first-prefix").rename(scratch / "prefix")
    return scratch


@pytest.fixture(scope="session")
def prefix(installed):
    return installed / "prefix"


@pytest.fixture(scope="session")
def debian_package(installed):
    (file,) = (installed / "debian").iterdir()
    return file


@pytest.fixture
def bare_root(model, tmp_path):
    """A copy of a system that has Python and little else, with the model in /model."""
    if os.geteuid() != 0 or "FRIT_BARE_ROOT" not in os.environ:
        pytest.skip("it needs root, and the system that ./dev check-install all makes")
    root = tmp_path / "root"
    run("cp", "--archive", os.environ["FRIT_BARE_ROOT"], root)
    shutil.copytree(model, root / "model")
    for pattern in "usr/bin/cc", "usr/bin/*g++*", "usr/bin/clang*", "usr/bin/ld", "usr/lib/**/libLLVM*":
        assert not list(root.glob(pattern))
    yield root
    shutil.rmtree(root)
