"""Every differentiable operation against finite differences in f64, to second order, and under vmap."""

import numpy as np
import pytest

import frit
from frit import nn


def tensor(values):
    return frit.asarray(np.asarray(values))


def assigned(x, index, value):
    copy = frit.reshape(x, x.shape)
    copy[index] = value
    return copy


def parts(z):
    return frit.stack([frit.real(z), frit.imag(z)])


ROWS = [[2, 0, 2, 1], [1, 1, 3, 0], [0, 3, 3, 3]]
MASK = np.tril(np.ones((5, 7), bool), 1) & (np.arange(5) != 2)[:, None]
SMOOTH = [
    "abs",
    "acos",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "log",
    "log10",
    "log1p",
    "log2",
    "negative",
    "positive",
]
SMOOTH += [
    "reciprocal",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "ceil",
    "floor",
    "round",
    "sign",
    "trunc",
]
PAIRED = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "pow",
    "maximum",
    "minimum",
    "atan2",
    "hypot",
    "logaddexp",
    "remainder",
    "copysign",
]
COMPLEX = [
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
]
COMPLEX += ["asin", "acos", "atan", "asinh", "acosh", "atanh", "square", "reciprocal", "conj", "sign"]
M, V, HEADS = (3, 4), (4,), (2, 4, 5, 3)

# For each: the function and its arguments' shapes. Arguments are drawn from (0.1, 0.9).
CASES = {
    **{name: (getattr(frit, name), M) for name in SMOOTH},
    **{name: (getattr(frit, name), M, V) for name in PAIRED},
    **{
        f"complex {name}": (lambda x, y, name=name: parts(getattr(frit, name)(x + 1j * y)), V, V)
        for name in COMPLEX
    },
    "complex abs": (lambda x, y: abs(x + 1j * y), V, V),
    "complex quotient": (lambda x, y: parts((x + 1j * y) / (y - 2j * x) * x), V, V),
    "complex power": (lambda x, y: parts((x + 1j * y) ** (y - 1j * x)), V, V),
    "complex matmul": (lambda x, y: parts((x + 1j * y) @ (y - 1j).T), M, M),
    "complex product": (lambda x, y: parts(frit.prod(x + 1j * y, axis=1)), M, M),
    "acosh": (lambda x: frit.acosh(x + 1), M),
    "0-d operand": (lambda x, s: x * s + s, M, ()),
    "whole power": (lambda x: x**3 + x**-2 + 2.0**x, M),
    "fma": (frit.fma, M, V, M),
    "where": (lambda x, y: frit.where(x > 0.5, x * y, y * y), M, V),
    "clip": (lambda x, y: frit.clip(x, 0.3, y + 0.2) * x, M, M),
    **{
        f"{name} over {axis}": (lambda x, name=name, axis=axis: getattr(frit, name)(x, axis=axis), (2, 3, 4))
        for name in ["sum", "prod", "max", "min", "mean", "var", "std", "logsumexp"]
        for axis in [None, 1, (0, 2)]
    },
    "cumulative_sum": (lambda x: frit.cumulative_sum(x, axis=0, include_initial=True), M),
    "cumulative_prod": (lambda x: frit.cumulative_prod(x, axis=1), (2, 7)),
    "diff": (frit.diff, M),
    "sort": (lambda x: frit.sort(x, axis=0, descending=True), M),
    "topk": (lambda x: frit.topk(x, 2)[0], M),
    "views": (lambda x: frit.reshape(frit.permute_dims(x, (2, 0, 1)), (8, 3))[::-2, 1:], (2, 3, 4)),
    "flip and roll": (lambda x: frit.flip(x) * frit.roll(x, 1, axis=1), M),
    "pieces": (lambda x: x[:, :1] * x[:, 2:3] + x[:, 3:], M),
    "overlapping pieces": (lambda x: x[1:] * x[:-1], M),
    "broadcast_to": (lambda x: frit.broadcast_to(x, (2, 3, 4)), (3, 1)),
    "concat": (lambda x, y: frit.concat([x, y, x], axis=1), M, (3, 2)),
    "stack, tile, repeat": (lambda x: frit.repeat(frit.tile(frit.stack([x, x * x]), (1, 2)), 2, axis=0), V),
    **{
        f"pad {mode}": (lambda x, mode=mode: frit.pad(x, [(1, 2), (2, 0)], mode), M)
        for mode in ["constant", "reflect"]
    },
    "tril": (frit.tril, M),
    "assignment": (lambda x, y: assigned(x, np.s_[::2, ::-1], y), M, V),
    "update_slice": (lambda x, y: frit.update_slice(x, y, 1, tensor(1) + 1), M, (3, 2)),
    "take": (lambda x: frit.take(x, tensor([2, 0, 2, -1]), axis=1), M),
    "gather": (lambda x: frit.gather(x, tensor(ROWS)), M),
    "index arrays": (lambda x: x[tensor([0, 2, 2]), tensor([1, 3, 3])], M),
    **{
        name: (lambda x, y, name=name: getattr(frit, name)(x, tensor(ROWS), y), M, M)
        for name in ["scatter", "scatter_add", "scatter_multiply", "scatter_max", "scatter_min"]
    },
    "matmul": (frit.matmul, M, (4, 5)),
    "batched matmul": (frit.matmul, (2, 1, 3, 4), (3, 4, 2)),
    "matrix by vector": (frit.matmul, M, V),
    "einsum": (lambda x, y: frit.einsum("bij,kjb->bk", x, y), (2, 3, 4), (5, 4, 2)),
    "vecdot": (frit.vecdot, M, V),
    **{
        name: (lambda x, name=name: getattr(nn, name)(x * 4 - 2), M)
        for name in ["relu", "gelu", "silu", "softmax", "log_softmax"]
    },
    "tanh gelu": (lambda x: nn.gelu(x * 4 - 2, "tanh"), M),
    "linear": (nn.linear, (2, 3, 4), (5, 4), (5,)),
    "embedding": (lambda w: nn.embedding(tensor(ROWS), w), (5, 3)),
    "layer_norm": (nn.layer_norm, (2, 3, 4), M, M),
    "layer_norm of a vector": (nn.layer_norm, V, V, V),
    "rms_norm": (nn.rms_norm, M, V),
    "cross_entropy": (lambda x: nn.cross_entropy(x, tensor([3, -100, 0])), M),
    "attention": (nn.attention, HEADS, (2, 2, 7, 3), (2, 2, 7, 3)),
    "causal attention": (
        lambda *qkv: nn.attention(*qkv, causal=True, length=6),
        HEADS,
        (2, 4, 7, 3),
        (2, 4, 7, 3),
    ),
    "masked attention": (
        lambda *qkv: nn.attention(*qkv, mask=tensor(MASK)),
        HEADS,
        (2, 1, 7, 3),
        (2, 1, 7, 3),
    ),
    "attention with a bias": (nn.attention, HEADS, (2, 4, 7, 3), (2, 4, 7, 2), (5, 7)),
    "scan": (
        lambda w, xs: frit.scan(lambda h, x: (frit.tanh(h @ w + x), h * x), xs[0], xs, reverse=True)[1],
        (4, 4),
        M,
    ),
    "nested scan": (
        lambda w, xs: frit.scan(
            lambda c, row: frit.scan(lambda d, x: (frit.sin(d * w + x), d), c, row), w, xs
        )[0],
        (),
        M,
    ),
    "recompute": (lambda x, w: frit.recompute(lambda y: frit.tanh(y @ w) * frit.sum(y))(x), M, (4, 2)),
    "compile": (frit.compile(lambda x, y: nn.softmax(x * y) * frit.sigmoid(x)), M, V),
    "vmap": (frit.vmap(lambda x, y: nn.gelu(x) @ y, in_axes=(0, None)), M, V),
}


def draw(rng, shapes):
    return [rng.uniform(0.1, 0.9, shape) for shape in shapes]


def check_against_differences(function, points, rng):
    """Compares the gradient and the forward derivative, along a random line, with a central difference."""
    step = 1e-6
    directions = [rng.standard_normal(point.shape) for point in points]
    moved = [
        [tensor(point + sign * step * direction) for point, direction in zip(points, directions, strict=True)]
        for sign in (1, -1)
    ]
    expected = (np.array(function(*moved[0])) - np.array(function(*moved[1]))) / (2 * step)
    tolerance = {"rtol": 1e-6, "atol": 1e-7 * max(1, np.abs(expected).max())}
    _, pushed = frit.jvp(function, list(map(tensor, points)), list(map(tensor, directions)))
    np.testing.assert_allclose(pushed, expected, **tolerance)
    weights = rng.standard_normal(expected.shape)
    pulled = frit.vjp(function, *map(tensor, points))[1](tensor(weights))
    along = sum(np.sum(np.array(one) * direction) for one, direction in zip(pulled, directions, strict=True))
    np.testing.assert_allclose(
        along, np.sum(expected * weights), rtol=1e-6, atol=tolerance["atol"] * np.sqrt(expected.size)
    )


def gradient_of(function, count):
    """The gradients of a nonlinear function of the result, as one vector."""

    def gradient(*arguments):
        trees = frit.grad(lambda *same: frit.sum(frit.sin(function(*same))), argnums=range(count))(*arguments)
        return frit.concat([frit.reshape(one, (-1,)) for one in trees])

    return gradient


@pytest.mark.parametrize("name", CASES)
def test_first_and_second_derivatives_match_finite_differences(device, name):
    function, *shapes = CASES[name]
    rng = np.random.default_rng(1)
    points = draw(rng, shapes)
    check_against_differences(function, points, rng)
    check_against_differences(gradient_of(function, len(shapes)), points, rng)


@pytest.mark.parametrize("name", CASES)
def test_vmap_of_a_function_and_of_its_gradient_equals_a_loop(name):
    function, *shapes = CASES[name]
    rng = np.random.default_rng(2)
    batches = [tensor(batch) for batch in draw(rng, [(3, *shape) for shape in shapes])]
    # The last of several arguments is shared.
    axes = [0] * len(shapes) if len(shapes) == 1 else [0] * (len(shapes) - 1) + [None]
    arguments = [batch if axis == 0 else batch[0] for batch, axis in zip(batches, axes, strict=True)]
    for each in function, gradient_of(function, len(shapes)):
        looped = [
            each(*(x[i] if axis == 0 else x for x, axis in zip(arguments, axes, strict=True)))
            for i in range(3)
        ]
        np.testing.assert_allclose(
            frit.vmap(each, in_axes=axes)(*arguments), np.stack(looped), rtol=1e-10, atol=1e-12
        )
