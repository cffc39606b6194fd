"""Work is cut so that 64 cores would share it. Kernels are only planned here, and never run."""

import math
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import frit
from frit import nn

sys.path.append(str(Path(__file__).resolve().parents[2]))
from bench.libraries import map_tree
from bench.workload import Sizes
from bench.workloads import GROUPS

CORES = 64
# A kernel over fewer points than this gives each core only microseconds.
LARGE = 1 << 21
# The share of the cores' time that goes to tasks, if those take equally long.
LEAST_BALANCE = 0.7
# These take 64 columns to a task, and the benchmark's rows have only 1024.
COARSE = ("scan", "scatter")


@pytest.fixture(autouse=True)
def many_threads():
    if frit.Device("cpu") != frit.Device():
        pytest.skip("the CPU is not the default device")
    previous = frit.thread_count()
    frit.set_thread_count(CORES)
    yield
    frit.set_thread_count(previous)


def balance(tasks):
    return tasks / (CORES * math.ceil(tasks / CORES))


def poorly_split(result):
    """The large fusions of which no launch keeps the cores busy. Other launches only combine partial sums."""
    fusions = re.split(r"^kernel \d+: (?!its next phase)", frit.explain(result), flags=re.MULTILINE)[1:]
    faults = set()
    for fusion in fusions:
        title = fusion.partition("\n")[0]
        points = math.prod(map(int, re.findall(r"\d+", title.partition(" over ")[2])))
        # Each point of these is a sum of at least 64 products.
        work = points * (64 if re.search(r"= (matmul|attention|convolution|filter_gradient)", fusion) else 1)
        tasks = [int(count) for count in re.findall(r"^  tasks: (\d+)", fusion, flags=re.MULTILINE)]
        if work >= LARGE * (1 if work == points else 8) and max(map(balance, tasks)) < LEAST_BALANCE:
            faults.add(f"{title}: {tasks} tasks")
    return sorted(faults)


def data(*shape):
    """A tensor with real strides, whose pages are never touched."""
    return frit.from_dlpack(np.zeros(shape, np.float32))


ROWS = [row for rows in GROUPS.values() for row in rows]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_each_row_of_the_benchmark(row, monkeypatch):
    monkeypatch.setattr(row, "normal", lambda _, *shape, scale=1: np.zeros(shape, np.float32))
    workload = row(Sizes())
    arguments = map_tree(
        lambda array: frit.asarray(array, dtype=row.dtype if array.dtype.kind == "f" else None),
        workload.inputs() + workload.weights(),
    )
    faults = poorly_split(workload.frit(frit, *arguments))
    assert [fault for fault in faults if not fault.startswith(COARSE)] == []


def gradients(function, *shapes):
    return frit.grad(lambda inputs: frit.sum(function(*inputs) ** 2))([data(*shape) for shape in shapes])


def causal(q, k, v):
    return nn.attention(q, k, v, causal=True)


def convolve(x, weight):
    return nn.conv2d(x, weight, padding=1)


CASES = {
    "prompt's linear layer": lambda: nn.linear(data(512, 768), data(3072, 768)),
    "short prompt's linear layer": lambda: nn.linear(data(32, 4096), data(11008, 4096)),
    "linear layer's gradients": lambda: gradients(nn.linear, (2048, 1024), (1024, 1024)),
    "batched matmul": lambda: data(48, 256, 64) @ data(48, 64, 256),
    "attention": lambda: causal(*(data(1, 12, 1024, 64) for _ in "qkv")),
    "attention's gradients": lambda: gradients(causal, *[(8, 12, 512, 64)] * 3),
    "attention's gradients, one sequence": lambda: gradients(causal, *[(1, 12, 2048, 64)] * 3),
    "convolution, one image": lambda: convolve(data(1, 128, 112, 112), data(128, 128, 3, 3)),
    "convolution's gradients": lambda: gradients(convolve, (32, 256, 14, 14), (256, 256, 3, 3)),
    "max pooling": lambda: nn.max_pool2d(data(8, 64, 224, 224), 2),
    "sum of all": lambda: frit.sum(data(4096, 1024)),
    "sum of a few long rows": lambda: frit.sum(data(3, 1 << 21), axis=1),
    "sum of 20 rows": lambda: frit.sum(data(20, 1 << 19), axis=1),
    "sum of 40 rows": lambda: frit.sum(data(40, 1 << 18), axis=1),
    "sum of 70 rows": lambda: frit.sum(data(70, 1 << 17), axis=1),
    "sum of a few long columns": lambda: frit.sum(data(1 << 20, 8), axis=0),
    "sum of many short columns": lambda: frit.sum(data(8, 1 << 20), axis=0),
    "softmax over a vocabulary": lambda: nn.softmax(data(256, 50257)),
    "batch norm's statistics": lambda: frit.var(data(32, 64, 56, 56), axis=(0, 2, 3)),
    "running sums of wide rows": lambda: frit.cumulative_sum(data(1024, 4096), axis=0),
    "elementwise, a few long rows": lambda: frit.exp(data(3, 1 << 21)) + data(3, 1),
    "elementwise, 40 rows": lambda: frit.exp(data(40, 1 << 17)) + data(40, 1),
    "elementwise, 70 rows": lambda: frit.exp(data(70, 1 << 16)) + data(70, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_operations_of_a_model_s_size(case):
    result = CASES[case]()
    assert "tasks: " in frit.explain(result)
    assert poorly_split(result) == []


def test_small_work_stays_on_the_calling_thread():
    assert "  tasks: 1\n" in frit.explain(frit.exp(data(32, 32)))
