"""Two ranks on `cuda`, on the stand-ins for the driver and for NCCL. The checks are in ranks/gpus.py."""

import pytest

from ranks import launch
from ranks.gpus import ON_ANY_GPUS
from test_cuda import STAND_IN, needs_stand_in

pytestmark = needs_stand_in


def assert_passes(folder, *names, fails=False, **environment):
    environment |= {"LD_LIBRARY_PATH": str(STAND_IN), "STAND_IN_NCCL_FOLDER": str(folder)}
    job = launch(2, "gpus", *names, STAND_IN_GPUS="2", **environment)
    # The first rank to end with a failure ends the other, which may not have printed its line.
    assert set(job.stdout.splitlines()) == {f"passed {name}" for name in names}, job.stderr
    assert (job.returncode != 0) == fails, job.stderr
    assert "stand-in driver" not in job.stderr


def test_collectives_and_training_go_through_nccl_which_is_closed_at_the_end(tmp_path):
    names = "a_sum_goes_through_nccl", *ON_ANY_GPUS, "a_pipeline_passes_gradients_back"
    assert_passes(tmp_path, *names, "split_groups_are_apart", "ranks_that_share_a_gpu_go_through_the_host")
    # Each rank is in two groups that span both GPUs.
    assert len(list(tmp_path.glob("*.destroyed"))) == 4


def test_all_ranks_go_through_the_host_if_one_cannot_load_nccl(tmp_path):
    (tmp_path / "libnccl.so.2").touch()
    assert_passes(tmp_path, "a_sum_goes_through_the_host", FIRST_FOR_RANK_1=str(tmp_path))


def test_ranks_agree_before_they_launch(tmp_path):
    assert_passes(tmp_path, "ranks_that_disagree_launch_nothing", fails=True)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1", "NCCL has not finished in 1(.0)? s"), ("2", "NCCL has failed: the network is down")],
)
def test_a_transfer_that_hangs_is_aborted_and_ends_the_job(tmp_path, fault, message):
    assert_passes(tmp_path, "a_transfer_that_hangs_is_an_error", fails=True, FAULT=fault, MESSAGE=message)
    assert list(tmp_path.glob("*.aborted"))
