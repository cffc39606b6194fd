"""Programs that every rank of a job runs, and what starts them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import frit

FOLDER = Path(__file__).parent


def launch(ranks, program, *arguments, timeout=240, **environment):
    """Runs `ranks/PROGRAM.py` under mpirun, or for None without a launcher, and gives the result."""
    command = [sys.executable, "-m", f"ranks.{program}", *map(str, arguments)]
    if ranks is not None:
        if shutil.which("mpirun") is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("mpirun is not installed")
        command = ["mpirun", "--oversubscribe", "-n", str(ranks), *command]
    path = os.pathsep.join(str(folder) for folder in (Path(frit.__file__).parents[1], FOLDER.parent))
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment = {**os.environ, **as_root, "PYTHONPATH": path, **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)


def checks_in(namespace):
    """A program's functions whose names start with `check_`, by the rest of the name."""
    return {name.removeprefix("check_"): one for name, one in namespace.items() if name.startswith("check_")}


def run_checks(checks):
    """Runs those that the command line names, or all, and prints a line for each that passes."""
    world = frit.distributed.init(timeout_seconds=120)
    for name in sys.argv[1:] or checks:
        checks[name](world)
        world.barrier()
        if world.rank == 0:
            print("passed", name, flush=True)


def assert_passed(job, names):
    assert (job.returncode, job.stdout.splitlines()) == (0, [f"passed {name}" for name in names]), job.stderr
