"""The rules of gradients at special points, and how the transforms treat trees, state and each other."""

import numpy as np
import pytest
import torch

import frit
from frit import nn


def t(values):
    return frit.asarray(values, dtype=frit.float32)


def total(function):
    return lambda x: frit.sum(function(x))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda x: frit.maximum(x, t([1, 0])), [1, 2], [0.5, 1]),
        (lambda x: frit.min(x, axis=0), [[1, 5], [1, 2]], [[0.5, 0], [0.5, 1]]),
        (nn.relu, [-1, 0, 1], [0, 0, 1]),
        (abs, [-1, 0, 1], [-1, 0, 1]),
        (lambda x: frit.clip(x, 0, 1), [-1, 0, 0.5, 1, 2], [0, 1, 1, 1, 0]),
        (lambda x: frit.where(x > 0, x, 0) * t([np.inf, 1]), [-1, 1], [0, 1]),
        (frit.prod, [0, 3, 0], [0, 0, 0]),
        (frit.cumulative_prod, [2, 0, 3, 0], [1, 8, 0, 0]),
        (lambda x: x ** t([0, 1, 2]), [0, 0, 0], [0, 1, 0]),
        (lambda x: t([0, 0]) ** x, [0, 2], [0, 0]),
        (frit.sigmoid, [0, -200, 200], [0.25, 0, 0]),
        (lambda x: frit.logaddexp(x, 3.0), [3], [0.5]),
        (lambda x: nn.gelu(x, "tanh"), [-1e20, -60, 0, 60, 1e20], [0, 0, 0.5, 1, 1]),
        (nn.gelu, [-1e20, 0, 1e20], [0, 0.5, 1]),
        (nn.silu, [-200, 0, 200], [0, 0.5, 1]),
        (lambda x: nn.softmax(x)[0], [1e4, 1e4, -np.inf], [0.25, -0.25, 0]),
        (lambda x: frit.stop_gradient(x) * x, [3], [3]),
        (lambda x: frit.astype(x, frit.int32) + t(1), [3], [0]),
        (lambda x: x[x > 0] * 2, [-1, 1], [0, 2]),
        (lambda x: x.to_device("reference") * 3, [1], [3]),
    ],
)
def test_gradients_at_ties_zeros_and_extremes(device, function, point, expected):
    assert frit.grad(total(function))(t(point)).tolist() == expected


def test_the_hessian_of_a_product_is_right_at_zeros(device):
    hessian = frit.vmap(lambda v: frit.jvp(frit.grad(frit.prod), (t([5, 0, 0]),), (v,))[1])(frit.eye(3))
    assert hessian.tolist() == [[0, 0, 0], [0, 0, 5], [0, 5, 0]]


def test_nested_gradients_do_not_confuse_their_variables():
    assert frit.grad(lambda x: x * frit.grad(lambda y: x + y)(x))(1.0).item() == 1
    assert frit.grad(lambda x: x * frit.grad(lambda y: x * y)(x))(3.0).item() == 6


def test_a_value_may_be_read_inside_grad():
    def cube_if_large(x):
        square = x * x
        return square * x if square.item() > 1 else x

    assert (frit.grad(cube_if_large)(2.0).item(), frit.grad(cube_if_large)(0.5).item()) == (12, 1)


def test_trees_argnums_and_auxiliary_outputs():
    def loss(tree, scale, unused):
        return frit.sum(tree["w"][0] * tree["count"]) * scale, {"note": "kept", "w": tree["w"][0] * 2}

    tree = {"w": [t([1, 2])], "count": frit.asarray([3, 4])}
    (value, aux), gradients = frit.value_and_grad(loss, (0, 1, 2), has_aux=True)(tree, 2.0, t([7]))
    assert (value.item(), aux["note"], aux["w"].tolist()) == (22, "kept", [2, 4])
    assert (gradients[0]["w"][0].tolist(), gradients[0]["count"]) == ([6, 8], None)
    assert (gradients[1].item(), gradients[2].tolist()) == (11, [0])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: frit.grad(lambda x: x)(t([1, 2])), ValueError, r"one real number.*\[2\]"),
        (lambda: frit.grad(frit.sum)(frit.asarray([1])), TypeError, "floating-point"),
        (lambda: frit.grad(lambda x: (x, x))(1.0), TypeError, "has_aux"),
        (lambda: frit.vjp(frit.exp, t([1]))[1](t([1, 2])), ValueError, r"\[2\].*\[1\]"),
        (lambda: frit.vmap(frit.add)(t([1]), t([1, 2])), ValueError, "1 and 2"),
        (lambda: frit.vmap(lambda x: x * x.item())(t([1])), ValueError, "traced"),
        (lambda: frit.scan(lambda c, x: (frit.stack([c]), x), t(0), t([1])), ValueError, "carry"),
        (
            lambda: frit.grad(lambda w: frit.custom_gradient(lambda x: x * w, None)(t(1)))(1.0),
            ValueError,
            "captures",
        ),
    ],
)
def test_misuse_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_a_custom_gradient_holds_under_every_transform():
    rounded = frit.custom_gradient(frit.round, lambda g, y, x: g * x)
    x = t([1.25, 2.75])
    for function in rounded, frit.compile(rounded), frit.vmap(rounded), frit.recompute(rounded):
        assert function(x).tolist() == [1, 3]
        assert frit.grad(total(function))(x).tolist() == [1.25, 2.75]
        assert frit.jvp(function, (x,), (t([2, 2]),))[1].tolist() == [2.5, 5.5]
        assert frit.grad(total(frit.grad(total(function))))(x).tolist() == [1, 1]


class Counter(nn.Module):
    _frozen = frozenset({"offset"})
    _state = frozenset({"seen"})

    def __init__(self):
        self.weight, self.offset, self.seen = t([1, 2]), t(1), t(0)

    def __call__(self, x):
        self.seen = self.seen + frit.sum(x)
        return frit.sum(self.weight * x * frit.random.bernoulli((2,))) + self.offset


def train(wrap):
    def step(model, x, rate):
        loss, gradients = frit.value_and_grad(lambda m: frit.recompute(Counter.__call__)(m, x))(model)
        assert (gradients.offset, gradients.seen) == (None, None)
        model.weight -= rate * gradients.weight
        return loss

    frit.random.seed(3)
    model, step = Counter(), wrap(step)
    losses = [step(model, t([1, i]), 0.5**i) for i in range(8)]
    return [loss.item() for loss in losses], model.weight.tolist(), model.seen.item()


def test_a_compiled_step_changes_parameters_state_and_random_draws_as_an_uncompiled_one():
    compiled = train(frit.compile)
    assert compiled == train(lambda step: step)
    assert compiled[1] != [1, 2]
    assert compiled[2] == 36


def test_vmap_and_scan_draw_anew_at_each_position():
    for draws in (
        frit.vmap(lambda x: x + frit.random.uniform(()))(frit.zeros(8)),
        frit.scan(lambda c, _: (c, frit.random.uniform(())), 0, length=8)[1],
    ):
        assert len(set(draws.tolist())) == 8


def test_vmap_takes_other_axes_and_offsets_that_differ():
    write = frit.vmap(lambda row, at: frit.update_slice(row, t([7, 8]), 0, at), in_axes=(1, 0), out_axes=1)
    assert write(frit.zeros((3, 2)), frit.asarray([0, 1])).tolist() == [[7, 0], [8, 7], [0, 8]]
    x = frit.random.normal((2, 1, 1, 4, 3))
    attend = lambda y, length: nn.attention(y, y, y, length=length)  # noqa: E731
    np.testing.assert_allclose(frit.vmap(attend)(x, frit.asarray([1, 3]))[1], attend(x[1], 3), atol=1e-6)


def test_the_trace_of_a_scan_and_of_its_gradient_does_not_grow():
    def kernels(steps):
        gradient = frit.grad(
            lambda w: frit.scan(lambda c, x: (frit.tanh(c * w + x), None), t(0), frit.ones(steps))[0]
        )
        return frit.explain(gradient(0.5)).count("kernel ")

    assert kernels(3) == kernels(3000)
    last, running = frit.scan(lambda c, x: (c + x, c), 0, frit.arange(3000))
    assert (last.item(), running[-1].item()) == (2999 * 1500, 2998 * 2999 // 2)
    assert frit.scan(lambda c, x: (c + x, c), t(2), frit.zeros(0))[0].item() == 2


def test_recompute_keeps_less_memory():
    weight, x = frit.eye(64), frit.ones((2048, 64))

    def block(h, w):
        for _ in range(6):
            h = frit.tanh(h @ w)
        return h

    def peak(layer):
        def loss(w):
            h = x
            for _ in range(8):
                h = layer(h, w)
            return frit.sum(h)

        frit.eval(weight, x)
        frit.reset_peak_memory()
        gradient = np.array(frit.grad(loss)(weight))
        return frit.stats()["bytes_peak"] - frit.stats()["bytes_live"], gradient

    (plain, expected), (recomputed, got) = peak(block), peak(frit.recompute(block))
    np.testing.assert_allclose(got, expected, rtol=1e-5)
    assert recomputed < plain / 2


def test_reading_the_loss_first_runs_nothing_twice_and_copies_no_weights():
    def run(read_first):
        weight, x = frit.ones((1024, 1024)) * 0.01, frit.ones((4, 1024))
        frit.eval(weight, x)
        frit.reset_peak_memory()
        loss, gradient = frit.value_and_grad(lambda w: frit.sum(frit.tanh(nn.linear(x, w))))(weight)
        if read_first:
            loss.item()
        weight = weight - gradient
        text = frit.explain(weight)
        frit.eval(weight)
        assert frit.explain(loss) == ""
        assert frit.stats()["bytes_peak"] - frit.stats()["bytes_live"] < 1024 * 1024 * 4
        return text.count("= matmul")

    assert (run(read_first=True), run(read_first=False)) == (0, 2)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("queries", "keys", "causal"), [(1, 9, False), (70, 70, True), (33, 131, False), (97, 97, True)]
)
def test_the_gradient_of_attention_agrees_with_pytorch(device, dtype, queries, keys, causal):
    generator = torch.Generator().manual_seed(0)
    shapes = [(2, queries, 4, 24), (2, keys, 2, 24), (2, keys, 2, 24), (2, queries, 4, 24)]
    *leaves, cotangent = (
        torch.randn(shape, generator=generator).to(getattr(torch, dtype)).double() for shape in shapes
    )
    heads = [leaf.requires_grad_().transpose(1, 2) for leaf in leaves]
    result = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=causal, enable_gqa=True)
    expected = torch.autograd.grad(result.transpose(1, 2), leaves, cotangent)

    def attend(*inputs):
        return frit.swapaxes(nn.attention(*(frit.swapaxes(x, 1, 2) for x in inputs), causal=causal), 1, 2)

    *ours, weights = (frit.asarray(x.detach().numpy(), dtype=frit.dtype(dtype)) for x in [*leaves, cotangent])
    for got, wanted in zip(frit.vjp(attend, *ours)[1](weights), expected, strict=True):
        tolerance = (
            {"float32": 16, "bfloat16": 2}[dtype] * frit.finfo(got.dtype).eps * wanted.abs().max().item()
        )
        np.testing.assert_allclose(frit.astype(got, frit.float64), wanted, atol=tolerance)


def test_scan_pairs_the_entries_of_a_dict_by_key():
    last, _ = frit.scan(
        lambda c, _: ({"b": c["b"], "a": c["a"] + 1}, None), {"a": t(0), "b": t(100)}, length=2
    )
    assert (last["a"].item(), last["b"].item()) == (2, 100)


def test_state_that_a_transform_cannot_hand_back_is_an_error_and_stays_as_it_was():
    model = Counter()
    for call in (
        lambda: frit.compile(model.__call__)(t([1, 1])),
        lambda: frit.vmap(Counter.__call__, in_axes=(None, 0))(model, frit.ones((3, 2))),
    ):
        with pytest.raises(ValueError, match="state"):
            call()
        assert model.seen.tolist() == 0
