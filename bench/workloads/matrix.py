"""Matrix products and attention."""

from typing import ClassVar

from bench.workload import Workload


class Matmul(Workload):
    name = "matmul"
    usual = (1024, 1024, 1024)  # Rows, depth and columns.
    shapes: ClassVar = {
        "tall": [(16384, 1024, 64), (65536, 64, 64), (16384, 512, 10)],
        "flat": [(64, 1024, 16384), (16, 4096, 4096), (128, 32768, 128)],
        "small": [(256, 256, 256), (100, 333, 77)],
        "large": [(2208, 2208, 2208)],
    }

    def inputs(self):
        rows, depth, columns = self.dimensions
        return [self.normal(rows, depth), self.normal(depth, columns)]

    def frit(self, _, a, b):
        return a @ b

    torch = jax = onnx = tinygrad = frit


class MatmulBfloat16(Matmul):
    name = "matmul, bf16"
    dtype = "bfloat16"
    tolerance = 2**-7
    peers = ("torch", "torch.compile", "jax")  # ONNX Runtime has no bf16 product on the CPU.


class OneRowLinear(Workload):
    name = "linear, one row"
    usual = (8192, 4096)  # Outputs and inputs.
    shapes: ClassVar = {"small": [(768, 768)], "large": [(25920, 12960)]}

    def inputs(self):
        return [self.normal(1, self.dimensions[1])]

    def weights(self):
        return [self.normal(*self.dimensions), self.normal(self.dimensions[0])]

    def frit(self, frit, x, weight, bias):
        return frit.nn.linear(x, weight, bias)

    def torch(self, torch, x, weight, bias):
        return torch.nn.functional.linear(x, weight, bias)

    def jax(self, jax, x, weight, bias):
        return (weight @ x[0] + bias)[None]  # For `x @ weight.T`, XLA would copy the weight at each call.

    def onnx(self, graph, x, weight, bias):
        return graph.Gemm(x, weight, bias, transB=1)

    def tinygrad(self, _, x, weight, bias):
        return x @ weight.T + bias


class CausalAttention(Workload):
    name = "causal attention"
    goal = 1.5
    usual = (12, 512, 64)  # Heads, length and width.
    shapes: ClassVar = {
        "tall": [(1, 2048, 64), (768, 32, 64)],
        "flat": [(4, 256, 512), (48, 512, 16)],
        "small": [(4, 64, 32)],
        "large": [(12, 1620, 64)],
    }

    def inputs(self):
        return [self.normal(1, *self.dimensions) for _ in "qkv"]

    def frit(self, frit, q, k, v):
        return frit.nn.attention(q, k, v, causal=True)

    def torch(self, torch, q, k, v):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    def jax(self, jax, q, k, v):
        q, k, v = (part.swapaxes(1, 2) for part in (q, k, v))
        return jax.nn.dot_product_attention(q, k, v, is_causal=True).swapaxes(1, 2)

    def onnx(self, graph, q, k, v):
        return graph.Attention(q, k, v, is_causal=1)


WORKLOADS: list[type[Workload]] = [Matmul, MatmulBfloat16, OneRowLinear, CausalAttention]
