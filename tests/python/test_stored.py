"""Files that a release wrote, which later ones must open. A new version adds a file; none is rewritten."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit

STORED = Path(__file__).parent / "stored"
WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
# Whole numbers up to 127 that reach it in each block, which 8 bits hold exactly.
BLOCKS = np.arange(127, 63, -1, dtype=np.float32).reshape(1, 64) * [[1], [-1]]
BLOCKS[:, 32] = 127


def test_a_checkpoint_of_version_1_resumes():
    """It was written after one step of SGD with momentum, from WEIGHT, with a gradient of ones."""
    model, optimizer = {"weight": frit.zeros((2, 3))}, frit.optim.SGD(lr=1, momentum=0.5)
    loader = frit.data.Loader(frit.arange(6), 2)
    frit.load_checkpoint(STORED / "checkpoint-1.safetensors", model, optimizer, loader)
    assert_array_equal(model["weight"], WEIGHT - 0.25)
    assert (optimizer.steps(), optimizer.lr(), loader.next().tolist()) == (1, 0.25, [2, 3])
    assert frit.random.generator_state()[0] == 7
    optimizer.step(model, {"weight": frit.ones((2, 3))})
    assert_array_equal(model["weight"], WEIGHT - 0.25 - 0.25 * 1.5)


@pytest.mark.parametrize("scheme", ["q8_0", "q8_channel", "q8_block32"])
def test_quantized_tensors_of_version_1_load(scheme):
    blocks = frit.load(STORED / "quantized-1.safetensors")[scheme]
    assert blocks.dtype == frit.dtype(scheme)
    assert_array_equal(frit.dequantize(blocks), BLOCKS)


def test_a_pickle_of_version_1_loads():
    saved = pickle.loads((STORED / "tensors-1.pickle").read_bytes())
    assert saved["half"].dtype == frit.bfloat16
    assert saved["half"].tolist() == WEIGHT.tolist()
    assert_array_equal(frit.dequantize(saved["blocks"]), BLOCKS)
    assert_allclose(saved["layer"](frit.ones(3)), WEIGHT.sum(1))
