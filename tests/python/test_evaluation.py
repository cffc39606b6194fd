"""`eval`, `explain`, `stats` and `compile` on Python's trees and threads."""

import collections
import gc
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import frit

Pair = collections.namedtuple("Pair", "first second")


def launches():
    return frit.stats()["kernels_launched"]


def test_eval_computes_every_tensor_of_its_trees():
    x = frit.asarray([1.0, 2.0])
    tree = {"a": [x + 1, None, "text"], "b": Pair(frit.sum(x), (x * 3,))}
    before = launches()
    assert frit.explain(tree) != ""
    assert "func.func" in frit.explain(tree, target="mlir")
    assert launches() == before
    frit.eval(tree)
    after = launches()
    assert [tree["a"][0].tolist(), tree["b"].first.item(), tree["b"].second[0].tolist()] == [
        [2, 3],
        3,
        [3, 6],
    ]
    assert before < after == launches()


def test_a_tree_that_contains_itself_is_an_error():
    tree = []
    tree.append(tree)
    with pytest.raises(ValueError, match="contains itself"):
        frit.eval(tree)


def test_other_threads_run_during_an_evaluation():
    x = frit.asarray(np.ones((256, 256), np.float32))
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now gets a turn only if this one gives it up.
    try:
        other.start()
        go.set()
        for _ in range(10_000):
            if not ran:
                frit.eval(x @ x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_borrowed_tensors_and_a_compiled_function(device):
    shared = frit.from_dlpack(np.arange(100, dtype=np.float32)) + 1
    scaled_sum = frit.compile(lambda x, y: frit.sum(x * y))

    def work(factor):
        return scaled_sum(shared, frit.from_dlpack(np.full(100, factor, np.float32))).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [5050 * factor for factor in range(200)]


def counted(function):
    """The compiled function, and a list that grows at each trace."""
    traces = []

    def traced(*args, **kwargs):
        traces.append(args)
        return function(*args, **kwargs)

    return frit.compile(traced), traces


def test_compile_rebuilds_the_trees_of_arguments_and_results(device):
    step, traces = counted(lambda state, *, by: {"sum": Pair(state["a"][0] + by, [state["b"].first]), "n": 7})
    for value in 1, 2:
        x = frit.asarray([value])
        result = step({"a": [x], "b": Pair(x * 2, None)}, by=x)
        assert (result["sum"].first.tolist(), result["sum"].second[0].tolist()) == ([2 * value], [2 * value])
        assert result["n"] == 7
    assert len(traces) == 1


def test_a_float_argument_is_an_input_that_promotes_as_a_number(device):
    scale, traces = counted(lambda x, factor: x * (1 - factor))
    x = frit.asarray([4], dtype=frit.float16)
    results = [scale(x, factor) for factor in (0.5, 0.25)]
    assert [(result.dtype, result.item()) for result in results] == [(frit.float16, 2), (frit.float16, 3)]
    assert len(traces) == 1
    assert scale(frit.ones(1, dtype=frit.float64), 0.1).item() == 1 - 0.1


def test_shapes_dtypes_and_other_arguments_trace_again(device):
    add, traces = counted(lambda x, y: x + y)
    flags = frit.asarray([False])
    calls = [(flags, 1), (flags, 2), (flags, 1.0), (frit.ones(2), 1), (frit.ones(3), 1), (frit.ones(3), True)]
    for _ in range(2):
        assert [add(*call).tolist() for call in calls] == [[1], [2], [1], [2, 2], [2, 2, 2], [2, 2, 2]]
    assert len(traces) == len(calls)


def test_errors_leave_a_compiled_function_usable(device):
    def function(x, mode):
        if mode == "raise":
            raise KeyError(mode)
        return x.item() if mode == "read" else x + 1

    compiled, x = frit.compile(function), frit.ones(())
    with pytest.raises(KeyError):
        compiled(x, "raise")
    with pytest.raises(ValueError, match="trace"):
        compiled(x, "read")
    with pytest.raises(TypeError, match="hashable, got ndarray"):
        compiled(x, np.ones(2))
    assert compiled(x, "add").item() == 2


def test_a_compiled_method_keeps_its_name_and_can_be_collected():
    class Model:
        def __init__(self):
            self.run = frit.compile(self.double)

        def double(self, x):
            return x * 2

    model = Model()
    assert (model.run(frit.ones(())).item(), model.run.__name__) == (2, "double")
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None
