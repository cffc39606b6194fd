"""A job that goes wrong ends with a message, and keeps its last checkpoint. See ranks/faults.py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import frit
from build_folder import not_under_asan
from ranks import launch
from ranks.faults import Run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def is_running(process):
    try:
        return Path(f"/proc/{process}/cmdline").read_bytes() != b""
    except (FileNotFoundError, ProcessLookupError):
        return False


def run_job(name, folder, ranks=2):
    # mpirun otherwise gives the other ranks a second or two before it kills them.
    # Each rank would also spend time looking for a fast network.
    settings = {"OMPI_MCA_odls_base_sigkill_timeout": "0", "OMPI_MCA_pml": "ob1"}
    job = launch(ranks, "faults", name, folder, timeout=90, **settings)
    processes = [int(file.stem) for file in folder.glob("*.process")]
    assert len(processes) == ranks, job.stderr
    for process in filter(is_running, processes):
        wait_for_the_end_of(process)
    return job


def wait_for_the_end_of(process):
    """One that has been sent SIGKILL may outlast mpirun by a moment."""
    subprocess.run(["tail", f"--pid={process}", "-s", "0.05", "-f", os.devnull], timeout=30, check=True)


def assert_failed(job, message):
    assert job.returncode != 0
    assert message in job.stdout + job.stderr, job.stderr
    assert "went on" not in job.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("killed_in_training", "signal 9"),
        ("killed_while_saving", "signal 9"),
        ("raises", "KeyError: 'a mistake of its own'"),
        ("stops", "rank 0 in step (mean): no answer came in 0.3 s"),
        ("saves_alone", "rank 0 calls save_checkpoint, but rank 1 calls step (mean)"),
        ("cannot_write", "save_checkpoint: rank 0 could not write"),
        ("saves_after_a_failure", "rank 0 has f32[0], but rank 1 has f32[1]"),
        ("saves_after_a_bad_index", "the model holds an error on another rank"),
    ],
)
def test_the_last_checkpoint_stays_whole(name, message, tmp_path):
    assert_failed(run_job(name, tmp_path), message)
    run = Run(tmp_path)
    frit.train.load_checkpoint(run.path, run.model, run.optimizer)
    assert run.optimizer.steps() == 1
    assert (run.model["bias"].tolist(), run.model["table"].tolist()) == ([1] * 3, [[1] * 3] * 4)


@pytest.mark.parametrize(
    ("name", "ranks", "message"),
    [
        ("ends_before_a_collective", 2, "rank 0 calls barrier, but rank 1 has ended"),
        ("ends_before_a_collective_of_a_part", 3, "rank 0 has ended, but rank 1 calls barrier"),
        ("finalizes_before_a_collective", 2, "rank 0 calls barrier, but rank 1 has ended"),
        ("ends_before_sending", 2, "rank 0 in receive: rank 1 has ended"),
        ("other_shape", 2, "rank 0 has bias: f32[3], but rank 1 has bias: f32[4]"),
        ("other_shape_in_a_bucket", 3, "rank 0 has b: f32[2, 3], but rank 1 has b: f32[3, 2]"),
        ("other_width", 2, "rank 0 has table: f32[4, 3], but rank 1 has table: f32[4, 4]"),
        ("other_dtype", 2, "rank 0 has f16[3], but rank 1 has bf16[3]"),
        ("other_operation", 2, "rank 0 calls all_reduce, but rank 1 calls all_reduce (mean)"),
        ("other_root", 2, "rank 0 calls broadcast from rank 0, but rank 1 calls broadcast from rank 1"),
        ("other_message", 2, "rank 1 has f32[3, 2], but rank 0 has f32[2, 3]"),
    ],
)
def test_ranks_that_disagree_do_not_wait_for_the_time_out(name, ranks, message, tmp_path):
    assert_failed(run_job(name, tmp_path, ranks), message)


def test_a_rank_that_freezes_at_the_end_ends_the_job_once_no_other_is_at_work(tmp_path):
    job = run_job("stops_at_the_end", tmp_path, 3)
    assert_failed(job, "has ended, but no sign of life has come from rank 1 in 0.5 s")
    assert "rank 0 has done its work" in job.stdout
    assert "rank 2 has ended, and goes on waiting for rank 0" in job.stderr


@not_under_asan("the child can inherit ASan's allocator locked by the thread that talks to the ranks")
def test_a_child_is_no_rank_and_does_the_job_no_harm(tmp_path):
    job = run_job("has_children", tmp_path)
    assert job.returncode == 0, job.stderr
    assert "a forked child is no rank" in job.stderr
    assert "a rank has started this process" in job.stderr


def test_a_launcher_without_the_module_is_an_error(tmp_path):
    mapped = [line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    core = Path(next(path for path in mapped if "libfrit_core" in path))
    shutil.copy(core, tmp_path)  # Modules are looked for beside it.
    preload = f"{os.environ.get('LD_PRELOAD', '')} {tmp_path / core.name}"
    job = launch(None, "faults", "raises", tmp_path, OMPI_COMM_WORLD_SIZE="2", LD_PRELOAD=preload)
    assert_failed(job, "a launcher has started this process, but MPI is missing")
    assert b"libmpi" not in core.read_bytes()
