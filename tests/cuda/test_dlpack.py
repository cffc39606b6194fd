"""DLPack on the cuda back end. tests/python/test_cuda.py runs this on the stand-in, whose GPU memory the host
can read, and which runs nothing until something waits for it.
"""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from test_runtime import calls, on_gpu, waits

import frit

CUDA = 2


class DLTensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("device_type", ctypes.c_int32), ("device_id", ctypes.c_int32))


def head_of(capsule):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return DLTensor.from_address(get(capsule, b"dltensor"))


def floats_of(capsule, count):
    return list((ctypes.c_float * count).from_address(head_of(capsule).data))


class Foreign:
    """Another library's array, which remembers the stream that it was asked for."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None):
        self.stream = stream
        return self.tensor.__dlpack__(stream=stream, max_version=max_version, copy=False)


@pytest.mark.parametrize("stream", [None, 1, 2, 0x7F00_0000_1000])
def test_the_consumer_s_stream_waits_and_the_host_does_not(stream):
    x = on_gpu([1.0, 2.0, 3.0])
    (x * 3).tolist()  # Compiles.
    before = waits(), calls("cuStreamWaitEvent")
    capsule = (x * 2).__dlpack__(stream=stream)
    assert (waits(), calls("cuStreamWaitEvent")) == (before[0], before[1] + 1)
    assert floats_of(capsule, 3) == [2, 4, 6]


def test_a_stream_of_minus_one_is_not_ordered_and_zero_is_refused():
    x = on_gpu([1.0])
    before = calls("cuStreamWaitEvent")
    x.__dlpack__(stream=-1)
    assert calls("cuStreamWaitEvent") == before
    with pytest.raises(ValueError, match="0 names no CUDA stream"):
        x.__dlpack__(stream=0)


def test_the_capsule_names_its_gpu():
    x = frit.asarray([1.0], device="cuda:1")
    capsule = x.__dlpack__()
    assert x.__dlpack_device__() == (head_of(capsule).device_type, head_of(capsule).device_id) == (CUDA, 1)
    assert str(frit.from_dlpack(Foreign(x)).device) == "cuda:1"
    with pytest.raises(BufferError, match="cannot export to the device"):
        x.__dlpack__(dl_device=(CUDA, 0))


def test_exported_memory_is_not_overwritten_and_outlasts_the_consumer_s_work():
    x = on_gpu([1.0, 2.0]) + 0.5
    capsule = x.__dlpack__()
    x += 1
    assert x.tolist() == [2.5, 3.5]
    assert floats_of(capsule, 2) == [1.5, 2.5]
    before = calls("cuCtxSynchronize")
    del capsule
    assert calls("cuCtxSynchronize") == before + 1


def test_a_reversed_tensor_is_copied_on_the_gpu_and_the_host_gets_a_copy():
    x = frit.flip(on_gpu([1.0, 2.0, 3.0]))
    assert floats_of(x.__dlpack__(), 3) == [3, 2, 1]
    assert np.from_dlpack(x, device="cpu").tolist() == [3, 2, 1]
    for options in ({}, {"dl_device": (1, 0)}):
        with pytest.raises(BufferError, match="copy=False"):
            x.__dlpack__(copy=False, **options)


def test_a_gpu_array_is_borrowed_in_frit_s_stream_with_its_strides():
    values = np.arange(24, dtype=np.float32).reshape(4, 6)
    foreign = Foreign(on_gpu(values)[1:, 1::2])
    before = calls("cuMemcpyDtoHAsync_v2")
    borrowed = frit.from_dlpack(foreign)
    assert calls("cuMemcpyDtoHAsync_v2") == before
    assert foreign.stream > 2
    np.testing.assert_array_equal(np.asarray(borrowed * 2), values[1:, 1::2] * 2)


@pytest.mark.parametrize("take", [frit.asarray, lambda x: frit.from_dlpack(x, copy=True)])
def test_a_copy_has_memory_of_its_own(take):
    original = on_gpu([1.0, 2.0])
    foreign = Foreign(original)
    copy, gone = take(foreign), weakref.ref(foreign)
    del foreign
    gc.collect()
    assert gone() is None
    capsules = copy.__dlpack__(), original.__dlpack__()
    assert head_of(capsules[0]).data != head_of(capsules[1]).data
    assert (str(copy.device), copy.tolist()) == ("cuda", [1, 2])


def test_another_device_takes_a_copy():
    foreign = Foreign(on_gpu([1.0, 2.0]))
    assert frit.from_dlpack(foreign, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="cpu needs a copy"):
        frit.from_dlpack(foreign, device="cpu", copy=False)
