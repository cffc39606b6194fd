"""Matrix products and attention."""

from bench.workload import Workload


class Matmul(Workload):
    name = "matmul"

    def inputs(self):
        size = self.size(1024)
        return [self.normal(size, size), self.normal(size, size)]

    def frit(self, _, a, b):
        return a @ b

    torch = jax = onnx = frit


class MatmulBfloat16(Matmul):
    name = "matmul, bf16"
    dtype = "bfloat16"
    tolerance = 2**-7
    peers = ("torch", "torch.compile", "jax")  # ONNX Runtime has no bf16 product on the CPU.


class OneRowLinear(Workload):
    name = "linear, one row"

    def inputs(self):
        return [self.normal(1, self.size(4096))]

    def weights(self):
        return [self.normal(self.size(8192), self.size(4096)), self.normal(self.size(8192))]

    def frit(self, frit, x, weight, bias):
        return frit.nn.linear(x, weight, bias)

    def torch(self, torch, x, weight, bias):
        return torch.nn.functional.linear(x, weight, bias)

    def jax(self, jax, x, weight, bias):
        return (weight @ x[0] + bias)[None]  # For `x @ weight.T`, XLA would copy the weight at each call.

    def onnx(self, graph, x, weight, bias):
        return graph.Gemm(x, weight, bias, transB=1)


class CausalAttention(Workload):
    name = "causal attention"
    goal = 1.5

    def inputs(self):
        return [self.normal(1, 12, self.size(512), 64) for _ in "qkv"]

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
