"""Programs that pass a GPU's limits on bindings, on the grid and on the reach of one binding."""

import numpy as np
import pytest

import frit
from model_support import generate_json

GENERATING = [device for device in frit.devices() if str(device) != "reference"]
pytestmark = [pytest.mark.unsampled, pytest.mark.parametrize("device", GENERATING, ids=str, indirect=True)]

# The least that Vulkan and WebGPU promise of one binding is 128 MiB, which is this many rows of 1024 f32.
BINDING_ROWS = 32768


def test_5000_separate_tensors_are_summed(device):
    tensors = [frit.asarray(np.array([value, 1], np.float32)) for value in range(5000)]
    assert sum(tensors[1:], tensors[0]).tolist() == [4999 * 5000 // 2, 5000]


def test_a_batch_of_70000_is_multiplied_and_reduced(device):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (70_000, 3, 3)).astype(np.float32) for _ in range(2))
    np.testing.assert_array_equal(np.asarray(frit.asarray(a) @ frit.asarray(b)), a @ b)
    rows = random.integers(-4, 5, (70_000, 130)).astype(np.float32)
    np.testing.assert_array_equal(np.asarray(frit.sum(frit.asarray(rows), axis=1)), rows.sum(axis=1))


def test_a_buffer_beyond_one_binding_is_written_read_and_updated(device):
    count = BINDING_ROWS + 40
    rows, columns = np.arange(count, dtype=np.float32), np.arange(1024, dtype=np.float32) % 7
    table = frit.asarray(rows)[:, None] + frit.asarray(columns)
    frit.eval(table)
    expected = rows[:, None] + columns
    np.testing.assert_array_equal(np.asarray(table), expected)

    picks = [count - 1, 0, BINDING_ROWS, BINDING_ROWS - 1]
    np.testing.assert_array_equal(np.asarray(frit.take(table, frit.asarray(picks), axis=0)), expected[picks])
    seam = slice(BINDING_ROWS * 1024 - 5, BINDING_ROWS * 1024 + 6)
    assert (frit.reshape(table, (-1,))[seam] * 2).tolist() == (expected.ravel()[seam] * 2).tolist()
    assert (table[::-8192, 3] * 2).tolist() == (expected[::-8192, 3] * 2).tolist()

    around = slice(BINDING_ROWS - 2, BINDING_ROWS + 2)
    table[BINDING_ROWS - 1 : BINDING_ROWS + 1] = -1
    frit.eval(table)
    expected[BINDING_ROWS - 1 : BINDING_ROWS + 1] = -1
    np.testing.assert_array_equal(np.asarray(table[around]), expected[around])


@pytest.fixture(scope="module")
def generate():
    """GPT-2's embedding table is larger than one binding too."""
    arguments = "distilbert/distilgpt2", "-p", "Once", "-n", "3"
    tokens = {}

    def on(device):
        if device not in tokens:
            tokens[device] = generate_json(*arguments, "--device", device)["tokens"]
        return tokens[device]

    return on


def test_greedy_tokens_are_the_cpus(device, generate):
    if str(device) == "cpu":
        pytest.skip("test_generate.py holds the CPU to transformers")
    assert generate(str(device)) == generate("cpu")
