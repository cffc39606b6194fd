"""Runs the checks that are named on `cuda`, each rank on its own GPU, and prints a line for each that passes.

Those of collectives.py can be named too. `run.sh ranks` in scripts/gpu_check runs this on real GPUs.
"""

import ctypes
import os
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit
from ranks import collectives
from ranks.collectives import everyone, mine, neighbours, own_part, values


def check_each_kind_moves_what_kernels_have_just_made(group):
    before, after = neighbours(group)
    arrays = everyone(group) * 2

    @frit.compile
    def everything(x):
        group.send(x * 2, after)
        moved = group.all_sum(x * 2), group.reduce_scatter(x * 2), group.all_gather(x * 2)
        return [y + 1 for y in (*moved, group.broadcast(x * 2, 1), group.receive(x, before))]

    total = arrays.sum(0)
    expected = total, own_part(group, total), np.concatenate(arrays), arrays[1], arrays[before]
    for _ in range(4):  # By then the kernels between the transfers are graphs.
        for result, array in zip(everything(mine(group)), expected, strict=True):
            assert_allclose(result, array + 1, atol=1e-5)


def check_each_type_of_number_is_summed(group):
    for dtype in np.int32, np.int64, np.float64, np.complex64:
        arrays = np.round(everyone(group) * 100).astype(dtype)
        assert_array_equal(group.all_sum(frit.asarray(arrays[group.rank])), arrays.sum(0))


def check_a_split_group_has_its_own_order(group):
    backwards = group.split(0, -group.rank)
    assert_array_equal(backwards.all_gather(mine(group)), np.concatenate(everyone(group)[::-1]))


def check_training_follows_gradient_descent_on_the_whole_batch(group):
    model = {"weight": mine(group, (2,), 1), "bias": frit.zeros(())}
    optimizer = frit.optim.SGD(0.1)
    frit.distributed.data_parallel(model, optimizer, bucket_bytes=4)
    x, inputs = mine(group), np.concatenate(everyone(group))
    weight, bias = values(0, (2,), 1), 0.0

    def loss(model):
        return frit.mean((x @ model["weight"] + model["bias"] - 1) ** 2)

    for _ in range(4):
        optimizer.step(model, frit.grad(loss)(model))
        slopes = 2 * (inputs @ weight + bias - 1) / len(inputs)
        weight, bias = weight - 0.1 * slopes @ inputs, bias - 0.1 * slopes.sum()
    assert_allclose(model["weight"], weight, 1e-5, 1e-6)
    assert_allclose(model["bias"], bias, 1e-5, 1e-6)


def stand_in_transfers():
    return ctypes.CDLL("libcuda.so.1").stand_in_calls(b"ncclAllReduce")


def check_a_sum_goes_through_the_host(group):
    assert_allclose(group.all_sum(mine(group)), everyone(group).sum(0), atol=1e-6)
    assert stand_in_transfers() == 0


def check_ranks_that_share_a_gpu_go_through_the_host(group):
    before = stand_in_transfers()
    x = frit.asarray(values(group.rank), device="cuda:0")
    assert_allclose(group.split(0, group.rank).all_sum(x), everyone(group).sum(0), atol=1e-6)
    assert stand_in_transfers() == before


def check_a_sum_goes_through_nccl(group):
    before = stand_in_transfers()
    assert_allclose(group.all_sum(mine(group)), everyone(group).sum(0), atol=1e-6)
    assert stand_in_transfers() == before + 1


def check_ranks_that_disagree_launch_nothing(group):
    before = stand_in_transfers()
    with pytest.raises(RuntimeError, match=r"the ranks disagree.*f32\[3\].*f32\[4\]"):
        group.all_sum(frit.asarray(values(0, (3 + group.rank,)))).tolist()
    assert stand_in_transfers() == before


def check_a_transfer_that_hangs_is_an_error(group):
    check_a_sum_goes_through_nccl(group)
    frit.distributed.init(timeout_seconds=1)
    os.environ["STAND_IN_NCCL_FAULT"] = os.environ["FAULT"]
    with pytest.raises(RuntimeError, match=os.environ["MESSAGE"]):
        group.all_sum(mine(group)).tolist()


CHECKS = collectives.CHECKS | {
    name.removeprefix("check_"): check for name, check in globals().items() if name.startswith("check_")
}
ON_ANY_GPUS = [
    "each_kind_moves_what_kernels_have_just_made",
    "each_type_of_number_is_summed",
    "a_split_group_has_its_own_order",
    "training_follows_gradient_descent_on_the_whole_batch",
]

if __name__ == "__main__":
    # The loader reads its path when a process starts.
    if (folder := os.environ.pop("FIRST_FOR_RANK_1", None)) and os.environ["OMPI_COMM_WORLD_RANK"] == "1":
        os.environ["LD_LIBRARY_PATH"] = f"{folder}:{os.environ['LD_LIBRARY_PATH']}"
        os.execv(sys.executable, sys.orig_argv)
    world = frit.distributed.init(timeout_seconds=120)
    frit.set_default_device(f"cuda:{world.local_rank}")
    for name in sys.argv[1:] or [*ON_ANY_GPUS, *collectives.CHECKS]:
        CHECKS[name](world)
        os.write(1, f"passed {name}\n".encode())
