"""Times frit beside its peers. A ratio is the fastest peer's time over frit's, so higher is better."""

import argparse
import contextlib
import dataclasses
import json
import os
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import frit
from bench import chart, distributed, gpt2, llama, mlx_block, overhead, peaks, shaders, soak, system
from bench.process import Remote
from bench.timing import Row, Runner, measure
from bench.workload import SHAPES, Sizes, Workload
from bench.workloads import GROUPS, exported

PEERS = list(Workload.peers)
OTHER_GROUPS = (
    "peaks",
    "system",
    "overhead",
    "gpt2",
    "llama",
    "onnx",
    "shaders",
    "mlx",
    "distributed",
    "soak",
)  # These have tables of their own.
AVERAGED = ("fused", "movement")
library: Any = frit  # Its names come from the compiled extension, which mypy cannot see.


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help=f"groups ({', '.join([*GROUPS, *OTHER_GROUPS])}), or parts of rows' names"
    )
    parser.add_argument("--peers", default=",".join(PEERS), help="some of %(default)s, or none")
    parser.add_argument(
        "--rounds", type=int, default=5, help="how often each library has its turn (%(default)s)"
    )
    parser.add_argument("--threads", type=int, default=library.thread_count(), help="for each library")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply the sizes by this")
    parser.add_argument("--odd", action="store_true", help="make the sizes odd")
    parser.add_argument("--shape", default="usual", help=f"some of {','.join(SHAPES)}, or all (%(default)s)")
    parser.add_argument("--model", default="openai-community/gpt2", help="for the gpt2 group (%(default)s)")
    parser.add_argument(
        "--devices", default=",".join(shaders.DEVICES), help="for the shaders group (%(default)s)"
    )
    parser.add_argument(
        "--files", default=",".join(llama.SIZES + llama.DTYPES), help="for the llama group (%(default)s)"
    )
    networks = ",".join(workload.name for workload in exported.WORKLOADS)
    parser.add_argument("--networks", default=networks, help="for the onnx group (%(default)s)")
    parser.add_argument(
        "--rows", default="convnet,gpt-2,all_sum", help="for the distributed group (%(default)s)"
    )
    parser.add_argument(
        "--seconds", type=float, default=600, help="of processor time, for the soak group (%(default)s)"
    )
    parser.add_argument("--chart", type=Path, help="draw the ratios of the rows in this SVG file")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    options = parser.parse_args()
    options.peers = [] if options.peers == "none" else options.peers.split(",")
    if unknown := set(options.peers) - set(PEERS):
        parser.error(f"unknown peers {sorted(unknown)}; there are {PEERS}")
    options.shape = list(SHAPES) if options.shape == "all" else options.shape.split(",")
    if unknown := set(options.shape) - set(SHAPES):
        parser.error(f"unknown shapes {sorted(unknown)}; there are {list(SHAPES)}")
    if min(options.rounds, options.threads, options.scale, options.seconds) <= 0:
        parser.error("--rounds, --threads, --scale and --seconds must be positive")
    if not select(options.filters) and set(OTHER_GROUPS).isdisjoint(options.filters):
        parser.error(f"no group or row matches {options.filters}")
    return options


def select(filters: list[str]) -> dict[str, list[type[Workload]]]:
    def wanted(group: str, name: str) -> bool:
        return not filters or any(word == group or word.lower() in name.lower() for word in filters)

    chosen = {group: [row for row in rows if wanted(group, row.name)] for group, rows in GROUPS.items()}
    return {group: rows for group, rows in chosen.items() if rows}


def level_the_field(threads: int) -> None:
    """Sets what the libraries' processes inherit."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    # glibc would unmap each large result, and a library without its own pool would be timed on page faults.
    os.environ.update(MALLOC_MMAP_MAX_="0", MALLOC_TRIM_THRESHOLD_=str(1 << 36), MALLOC_ARENA_MAX="1")
    os.environ.update(OMP_NUM_THREADS=str(threads), OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1")  # Or it would keep a pool of processes.


def table_line(name: str, cells: list[str]) -> str:
    return f"{name:<36}" + "".join(f"{cell:>14}" for cell in cells)


def row_lines(row: Row, libraries: list[str]) -> str:
    cells = {library: f"{seconds * 1e3:#.4g}" for library, seconds in row.seconds.items()}
    cells |= dict.fromkeys(row.faults, "failed")
    ratios = [f"{row.ratio:.2f}", f"{row.goal:.2f}"] if row.ratio else []
    line = table_line(row.name, [cells.get(library, "-") for library in libraries] + ratios)
    return "\n".join([line, *(f"    {library}: {fault}" for library, fault in row.faults.items())])


def summarize(
    rows: list[Row], libraries: list[str], show: Callable[[str], None], *, averaged: bool
) -> dict[str, Any]:
    result: dict[str, Any] = {"rows": [dataclasses.asdict(row) | {"ratio": row.ratio} for row in rows]}
    ratios = [row.ratio for row in rows if row.ratio]
    if averaged and len(ratios) == len(rows):
        result["geometric_mean"] = mean = statistics.geometric_mean(ratios)
        show(table_line("geometric mean", [""] * len(libraries) + [f"{mean:.2f}"]))
    return result


def run_groups(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    groups = select(options.filters)
    in_use = {peer for rows in groups.values() for row in rows for peer in row.peers}
    libraries = ["frit", *(peer for peer in options.peers if peer in in_use)]
    results = {}
    with contextlib.ExitStack() as stack:
        runners = {name: stack.enter_context(Remote(Runner, name, options.threads)) for name in libraries}
        for group, workloads in groups.items():
            show("\n" + table_line(f"{group} (ms)", libraries + (["ratio", "goal"] if libraries[1:] else [])))
            rows = []
            for workload in workloads:
                for dimensions in (one for shape in options.shape for one in workload.dimensions_for(shape)):
                    sizes = Sizes(options.scale, options.odd, dimensions)
                    rows.append(measure(workload, runners, sizes, options.rounds))
                    show(row_lines(rows[-1], libraries))
            is_whole = options.shape == ["usual"] and len(rows) == len(GROUPS[group])
            results[group] = summarize(rows, libraries, show, averaged=group in AVERAGED and is_whole)
    return results


def run_llama(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    show("\n" + llama.heading())
    length = Sizes(options.scale, options.odd)(llama.PROMPT_TOKENS)
    rows = {}
    for name, figures in llama.measure(
        options.files.split(","), options.threads, options.rounds, length, bool(options.peers)
    ):
        rows[name] = figures
        show(llama.describe(name, figures))
    return rows


def run_onnx(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    libraries = ["frit", "onnx"] if "onnx" in options.peers else ["frit"]
    show("\n" + table_line("onnx (ms)", libraries + (["ratio", "goal"] if libraries[1:] else [])))
    wanted = options.networks.lower().split(",")
    rows = []
    with contextlib.ExitStack() as stack:
        runners = {name: stack.enter_context(Remote(Runner, name, options.threads)) for name in libraries}
        for workload in (one for one in exported.WORKLOADS if one.name.lower().startswith(tuple(wanted))):
            for dimensions in workload.sizes:
                rows.append(measure(workload, runners, Sizes(dimensions=dimensions), options.rounds))
                show(row_lines(rows[-1], libraries))
    return summarize(rows, libraries, show, averaged=bool(rows))


def run_shaders(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    libraries = ["frit", "tinygrad"] if options.peers else ["frit"]
    missing = dict(library.missing_backends())
    results = {}
    for device in options.devices.split(","):
        if device in missing:
            show(f"\n{device} is missing: {missing[device]}")
            continue
        show(f"\n{device}: {library.Device(device).description}")
        show(table_line("(ms)", libraries + (["ratio", "goal"] if options.peers else [])))
        rows = []
        for row in shaders.measure_rows(
            device, libraries, options.threads, Sizes(options.scale, options.odd), options.rounds
        ):
            rows.append(row)
            show(row_lines(row, libraries))
        results[device] = summarize(rows, libraries, show, averaged=True)
    return results


def run_mlx(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    if reason := library.missing_backends().get("mlx"):
        show(f"\nmlx is missing: {reason}")
        return {"rows": []}
    columns = list(mlx_block.COLUMNS)
    show(f"\nmlx: {library.Device('mlx').description}")
    show(table_line("(ms)", [*columns, "ratio", "goal"]))
    rows = mlx_block.measure(options.threads, options.rounds, Sizes(options.scale, options.odd))
    for row in rows:
        show(row_lines(row, columns))
    return summarize(rows, columns, show, averaged=False)


def run_distributed(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    columns = [name for name, (kind, *_) in distributed.COLUMNS.items() if kind in ("frit", *options.peers)]
    show("\n" + table_line("distributed (ms)", columns + (["ratio", "goal"] if "torch" in columns else [])))
    sizes, rows = Sizes(options.scale, options.odd), []
    for row in distributed.measure(columns, options.rows.lower().split(","), sizes, options.rounds):
        rows.append(row)
        show(f"{row_lines(row, columns)}\n    {distributed.comment(row)}")
    return summarize(rows, columns, show, averaged=False)


def run_soak(options: argparse.Namespace, show: Callable[[str], None]) -> dict[str, Any]:
    samples: list[soak.Sample] = []
    for sample in soak.measure(options.seconds):
        if not samples:
            show("\n" + "".join(f"{name:>14}" for name in sample))
        samples.append(sample)
        show("".join(f"{figure:>14.0f}" for figure in sample.values()))
    growth = soak.growth(samples)
    changes = ", ".join(f"{name} {ratio - 1:+.1%}" for name, ratio in growth.items())
    show(f"from the third quarter to the last: {changes}")
    return {"samples": samples, "growth": growth}


def main() -> int:
    options = parse_options()
    level_the_field(options.threads)

    def show(text: str) -> None:
        print(text, file=sys.stderr if options.json else sys.stdout, flush=True)

    device = library.Device()
    show(f"{device}: {device.description}; threads: {options.threads}, rounds: {options.rounds}")
    groups = run_groups(options, show)
    failed = any(row["faults"] for group in groups.values() for row in group["rows"])
    if options.chart and (
        rows := [row for group in groups.values() for row in group["rows"] if row["ratio"]]
    ):
        options.chart.write_text(chart.draw(rows))
    if not options.filters or "peaks" in options.filters:
        groups["peaks"] = peaks.measure(options.threads, options.rounds)
        show("".join("\n" + table_line(*line) for line in peaks.table(groups["peaks"])))
    if not options.filters or "system" in options.filters:
        groups["system"] = system.measure(options.threads, options.rounds)
        show("\n" + system.describe(groups["system"]))
    if not options.filters or "overhead" in options.filters:
        groups["overhead"] = overhead.measure(options.threads, options.rounds, "torch" in options.peers)
        show("".join("\n" + table_line(*line) for line in overhead.table(groups["overhead"])))
    if not options.filters or "gpt2" in options.filters:
        groups["gpt2"] = gpt2.measure(
            options.model, options.threads, options.rounds, "torch" in options.peers
        )
        show("\n" + gpt2.describe(options.model, groups["gpt2"]))
        failed |= groups["gpt2"].get("tokens_agree") is False
    if "llama" in options.filters:  # Only by name: it builds llama.cpp, and writes 8 GB of files.
        groups["llama"] = run_llama(options, show)
        failed |= not all(row["logits_agree"] for row in groups["llama"].values())
    if "onnx" in options.filters:  # Only by name: it writes 1 GB of files.
        groups["onnx"] = run_onnx(options, show)
        failed |= any(row["faults"] for row in groups["onnx"]["rows"])
    if not options.filters or "shaders" in options.filters:
        groups["shaders"] = run_shaders(options, show)
        failed |= any(row["faults"] for device in groups["shaders"].values() for row in device["rows"])
    if not options.filters or "mlx" in options.filters:
        groups["mlx"] = run_mlx(options, show)
        failed |= any(row["faults"] for row in groups["mlx"]["rows"])
    if "distributed" in options.filters:  # Only by name: it needs Open MPI.
        groups["distributed"] = run_distributed(options, show)
        failed |= any(row["faults"] for row in groups["distributed"]["rows"])
    if "soak" in options.filters:  # Only by name: it takes ten minutes.
        groups["soak"] = run_soak(options, show)
    if options.json:
        settings = {name: getattr(options, name) for name in ("threads", "rounds", "scale", "odd", "shape")}
        print(json.dumps({"device": device.description, **settings, "groups": groups}, indent=2))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
