"""Whole programs, where what happens between kernels counts too."""

from typing import ClassVar

from bench.workload import Workload
from bench.workloads.fused import jax_layer_norm

WIDTH, HEADS, LAYERS = 384, 6, 6


def encode(x, layers, *, linear, norm, attend, gelu):
    """A pre-norm transformer encoder. `attend` takes and gives [batch, length, width]."""
    for layer in layers:
        normed = norm(x, *layer["norm1"])
        q, k, v = (linear(normed, *layer[name]) for name in "qkv")
        x = x + linear(attend(q, k, v), *layer["out"])
        x = x + linear(gelu(linear(norm(x, *layer["norm2"]), *layer["up"])), *layer["down"])
    return x


class Encoder(Workload):
    name = "encoder, forward"
    goal = 1.05

    def inputs(self):
        return [self.normal(self.size(8), self.size(128), WIDTH)]

    def weights(self):
        def linear(inputs, outputs):
            return [self.normal(outputs, inputs, scale=inputs**-0.5), self.normal(outputs, scale=0.1)]

        def layer():
            norms = {
                name: [1 + self.normal(WIDTH, scale=0.1), self.normal(WIDTH)] for name in ("norm1", "norm2")
            }
            square = {name: linear(WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
            return {**norms, **square, "up": linear(WIDTH, 4 * WIDTH), "down": linear(4 * WIDTH, WIDTH)}

        return [[layer() for _ in range(LAYERS)]]

    def frit(self, frit, x, layers):
        def attend(*parts):
            heads = (frit.reshape(part, (*x.shape[:2], HEADS, -1)) for part in parts)
            result = frit.nn.attention(*(frit.permute_dims(part, (0, 2, 1, 3)) for part in heads))
            return frit.reshape(frit.permute_dims(result, (0, 2, 1, 3)), x.shape)

        nn = frit.nn
        return encode(x, layers, linear=nn.linear, norm=nn.layer_norm, attend=attend, gelu=nn.gelu)

    def torch(self, torch, x, layers):
        nn = torch.nn.functional

        def attend(*parts):
            heads = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
            return nn.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)

        def norm(x, weight, bias):
            return nn.layer_norm(x, (WIDTH,), weight, bias)

        return encode(x, layers, linear=nn.linear, norm=norm, attend=attend, gelu=nn.gelu)

    def jax(self, jax, x, layers):
        def attend(*parts):
            heads = (part.reshape(*x.shape[:2], HEADS, -1) for part in parts)
            return jax.nn.dot_product_attention(*heads).reshape(x.shape)

        return encode(
            x,
            layers,
            linear=lambda x, weight, bias: x @ weight.T + bias,
            norm=lambda *arrays: jax_layer_norm(jax, *arrays),
            attend=attend,
            gelu=lambda x: jax.nn.gelu(x, approximate=False),
        )

    def onnx(self, graph, x, layers):
        return encode(
            x,
            layers,
            linear=lambda x, weight, bias: x @ graph.Transpose(weight) + bias,
            norm=graph.LayerNormalization,
            attend=lambda *parts: graph.MultiHeadAttention(*parts, num_heads=HEADS, domain="com.microsoft"),
            gelu=graph.Gelu,
        )


def forty_operations(tanh, x, y):
    for _ in range(10):
        x = tanh(x * 0.9 + y) - x
    return x


class SmallOperations(Workload):
    name = "40 small operations"
    goal = 1.5
    compiled = True
    usual = (64,)
    shapes: ClassVar = {"tall": [(67, 3)], "flat": [(3, 67)]}

    def inputs(self):
        return [self.normal(*self.dimensions), self.normal(*self.dimensions)]

    def frit(self, frit, x, y):
        return forty_operations(frit.tanh, x, y)

    torch = frit

    def jax(self, jax, x, y):
        return forty_operations(jax.numpy.tanh, x, y)

    def onnx(self, graph, x, y):
        return forty_operations(graph.Tanh, x, y)


WORKLOADS: list[type[Workload]] = [Encoder, SmallOperations]
