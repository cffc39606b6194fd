"""Runs the checks that are named, or all, and prints a line for each that passes.

Every rank can work out what the others hold, so NumPy gives the expected values.
"""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit
from ranks import checks_in, run_checks

DTYPES = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16"]
DTYPES += [
    "float32",
    "float64",
    "complex64",
    "complex128",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
    "flex32",
]


def values(rank, shape=(6, 2), seed=0):
    return np.random.default_rng([rank, seed]).standard_normal(shape).astype(np.float32)


def everyone(group, *arguments):
    return np.stack([values(rank, *arguments) for rank in range(group.size)])


def mine(group, *arguments):
    return frit.asarray(values(group.rank, *arguments))


def own_part(group, array):
    return np.split(array, group.size)[group.rank]


def neighbours(group):
    return (group.rank - 1) % group.size, (group.rank + 1) % group.size


def as_numpy(x):
    return np.asarray(
        frit.astype(x, frit.float32)
        if frit.isdtype(x.dtype, "real floating") and x.dtype != frit.float64
        else x
    )


def check_every_dtype_travels_and_sums(group):
    before, after = neighbours(group)
    for name in DTYPES:
        dtype = frit.dtype(name)
        if not frit.Device().supports(dtype):
            continue
        plain = np.dtype(getattr(ml_dtypes, name, None) or name.replace("flex", "float"))
        # Integers that overflow, and floats whose sums are exact in f32 but round in a half type.
        numbers = np.round(np.abs(everyone(group)) * 40)
        if plain.kind in "iu":
            arrays = np.iinfo(plain).max - numbers.astype(plain) % 100
        else:
            arrays = (
                numbers > 40
                if name == "bool"
                else numbers * (1 + 2j)
                if plain.kind == "c"
                else numbers + 0.125
            ).astype(plain)
        wide = np.float32 if name in DTYPES[-4:] or name == "float16" else plain
        total, arrays = arrays.astype(wide).sum(0, wide).astype(plain).astype(wide), arrays.astype(wide)
        x = frit.astype(frit.asarray(arrays[group.rank]), dtype)
        group.send(x, after)
        results = [
            (group.all_sum(x), total),
            (group.reduce_scatter(x), own_part(group, total)),
            (group.all_gather(x), np.concatenate(arrays)),
            (group.broadcast(x, group.size - 1), arrays[-1]),
            (group.receive(x, before), arrays[before]),
        ]
        for result, expected in results:
            assert result.dtype == dtype
            assert_array_equal(as_numpy(result), expected, name)


def check_quantized_tensors_travel_as_they_are(group):
    blocks = [frit.quantize(frit.asarray(values(rank, (2, 64))), "q8_0") for rank in range(group.size)]
    plain = [np.asarray(frit.dequantize(x)) for x in blocks]
    assert_array_equal(frit.dequantize(group.broadcast(blocks[group.rank].T)), plain[0].T)
    assert_array_equal(frit.dequantize(group.all_gather(blocks[group.rank])), np.concatenate(plain))
    with pytest.raises(TypeError, match="dequantize them first"):
        group.all_sum(blocks[0])


def check_each_reduction(group):
    arrays = everyone(group)
    arrays[-1, 0, 0] = np.nan
    x = frit.asarray(arrays[group.rank])
    for name in ["sum", "mean", "max", "min", "prod"]:
        expected = getattr(np, name)(arrays, 0)
        assert_allclose(group.all_reduce(x, name), expected, 1e-6, 1e-6)
        assert_allclose(group.reduce_scatter(x, name), own_part(group, expected), 1e-6, 1e-6)
    assert group.all_mean(group.rank).item() == (group.size - 1) / 2


def check_trees_of_views_and_odd_shapes(group):
    arrays, long = everyone(group), everyone(group, (1_200_000,))
    x = mine(group)
    tree = {
        "views": [x.T, x[1:, 1], x[::-2]],
        "number": x[0, 1],
        "empty": x[:0],
        "count": frit.asarray([group.rank]),
        "word": "kept",
    }
    total, gathered = group.all_sum(tree), group.all_gather(tree)
    for place, view in enumerate([arrays.swapaxes(1, 2), arrays[:, 1:, 1], arrays[:, ::-2]]):
        assert_allclose(total["views"][place], view.sum(0), atol=1e-6)
        assert_array_equal(gathered["views"][place], np.concatenate(view))
        assert_array_equal(group.all_gather(tree["views"][place]), np.concatenate(view))
    assert_array_equal(gathered["number"], arrays[:, 0, 1])
    assert gathered["count"].tolist() == list(range(group.size))
    assert (total["empty"].shape, group.all_gather(x[:0]).shape, total["word"]) == ((0, 2), (0, 2), "kept")
    assert_array_equal(x, arrays[group.rank])
    # These cross several of the pieces that a transfer is cut into.
    y = mine(group, (1_200_000,))
    assert_allclose(group.all_sum(y), long.sum(0), atol=1e-5)
    assert_allclose(group.reduce_scatter([x, y])[1], own_part(group, long.sum(0)), atol=1e-5)
    assert_array_equal(group.all_gather(y), long.ravel())
    group.send(y, neighbours(group)[1])
    assert_array_equal(group.receive(y, neighbours(group)[0]), long[neighbours(group)[0]])


def check_the_order_is_that_of_the_calls_whatever_is_read(group):
    def three(x):
        return [group.all_sum(x * factor) for factor in (1, 2, 3)]

    def one_of_three(x):
        return three(x)[group.rank % 3]

    total = everyone(group).sum(0)
    assert_allclose(one_of_three(mine(group)), total * (group.rank % 3 + 1), atol=1e-5)
    for _ in range(2):
        assert_allclose(frit.compile(one_of_three)(mine(group)), total * (group.rank % 3 + 1), atol=1e-5)
    dropped = frit.compile(three)(mine(group))
    if group.rank == 0:
        assert_allclose(dropped[2], total * 3, atol=1e-5)
    group.barrier()


def check_traced_functions_send_at_each_call(group):
    before, after = neighbours(group)
    send = frit.compile(lambda x: group.send(x + 1, after))
    receive = frit.compile(lambda: group.receive(frit.zeros((6, 2)), before) * 2)
    both = frit.compile(lambda x: (send(x), receive())[1])
    for seed in range(2):
        send(mine(group, (6, 2), seed))
        assert_array_equal(receive(), (values(before, (6, 2), seed) + 1) * 2)
        assert_array_equal(both(mine(group, (6, 2), seed)), (values(before, (6, 2), seed) + 1) * 2)


def check_gradients_are_those_of_the_sum_of_the_losses(group):
    before, after = neighbours(group)

    def shift(x):
        group.send(x, after)
        return group.receive(frit.zeros_like(x), before)

    # Each collective, and what it gives one rank as a function of all ranks' tensors.
    cases = [
        (group.all_sum, lambda xs, rank: xs.sum(0)),
        (group.all_mean, lambda xs, rank: xs.mean(0)),
        (group.all_gather, lambda xs, rank: np.concatenate(xs)),
        (group.reduce_scatter, lambda xs, rank: np.split(xs.sum(0), group.size)[rank]),
        (lambda x: group.broadcast(x, group.size - 1), lambda xs, rank: xs[-1]),
        (lambda x: group.all_reduce(x, "max"), lambda xs, rank: xs.max(0)),
        (shift, lambda xs, rank: xs[rank - 1]),
    ]
    arrays = everyone(group).astype(np.float64)
    for collective, model in cases:
        expected = np.zeros((6, 2))
        for place in np.ndindex(6, 2):
            for sign in (1, -1):
                moved = arrays.copy()
                moved[group.rank][place] += sign * 1e-6
                losses = [(rank + 1) * (model(moved, rank) ** 2).sum() for rank in range(group.size)]
                expected[place] += sign * sum(losses) / 2e-6

        def loss(x, collective=collective):
            return (group.rank + 1) * frit.sum(collective(x) ** 2)

        for gradient in frit.grad(loss), frit.compile(frit.grad(loss)), frit.grad(frit.compile(loss)):
            assert_allclose(gradient(mine(group)), expected, 1e-4, 1e-4)
        if collective is not cases[5][0]:
            _, tangent = frit.jvp(collective, (mine(group),), (mine(group, (6, 2), 1),))
            assert_allclose(tangent, model(everyone(group, (6, 2), 1), group.rank), atol=1e-5)


def check_a_pipeline_passes_gradients_back(group):
    def stage(weight):
        x = frit.ones(()) if group.rank == 0 else group.receive(frit.zeros(()), group.rank - 1)
        if group.rank == group.size - 1:
            return x * weight
        group.send(x * weight, group.rank + 1)
        return frit.zeros(())

    weights = np.arange(2.0, 2 + group.size)
    assert (
        frit.grad(stage)(frit.asarray(float(group.rank + 2))).item() == weights.prod() / weights[group.rank]
    )


def check_vmap_scan_and_recompute(group):
    arrays, x = everyone(group, (2, 6)), mine(group, (2, 6))
    assert_allclose(frit.vmap(group.all_sum)(x), arrays.sum(0), atol=1e-6)
    assert_array_equal(frit.vmap(group.all_gather)(x), np.concatenate(arrays, 1))
    assert_allclose(frit.vmap(group.reduce_scatter)(x), own_part(group, arrays.sum(0).T).T, atol=1e-6)

    def running(x):
        return frit.scan(lambda carry, row: (carry + group.all_sum(row), None), frit.zeros(6), x)[0]

    for function in running, frit.compile(running):
        assert_allclose(function(x), arrays.sum((0, 1)), atol=1e-5)
    assert_array_equal(frit.grad(lambda x: frit.sum(running(x)))(x), np.full((2, 6), group.size))
    again = frit.recompute(lambda x: group.all_sum(x) ** 2)
    assert_allclose(frit.grad(lambda x: frit.sum(again(x)))(x), 2 * group.size * arrays.sum(0), atol=1e-5)


def check_split_groups_are_apart(group):
    part = group.split(group.rank % 2, -group.rank)
    members = [rank for rank in reversed(range(group.size)) if rank % 2 == group.rank % 2]
    assert (part.size, part.rank) == (len(members), members.index(group.rank))
    assert part.all_gather(group.rank).tolist() == members
    assert frit.distributed.init() == group != part


def check_bad_calls_are_refused_and_spoil_nothing(group):
    with pytest.raises(ValueError, match=f"there is no rank 7 in a group of {group.size}"):
        group.broadcast(mine(group), 7)
    with pytest.raises(ValueError, match="cannot cut the first axis of"):
        group.reduce_scatter(frit.ones(()))
    with pytest.raises(ValueError, match="must be one of sum, mean"):
        group.all_reduce(mine(group), "median")
    assert group.all_sum(np.ones(2, np.float32)).tolist() == [group.size] * 2


CHECKS = checks_in(globals())

if __name__ == "__main__":
    run_checks(CHECKS)
