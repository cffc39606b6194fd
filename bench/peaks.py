"""Matmul in each element type, as a share of that type's measured peak."""

import functools
import timeit
from typing import Any

import numpy as np

import frit

library: Any = frit  # Its names come from the compiled extension, which mypy cannot see.
SIZE = 1024
GOAL = 0.8
RESULT_TYPES = {"f32": "f32", "f16": "f16", "bf16": "bf16", "f64": "f64", "i8": "i32"}


def multiply(a: Any, b: Any, result: str) -> None:
    library.eval(library.matmul(a, b, dtype=result))


def measure(threads: int, rounds: int) -> dict[str, dict[str, float]]:
    """Operations a second. A peak is the fastest of several runs, so the matmul's is too."""
    library.set_thread_count(threads)
    values = np.random.default_rng(0).integers(-100, 100, (2, SIZE, SIZE))
    results = {}
    for dtype, result in RESULT_TYPES.items():
        a, b = (library.asarray(side, dtype=dtype) for side in values)
        key = library.matmul_key(library.Device(), dtype)
        run = functools.partial(multiply, a, b, result)
        seconds, peaks = [], []
        for _ in range(rounds):
            seconds += timeit.repeat(run, number=1, repeat=8)
            peaks.append(library.device_throughput(keys=[key])[0].per_second)
        results[dtype] = {"matmul": 2 * SIZE**3 / min(seconds), "peak": max(peaks)}
    return results


def table(results: dict[str, dict[str, float]]) -> list[tuple[str, list[str]]]:
    lines = [("peaks (G operations/s)", ["matmul", "peak", "share", "goal"])]
    for dtype, rates in results.items():
        cells = [f"{rates[name] / 1e9:.1f}" for name in ("matmul", "peak")]
        lines.append(
            (
                f"{dtype} to {RESULT_TYPES[dtype]}",
                [*cells, f"{rates['matmul'] / rates['peak']:.2f}", f"{GOAL:.2f}"],
            )
        )
    return lines
