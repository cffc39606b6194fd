"""Prints, as JSON, the current GPU's source for several kinds of matmul and attention."""

import json

import numpy as np

import frit


def stored(dtype, batch, *shape):
    """Every batch is the same memory, which keeps large shapes cheap."""
    matrix = frit.asarray(np.zeros(shape, np.int8), dtype=dtype, device="reference").to("cuda")
    frit.eval(matrix)
    return frit.broadcast_to(matrix, (*batch, *shape))


def matmul(dtype, batch, size, transposed=False):
    a = stored(dtype, (batch,), size, size)
    return (
        frit.matmul(a.mT, a.mT) if transposed else frit.matmul(a, a, dtype="i32" if dtype == "i8" else None)
    )


def attention(dtype, heads, width):
    x = stored(dtype, (1, heads), 512, width)
    return frit.nn.attention(x, x, x, causal=True)


results = {
    "cores: bf16 matmul": matmul("bf16", 256, 1024),
    "cores: small f16 matmul": matmul("f16", 1, 512, transposed=True),
    "cores: i8 matmul": matmul("i8", 132, 128),
    "cores: flex32 matmul": matmul("flex32", 1, 1024),
    "cores: f16 attention": attention("f16", 64, 64),
    "cores: bf16 attention": attention("bf16", 64, 128),
    "cores: wide attention": attention("bf16", 64, 256),
    "threads: f32 matmul": matmul("f32", 256, 1024),
    "threads: f32 attention": attention("f32", 64, 64),
}
print(json.dumps({name: frit.explain(result, target="cuda") for name, result in results.items()}))
