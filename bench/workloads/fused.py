"""Chains of operations that are bound by memory unless they are fused."""

from typing import ClassVar

from bench.workload import Workload


class OnRows(Workload):
    usual = (4096, 1024)
    shapes: ClassVar = {
        "tall": [(262144, 16), (1000003, 3)],
        "flat": [(4, 1048576), (16, 262147)],
        "small": [(256, 256), (1000, 777)],
    }

    def inputs(self):
        return [self.normal(*self.dimensions)]


class BiasGelu(OnRows):
    name = "bias + gelu"
    goal = 1.5

    def weights(self):
        return [self.normal(self.dimensions[1])]

    def frit(self, frit, x, bias):
        return frit.nn.gelu(x + bias)

    def torch(self, torch, x, bias):
        return torch.nn.functional.gelu(x + bias)

    def jax(self, jax, x, bias):
        return jax.nn.gelu(x + bias, approximate=False)

    def onnx(self, graph, x, bias):
        return graph.BiasGelu(x, bias, domain="com.microsoft")

    def tinygrad(self, _, x, bias):
        return (x + bias).gelu(approximate="none")


class Softmax(OnRows):
    name = "softmax"

    def frit(self, frit, x):
        return frit.nn.softmax(x)

    def torch(self, torch, x):
        return torch.softmax(x, -1)

    def jax(self, jax, x):
        return jax.nn.softmax(x)

    def onnx(self, graph, x):
        return graph.Softmax(x)

    def tinygrad(self, _, x):
        return x.softmax()


def jax_layer_norm(jax, x, weight, bias):
    return jax.nn.standardize(x, epsilon=1e-5) * weight + bias


class ResidualLayerNorm(OnRows):
    name = "residual + layer norm"
    goal = 1.3

    def inputs(self):
        return super().inputs() + super().inputs()

    def weights(self):
        return [self.normal(self.dimensions[1]), self.normal(self.dimensions[1])]

    def frit(self, frit, x, residual, weight, bias):
        return frit.nn.layer_norm(x + residual, weight, bias)

    def torch(self, torch, x, residual, weight, bias):
        return torch.nn.functional.layer_norm(x + residual, weight.shape, weight, bias)

    def jax(self, jax, x, residual, weight, bias):
        return jax_layer_norm(jax, x + residual, weight, bias)

    def onnx(self, graph, x, residual, weight, bias):
        return graph.LayerNormalization(x + residual, weight, bias)

    def tinygrad(self, _, x, residual, weight, bias):
        return (x + residual).layernorm() * weight + bias


def adam_step(sqrt, parameter, mean, variance, gradient):
    mean = mean * 0.9 + gradient * 0.1
    variance = variance * 0.999 + gradient * gradient * 0.001
    return parameter - mean * 1e-3 / (sqrt(variance) + 1e-8), mean, variance


class Adam(Workload):
    name = "Adam step"
    state = 3
    usual = (4 << 20,)
    shapes: ClassVar = {"tall": [(1000003, 3)], "flat": [(16, 262147)], "small": [(256, 256), (1000, 777)]}

    def inputs(self):
        parameter, mean, root, gradient = (self.normal(*self.dimensions) for _ in range(4))
        return [parameter, mean, root * root, gradient]

    def frit(self, frit, *arrays):
        return adam_step(frit.sqrt, *arrays)

    torch = frit

    def jax(self, jax, *arrays):
        return adam_step(jax.numpy.sqrt, *arrays)

    def onnx(self, graph, *arrays):
        return adam_step(graph.Sqrt, *arrays)

    def tinygrad(self, tinygrad, *arrays):
        return adam_step(tinygrad.Tensor.sqrt, *arrays)


class ColumnVariance(OnRows):
    name = "column variance"

    def frit(self, frit, x):
        return frit.var(x, axis=0)

    def torch(self, torch, x):
        return torch.var(x, 0, correction=0)

    def jax(self, jax, x):
        return x.var(0)

    def onnx(self, graph, x):
        centred = x - graph.ReduceMean(x, [0])
        return graph.ReduceMean(centred * centred, [0], keepdims=0)

    def tinygrad(self, _, x):
        return x.var(0, correction=0)


WORKLOADS: list[type[Workload]] = [BiasGelu, Softmax, ResidualLayerNorm, Adam, ColumnVariance]
