"""Whole programs, where what happens between kernels counts too."""

from typing import ClassVar

from bench.libraries import map_tree
from bench.workload import Workload
from bench.workloads.fused import jax_layer_norm

WIDTH, HEADS = 384, 6


def encode(x, layers, *, linear, norm, attend, gelu):
    """A pre-norm transformer encoder. `attend` takes and gives [batch, length, width]."""
    for layer in layers:
        normed = norm(x, *layer["norm1"])
        q, k, v = (linear(normed, *layer[name]) for name in "qkv")
        x = x + linear(attend(q, k, v), *layer["out"])
        x = x + linear(gelu(linear(norm(x, *layer["norm2"]), *layer["up"])), *layer["down"])
    return x


def frit_stack(frit, x, layers, *, causal=False):
    def attend(*parts):
        heads = (frit.reshape(part, (*x.shape[:2], HEADS, -1)) for part in parts)
        result = frit.nn.attention(*(frit.permute_dims(part, (0, 2, 1, 3)) for part in heads), causal=causal)
        return frit.reshape(frit.permute_dims(result, (0, 2, 1, 3)), x.shape)

    nn = frit.nn
    return encode(x, layers, linear=nn.linear, norm=nn.layer_norm, attend=attend, gelu=nn.gelu)


def torch_stack(torch, x, layers, *, causal=False):
    nn = torch.nn.functional

    def attend(*parts):
        heads = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        return nn.scaled_dot_product_attention(*heads, is_causal=causal).transpose(1, 2).flatten(2)

    def norm(x, weight, bias):
        return nn.layer_norm(x, (WIDTH,), weight, bias)

    return encode(x, layers, linear=nn.linear, norm=norm, attend=attend, gelu=nn.gelu)


def jax_stack(jax, x, layers, *, causal=False):
    def attend(*parts):
        heads = (part.reshape(*x.shape[:2], HEADS, -1) for part in parts)
        return jax.nn.dot_product_attention(*heads, is_causal=causal).reshape(x.shape)

    return encode(
        x,
        layers,
        linear=lambda x, weight, bias=0: x @ weight.T + bias,
        norm=lambda *arrays: jax_layer_norm(jax, *arrays),
        attend=attend,
        gelu=lambda x: jax.nn.gelu(x, approximate=False),
    )


class Transformer(Workload):
    def layers(self, count):
        def linear(inputs, outputs):
            return [self.normal(outputs, inputs, scale=inputs**-0.5), self.normal(outputs, scale=0.1)]

        def layer():
            norms = {
                name: [1 + self.normal(WIDTH, scale=0.1), self.normal(WIDTH)] for name in ("norm1", "norm2")
            }
            square = {name: linear(WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
            return {**norms, **square, "up": linear(WIDTH, 4 * WIDTH), "down": linear(4 * WIDTH, WIDTH)}

        return [layer() for _ in range(count)]


class Encoder(Transformer):
    name = "encoder, forward"
    goal = 1.05
    usual = (8, 128)  # Sequences, and their length.
    shapes: ClassVar = {"flat": [(1, 1024)], "small": [(1, 16), (1, 77)]}

    def inputs(self):
        return [self.normal(*self.dimensions, WIDTH)]

    def weights(self):
        return [self.layers(6)]

    frit = staticmethod(frit_stack)
    torch = staticmethod(torch_stack)
    jax = staticmethod(jax_stack)

    def onnx(self, graph, x, layers):
        return encode(
            x,
            layers,
            linear=lambda x, weight, bias: x @ graph.Transpose(weight) + bias,
            norm=graph.LayerNormalization,
            attend=lambda *parts: graph.MultiHeadAttention(*parts, num_heads=HEADS, domain="com.microsoft"),
            gelu=graph.Gelu,
        )


def leaves(tree) -> list:
    if isinstance(tree, dict):
        return leaves([tree[key] for key in sorted(tree)])
    return [leaf for item in tree for leaf in leaves(item)] if isinstance(tree, list) else [tree]


class Decoder(Transformer):
    """A language model's loss and gradients, with one table for its words in and out."""

    name = "decoder, gradients"
    goal = 1.1
    peers = ("torch", "torch.compile", "jax")
    usual = (4, 128)
    shapes: ClassVar = {"flat": [(1, 1024)], "small": [(1, 32)]}
    words = 4096

    def inputs(self):
        batch, length = self.dimensions
        layers = self.layers(4)
        for layer in layers:
            layer["k"].pop()  # A bias on the keys has a gradient of zero, which would compare as noise.
        model = {
            "words": self.normal(self.words, WIDTH, scale=0.05),
            "places": self.normal(length, WIDTH, scale=0.05),
            "layers": layers,
            "norm": [1 + self.normal(WIDTH, scale=0.1), self.normal(WIDTH, scale=0.1)],
        }
        tokens = self.random.integers(self.words, size=(batch, length))
        return [model, tokens, self.random.integers(self.words, size=batch * length)]

    def frit_loss(self, frit, model, tokens, labels):
        x = frit_stack(frit, model["words"][tokens] + model["places"], model["layers"], causal=True)
        logits = frit.nn.linear(frit.nn.layer_norm(x, *model["norm"]), model["words"])
        return frit.nn.cross_entropy(frit.reshape(logits, (-1, self.words)), labels)

    def frit(self, frit, model, tokens, labels):
        loss, gradients = frit.value_and_grad(lambda model: self.frit_loss(frit, model, tokens, labels))(
            model
        )
        return (loss, *leaves(gradients))

    def torch_loss(self, torch, model, tokens, labels):
        nn = torch.nn.functional
        x = nn.embedding(tokens, model["words"]) + model["places"]
        x = torch_stack(torch, x, model["layers"], causal=True)
        logits = nn.linear(nn.layer_norm(x, (WIDTH,), *model["norm"]), model["words"])
        return nn.cross_entropy(logits.flatten(0, 1), labels)

    def torch(self, torch, model, tokens, labels):
        def loss_of(model):
            return self.torch_loss(torch, model, tokens, labels)

        if torch.compiler.is_compiling():
            gradients, loss = torch.func.grad_and_value(loss_of)(model)
            return (loss, *leaves(gradients))
        with torch.enable_grad():
            model = map_tree(lambda leaf: leaf.detach().requires_grad_(), model)
            loss = loss_of(model)
            return (loss.detach(), *torch.autograd.grad(loss, leaves(model)))

    def jax(self, jax, model, tokens, labels):
        def loss_of(model):
            x = jax_stack(jax, model["words"][tokens] + model["places"], model["layers"], causal=True)
            logits = jax_layer_norm(jax, x, *model["norm"]).reshape(-1, WIDTH) @ model["words"].T
            return -jax.numpy.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

        loss, gradients = jax.value_and_grad(loss_of)(model)
        return (loss, *leaves(gradients))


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


WORKLOADS: list[type[Workload]] = [Encoder, Decoder, SmallOperations]
