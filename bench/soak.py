"""What a process holds while it meets ever new shapes and programs, on one thread."""

import importlib
import itertools
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from bench.process import Remote

SAMPLES = 20
SHAPES_PER_PROGRAM = 3
WIDTH, CLASSES = 32, 10
MEBIBYTE = 1 << 20
# The columns that should level off.
HELD = ("resident MiB", "mappings", "open files")

Sample = dict[str, float]


class Churn:
    """The work, in a process of its own."""

    def __init__(self, cache: str) -> None:
        sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "python"))
        self.frit: Any = importlib.import_module("frit")
        self.generate = importlib.import_module("fuzz.generate").generate_for
        self.as_function = importlib.import_module("fuzz.gradients").as_function
        self.frit.set_thread_count(1)
        self.frit.set_cache_dir(cache)
        self.cache = Path(cache)
        self.random = random.Random(0)
        self.programs = 0

        nn = self.frit.nn
        self.model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, CLASSES))
        self.optimizer = self.frit.optim.AdamW(lr=1e-3)
        self.compiled_step = self.frit.compile(self.step)
        self.shape_work = itertools.cycle(
            [self.train_eagerly, self.train_compiled, self.attend, self.convolve, self.scan, self.fill]
        )

    def normal(self, *shape: int) -> Any:
        return self.frit.asarray(self.frit.random.normal(shape))

    def batch(self) -> Any:
        return self.normal(self.random.randint(1, 40), self.random.randint(1, 200), WIDTH)

    def step(self, model: Any, optimizer: Any, x: Any) -> Any:
        frit = self.frit
        labels = frit.asarray([row % CLASSES for row in range(x.shape[0])])  # A constant of each trace.
        loss, grads = frit.value_and_grad(lambda m: frit.nn.cross_entropy(frit.mean(m(x), axis=1), labels))(
            model
        )
        optimizer.step(model, grads)
        return loss

    def train_eagerly(self) -> Any:
        return self.step(self.model, self.optimizer, self.batch())

    def train_compiled(self) -> Any:
        return self.compiled_step(self.model, self.optimizer, self.batch())

    def attend(self) -> Any:
        frit, size = self.frit, self.random.randint
        x = self.normal(size(1, 3), size(1, 4), size(1, 150), 8 * size(1, 8))
        return frit.grad(lambda x: frit.sum(frit.nn.attention(x, x, x, causal=True)))(x)

    def convolve(self) -> Any:
        channels, size = self.random.randint(1, 12), self.random.randint
        weight = self.normal(size(1, 12), channels, 3, 3)
        return self.frit.nn.conv2d(self.normal(size(1, 4), channels, size(3, 50), size(3, 50)), weight)

    def scan(self) -> Any:
        frit, size = self.frit, self.random.randint
        rows = self.normal(size(2, 9), size(1, 2000))
        return frit.scan(lambda carry, row: (frit.nn.softmax(carry + row), carry), rows[0], rows)

    def fill(self) -> Any:
        """A buffer of 1 KiB to 16 MiB, so that each of those size classes is used."""
        return self.frit.arange(int(2 ** self.random.uniform(8, 22)), dtype=self.frit.float32) * 2

    def run_program(self) -> None:
        """A random program. Of each four, one has its gradient taken too, and one its compiled gradient."""
        frit = self.frit
        program = self.generate("cpu", self.programs)
        program.run("cpu", fuse=True)
        if self.programs % 2 == 0:
            function, points = self.as_function(program)
            gradient = frit.compile(frit.grad(function)) if self.programs % 4 == 0 else frit.grad(function)
            if points:
                frit.eval(gradient({number: frit.asarray(x) for number, x in points.items()}))
        self.programs += 1

    def run_until(self, seconds: float) -> Sample:
        """Works until the process has used so much processor time."""
        self.frit.reset_peak_memory()
        while time.process_time() < seconds:
            self.run_program()
            for work in itertools.islice(self.shape_work, SHAPES_PER_PROGRAM):
                self.frit.eval(work())
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        return {
            "seconds": time.process_time(),
            "programs": self.programs,
            "kernels": self.frit.stats()["kernels_compiled"],
            "tensors' MiB": self.frit.stats()["bytes_peak"] / MEBIBYTE,
            "resident MiB": resident_pages * os.sysconf("SC_PAGESIZE") / MEBIBYTE,
            "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
            "open files": len(os.listdir("/proc/self/fd")),
            "disk MiB": sum(file.stat().st_blocks * 512 for file in os.scandir(self.cache / "cpu"))
            / MEBIBYTE,
        }


def measure(seconds: float) -> Iterator[Sample]:
    """Samples at even steps of the process's processor time. The kernel cache on disk starts empty."""
    # The allocator is as users have it, and not as it is set for timing.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    with tempfile.TemporaryDirectory() as cache:
        (Path(cache) / "cpu").mkdir()
        with mock.patch.dict(os.environ, environment, clear=True):
            remote = Remote(Churn, cache)
        with remote:
            for number in range(1, SAMPLES + 1):
                yield remote.call("run_until", seconds * number / SAMPLES)


def growth(samples: list[Sample]) -> dict[str, float]:
    """For each of `HELD`, its most in the last quarter of the run over its most in the quarter before."""
    quarter = len(samples) // 4
    before, last = samples[-2 * quarter : -quarter], samples[-quarter:]
    return {name: max(one[name] for one in last) / max(one[name] for one in before) for name in HELD}
