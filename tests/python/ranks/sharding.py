"""An optimizer's memory and checkpoints, in a job of four ranks. Files go to the folder in `CHECKPOINTS`."""

import gc
import itertools
import json
import os
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import frit
from frit import nn, optim
from frit.distributed import data_parallel
from frit.train import load_checkpoint, save_checkpoint
from ranks import checks_in, run_checks
from ranks.training import Mlp, arrays, assert_close, assert_same_bits, points, squared_error, stepper, train

WIDTH, LAYERS = 256, 8
LAYER_BYTES = 4 * WIDTH * WIDTH


def file(name):
    return Path(os.environ["CHECKPOINTS"]) / f"{name}.safetensors"


class Stack(nn.Module):
    def __init__(self):
        self.layers = [nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)]

    def __call__(self, x):
        for layer in self.layers:
            x = frit.tanh(layer(x))
        return x


def shared_stack(group, is_sharded, **options):
    run = Stack(), optim.AdamW(**options), points(inputs=WIDTH)
    data_parallel(*run, group=group, shard_optimizer=is_sharded, bucket_bytes=LAYER_BYTES)
    return run


def live_bytes(*trees):
    frit.eval(trees)
    gc.collect()
    return frit.stats()["bytes_live"]


def bytes_freed_with_the_state(run):
    run[2].seek(0)  # No fetch may run meanwhile.
    before = live_bytes(run[0], run[1])
    run[1].state = {}
    return before - live_bytes()


def check_sharding_keeps_under_30_percent_also_after_a_resume(group):
    held = {}
    for is_sharded in (False, True):
        run = shared_stack(group, is_sharded)
        train(run, 3)
        save_checkpoint(file("stack"), *run)
        held[is_sharded] = bytes_freed_with_the_state(run)
    after = shared_stack(group, True)
    load_checkpoint(file("stack"), *after)
    held["after"] = bytes_freed_with_the_state(after)
    before = Stack(), optim.AdamW(), points(inputs=WIDTH)
    load_checkpoint(file("stack"), *before)
    data_parallel(*before, group=group, shard_optimizer=True)
    held["before"] = bytes_freed_with_the_state(before)
    whole = held.pop(False)
    assert whole >= 2 * LAYERS * LAYER_BYTES
    assert all(0.2 * whole < part < 0.3 * whole for part in held.values()), (whole, held)


def check_a_step_updates_in_place_and_leaves_nothing_behind(group):
    model_bytes, others = LAYERS * LAYER_BYTES, live_bytes()
    for is_sharded, is_compiled in itertools.product((False, True), repeat=2):
        run, step = shared_stack(group, is_sharded), frit.compile(stepper()) if is_compiled else stepper()
        train(run, 3, step)
        resting = live_bytes(run[0], run[1])
        frit.reset_peak_memory()
        train(run, 1, step)
        # Both are counted in models. Batches and activations take less than a quarter of one.
        kept, passing = (resting - others) / model_bytes, (frit.stats()["bytes_peak"] - resting) / model_bytes
        part = 1 / group.size if is_sharded else 1
        assert kept < 1 + 2 * part + 0.25, (is_sharded, is_compiled, kept)
        # The gradients; an eager step's copy of what is sent; and a sharded step's new parts.
        room = 1 + part * (not is_compiled) + part * is_sharded
        assert passing < room + 0.25, (is_sharded, is_compiled, passing)


def check_buckets_leave_while_the_backward_pass_goes_on(group):
    for is_sharded, step in itertools.product((False, True), (stepper(), frit.compile(stepper()))):
        run = shared_stack(group, is_sharded)
        train(run, 2, step)
        with frit.Profiler() as profiler:
            frit.eval(step(run[0], run[1], run[2].next()), run[0])
        events = [event for event in json.loads(profiler.stop().trace())["traceEvents"] if event["ph"] == "X"]
        names = [event["name"] for event in sorted(events, key=lambda event: event["ts"])]
        marks = {"matmul": "m", "start of step (mean)": "S", "wait for step (mean)": "W"}
        order = "".join(mark for name in names for start, mark in marks.items() if name.startswith(start))
        # Going back, each layer but the first has two products. The biases make the last bucket.
        assert order == "m" * LAYERS + "mSm" * (LAYERS - 1) + "mSS" + "W" * (LAYERS + 1), order


def small_run(seed, **options):
    frit.random.seed(seed)
    return Mlp(), optim.AdamW(0.01, **options), points()


def check_a_run_goes_on_with_other_numbers_of_ranks(world):
    # With `accumulate`, every other file is written between two updates.
    for options in ({}, {"accumulate": 2}):
        alone = small_run(0, **options)
        source = file(f"start{world.rank}")
        save_checkpoint(source, *alone)
        legs = [(4, True), (2, True), (4, True), (3, True), (4, False), (4, True), (1, True), (4, True)]
        for leg, (size, is_sharded) in enumerate(legs):
            expected = train(alone, 3)
            group = world.split(world.rank < size)
            if world.rank < size:
                run = small_run(leg + 1, **options)
                if leg % 2 == 0:
                    load_checkpoint(source, *run)
                data_parallel(*run, group=group, shard_optimizer=is_sharded)
                if leg % 2 == 1:
                    load_checkpoint(source, *run)
                assert_allclose(train(run, 3), expected, atol=1e-5, err_msg=f"{options} {leg}")
                assert_same_bits(group, run[0])
                save_checkpoint(file(f"leg{leg}"), *run)
            source = file(f"leg{leg}")
            world.barrier()
        last = small_run(99, **options)
        load_checkpoint(source, *last)
        assert_close(arrays(last[:2]), arrays(alone[:2]), 1e-5)
        world.barrier()


def check_the_same_number_of_ranks_goes_on_to_the_same_bits(group):
    step = stepper(lambda model, batch: squared_error(model, (nn.Dropout()(batch[0]), batch[1])))
    for is_sharded, loads_first in itertools.product((False, True), repeat=2):
        run = small_run(0)
        data_parallel(*run, group=group, shard_optimizer=is_sharded)
        train(run, 3, step)
        save_checkpoint(file("same"), *run)
        expected = train(run, 3, step)
        again = small_run(1)
        if loads_first:
            load_checkpoint(file("same"), *again)
        data_parallel(*again, group=group, shard_optimizer=is_sharded)
        if not loads_first:
            load_checkpoint(file("same"), *again)
        assert train(again, 3, step) == expected
        assert_close(arrays(again[:2]), arrays(run[:2]), 0)


def check_a_write_that_fails_is_an_error_on_every_rank_and_spoils_nothing(group):
    run = small_run(0)
    data_parallel(*run, group=group, shard_optimizer=True)
    train(run, 1)
    with pytest.raises(OSError, match="no such folder"):
        save_checkpoint(file("no such folder/state"), *run)
    train(run, 1)
    save_checkpoint(file("later"), *run)
    alone = small_run(1)
    load_checkpoint(file("later"), *alone)
    assert alone[1].steps() == 2


CHECKS = checks_in(globals())

if __name__ == "__main__":
    run_checks(CHECKS)
