"""Pending results that between them take a kernel of each kind, for the tests that compile GPU source."""

import numpy as np

import frit


def stored(*shape, dtype="float32"):
    return frit.contiguous(frit.asarray(np.ones(shape, np.float32), dtype=dtype))


def loop_nests(widest_float="float64"):
    """One fusion for each loop nest."""
    x, rows = stored(4096, 768), stored(4096, dtype="int64")
    return [
        frit.nn.gelu(stored(4096, 768, dtype="bfloat16") + stored(768, dtype="bfloat16")),
        frit.astype(frit.sin(stored(1001, dtype=widest_float)), "float16"),
        frit.nn.softmax(x),
        frit.var(stored(4096, 768), axis=0),
        frit.any(stored(1 << 20, dtype="int8") // 3 > 0),
        frit.cumulative_sum(x, axis=1),
        frit.sort(stored(5000)),
        frit.index_add(stored(50, 768), rows + 1, x),
        stored(300, 500).T + stored(500, 300),
    ]
