"""Prints, as JSON, the current GPU's source for several kinds of matmul, attention and convolution."""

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


def attention_gradient(dtype, width):
    x = stored(dtype, (1, 64), 512, width)
    return frit.vjp(lambda *qkv: frit.nn.attention(*qkv, causal=True), x, x, x)[1](x)


def convolution(dtype, channels, filters, stride=1):
    """The result and both gradients."""
    x, weight = stored(dtype, (64,), channels, 28, 28), stored(dtype, (), filters, channels, 3, 3)
    y, pull = frit.vjp(lambda x, w: frit.nn.conv2d(x, w, stride=stride, padding=1), x, weight)
    return [y, *pull(stored(dtype, (64,), *y.shape[1:]))]


results = {
    "cores: bf16 matmul": matmul("bf16", 256, 1024),
    "cores: small f16 matmul": matmul("f16", 1, 512, transposed=True),
    "cores: i8 matmul": matmul("i8", 132, 128),
    "cores: flex32 matmul": matmul("flex32", 1, 1024),
    "cores: f16 attention": attention("f16", 64, 64),
    "cores: bf16 attention": attention("bf16", 64, 128),
    "cores: wide attention": attention("bf16", 64, 256),
    "cores: f16 attention's gradient": attention_gradient("f16", 64),
    "cores: bf16 attention's gradient": attention_gradient("bf16", 128),
    "cores: wide attention's gradient": attention_gradient("bf16", 256),
    "cores: bf16 convolution": convolution("bf16", 128, 256),
    "cores: flex32 convolution": convolution("flex32", 64, 128, stride=2)[1],
    "threads: f32 convolution": convolution("f32", 64, 128),
    "threads: f32 matmul": matmul("f32", 256, 1024),
    "threads: f32 attention": attention("f32", 64, 64),
}
print(json.dumps({name: frit.explain(result, target="cuda") for name, result in results.items()}))
