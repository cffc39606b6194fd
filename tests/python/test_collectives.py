"""A group's operations, in jobs of several sizes. The checks are in ranks/collectives.py."""

import pytest

import frit
from ranks import assert_passed, launch
from ranks.collectives import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_without_a_launcher_the_same_program_runs_on_one_rank(name):
    group = frit.distributed.init()
    assert (group.rank, group.size, group.local_rank) == (0, 1, 0)
    CHECKS[name](group)


@pytest.mark.parametrize(("ranks", "where"), [(3, "cpu"), (2, "reference")])
def test_collectives_give_what_numpy_gives(ranks, where):
    assert_passed(launch(ranks, "collectives", FRIT_DEVICE=where), CHECKS)


@pytest.mark.parametrize("where", ["vulkan", "mlx"])
def test_other_devices_go_through_the_host(where):
    if not any(str(device).startswith(where) for device in frit.devices()):
        pytest.skip(f"there is no {where} device")
    names = [
        "each_reduction",
        "the_order_is_that_of_the_calls_whatever_is_read",
        "traced_functions_send_at_each_call",
    ]
    assert_passed(launch(2, "collectives", *names, FRIT_DEVICE=where), names)
