"""The Tensor class: operators, subscripts, and conversions to and from Python's own values."""

import copy
import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit

LEFT, RIGHT = np.array([[7, -5], [12, 3]]), np.array([[2, 3], [1, 4]])
ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]


@pytest.mark.parametrize("name", [*ARITHMETIC, *COMPARISONS, "truediv"])
def test_operators_take_tensors_numbers_and_arrays_on_either_side(name):
    apply = getattr(operator, f"__{name}__")
    left, right = frit.asarray(LEFT), frit.asarray(RIGHT)
    for a, b in (left, right), (left, 2), (5, right), (left, RIGHT), (LEFT, right), (np.int8(5), right):
        result = apply(a, b)
        assert isinstance(result, frit.Tensor)
        assert_array_equal(result, apply(np.asarray(a), np.asarray(b)).astype(np.float32))


@pytest.mark.parametrize("name", [*ARITHMETIC, "matmul"])
def test_in_place_operators_rebind_one_handle(name):
    x = frit.asarray(LEFT)
    earlier = x[:]
    assert getattr(operator, f"__i{name}__")(x, frit.asarray(RIGHT)) is x
    assert_array_equal(x, getattr(operator, f"__{name}__")(LEFT, RIGHT))
    assert_array_equal(earlier, LEFT)


def test_in_place_operators_keep_shape_and_dtype():
    x = frit.ones(2, dtype=frit.float16)
    x += frit.ones(2)
    assert (x.dtype, x.tolist()) == (frit.float16, [2, 2])
    with pytest.raises(ValueError, match=r"\[2\] to \[3, 2\]"):
        x += frit.ones((3, 2))
    with pytest.raises(TypeError, match="c64 in a tensor of f16"):
        x *= 1j


def test_unary_operators():
    for apply in operator.neg, operator.pos, operator.invert, abs:
        assert_array_equal(apply(frit.asarray(LEFT)), apply(LEFT))


def test_integers_beyond_64_bits_compare_by_value_and_convert_to_floats():
    largest = frit.asarray([2**64 - 1], dtype=frit.uint64)
    assert [bool(largest == 2**64), bool(largest < 2**64), bool(largest > -(2**70))] == [False, True, True]
    assert (frit.ones(()) * 2**70).item() == frit.asarray([2**70, 0.5])[0].item() == 2.0**70
    with pytest.raises(OverflowError, match=str(2**70)):
        largest + 2**70


MASK = np.array([True, False, True])
KEYS = [
    *(1, -1, np.int32(2), (), ..., None, True, [2, 0], [], MASK, range(2)),
    *(
        np.s_[::-1],
        np.s_[1:, ..., None, ::2],
        np.s_[-(2**70) : 2**70],
        np.s_[[0, 2], :, [1, 0]],
        np.s_[MASK, 1],
    ),
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts_read_and_write_as_numpys_do(device, key):
    array = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
    tensor = frit.asarray(array)
    assert_array_equal(np.asarray(tensor[key]), array[key], strict=True)
    tensor[key] = array[key] = -1
    assert_array_equal(tensor, array)


def test_assignment_takes_lists_and_the_tensor_itself():
    x = frit.zeros((2, 2))
    x[0] = [1, 2]
    x[::-1] = x
    assert x.tolist() == [[0, 0], [1, 2]]


@pytest.mark.parametrize("key", [3, 2**70, 0.5, "a", (0, 0)])
def test_a_bad_subscript_is_an_index_error(key):
    with pytest.raises(IndexError):
        frit.zeros(3)[key]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "bool"),
        (-3, "i64"),
        (0.5, "f32"),
        (1j, "c64"),
        ([], "f32"),
        ([[], []], "f32"),
        ([[True, 2]], "i64"),
    ],
)
def test_python_values_round_trip_in_the_default_dtypes(value, dtype):
    tensor = frit.asarray(value)
    assert (str(tensor.dtype), tensor.tolist()) == (dtype, value)


def test_lists_may_hold_tensors_and_arrays():
    assert frit.asarray([frit.ones(2), np.zeros(2, np.float32)]).tolist() == [[1, 1], [0, 0]]
    assert frit.asarray([[2, 3], np.zeros(2)]).tolist() == [[2, 3], [0, 0]]
    assert frit.asarray([frit.asarray(1.5), 2]).tolist() == [1.5, 2]


def test_values_that_make_no_tensor_are_refused():
    endless = []
    endless.append(endless)
    for value in [[1], [2, 3]], [[1], 2], [1, [2]], endless:
        with pytest.raises(ValueError, match="asarray"):
            frit.asarray(value)
    for value in "12", None, [1, None], {1: 2}:
        with pytest.raises(TypeError, match="asarray"):
            frit.asarray(value)
    with pytest.raises(OverflowError, match="300"):
        frit.asarray([300], dtype=frit.uint8)
    with pytest.raises(TypeError, match="complex"):
        frit.asarray([1j], dtype=frit.float32)


def test_a_single_element_converts_to_a_number():
    x = frit.asarray(2.75)
    assert (float(x), int(x), complex(x), bool(x), f"{x:.1f}") == (2.75, 2, 2.75, True, "2.8")
    assert "abc"[frit.asarray(1)] == "b"
    with pytest.raises(TypeError, match="f32"):
        operator.index(x)
    with pytest.raises(ValueError, match=r"\[2\]"):
        bool(frit.ones(2))


def test_iteration_runs_over_the_first_axis():
    x = frit.asarray(LEFT)
    assert (len(x), [row.tolist() for row in x]) == (2, LEFT.tolist())
    with pytest.raises(TypeError, match="without axes"):
        iter(x[0, 0])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_a_separate_handle(device, duplicate):
    x = frit.asarray([[1, 2]], dtype=frit.bfloat16).T
    y = duplicate(x)
    x[0] = 9
    assert (y.dtype, y.device, y.tolist()) == (frit.bfloat16, device, [[1], [2]])


def test_only_copy_false_gives_the_same_handle():
    x = frit.ones(2)
    assert frit.asarray(x, copy=False) is frit.astype(x, frit.float32, copy=False) is x
    assert frit.asarray(x) is not x
    with pytest.raises(ValueError, match="copy=False"):
        frit.asarray(x, dtype=frit.int8, copy=False)
