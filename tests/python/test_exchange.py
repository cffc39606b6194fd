"""Passing memory to and from NumPy, PyTorch and anything with a buffer."""

import array
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import frit

NUMPY_DTYPES = [*frit.__array_namespace_info__().dtypes(), "float16"]
NARROW_DTYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::2],
    "empty": lambda x: x[:0],
    "no axes": lambda x: x[1, 1, ...],
}


def grid(dtype):
    return np.arange(12).reshape(3, 4).astype(dtype)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_every_numpy_dtype_passes_both_ways(dtype):
    for tensor in frit.asarray(grid(dtype)), frit.from_dlpack(grid(dtype)):
        assert tensor.dtype is frit.dtype(dtype)
        assert tensor.tolist() == grid(dtype).tolist()
        assert_array_equal(np.asarray(tensor), grid(dtype), strict=True)
        assert_array_equal(np.from_dlpack(tensor), grid(dtype), strict=True)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_passes_both_ways(device, layout):
    expected = layout(grid("float32"))
    for tensor in frit.asarray(expected), frit.from_dlpack(expected), layout(frit.asarray(grid("float32"))):
        assert_array_equal(np.asarray(tensor), expected, strict=True)
        assert torch.from_dlpack(tensor).tolist() == expected.tolist()


@pytest.mark.parametrize("name", NARROW_DTYPES)
def test_narrow_floats_pass_through_pytorch_and_widen_for_numpy(name):
    values = [0.5, -3, 24]
    original = torch.tensor(values).to(getattr(torch, name))
    for tensor in frit.asarray(original), frit.asarray(np.array(values, dtype=getattr(ml_dtypes, name))):
        assert (tensor.dtype, tensor.tolist()) == (frit.dtype(name), values)
        assert torch.from_dlpack(tensor).dtype == original.dtype
        assert_array_equal(np.asarray(tensor), np.array(values, np.float32), strict=True)


def test_buffers_need_no_numpy():
    assert frit.asarray(array.array("h", [1, -2])).tolist() == [1, -2]
    assert frit.asarray(b"ab").tolist() == [97, 98]


def test_a_field_of_a_packed_record_is_copied():
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "u1"), ("b", "f4")])
    assert frit.asarray(records["b"]).tolist() == [2.5, 4.5]
    with pytest.raises(ValueError, match="cannot borrow"):
        frit.asarray(records["b"], copy=False)


@pytest.mark.parametrize("dtype", [">f4", "U1", "object", "longdouble"])
def test_elements_without_a_dtype_are_refused(dtype):
    with pytest.raises(TypeError, match="buffer format"):
        frit.asarray(np.zeros(2, dtype))


def test_asarray_copies_unless_told_to_borrow(host_memory):
    source = np.ones(4, np.float32)
    for copied in frit.asarray(source), frit.from_dlpack(source, copy=True):
        assert not np.shares_memory(np.asarray(copied), source)
    for borrowed in frit.asarray(source, copy=False), frit.from_dlpack(source):
        assert np.shares_memory(np.asarray(borrowed), source)


@pytest.mark.parametrize("borrow", [frit.from_dlpack, lambda x: frit.asarray(x, copy=False)])
def test_borrowed_memory_lives_until_it_has_been_read_and_is_never_written(host_memory, borrow):
    source = np.ones(1000, np.float32)
    alive = weakref.ref(source)
    result = borrow(source) + 1
    frit.eval(borrow(source) * 5)
    del source
    gc.collect()
    assert_array_equal(alive(), 1)
    frit.eval(result)
    assert alive() is None
    assert_array_equal(result, 2)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, torch.from_dlpack])
def test_exported_memory_outlives_the_tensor_and_is_not_reused(device, export):
    x = frit.asarray(np.ones(1000, np.float32)) * 2
    exported = export(x)
    x += 1
    frit.eval(x)
    del x
    frit.eval(frit.asarray(np.zeros(1000, np.float32)) - 1)
    assert exported.tolist() == [2] * 1000


def test_numpy_gets_a_read_only_view_or_a_copy_of_its_own():
    x = frit.asarray([1.0, 2.0])
    assert not np.asarray(x).flags.writeable
    for copied in np.array(x), np.from_dlpack(x, copy=True):
        copied[0] = 5
    assert x.tolist() == [1, 2]
    assert np.asarray(x, dtype=np.int8).dtype == np.int8


def test_a_capsule_that_nobody_takes_frees_its_memory():
    gc.collect()
    before = frit.stats()["bytes_live"]
    capsules = [frit.arange(1000).__dlpack__(max_version=version) for version in (None, (1, 0))]
    assert frit.stats()["bytes_live"] >= before + 2 * 8000
    del capsules
    assert frit.stats()["bytes_live"] == before


@pytest.mark.unsampled
def test_a_device_with_memory_of_its_own_refuses_to_share_the_host_s(device):
    if str(device) in ("cpu", "reference"):
        pytest.skip("it computes in the host's memory")
    with pytest.raises(BufferError, match="needs a copy"):
        frit.from_dlpack(np.ones(3, np.float32), copy=False)
    with pytest.raises(ValueError, match="needs a copy"):
        frit.asarray(np.ones(3, np.float32), copy=False)
    with pytest.raises(BufferError, match="needs a copy"):
        frit.asarray([1.0]).__dlpack__(dl_device=(1, 0), copy=False)


def test_dlpack_refuses_what_it_cannot_honour(host_memory):
    with pytest.raises(BufferError, match="copy=False"):
        frit.asarray([1, 2, 3])[::-1].__dlpack__(copy=False)
    with pytest.raises(BufferError, match="device"):
        frit.ones(1).__dlpack__(dl_device=(2, 0))
    with pytest.raises(AttributeError, match="list has no __dlpack__"):
        frit.from_dlpack([1])
