"""Times matmul and attention on a GPU beside PyTorch: python -m bench.cuda_templates [PART OF A NAME...].

A time is the median, over the calls, of what a call's kernels take on the GPU, as PyTorch's profiler sees it.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import frit

CALLS = 11
TORCH_DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "flex32": torch.float32,
    "f32": torch.float32,
    "f64": torch.float64,
    "i8": torch.int8,
}
# On the norm of the difference from PyTorch's result, relative to that result's.
TOLERANCES = {"bf16": 1e-2, "f16": 2e-3, "flex32": 2e-3, "f32": 1e-5, "f64": 1e-13, "i8": 0}
library: Any = frit  # Its names come from the compiled extension, which mypy cannot see.


@dataclass
class Case:
    name: str
    dtype: str
    shapes: list[tuple[int, ...]]
    operations: float
    ours: Callable
    peers: list[Callable]


def matmul(dtype: str, rows: int, depth: int, columns: int, layout: str = "NN", gelu: bool = False) -> Case:
    """A T in `layout` marks an operand that is stored transposed."""
    flips = [letter == "T" for letter in layout]
    shapes = [
        shape[:: -1 if flip else 1]
        for shape, flip in zip([(rows, depth), (depth, columns)], flips, strict=True)
    ]

    def sides(a, b):
        return (a.mT if flips[0] else a), (b.mT if flips[1] else b)

    def ours(a, b, *bias):
        product = library.matmul(*sides(a, b), dtype="i32" if dtype == "i8" else None)
        return library.nn.gelu(product + bias[0]) if gelu else product

    def peer(a, b, *bias):
        torch.backends.cuda.matmul.allow_tf32 = dtype == "flex32"
        if gelu:
            return functional.gelu(torch.addmm(bias[0], *sides(a, b)))
        return (torch._int_mm if dtype == "i8" else torch.mm)(*sides(a, b))

    name = f"matmul {dtype} {rows}x{depth}x{columns} {layout}{' + bias, gelu' * gelu}"
    return Case(name, dtype, shapes + [(columns,)] * gelu, 2 * rows * depth * columns, ours, [peer])


def attention(dtype: str, batch: int, heads: int, queries: int, keys: int, width: int, causal: bool) -> Case:
    def peer(q, k, v):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    def flash(q, k, v):
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return peer(q, k, v)

    return Case(
        f"attention {dtype} {batch}x{heads}x{queries}x{keys}x{width}{' causal' * causal}",
        dtype,
        [(batch, heads, length, width) for length in (queries, keys, keys)],
        (2 if causal else 4) * batch * heads * queries * keys * width,
        lambda q, k, v: library.nn.attention(q, k, v, causal=causal),
        [peer] if dtype == "f32" else [peer, flash],
    )


def cases() -> Iterator[Case]:
    for layout in ("NN", "NT", "TN", "TT"):
        yield matmul("bf16", 4096, 4096, 4096, layout)
    for size in (512, 1024, 2048, 8192):
        yield matmul("bf16", size, size, size)
    yield matmul("bf16", 8192, 768, 3072)
    yield matmul("bf16", 8192, 768, 3072, gelu=True)
    yield matmul("bf16", 768, 8192, 768, "TN")
    yield matmul("bf16", 4096, 768, 50257, "NT")
    yield matmul("bf16", 4095, 4095, 4095)
    yield matmul("bf16", 32, 8192, 8192, "NT")
    for dtype in ("f16", "i8", "flex32", "f32", "f64"):
        yield matmul(dtype, 4096, 4096, 4096, "NT")
    yield matmul("f32", 4096, 4096, 4096)
    yield matmul("f32", 1024, 1024, 1024)
    yield matmul("f32", 128, 768, 3072)
    for layout in ("NN", "NT"):
        yield matmul("bf16", 1, 8192, 8192, layout)
        yield matmul("bf16", 4, 8192, 8192, layout)
        yield matmul("f32", 1, 3072, 768, layout)
    yield matmul("f32", 1, 768, 50257, "NT")
    for width in (64, 128, 256):
        for causal in (False, True):
            yield attention("bf16", 4, 2048 // width, 4096, 4096, width, causal)
    for dtype in ("bf16", "f32"):
        yield attention(dtype, 8, 12, 1024, 1024, 64, True)
        yield attention(dtype, 1, 12, 1, 1024, 64, False)
    yield attention("bf16", 8, 32, 1, 4096, 128, False)


def microseconds(call: Callable[[], object]) -> float:
    call()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(CALLS):
            call()
            torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    times = [event.device_time for event in sorted(events, key=lambda event: event.time_range.start)]
    each, left_over = divmod(len(times), CALLS)
    if left_over or not each:
        raise RuntimeError(f"the profiler saw {len(times)} kernels in {CALLS} calls")
    return statistics.median(sum(times[i : i + each]) for i in range(0, len(times), each))


def make_inputs(case: Case) -> tuple[list, list]:
    """The same random inputs for frit and for PyTorch."""
    spread = 30 if case.dtype == "i8" else 1
    theirs = [
        (torch.randn(shape, device="cuda") * spread).to(TORCH_DTYPES[case.dtype]) for shape in case.shapes
    ]
    ours = [library.astype(library.from_dlpack(x.cpu()).to("cuda"), case.dtype) for x in theirs]
    library.eval(ours)
    return ours, theirs


def measure(case: Case) -> bool:
    """Prints a row, and says whether the results agree."""
    ours, theirs = make_inputs(case)
    expected = case.peers[0](*theirs).double()
    actual = torch.from_dlpack(case.ours(*ours).to("reference")).cuda().double()
    difference = (actual - expected).norm() / expected.norm()
    time = microseconds(lambda: library.eval(case.ours(*ours)))
    peers = [microseconds(lambda peer=peer: peer(*theirs)) for peer in case.peers]  # type: ignore[misc]
    cells = [
        f"{time:.1f}",
        f"{case.operations / time / 1e6:.1f}",
        " / ".join(f"{peer:.1f}" for peer in peers),
    ]
    print(f"| {case.name} | {' | '.join(cells)} | {min(peers) / time:.2f} | {difference:.0e} |", flush=True)
    return bool(difference <= TOLERANCES[case.dtype])


def main() -> int:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| case | frit, µs | TFLOP/s | PyTorch, µs | ratio | difference |\n|---|--:|--:|--:|--:|--:|")
    parts = sys.argv[1:] or [""]
    agree = [measure(case) for case in cases() if any(part in case.name for part in parts)]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
