"""`load` and `save`, against the `safetensors` package."""

import pytest
import safetensors
import safetensors.torch
import torch

import frit

NAMES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float8_e4m3fn float8_e5m2 float16 bfloat16"
DTYPES = [*NAMES.split(), "float32", "float64", "complex64"]


def test_every_dtype_and_shape_goes_both_ways_bit_for_bit(tmp_path):
    generator = torch.Generator().manual_seed(0)
    written = {}
    for name in DTYPES:
        dtype = getattr(torch, name)
        bits = torch.randint(2 if name == "bool" else 256, (15 * dtype.itemsize,), generator=generator)
        values = bits.to(torch.uint8).view(dtype)
        written |= {
            f"{name} matrix": values.reshape(3, 5),
            f"{name} scalar": values[0].clone(),
            f'{name} "é" empty': torch.empty(2, 0, dtype=dtype),
        }
    safetensors.torch.save_file(written, tmp_path / "données.safetensors")

    loaded = frit.load(tmp_path / "données.safetensors")
    assert {name: (x.dtype, x.shape) for name, x in loaded.items()} == {
        name: (frit.dtype(name.split()[0]), tuple(x.shape)) for name, x in written.items()
    }
    frit.save(tmp_path / "ours.safetensors", loaded)
    read = safetensors.torch.load_file(tmp_path / "ours.safetensors")
    assert read.keys() == written.keys()
    for name, x in written.items():
        assert (read[name].dtype, read[name].shape) == (x.dtype, x.shape)
        assert read[name].flatten().view(torch.uint8).tolist() == x.flatten().view(torch.uint8).tolist(), name


@pytest.mark.parametrize("name", DTYPES)
def test_loaded_values_are_those_written(tmp_path, name, device):
    x = torch.tensor([0, 1, 3, 96]).to(getattr(torch, name))
    safetensors.torch.save_file({"x": x}, tmp_path / "x.safetensors")
    assert frit.load(tmp_path / "x.safetensors")["x"].tolist() == x.tolist()


def test_a_tree_is_saved_under_dotted_names_with_its_metadata(tmp_path):
    x = frit.asarray([[1.0, 2.0], [3.0, 4.0]])
    tree = {"layers": [{"weight": x.T, "bias": None}, (x + 1,)], "flex": frit.astype(x, frit.flex32)}
    frit.save(tmp_path / "x.safetensors", tree, metadata={"note": 'a "quote"\n'})

    with safetensors.safe_open(tmp_path / "x.safetensors", "pt") as file:
        assert file.metadata() == {"note": 'a "quote"\n'}
        assert {name: file.get_tensor(name).tolist() for name in file.keys()} == {  # noqa: SIM118
            "layers.0.weight": [[1, 3], [2, 4]],
            "layers.1.0": [[2, 3], [4, 5]],
            "flex": [[1, 2], [3, 4]],
        }


def test_a_file_with_no_tensors_loads(tmp_path):
    frit.save(tmp_path / "x.safetensors", {})
    assert (
        frit.load(tmp_path / "x.safetensors") == safetensors.torch.load_file(tmp_path / "x.safetensors") == {}
    )


def test_what_would_be_lost_is_an_error(tmp_path):
    x = frit.zeros(1)
    with pytest.raises(TypeError, match="step"):
        frit.save(tmp_path / "x.safetensors", {"x": x, "step": 3})
    with pytest.raises(ValueError, match=r"two tensors have the name a\.b"):
        frit.save(tmp_path / "x.safetensors", {"a.b": x, "a": {"b": x}})
    assert list(tmp_path.iterdir()) == []


def test_a_missing_file_raises_the_built_in_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        frit.load(tmp_path / "absent")
