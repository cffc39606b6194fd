"""The installed CMake package, which has been moved, and frit as a subproject."""

import json
import os
import pwd
import shutil
from pathlib import Path

import pytest
from installations import (
    HERE,
    PROMPT,
    ROOT,
    RUNTIME,
    TEXT,
    TOKENS,
    build_programs,
    dynamic_entries,
    fixed_run_paths,
    generate,
    head_commit,
    run,
)

from scripts import package


@pytest.fixture(scope="module")
def programs(prefix, scratch):
    return build_programs(prefix, scratch / "programs")


def libraries_of(core_only):
    """Runs that program, checks its answer, and gives the libraries that it had loaded."""
    answer, *mappings = run(core_only).splitlines()
    assert int(answer) == sum(x * x for x in range(100))
    return {Path(line.split(maxsplit=5)[-1]) for line in mappings if ".so" in line}


def test_a_program_that_finds_the_package_runs_a_model(programs, model):
    assert run(programs / "generate", model, PROMPT, TOKENS) == TEXT


def test_the_installation_names_no_folder_of_its_build(prefix):
    assert fixed_run_paths(prefix) == set()
    for file in prefix.rglob("*.cmake"):
        assert str(ROOT) not in file.read_text()
        assert "first-prefix" not in file.read_text()


def test_the_core_needs_the_runtime_alone(prefix, programs):
    (core,) = prefix.rglob("libfrit_core.so")
    assert [name for name in dynamic_entries(core, "NEEDED") if not RUNTIME.fullmatch(name)] == []
    loaded = {file for file in libraries_of(programs / "core_only") if not RUNTIME.fullmatch(file.name)}
    assert {core, core.with_name("libfrit_backend_cpu.so")} <= loaded
    names = {file.name.split(".")[0] for file in loaded}
    assert names <= {"libfrit_core", "libfrit_backend_cpu", "libz", "libzstd"}


def test_a_warm_cache_serves_a_user_who_cannot_write_after_all_has_moved(prefix, model, scratch):
    def kernels_compiled(image, user=None):
        program, cache = image / "bin/frit", image / "kernels"
        result = json.loads(generate([program], model, "--json", user=user, FRIT_CACHE_DIR=str(cache)))
        assert result["text"] + "\n" == TEXT
        return result["kernels_compiled"]

    image = shutil.copytree(prefix, scratch / "image")
    assert kernels_compiled(image) > 0
    image = image.rename(scratch / "moved image")
    run("chmod", "-R", "a=rX", image)
    # Root could write all the same.
    assert kernels_compiled(image, pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None) == 0


@pytest.mark.slow
def test_a_project_that_fetches_frit_keeps_its_settings_and_runs_a_model(model, tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    options = [f"URL={ROOT.as_uri()}", f"COMMIT={head_commit()}", "CMAKE_BUILD_TYPE=Release"]
    definitions = [f"-D{option}" for option in options + package.cmake_options()]
    run("cmake", "-S", HERE / "parent", "-B", build, "-G", "Unix Makefiles", *definitions)
    before, after = (set((build / name).read_text().splitlines()) for name in ("before.txt", "after.txt"))
    assert before <= after
    assert [line for line in after - before if line.startswith(("CPACK", "BUILD", "CMAKE_PROJECT"))] == []
    assert not (build / "compile_commands.json").exists()
    assert "Total Tests: 0" in run("ctest", "--test-dir", build, "--show-only")

    # Naming a program must be enough to build the back ends.
    run("cmake", "--build", build, "--parallel", package.JOBS, "--target", "generate", "core_only")
    assert run(build / "programs/generate", model, PROMPT, TOKENS) == TEXT

    run("cmake", "--install", build, "--prefix", prefix)
    shutil.rmtree(build)
    assert run(prefix / "bin/generate", model, PROMPT, TOKENS) == TEXT
    assert prefix / "lib/libfrit_backend_cpu.so" in libraries_of(prefix / "bin/core_only")
    assert {file.name for file in prefix.iterdir()} == {"bin", "lib", "share"}
    assert {file.name for file in (prefix / "bin").iterdir()} == {"generate", "core_only"}
