"""Builds the wheel and the Debian package in dist/. `./dev package` runs it.

Each build has the options of build/ and lies as deep in its sources, so ccache already holds its objects.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Only optional modules link these. The system's curl knows its certificates, and its MPI fits its launcher.
LEFT_TO_THE_SYSTEM = ["libcurl.so.*", "libcrypto.so.*", "libmpi.so.*"]
# scikit-build-core would name it otherwise than CMake does, and the name is part of ccache's key.
COMPILER = os.environ.get("CXX", "c++")
JOBS = str(len(os.sched_getaffinity(0)))


def run(*command: str | Path) -> None:
    # auditwheel looks for patchelf on the path.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "CXX": COMPILER, "CMAKE_BUILD_PARALLEL_LEVEL": JOBS}
    subprocess.run(command, env=os.environ | variables, check=True)


def cmake_options() -> list[str]:
    """NAME=VALUE for a build that is to run on other machines, and so names no library of this one."""
    cache = (ROOT / "build" / "CMakeCache.txt").read_text()
    kept = re.findall(r"^(FRIT_WERROR|FRIT_WGPU_ROOT):\w+=(.+)$", cache, re.MULTILINE)
    return [*map("=".join, kept), "FRIT_MLX=OFF", "wgpu_library=libwgpu_native.so"]


def pip_options(build: str | Path) -> list[str]:
    return [f"-Cbuild-dir={build}", *(f"-Ccmake.define.{option}" for option in cmake_options())]


@contextlib.contextmanager
def build_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="build-package-", dir=ROOT) as folder:
        yield Path(folder)


def build_wheel(destination: Path) -> None:
    """Builds a wheel, and bundles the libraries that a bare system lacks."""
    with build_folder() as build:
        pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps"]
        run(*pip, "--wheel-dir", build / "wheel", *pip_options(build), ROOT)
        (wheel,) = (build / "wheel").iterdir()
        exclusions = [f"--exclude={name}" for name in LEFT_TO_THE_SYSTEM]
        run(sys.executable, "-m", "auditwheel", "repair", *exclusions, "--wheel-dir", destination, wheel)


@contextlib.contextmanager
def built_libraries() -> Iterator[Path]:
    """A finished build of the libraries and the program, which is deleted afterwards."""
    with build_folder() as build:
        options = [f"-D{option}" for option in ["CMAKE_INSTALL_PREFIX=/usr", *cmake_options()]]
        run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "--log-level=WARNING", *options)
        run("cmake", "--build", build)
        yield build


def build_debian_package(build: Path, destination: Path) -> None:
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", build)
    (package,) = build.glob("*.deb")
    destination.mkdir(exist_ok=True)
    (destination / package.name).write_bytes(package.read_bytes())


def main() -> None:
    destination = ROOT / "dist"
    build_wheel(destination)
    with built_libraries() as build:
        build_debian_package(build, destination)
    for file in sorted(destination.iterdir()):
        print(f"{file.relative_to(ROOT)}: {file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
