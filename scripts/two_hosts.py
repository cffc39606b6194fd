"""Trains over TCP between two network namespaces, and compares with shared memory.

Run it as root on Linux: PYTHONPATH=build/python:. python scripts/two_hosts.py
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import distributed
from bench.distributed_rank import MODELS
from bench.workload import Sizes
from bench.workloads.programs import leaves

FIRST, SECOND = (f"frit-{os.getpid()}-{name}" for name in ("first", "second"))
ADDRESSES = {FIRST: "192.0.2.1", SECOND: "192.0.2.2"}  # The namespaces reach only each other.
# It stands in for ssh. Open MPI tells hosts apart by their names.
AGENT = f'#!/bin/sh\nshift\nexec ip netns exec {SECOND} unshare --uts sh -c "hostname second; $*"\n'


def ip(words: str) -> str:
    return subprocess.check_output(["ip", *words.split()], text=True)


@contextlib.contextmanager
def two_hosts() -> Iterator[list[str]]:
    """Gives the launcher that puts a rank on each."""
    with contextlib.ExitStack() as stack:
        for host in ADDRESSES:
            ip(f"netns add {host}")
            stack.callback(ip, f"netns delete {host}")
        ip(f"-n {FIRST} link add wire type veth peer name wire netns {SECOND}")
        for host, address in ADDRESSES.items():
            ip(f"-n {host} address add {address}/24 dev wire")
            ip(f"-n {host} link set wire up")
            ip(f"-n {host} link set lo up")
        agent = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "agent"
        agent.write_text(AGENT)
        agent.chmod(0o700)
        options = f"--host {','.join(ADDRESSES.values())} --mca pml ob1 --mca btl tcp,self"
        yield ["ip", "netns", "exec", FIRST, "mpirun", *options.split(), "--mca", "plm_rsh_agent", str(agent)]


def received_bytes() -> int:
    """By the first host, which has rank 0, and so receives no weights at the start."""
    return int(json.loads(ip(f"-n {FIRST} -json -stats link show wire"))[0]["stats64"]["rx"]["bytes"])


def main() -> int:
    failed = False
    with (
        two_hosts() as launcher,
        distributed.start_job("frit", 2, launcher) as tcp,
        distributed.start_job("frit", 2) as memory,
    ):
        for name, (dimensions, _) in distributed.TRAINED.items():
            before = received_bytes()
            losses, expected = (
                distributed.prepare(job, "data_parallel", name, Sizes()) for job in (tcp, memory)
            )
            crossed = received_bytes() - before
            model = MODELS[name](Sizes(dimensions=dimensions)).inputs()[0]
            gradients = len(losses) * sum(leaf.nbytes for leaf in leaves(model))
            print(f"{name}: losses {losses} over TCP, {expected} in shared memory")
            print(f"    {crossed} bytes arrived, for {gradients} bytes of gradients")
            failed |= crossed < gradients or not np.array_equal(losses, expected)
        for name, call in distributed.SUMMED.items():
            times = [1e3 * job("time_sums", *call) for job in (tcp, memory)]
            print(f"{name}: {times[0]:.3g} ms over TCP, {times[1]:.3g} ms in shared memory")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
