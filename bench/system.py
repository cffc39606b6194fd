"""frit on a machine: its import, its first call with an empty cache, and two processes on the same cores."""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

from bench.libraries import Frit
from bench.process import Remote
from bench.workload import Sizes, Workload
from bench.workloads import programs

# The most seconds that a first call should take.
FIRST_CALLS: dict[type[Workload], float] = {programs.Encoder: 0.5, programs.Decoder: 1.0}
IMPORT_SECONDS = 0.1
LEAST_SHARE = 0.4
SHARING_SECONDS = 0.5


class SingleToken(programs.Encoder):
    """As in decoding, each launch takes microseconds, so any wait for a thread that has no core shows."""

    name = "encoder, one token"

    def inputs(self):
        return [self.normal(1, 1, programs.WIDTH)]


class Process:
    def __init__(self, workload: type[Workload], threads: int, cache: str) -> None:
        frit: Any = importlib.import_module("frit")
        frit.set_cache_dir(cache)
        instance = workload(Sizes())
        self.run = Frit(threads).prepare(instance, instance.inputs())

    def call_seconds(self) -> float:
        start = time.perf_counter()
        self.run()
        return time.perf_counter() - start

    def calls_per_s(self) -> float:
        calls, seconds = 0, 0.0
        while seconds < SHARING_SECONDS or calls < 4:
            calls, seconds = calls + 1, seconds + self.call_seconds()
        return calls / seconds


def import_seconds() -> float:
    code = "import time; start = time.perf_counter(); import frit; print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def first_call_seconds(workload: type[Workload], threads: int) -> float:
    # The allocator is as a user has it. With the other rows' one arena, compiling threads wait for its lock.
    usual = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    with (
        mock.patch.dict(os.environ, usual, clear=True),
        tempfile.TemporaryDirectory() as cache,
        Remote(Process, workload, threads, cache) as process,
    ):
        return process.call("call_seconds")


def share_kept(workload: type[Workload], threads: int, rounds: int) -> float:
    """The speed of the slower of two processes that run at once, over that of one that runs alone."""
    with (
        tempfile.TemporaryDirectory() as cache,
        Remote(Process, workload, threads, cache) as one,
        Remote(Process, workload, threads, cache) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        for process in (one, other):
            process.call("call_seconds")
        return statistics.median(
            min(pool.map(lambda process: process.call("calls_per_s"), (one, other))) / one.call("calls_per_s")
            for _ in range(rounds)
        )


def measure(threads: int, rounds: int) -> dict[str, Any]:
    return {
        "import_seconds": statistics.median(import_seconds() for _ in range(rounds)),
        "first_call_seconds": {
            workload.name: statistics.median(first_call_seconds(workload, threads) for _ in range(rounds))
            for workload in FIRST_CALLS
        },
        "share_kept": {
            workload.name: share_kept(workload, threads, rounds)
            for workload in (programs.Encoder, SingleToken)
        },
    }


def describe(figures: dict[str, Any]) -> str:
    def line(label: str, value: str, goal: str) -> str:
        return f"{label:<60}{value:>8}    {goal}"

    lines = [line("system", "", "goal")]
    lines.append(line("import frit, s", f"{figures['import_seconds']:.3f}", f"under {IMPORT_SECONDS}"))
    for workload, goal in FIRST_CALLS.items():
        seconds = figures["first_call_seconds"][workload.name]
        lines.append(line(f"first call, empty cache, s: {workload.name}", f"{seconds:.3f}", f"under {goal}"))
    for name, share in figures["share_kept"].items():
        lines.append(
            line(f"speed beside a second process: {name}", f"{share:.2f}", f"at least {LEAST_SHARE}")
        )
    return "\n".join(lines)
