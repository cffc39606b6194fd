"""Times workloads in every library, each in its own process, in alternating rounds."""

import itertools
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.libraries import LIBRARIES
from bench.process import Remote, RemoteError
from bench.workload import Sizes, Workload
from bench.workloads import GROUPS, exported

WORKLOADS = {workload.name: workload for workload in itertools.chain(*GROUPS.values(), exported.WORKLOADS)}
ROUND_SECONDS = 0.1
SETTLE_SECONDS = 2.0
GOAL_AT_OTHER_SHAPES = 0.95


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


class Runner:
    """One library's side, in its own process."""

    def __init__(self, library: str, threads: int) -> None:
        self.library = LIBRARIES[library](threads)
        self.run: Callable[[], Any] = lambda: None

    def prepare(self, name: str, sizes: Sizes, report_outputs: bool) -> list[np.ndarray]:
        workload = WORKLOADS[name](sizes)
        self.run = self.library.prepare(workload, workload.inputs())
        outputs = self.run()
        outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
        return [self.library.to_numpy(output) for output in outputs if report_outputs]

    def settle(self) -> None:
        """Runs until the heap has stopped growing, so that no library is timed on page faults."""
        end, quiet_calls = time.perf_counter() + SETTLE_SECONDS, 0
        while quiet_calls < 4 and time.perf_counter() < end:
            before = page_faults()
            self.run()
            quiet_calls = quiet_calls + 1 if page_faults() - before < 8 else 0

    def time(self) -> float:
        """The median time of a call, after one that wakes the threads and fills the caches."""
        run, clock = self.run, time.perf_counter
        times: list[float] = []
        end = clock() + ROUND_SECONDS
        while clock() < end or (len(times) < 4 and sum(times) < 1):
            start = clock()
            run()
            times.append(clock() - start)
        return statistics.median(times[1:] or times)


@dataclass
class Row:
    name: str
    goal: float
    seconds: dict[str, float] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over frit's fastest."""
        ours = [seconds for library, seconds in self.seconds.items() if library.startswith("frit")]
        peers = [seconds for library, seconds in self.seconds.items() if not library.startswith("frit")]
        return min(peers) / min(ours) if peers and ours else None


def disagreement(outputs: list[np.ndarray], expected: list[np.ndarray], tolerance: float) -> str | None:
    if [output.shape for output in outputs] != [output.shape for output in expected]:
        return "its outputs have other shapes"
    for output, reference in zip(outputs, expected, strict=True):
        error = np.abs(output - reference).max() / np.abs(reference).max()
        if not error <= tolerance:
            return f"an output differs by {error:.1e} of its largest value"
    return None


def measure(workload: type[Workload], runners: dict[str, Remote], sizes: Sizes, rounds: int) -> Row:
    """A library that fails, or whose results differ from the first peer's, gets a fault and no time."""
    row = Row(workload.name, workload.goal)
    if sizes.dimensions != workload.usual:
        row = Row(f"{workload.name} {'x'.join(map(str, sizes.dimensions))}", GOAL_AT_OTHER_SHAPES)
    libraries = [library for library in (*workload.peers, "tinygrad", "frit") if library in runners]

    def attempt(library: str, *call: Any) -> Any:
        try:
            return None if library in row.faults else runners[library].call(*call)
        except RemoteError as error:
            print(error, file=sys.stderr)
            row.faults[library] = str(error).strip().splitlines()[-1]

    expected = None
    for library in libraries:
        outputs = attempt(library, "prepare", workload.name, sizes, len(libraries) > 1)
        if expected is None:
            expected = outputs
        elif outputs and (fault := disagreement(outputs, expected, workload.tolerance)):
            row.faults[library] = fault
        attempt(library, "settle")

    times = [{library: attempt(library, "time") for library in libraries} for _ in range(rounds)]
    for library in libraries:
        if library not in row.faults:
            row.seconds[library] = statistics.median(one_round[library] for one_round in times)
    return row
