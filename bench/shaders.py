"""The fused and matmul rows on a shader back end, beside tinygrad on the same driver."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from unittest import mock

from bench.process import Remote
from bench.timing import Row, Runner, measure
from bench.workload import Sizes
from bench.workloads import fused, matrix

DEVICES = ("vulkan", "webgpu", "opencl")
WORKLOADS = [*fused.WORKLOADS, matrix.Matmul, matrix.OneRowLinear]


def measure_rows(device: str, libraries: list[str], threads: int, sizes: Sizes, rounds: int) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, FRIT_DEVICE=device):
            runners = {name: stack.enter_context(Remote(Runner, name, threads)) for name in libraries}
        for workload in WORKLOADS:
            yield dataclasses.replace(measure(workload, runners, sizes, rounds), goal=1.0)
