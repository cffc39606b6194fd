"""The rules of docs/semantics.md that take more than one expression to show. rules.tsv has the others."""

import itertools
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import frit
from conformance.elements import DTYPES, STORAGE, is_narrow, kind


def promoted(a, b):
    """The promotion table, from NumPy's within a kind."""
    low, high = sorted((a, b), key=DTYPES.index)
    if low == high or kind(low) == "b" or (kind(low) in "ui" and kind(high) in "fc"):
        return high
    if kind(high) == "f" and is_narrow(high):
        return "f32" if np.dtype(STORAGE[low]).itemsize == np.dtype(STORAGE[high]).itemsize else high
    if is_narrow(low):
        return high
    return str(frit.dtype(np.result_type(STORAGE[low], STORAGE[high]).name))


def test_every_pair_of_dtypes_promotes_by_the_table():
    for a, b in itertools.product(DTYPES, DTYPES):
        x, y = frit.ones(2, dtype=a, device="reference"), frit.ones((), dtype=b, device="reference")
        assert (x == y).tolist() == [True, True]
        if "u64" in (a, b) and "i" in (kind(a), kind(b)):
            with pytest.raises(TypeError, match=f"{a} and {b}"):
                x * y
        else:
            assert (str((x * y).dtype), (x * y).tolist()) == (promoted(a, b), [1, 1]), (a, b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_host_number_takes_the_tensors_dtype_unless_its_kind_is_higher(dtype):
    x = frit.ones(2, dtype=dtype)
    as_complex = "c128" if dtype in ("f64", "c128") else "c64"
    expected = [
        dtype,
        "i64" if dtype == "bool" else dtype,
        dtype if kind(dtype) in "fc" else "f32",
        as_complex,
    ]
    assert [str((x * number).dtype) for number in (True, 2, 2.0, 2j)] == expected


def test_a_name_that_is_no_dtype_lists_those_that_are():
    assert frit.dtype("BFloat16") is frit.dtype("BF16") is frit.bfloat16
    with pytest.raises(ValueError, match="cannot parse 'x' as a dtype") as error:
        frit.dtype("x")
    assert all(name in str(error.value) for name in DTYPES)


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
def test_fusion_changes_no_bit_of_an_elementwise_chain(device, dtype):
    def chain(x, step):
        y = step(step(step(x * x) + x) / 3)
        return step(step(frit.tanh(y)) * step(frit.exp(step(y - 0.1)))) - y

    def stored(y):
        frit.eval(y)
        return y

    x = frit.asarray(np.random.default_rng(0).standard_normal(1003), dtype=dtype)
    assert_array_equal(chain(x, lambda y: y), chain(x, stored))


@pytest.mark.parametrize(
    "total",
    [
        frit.sum,
        lambda x: frit.sum(frit.reshape(x, (-1, 4)), axis=0)[0] * 4,
        lambda x: frit.cumulative_sum(x)[-1],
    ],
    ids=["sum", "columns", "running"],
)
def test_the_error_of_a_long_sum_grows_slowly(device, total):
    # Adding these one at a time in f32 is out by 1% or more.
    x = np.full(2**22, 0.1, np.float32)
    assert total(frit.asarray(x)).item() == pytest.approx(
        x.sum(dtype=np.float64), rel=math.sqrt(x.size) * 2**-24
    )


def test_sums_give_the_same_bits_on_every_run_and_at_every_thread_count(device):
    rng = np.random.default_rng(0)
    x = frit.asarray(rng.standard_normal((300, 700), np.float32))
    places = frit.asarray(rng.integers(5, size=x.size))

    def results(threads):
        frit.set_thread_count(threads)
        flat = frit.reshape(x, (-1,))
        sums = [frit.sum(x), frit.sum(x, axis=0), frit.cumulative_sum(flat), x[:3] @ x.T]
        sums += [
            frit.scatter_add(frit.zeros(5), places, flat),
            frit.random.normal(x.shape, key=frit.random.key(1)),
        ]
        return [np.asarray(result).tobytes() for result in sums]

    usual = frit.thread_count()
    try:
        assert results(1) == results(3) == results(3) == results(usual)
    finally:
        frit.set_thread_count(usual)


def test_the_last_of_very_many_repeated_indices_wins(device):
    count = 200_000
    result = frit.scatter(frit.zeros(3, dtype=frit.int64), frit.arange(count) % 3, frit.arange(count))
    assert result.tolist() == [count - 2, count - 1, count - 3]


def test_each_thread_has_its_own_generator_which_a_seed_restarts(device):
    def draws(seed):
        frit.random.seed(seed)
        return [frit.random.bits(2).tolist() for _ in range(20)]

    expected = [draws(seed) for seed in range(4)]
    assert len({bits for stream in expected for pair in stream for bits in pair}) == 4 * 20 * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draws, range(4))) == expected


@pytest.mark.parametrize("stored", [False, True], ids=["pending", "stored"])
def test_assignment_changes_no_earlier_slice_or_result(device, stored):
    x = frit.arange(1000) * 1
    frit.eval(x if stored else [])
    view, result, other = x[:3], x + 1, frit.asarray(x)
    x[1] = -1
    x += 10
    x[1:] = x[:-1]
    assert x[:4].tolist() == [10, 10, 9, 12]
    assert [view.tolist(), result[:3].tolist(), other[:3].tolist()] == [[0, 1, 2], [1, 2, 3], [0, 1, 2]]


def test_a_buffer_is_not_overwritten_while_it_is_read_in_another_order(device):
    grid = np.arange(300 * 300).reshape(300, 300)
    for change in lambda x: x + x.T, lambda x: x - x[::-1], lambda x: x - x[0], lambda x: x + x[:, :1]:
        x = frit.asarray(grid)
        x = change(x)
        assert_array_equal(x, change(grid))


def test_asarray_is_not_affected_by_a_later_change(device):
    source = np.ones(100, np.float32)
    pending = frit.asarray(source) + 1
    source[:] = 5
    assert_array_equal(pending, 2)


@pytest.mark.parametrize("make", [np.arange, torch.arange], ids=["numpy", "torch"])
def test_updates_never_reach_borrowed_memory(device, make):
    source = make(1000)
    for change in (
        lambda x: x.__iadd__(1),
        lambda x: x.__setitem__(slice(5), 7) or x,
        lambda x: frit.scatter(x, frit.asarray([3]), 7),
        lambda x: frit.update_slice(x, frit.asarray([7]), 0, 3),
        lambda x: frit.sort(x, descending=True),
        frit.cumulative_sum,
    ):
        result = change(frit.from_dlpack(source))
        assert result.tolist() != source.tolist() == list(range(1000))


def test_borrowed_memory_may_change_once_its_results_are_computed(device):
    source = np.ones((40, 40), np.float32)
    x = frit.from_dlpack(source)
    results = [x + 0, x * 1, frit.exp(x - 1), x @ x / 40, frit.sum(x[None], axis=0) + 0]
    frit.eval(results)
    del x
    source[:] = 5
    assert_array_equal(frit.stack(results), 1)
    assert_array_equal(frit.from_dlpack(source) @ frit.from_dlpack(source), 1000)


@pytest.mark.parametrize("export", [np.asarray, torch.from_dlpack])
def test_updates_never_reach_exported_memory(device, export):
    x = frit.arange(1000) * 1
    exported = export(x[10:])
    x[10:20] = 0
    x = frit.scatter(x, frit.asarray([30]), 0)
    frit.eval(x)
    assert exported.tolist() == list(range(10, 1000))


def test_a_bad_index_fails_each_read_of_what_depends_on_it_and_no_other(device):
    x = frit.asarray([1.0, 2.0])
    shared = x * 2
    bad, good = frit.take(shared, frit.asarray([0, 2]) * 3), shared + 1
    for dependent in (
        bad,
        bad,
        bad[:1],
        bad @ x,
        frit.sort(bad),
        frit.where(x > 0, x, bad),
        frit.concat([x, bad]),
    ):
        with pytest.raises(IndexError, match="index 6"):
            dependent.tolist()
    assert [shared.tolist(), good.tolist()] == [[2, 4], [3, 5]]


def test_a_bad_index_is_an_error_even_if_only_other_elements_are_read(device):
    with pytest.raises(IndexError, match="index 9"):
        frit.take(frit.arange(4.0), frit.asarray([9, 0]) + 0)[1].item()


@pytest.mark.parametrize("indices", [[7], np.array([0, -5], np.int8), np.array([200], np.uint8)])
def test_indices_that_the_host_holds_are_checked_at_the_call_and_lose_nothing(indices):
    x = frit.arange(4.0)
    with pytest.raises(IndexError, match=f"index {indices[-1]} "):
        x[indices] = 1
    assert x.tolist() == [0, 1, 2, 3]


def test_running_out_of_memory_leaves_other_tensors_usable(device):
    x = frit.asarray([1.0, 2.0]) + 1
    with pytest.raises(MemoryError):
        frit.eval(x, frit.broadcast_to(x, (2**44, 2)) * 2)
    assert x.tolist() == [2, 3]


def test_one_threads_errors_do_not_reach_another(device):
    table = frit.arange(8) * 2

    def look_up(index):
        try:
            return frit.take(table, frit.asarray(index) + 0).item()
        except IndexError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(look_up, list(range(16)) * 20)) == [*range(0, 16, 2), *[None] * 8] * 20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_computes_on_the_cpu_while_its_parent_is_busy():
    x = frit.ones((500, 500), device="cpu")
    pending = x @ x

    def child():
        assert frit.sum(frit.astype(pending, frit.int32) % 7).item() == 500 * 500 * (500 % 7)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.map(lambda _: frit.eval(pending + x @ x), range(200))
        for _ in range(5):
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join(120)
            process.kill()
            assert process.exitcode == 0
        list(busy)
