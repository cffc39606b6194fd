"""What one operation on 64 elements costs without `compile`: from C++, from Python, and in PyTorch."""

import contextlib
import importlib
import subprocess
import timeit
from pathlib import Path
from typing import Any

from bench.process import Remote
from bench.workloads.programs import forty_operations

# Each expression, and how many operations it has. `overhead.cpp` has the same under the same names.
EXPRESSIONS = {
    "add": ("x + y", 1),
    "exp": ("library.exp(x)", 1),
    "times a number": ("x * 0.9", 1),
    "sum": ("library.sum(x)", 1),
    "8 x 8 matmul": ("matrix @ matrix", 1),
    "one of a chain of 40": ("forty_operations(library.tanh, x, y)", 40),
}
COLUMNS = ("frit, C++", "frit, Python", "torch")
OPERATIONS_PER_BATCH = 4000
BATCHES = 7

Times = dict[str, float]


class Interpreter:
    """One library's side, in its own process."""

    def __init__(self, name: str, threads: int) -> None:
        library: Any = importlib.import_module(name)
        arrays = {
            "x": library.linspace(-1, 1, 64),
            "y": library.linspace(2, 3, 64),
            "matrix": library.reshape(library.linspace(0, 1, 64), (8, 8)),
        }
        self.names = {"library": library, "forty_operations": forty_operations, **arrays}
        if name == "frit":
            library.set_thread_count(threads)
            library.eval(arrays)
            self.statement = "library.eval({})"
        else:
            library.set_num_threads(threads)
            library.set_grad_enabled(False)
            self.statement = "{}"

    def time(self, expression: str, operations: int) -> float:
        timer = timeit.Timer(self.statement.format(expression), globals=self.names)
        batches = timer.repeat(BATCHES, OPERATIONS_PER_BATCH // operations)
        return min(batches) / OPERATIONS_PER_BATCH


def times_from_cpp() -> Times:
    program = Path(importlib.import_module("frit").__path__[0]) / "bin" / "frit_overhead"
    lines = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return {name: float(seconds) for seconds, name in (line.split(" ", 1) for line in lines)}


def measure(threads: int, rounds: int, with_torch: bool) -> dict[str, Times]:
    """For each expression, the seconds of one operation in each of `COLUMNS`, from the fastest batch."""
    with contextlib.ExitStack() as stack:
        names = ["frit", "torch"] if with_torch else ["frit"]
        remotes = [stack.enter_context(Remote(Interpreter, name, threads)) for name in names]
        turns: list[dict[str, list[float]]] = []
        for _ in range(rounds):
            turns.append({name: [seconds] for name, seconds in times_from_cpp().items()})
            for name, expression in EXPRESSIONS.items():
                turns[-1][name] += [remote.call("time", *expression) for remote in remotes]

    def fastest(name: str) -> Times:
        columns = zip(*(turn[name] for turn in turns), strict=True)
        return dict(zip(COLUMNS, map(min, columns), strict=False))

    return {name: fastest(name) for name in EXPRESSIONS}


def table(rows: dict[str, Times]) -> list[tuple[str, list[str]]]:
    """The name and the cells of each line."""
    lines = [("overhead (microseconds)", [*COLUMNS, "ratio"])]
    for name, times in rows.items():
        cells = [f"{seconds * 1e6:.2f}" for seconds in times.values()]
        if "torch" in times:
            cells.append(f"{times['torch'] / times['frit, Python']:.2f}")
        lines.append((name, cells))
    return lines
