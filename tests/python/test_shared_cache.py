"""Whatever happens to the cache folder, the processes that share it get right answers."""

import contextlib
import os
import platform
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from build_folder import not_under_asan

SCRIPT = Path(__file__).with_name("cache_user.py")
TUNING = b"frit tuning 1\ncpu another processor\tmatmul f32 of f32[24,24*] f32[24,24*]\tslab\t8\nend\n"


@pytest.fixture
def cache():
    """Unlike `tmp_path`, it lies where another user can reach it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tuning.tsv").write_bytes(TUNING)
        yield Path(folder)


def compiled_by(cache, processes, kernels=4, condition="", emulator=()):
    """How many kernels each process compiled. All their answers are right."""
    command = [*emulator, sys.executable, SCRIPT, str(processes), str(kernels), condition]
    environment = os.environ | {"FRIT_CACHE_DIR": str(cache), "FRIT_DEVICE": "cpu", "FRIT_THREADS": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    counts = list(map(int, result.stdout.split()))
    assert len(counts) == processes
    return counts


def files_in(cache):
    return sorted(Path(folder, name) for folder, _, names in os.walk(cache) for name in names)


def damage(cache, generator):
    path, other = generator.choices(files_in(cache) or [cache / "tuning.tsv"], k=2)
    place = generator.randrange(path.stat().st_size + 1)

    def scribble():
        with path.open("r+b") as file:
            file.seek(place)
            file.write(generator.randbytes(8))

    generator.choice(
        [
            scribble,
            scribble,
            lambda: os.truncate(path, place),
            lambda: path.write_bytes(other.read_bytes()),
            path.unlink,
            lambda: path.parent != cache and shutil.rmtree(path.parent),
            lambda: (cache / "tuning.tsv").write_bytes(TUNING),
        ]
    )()


def test_eight_processes_share_it_while_its_files_are_damaged_and_it_heals(cache):
    compiled_by(cache, 1)
    stop = threading.Event()

    def keep_damaging():
        generator = random.Random(0)
        while not stop.wait(0.02):
            with contextlib.suppress(OSError):  # The file may have been renamed meanwhile.
                damage(cache, generator)

    vandal = threading.Thread(target=keep_damaging)
    vandal.start()
    try:
        assert sum(compiled_by(cache, 8) + compiled_by(cache, 8)) > 0
    finally:
        stop.set()
        vandal.join()
    compiled_by(cache, 1)
    assert compiled_by(cache, 8) == [0] * 8


def test_a_read_only_folder_gives_what_it_has_and_the_rest_is_compiled(cache):
    compiled_by(cache, 1, kernels=3)
    subprocess.run(["chmod", "-R", "a+rX,a-w", cache], check=True)
    before = files_in(cache)
    assert compiled_by(cache, 8, condition="stranger") == [1] * 8
    assert files_in(cache) == before


def test_a_full_folder_is_left_as_it_was(cache):
    compiled_by(cache, 1, kernels=3)
    before = files_in(cache)
    assert compiled_by(cache, 8, condition="full") == [1] * 8
    assert files_in(cache) == before


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="it needs QEMU")
@not_under_asan("QEMU cannot hold ASan's shadow memory")
def test_processors_with_other_features_keep_their_code_apart(cache):
    assert compiled_by(cache, 1, kernels=1) == [1]
    assert compiled_by(cache, 1, kernels=1, emulator=["qemu-x86_64", "-cpu", "Nehalem"]) == [1]
    assert len(list(cache.rglob("*.kernel"))) == 2
    assert compiled_by(cache, 1, kernels=1) == [0]
