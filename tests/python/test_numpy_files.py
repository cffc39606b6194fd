""".npy and .npz files, against NumPy."""

import io
import os
import struct
import zipfile

import numpy as np
import pytest

import frit

CODES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]


def random_bits(code, shape):
    size = int(np.prod(shape)) * np.dtype(code).itemsize
    bits = np.random.default_rng(0).integers(2 if code == "?" else 256, size=size, dtype=np.uint8)
    return bits.view(code).reshape(shape)


def arrays_of(code):
    block = random_bits(code, (2, 3, 4))
    swapped = block.byteswap().view(block.dtype.newbyteorder())
    return {
        f"{code} block": block,
        f"{code} fortran": np.asfortranarray(block),
        f"{code} big": swapped,
        f"{code} big fortran": np.asfortranarray(swapped),
        f"{code} vector é/名": random_bits(code, (5,)),
        f"{code} scalar": random_bits(code, ()),
        f"{code} empty": random_bits(code, (2, 0)),
    }


def assert_same_bits(actual, expected):
    actual = np.asarray(actual)
    if not expected.dtype.isnative:
        expected = expected.byteswap().view(expected.dtype.newbyteorder())
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def npy_bytes(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("code", CODES)
def test_npy_goes_both_ways_bit_for_bit(tmp_path, code):
    for array in arrays_of(code).values():
        np.save(tmp_path / "données.npy", array)
        loaded = frit.load(tmp_path / "données.npy")
        assert_same_bits(loaded, array)
        frit.save(tmp_path / "données.npy", loaded)
        assert_same_bits(np.load(tmp_path / "données.npy"), array)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_goes_both_ways_bit_for_bit(tmp_path, write):
    arrays = {name: array for code in CODES for name, array in arrays_of(code).items()}
    write(tmp_path / "x.npz", **arrays)
    loaded = frit.load(tmp_path / "x.npz")
    frit.save(tmp_path / "y.npz", loaded)
    with np.load(tmp_path / "y.npz") as theirs:
        for read in loaded, theirs, frit.load(tmp_path / "y.npz"):
            assert read.keys() == arrays.keys()
            for name, array in arrays.items():
                assert_same_bits(read[name], array)
    assert np.asarray(frit.load(tmp_path / "y.npz")["f4 block"]).ctypes.data % 64 == 0


def test_an_npz_of_none_or_one_is_still_a_dict(tmp_path):
    np.savez(tmp_path / "x.npz")
    frit.save(tmp_path / "y.npz", {})
    with np.load(tmp_path / "y.npz") as theirs:
        assert frit.load(tmp_path / "x.npz") == dict(theirs) == {}
    with pytest.raises(ValueError, match="holds 0 tensors"):
        frit.load_tensor(tmp_path / "x.npz")
    np.savez(tmp_path / "x.npz", np.arange(2))
    assert frit.load(tmp_path / "x.npz")["arr_0"].tolist() == [0, 1]
    assert frit.load_tensor(tmp_path / "x.npz").tolist() == [0, 1]


def test_every_version_and_any_alignment_loads_whatever_the_name(tmp_path):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    for version in (1, 0), (2, 0), (3, 0):
        with (tmp_path / "x.safetensors").open("wb") as file:
            np.lib.format.write_array(file, array, version)
        assert_same_bits(frit.load(tmp_path / "x.safetensors"), array)
    header = '{"shape": (3L, 2L), "fortran_order": True, "descr": "<f4"}\n'
    assert (10 + len(header)) % 2 == 1
    (tmp_path / "odd").write_bytes(npy_bytes(header, array.tobytes()))
    assert (frit.load(tmp_path / "odd") + 1).tolist() == (array.T + 1).tolist()


def test_what_numpy_cannot_hold_is_an_error(tmp_path):
    x = frit.zeros(32)
    with pytest.raises(TypeError, match="x is bf16"):
        frit.save(tmp_path / "x.npz", {"x": frit.astype(x, frit.bfloat16)})
    with pytest.raises(TypeError, match="is q8_0"):
        frit.save(tmp_path / "x.npy", frit.quantize(x, "q8_0"))
    with pytest.raises(ValueError, match="one tensor, and not 2"):
        frit.save(tmp_path / "x.npy", [x, x])
    with pytest.raises(ValueError, match="no metadata"):
        frit.save(tmp_path / "x.npz", {"x": x}, metadata={"a": "b"})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.array([{}]), "Python objects"), (np.array(["ab"]), "<U2"), (np.zeros(1, "i4,f4"), "records")],
)
def test_an_array_of_no_numbers_is_named(tmp_path, array, message):
    np.savez(tmp_path / "x.npz", labels=array)
    with pytest.raises(TypeError, match=f"labels.npy: .*{message}"):
        frit.load(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("(3,)", "truncated"),
        ("(-1,)", "header is damaged"),
        ("(1", "header is damaged"),
        (str((2**62, 4)), "too large"),
        (str((1,) * 33), "more than 32 axes"),
    ],
)
def test_a_wrong_shape_is_an_error(tmp_path, shape, message):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"
    (tmp_path / "x.npy").write_bytes(npy_bytes(header, bytes(8)))
    with pytest.raises(OSError, match=message):
        frit.load(tmp_path / "x.npy")


def test_damaged_compressed_data_fails_in_load_but_not_in_inspect(tmp_path):
    np.savez_compressed(tmp_path / "x.npz", x=random_bits("u1", (100_000,)))
    content = bytearray((tmp_path / "x.npz").read_bytes())
    content[90_000] ^= 1
    (tmp_path / "x.npz").write_bytes(content)
    assert frit.inspect(tmp_path / "x.npz").tensors == [("x", frit.uint8, (100_000,), 100_000, "u8")]
    with pytest.raises(OSError, match=r"x\.npz: x: the zip archive is damaged"):
        frit.load(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [("notes.txt", zipfile.ZIP_STORED, "holds notes.txt"), ("x.npy", zipfile.ZIP_BZIP2, "method 12")],
)
def test_another_kind_of_archive_is_named(tmp_path, name, method, message):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", method) as archive:
        archive.writestr(name, "text")
    with pytest.raises(OSError, match=message):
        frit.load(tmp_path / "x.npz")


class SparseFile(io.FileIO):
    """Leaves a hole for each large piece, which must be zeros."""

    def write(self, data):
        if len(data) < 2**20:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def test_files_over_4_gib_load(tmp_path, monkeypatch):
    count = 2**32 + 2**24
    header = npy_bytes(f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({count + 1},)}}")
    monkeypatch.setattr(zipfile, "crc32", lambda *_: 0)  # It would take seconds.

    def write_large(file):
        for piece in header, *[bytes(2**24)] * (count // 2**24), b"\x07":
            file.write(piece)

    with SparseFile(tmp_path / "x.npy", "w") as file:
        write_large(file)
    with SparseFile(tmp_path / "x.npz", "w") as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("large.npy", "w", force_zip64=True) as entry:
            write_large(entry)
        with archive.open("after.npy", "w") as entry:
            np.save(entry, np.arange(3))

    loaded = frit.load(tmp_path / "x.npz")
    assert loaded["after"].tolist() == [0, 1, 2]
    for large in loaded["large"], frit.load(tmp_path / "x.npy"):
        assert (large.shape, large[-2:].tolist()) == ((count + 1,), [0, 7])
