"""Times frit on a CUDA GPU beside PyTorch and torch.compile, in one process.

A call's time runs from Python to the end of the wait. Its GPU time is that of its kernels alone, as the
profiler sees them. A ratio is the fastest peer's time over frit's.
"""

import argparse
import collections
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

import frit
from bench.libraries import Frit, Library, Torch, TorchCompile, map_tree
from bench.workload import Sizes, Workload
from bench.workloads import GROUPS

SECONDS = 0.05  # Of timed calls, for each library and row.
PROFILED_CALLS = 5
# Rows are at 16 times their usual size, so the factor on each axis depends on how many axes grow.
SCALES = {"Adam step": 16, "sort one vector": 16, "encoder, forward": 4, "40 small operations": 1}
CUBES = ("sum,", "max,")


class CudaTorch(Torch):
    def convert(self, array, dtype):
        return super().convert(array, dtype).cuda()

    def wait(self, outputs):
        torch.cuda.synchronize()

    def to_numpy(self, output):
        return output.float().cpu().numpy()


class CudaTorchCompile(CudaTorch):
    function = TorchCompile.function


def kernel_seconds(run: Callable[[], Any], calls: int = PROFILED_CALLS) -> dict[str, float]:
    """For each kernel and copy by name, its time on the GPU in one call."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(calls):
            run()
    seconds: dict[str, float] = collections.defaultdict(float)
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            seconds[event.name] += event.device_time_total * 1e-6 / calls
    return seconds


def call_seconds(run: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 9 or sum(times[4:]) < SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[4:])


def copy_bandwidth() -> float:
    """Bytes read and written in a second."""
    source = torch.randn(1 << 28, device="cuda")
    destination = source.clone()

    def copy() -> None:
        destination.copy_(source)
        torch.cuda.synchronize()

    return 2 * source.nbytes / sum(kernel_seconds(copy).values())


def as_list(outputs: Any) -> list:
    return list(outputs) if isinstance(outputs, tuple | list) else [outputs]


def differs(library: Library, outputs: list, expected: list, tolerance: float) -> bool:
    for output, reference in zip(outputs, expected, strict=True):
        got = output if torch.is_tensor(output) else torch.from_numpy(library.to_numpy(output)).cuda()
        if not (got.float() - reference).abs().max() <= tolerance * reference.abs().max():
            return True
    return False


def measure(workload: Workload, libraries: dict[str, Library], bandwidth: float, kernels: bool) -> bool:
    """Prints a row, and says whether the libraries agree. The first gives the expected results."""
    inputs, weights = workload.inputs(), workload.weights()
    workload.weights = lambda: weights  # type: ignore[method-assign]
    calls, gpu, notes, expected = {}, {}, [], None
    for name, library in libraries.items():
        if name != "frit" and name not in workload.peers:
            continue
        run = library.prepare(workload, inputs)
        outputs = as_list(run())
        expected = expected or outputs
        if differs(library, outputs, expected, workload.tolerance):
            notes.append(f"    {name}: its results differ")
        del outputs
        calls[name], profile = call_seconds(run), kernel_seconds(run)
        gpu[name] = sum(profile.values())

    sizes = [output.nbytes for output in expected or []]
    float_bytes = getattr(torch, workload.dtype).itemsize
    map_tree(
        lambda a: sizes.append(a.size * float_bytes if a.dtype.kind == "f" else a.nbytes), inputs + weights
    )
    cells = []
    for seconds in calls, gpu:
        cells += [f"{seconds[name] * 1e6:.1f}" if name in seconds else "-" for name in libraries]
        cells.append(f"{min(time for name, time in seconds.items() if name != 'frit') / seconds['frit']:.2f}")
    print(line(workload.name, [*cells, f"{sum(sizes) / gpu['frit'] / bandwidth:.0%}"]), *notes, sep="\n")
    if kernels and len(profile) > 1:
        print_kernels(profile)
    return not notes


def line(name: str, cells: list[str]) -> str:
    return f"{name:<26}" + "".join(f"{cell[-8:]:>9}" for cell in cells)


def print_kernels(profile: dict[str, float]) -> None:
    for name, seconds in sorted(profile.items(), key=lambda item: -item[1]):
        print(f"{seconds * 1e6:12.1f} us  {name[:90]}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("filters", nargs="*", help=f"groups ({', '.join(GROUPS)}), or parts of rows' names")
    parser.add_argument(
        "--eager", action="store_true", help="leave out torch.compile, which is slow to start"
    )
    parser.add_argument("--dtype", help="for the floating inputs, in place of each row's own")
    parser.add_argument("--kernels", action="store_true", help="list the time of each of frit's kernels")
    options = parser.parse_args()

    module: Any = frit
    module.set_default_device("cuda")
    threads = module.thread_count()
    libraries: dict[str, Library] = {"torch": CudaTorch(threads)}
    if not options.eager:
        libraries["torch.compile"] = CudaTorchCompile(threads)
    libraries["frit"] = Frit(threads)
    bandwidth = copy_bandwidth()
    print(
        f"{module.Device().description}; PyTorch {torch.__version__}; a copy moves {bandwidth / 1e9:.0f} GB/s"
    )
    names = [name.removeprefix("torch.") for name in libraries]
    print(line("us: of a call, of the GPU", [*names, "ratio", *names, "ratio", "of copy"]))
    agree = True
    for group, rows in GROUPS.items():
        for row in rows:
            is_named = any(word == group or word in row.name for word in options.filters)
            if "torch" not in row.peers or (options.filters and not is_named):
                continue
            workload = row(Sizes(SCALES.get(row.name, 2.5 if row.name.startswith(CUBES) else 4)))
            if options.dtype:
                workload.dtype = options.dtype
                # Eager PyTorch rounds each of a few steps to the dtype.
                workload.tolerance = max(
                    workload.tolerance, 4 * torch.finfo(getattr(torch, options.dtype)).eps
                )
            agree &= measure(workload, libraries, bandwidth, options.kernels)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
