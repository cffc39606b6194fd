"""The Debian package."""

import re
import shutil

import pytest
from installations import PROMPT, TEXT, TOKENS, build_programs, generate, inside, run

pytestmark = pytest.mark.slow


def test_it_runs_a_model_unpacked(debian_package, model, tmp_path):
    run("dpkg-deb", "--extract", debian_package, tmp_path)
    assert generate([tmp_path / "usr/bin/frit"], model) == TEXT
    assert (
        run(build_programs(tmp_path / "usr", tmp_path / "build") / "generate", model, PROMPT, TOKENS) == TEXT
    )
    assert (tmp_path / "usr/share/doc/frit/copyright").is_file()


def test_what_optional_modules_need_is_no_dependency(debian_package):
    depends, recommends, suggests = (
        run("dpkg-deb", "--field", debian_package, field) for field in ("Depends", "Recommends", "Suggests")
    )
    assert "libprotobuf-lite" in depends
    assert not re.search("curl|ssl|mpi|vulkan|opencl|llvm|-dev", depends)
    assert "libcurl" in recommends
    assert all(name in suggests for name in ("mpi", "vulkan", "opencl"))


def test_its_dependencies_are_enough_on_a_bare_system(debian_package, bare_root):
    shutil.copy(debian_package, bare_root / "frit.deb")
    apt = *inside(bare_root), "apt-get", "--yes", "--no-install-recommends"
    run(*apt, "update")
    run(*apt, "install", "/frit.deb", DEBIAN_FRONTEND="noninteractive")
    assert generate([*inside(bare_root), "/usr/bin/frit"], "/model") == TEXT
    run(*apt, "purge", "frit")
    assert not list((bare_root / "usr").rglob("*frit*"))
