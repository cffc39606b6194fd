"""Data-parallel training under mpirun. The checks are in ranks/; GPT-2's are in tests/train."""

from ranks import assert_passed, launch, sharding, training


def test_two_ranks_train_as_one_process_does():
    assert_passed(launch(2, "training"), training.CHECKS)


def test_four_ranks_train_as_one_process_does():
    convnet, *others = training.CHECKS
    assert_passed(launch(4, "training", convnet), [convnet])
    # The reference device compiles nothing, and these differ from two ranks' only in how tensors are cut.
    assert_passed(launch(4, "training", *others, FRIT_DEVICE="reference"), others)


def test_sharding_saves_memory_and_checkpoints_suit_any_number_of_ranks(tmp_path):
    assert_passed(launch(4, "sharding", CHECKPOINTS=str(tmp_path)), sharding.CHECKS)
