"""Training steps on two ranks of one thread, beside one rank and PyTorch's DistributedDataParallel."""

import contextlib
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench.process import RemoteError
from bench.timing import Row, disagreement
from bench.workload import Sizes, Workload

ROOT = Path(__file__).resolve().parents[1]
RANKS = 2
# One rank's part of the batch, and the steps that are timed in a round.
TRAINED = {"convnet": ((128, 28, 28), 5), "GPT-2": ((4, 128), 2)}
# The f32 elements, and the sums that are timed in a round.
SUMMED = {"all_sum, 4 bytes": (1, 100), "all_sum, 1 MiB": (1 << 18, 20), "all_sum, 64 MiB": (1 << 24, 3)}
CHECKED_STEPS = 3
SCALING_GOAL = 1.7
START_SECONDS = 120
# Each column's library, its ranks, and the way in which they share gradients.
COLUMNS = {
    "frit, 1 rank": ("frit", 1, "data_parallel"),
    "frit": ("frit", RANKS, "data_parallel"),
    "frit, sharded": ("frit", RANKS, "sharded"),
    "frit, all_sum": ("frit", RANKS, "all_sum"),
    "torch": ("torch", RANKS, "data_parallel"),
}

Job = Callable[..., Any]  # Calls a method of `Rank` on every rank, and gives the mean result.


class PairedRow(Row):
    @property
    def ratio(self) -> float | None:
        """PyTorch's time over that of the column that does the same, and not over frit's fastest."""
        return self.seconds["torch"] / self.seconds["frit"] if "torch" in self.seconds else None


@contextlib.contextmanager
def start_job(library: str, ranks: int, launcher: Sequence[str] = ("mpirun",)) -> Iterator[Job]:
    """Between calls the ranks sleep on their sockets, so jobs can take turns."""
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    connections: list[Connection] = []

    def call(method: str, *arguments: Any) -> Any:
        for connection in connections:
            connection.send((method, arguments))
        results = []
        for connection in connections:
            result, error = connection.recv()
            if error:
                raise RemoteError(error)
            results.append(result)
        return np.mean(results, axis=0)

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address = f"{folder}/harness"
        listener.bind(address)
        listener.listen()
        listener.settimeout(START_SECONDS)
        program = [sys.executable, "-m", "bench.distributed_rank", library, address]
        command = [*launcher, "--oversubscribe", "--bind-to", "none", "-n", str(ranks), *program]
        process = subprocess.Popen(command, cwd=ROOT, env=os.environ | as_root, stdin=subprocess.DEVNULL)
        try:
            connections += [Connection(listener.accept()[0].detach()) for _ in range(ranks)]
            yield call
        finally:
            for connection in connections:
                connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.terminate()
            process.wait()


def prepare(job: Job, way: str, name: str, sizes: Sizes) -> np.ndarray:
    """Gives the first losses. The total batch is the same for any number of ranks."""
    examples, *rest = map(sizes, TRAINED[name][0])
    return job("prepare", way, name, (RANKS * examples, *rest), CHECKED_STEPS)


def time_in_rounds(row: Row, calls: dict[str, tuple], rounds: int) -> Row:
    # The first turn after the ranks have slept is slower by a tenth, so each round has its own order.
    order = random.Random(0)
    times = [
        {column: job(*call) for column, (job, *call) in order.sample(list(calls.items()), len(calls))}
        for _ in range(rounds)
    ]
    row.seconds = {column: float(statistics.median(one[column] for one in times)) for column in calls}
    return row


def measure_training(name: str, ways: dict[str, tuple[Job, str]], sizes: Sizes, rounds: int) -> Row:
    row = PairedRow(name, 1.0)
    losses = {column: prepare(job, way, name, sizes) for column, (job, way) in ways.items()}
    expected = next(iter(losses.values()))
    for column, found in losses.items():
        if fault := disagreement([found], [expected], Workload.tolerance):
            row.faults[column] = fault
    calls = {column: (job, "time_steps", way, TRAINED[name][1]) for column, (job, way) in ways.items()}
    return time_in_rounds(row, calls, rounds)


def measure(columns: list[str], names: list[str], sizes: Sizes, rounds: int) -> Iterator[Row]:
    """The rows whose names start with one of `names`."""
    with contextlib.ExitStack() as stack:
        kinds = dict.fromkeys(COLUMNS[column][:2] for column in columns)
        jobs = {kind: stack.enter_context(start_job(*kind)) for kind in kinds}
        ways = {column: (jobs[COLUMNS[column][:2]], COLUMNS[column][2]) for column in columns}
        for name in (name for name in TRAINED | SUMMED if name.lower().startswith(tuple(names))):
            if name in TRAINED:
                yield measure_training(name, ways, sizes, rounds)
                continue
            pairs = {library: job for (library, ranks), job in jobs.items() if ranks == RANKS}
            calls = {library: (job, "time_sums", *SUMMED[name]) for library, job in pairs.items()}
            yield time_in_rounds(PairedRow(name, 1.0), calls, rounds)


def comment(row: Row) -> str:
    """What the times of `row` amount to."""
    if row.name in SUMMED:
        rates = {column: 4e-9 * SUMMED[row.name][0] / seconds for column, seconds in row.seconds.items()}
        return "GB/s: " + "; ".join(f"{column} {rate:.3g}" for column, rate in rates.items())
    (_, alone), *together = row.seconds.items()
    gains = "; ".join(f"{column} {alone / seconds:.2f}" for column, seconds in together)
    return f"speed over one rank's (goal {SCALING_GOAL}): {gains}"
