"""What the formats of tensor files share: shards, `inspect`, `convert`, and failures."""

import contextlib
import itertools
import json
import resource
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

import frit
from model_support import run_program

INDEX = "model.safetensors.index.json"
WRITTEN = ["x.safetensors", "x.gguf", "x.npz", INDEX]
ARRAYS = {"a.weight": np.arange(64, dtype=np.float32).reshape(2, 32), "b": np.arange(3, dtype=np.int32)}


def as_lists(tensors):
    return {name: x.tolist() for name, x in tensors.items()}


def read_with_peer(path):
    if path.name == INDEX:
        places = json.loads(path.read_text())["weight_map"]
        return {name: safetensors.numpy.load_file(path.parent / file)[name] for name, file in places.items()}
    if path.suffix == ".gguf":
        return {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}
    if path.suffix == ".npz":
        with np.load(path) as archive:
            return dict(archive)
    return safetensors.numpy.load_file(path)


@pytest.fixture
def sources(tmp_path):
    """`ARRAYS` in each format, as its own library writes it, with the format's name."""
    folder = tmp_path / "sources"
    folder.mkdir()
    safetensors.numpy.save_file(ARRAYS, folder / "x.safetensors")
    (folder / INDEX).write_text(json.dumps({"weight_map": dict.fromkeys(ARRAYS, "x.safetensors")}))
    np.savez(folder / "x.npz", **ARRAYS)
    np.savez_compressed(folder / "small.npz", **ARRAYS)
    tensors = {name: torch.from_numpy(x) for name, x in ARRAYS.items()}
    torch.save(tensors, folder / "x.pt")
    torch.save(tensors, folder / "old.pt", _use_new_zipfile_serialization=False)
    writer = gguf.GGUFWriter(folder / "x.gguf", "none")
    for name, x in ARRAYS.items():
        writer.add_tensor(name, x)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    formats = {".json": "shards", ".pt": "pytorch"}
    return {path: formats.get(path.suffix, path.suffix[1:]) for path in sorted(folder.iterdir())}


def test_every_format_is_inspected_and_converts_to_every_other(sources, tmp_path):
    for source, name in sources.items():
        info = frit.inspect(source)
        assert info.format == name
        assert sorted(info.tensors) == [
            ("a.weight", frit.float32, (2, 32), 256, "f32"),
            ("b", frit.int32, (3,), 12, "i32"),
        ]
    for source, target in itertools.product(sources, WRITTEN):
        frit.convert(source, tmp_path / target)
        assert as_lists(read_with_peer(tmp_path / target)) == as_lists(ARRAYS), (source, target)


def test_one_tensor_converts_from_and_to_npy(tmp_path):
    np.save(tmp_path / "x.npy", ARRAYS["a.weight"].T)
    frit.convert(tmp_path / "x.npy", tmp_path / "x.safetensors")
    assert as_lists(read_with_peer(tmp_path / "x.safetensors")) == {"arr_0": ARRAYS["a.weight"].T.tolist()}
    frit.convert(tmp_path / "x.safetensors", tmp_path / "y.npy", dtype="f16")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), ARRAYS["a.weight"].T.astype("f2"), strict=True)


def test_shards_fill_up_to_their_size(tmp_path):
    arrays = {
        name: np.full(size, size % 251, np.uint8)
        for name, size in zip("abcde", [60, 40, 1, 300, 5], strict=True)
    }
    tensors = {name: frit.asarray(x) for name, x in arrays.items()}
    frit.save(tmp_path / INDEX, tensors, metadata={"format": "pt"}, max_shard_bytes=100)
    shards = [f"model-0000{number}-of-00004.safetensors" for number in (1, 1, 2, 3, 4)]
    assert json.loads((tmp_path / INDEX).read_text()) == {
        "metadata": {"total_size": 406},
        "weight_map": dict(zip(arrays, shards, strict=True)),
    }
    assert (
        as_lists(read_with_peer(tmp_path / INDEX))
        == as_lists(frit.load(tmp_path / INDEX))
        == as_lists(arrays)
    )
    assert frit.inspect(tmp_path / INDEX).metadata == {"format": "pt"}
    for name, size in (INDEX, 0), ("x.safetensors", 100):
        with pytest.raises(ValueError, match="max_shard_bytes"):
            frit.save(tmp_path / name, tensors, max_shard_bytes=size)


def save_shards(folder, value, count):
    tensors = {f"t{index}": frit.asarray(np.full(2, value)) for index in range(count)}
    frit.save(folder / INDEX, tensors, max_shard_bytes=1)


def test_shards_replace_those_of_an_earlier_save_and_no_other_file(tmp_path):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "other.safetensors")
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": {"b": "other.safetensors"}}))
    for value, count in enumerate([3, 3, 2]):
        save_shards(tmp_path, value, count)
        shards = {f"model-0000{number + 1}-of-0000{count}.safetensors" for number in range(count)}
        assert {path.name for path in tmp_path.iterdir()} == shards | {INDEX, "other.safetensors"}
        assert list(as_lists(read_with_peer(tmp_path / INDEX)).values()) == [[value, value]] * count


def test_a_load_during_saves_never_mixes_their_shards(tmp_path):
    save_shards(tmp_path, 0, 8)
    with ThreadPoolExecutor(1) as pool:
        saves = [pool.submit(save_shards, tmp_path, value, 8) for value in range(1, 20)]
        while not saves[-1].done():
            values = list(as_lists(frit.load(tmp_path / INDEX)).values())
            assert values == values[:1] * 8
    for save in saves:
        save.result()


def test_convert_takes_the_size_of_shards(tmp_path):
    source = tmp_path / "x.npz"
    np.savez(source, **ARRAYS)
    assert run_program("convert", source, tmp_path / INDEX, "--max-shard-bytes", "256").returncode == 0
    assert len(list(tmp_path.glob("model-*-of-00002.safetensors"))) == 2
    assert as_lists(read_with_peer(tmp_path / INDEX)) == as_lists(ARRAYS)
    with pytest.raises(ValueError, match="convert: with max_shard_bytes"):
        frit.convert(source, tmp_path / "x.gguf", max_shard_bytes=256)
    with pytest.raises(ValueError, match=r"there is no file .*absent\.pt"):
        frit.convert(tmp_path / "absent.pt", tmp_path / INDEX)


def test_every_type_of_gguf_is_listed(tmp_path):
    # The `gguf` package and ggml disagree on the size of Q8_1, which models do not hold.
    sizes = {
        kind: size for kind, size in gguf.GGML_QUANT_SIZES.items() if size[0] > 1 and kind.name != "Q8_1"
    }
    writer = gguf.GGUFWriter(tmp_path / "x.gguf", "none")
    for kind, (_, size) in sizes.items():
        writer.add_tensor(kind.name, np.zeros((3, 2 * size), np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    tensors = {x.name: x for x in frit.inspect(tmp_path / "x.gguf").tensors}
    assert [(x.dtype_name.upper(), x.shape, x.bytes) for x in tensors.values()] == [
        (kind.name, (3, 2 * length), 6 * size) for kind, (length, size) in sizes.items()
    ]
    assert (tensors["IQ4_NL"].dtype, tensors["Q4_0"].dtype) == (None, frit.q4_0)
    assert "IQ4_NL   IQ4_NL   [3, 64]" in run_program("inspect", tmp_path / "x.gguf").stdout
    with pytest.raises(OSError, match="Q2_K, which frit does not support"):
        frit.load(tmp_path / "x.gguf")


def test_a_safetensors_dtype_that_frit_lacks_is_listed(tmp_path):
    scales = torch.zeros(2, 3, dtype=torch.uint8).view(torch.float8_e8m0fnu)
    safetensors.torch.save_file({"x": scales}, tmp_path / "x")
    assert frit.inspect(tmp_path / "x").tensors == [("x", None, (2, 3), 6, "F8_E8M0")]


def test_a_defaultdict_is_a_plain_container(tmp_path):
    tree = {"a": defaultdict(list, x=[torch.ones(1)]), "b": defaultdict(int, steps=3)}
    torch.save(tree, tmp_path / "x.pt")
    assert as_lists(frit.load(tmp_path / "x.pt")) == {"a.x.0": [1]}
    assert frit.inspect(tmp_path / "x.pt").metadata == {"b.steps": "3"}


@pytest.mark.parametrize("page", ["<!-- blocked -->\n<html>", "<HEAD><TITLE>403</TITLE>"])
def test_a_page_without_a_doctype_is_called_a_page(tmp_path, page):
    (tmp_path / "x.bin").write_text(page)
    with pytest.raises(OSError, match="HTML"):
        frit.load(tmp_path / "x.bin")


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"weight_map": {"b": "../x.safetensors"}}, "not a path inside"),
        ({"weight_map": {"c": "x.safetensors"}}, "c is not in x.safetensors"),
        ({"weight_map": {"b": "absent"}}, "cannot open .*absent"),
        ({"weight_map": {"b": INDEX}}, "not a safetensors file"),
        ({"model_type": "gpt2"}, "no weight_map"),
    ],
)
def test_a_wrong_index_is_an_error(tmp_path, index, message):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "x.safetensors")
    (tmp_path / INDEX).write_text(json.dumps(index))
    with pytest.raises((OSError, ValueError), match=message):
        frit.load(tmp_path / INDEX)


def test_a_header_whose_size_looks_like_a_brace_is_no_index(tmp_path):
    (tmp_path / "x").write_bytes(ord("{").to_bytes(8, "little") + b"{}".ljust(ord("{")))
    assert frit.inspect(tmp_path / "x") == ("safetensors", [], {})


@pytest.mark.parametrize("name", [*WRITTEN, "x.npy"])
def test_a_full_disk_leaves_the_old_files_whole(tmp_path, name):
    def save(value, size):
        tree = {"a": frit.asarray(np.full(2, value)), "b": frit.asarray(np.full(size, value))}
        options = {"max_shard_bytes": 1} if name == INDEX else {}
        frit.save(tmp_path / name, tree["b"] if name == "x.npy" else tree, **options)

    save(1, 2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot write .*/(x|model)[^/]*: File too large"):
            save(2, 2**18)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_cut_file_is_called_truncated_and_a_changed_byte_does_no_harm(sources, tmp_path, pytestconfig):
    step = 1 if pytestconfig.getoption("--conformance-full") else 11
    np.save(tmp_path / "x.npy", ARRAYS["b"])
    path = tmp_path / "damaged"
    for source in [tmp_path / "x.npy", *(source for source in sources if source.suffix in (".npz", ".pt"))]:
        content = source.read_bytes()
        for place in range(24, len(content), step):
            path.write_bytes(content[:place])
            with pytest.raises(OSError, match="truncated"):
                frit.load(path)
            for byte in 0, 0xFF, content[place] ^ 1:
                path.write_bytes(content[:place] + bytes([byte]) + content[place + 1 :])
                with contextlib.suppress(OSError, ValueError, TypeError):
                    frit.load(path)
                path.unlink()


def test_the_command_lists_tensors_and_metadata(tmp_path):
    tensors = {
        "matrix": frit.quantize(frit.asarray(ARRAYS["a.weight"]), "q8_0"),
        "b": frit.asarray(ARRAYS["b"]),
    }
    frit.gguf.save(tmp_path / "x.gguf", tensors, {"note": "a\nb", "rate": 0.1, "tokens": list("abcdefghi")})
    assert run_program("inspect", tmp_path / "x.gguf").stdout.splitlines() == [
        "gguf: 2 tensors, 67 elements, 80 bytes",
        "note = a b",
        "rate = 0.1",
        "tokens = [a, b, c, d, e, f, g, h, ...] (9 items)",
        "",
        "matrix  q8_0  [2, 32]",
        "b       i32   [3]",
    ]
    printed = json.loads(run_program("inspect", tmp_path / "x.gguf", "--json").stdout)
    assert (printed["format"], printed["metadata"]["note"]) == ("gguf", "a\nb")
    assert printed["tensors"][0] == {"name": "matrix", "dtype": "q8_0", "shape": [2, 32], "bytes": 68}

    (tmp_path / "x.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    result = run_program("inspect", tmp_path / "x.bin")
    assert (result.returncode, result.stdout) == (1, "")
    assert "Git LFS pointer" in result.stderr
