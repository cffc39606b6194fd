"""Layers agree with PyTorch's from the same weights: names, values, gradients and state."""

import copy

import numpy as np
import pytest
import torch

import frit
from frit import nn
from nn_support import assert_agree, assert_close, from_torch, normal, with_weights_of

T = torch.nn


def pair(name, *args, torch_name=None, **kwargs):
    return lambda: (getattr(nn, name)(*args, **kwargs), getattr(T, torch_name or name)(*args, **kwargs))


def blocks(**options):
    return lambda: (
        nn.TransformerBlock(8, 2, 12, dropout=0.0, **options),
        T.TransformerEncoderLayer(8, 2, 12, 0.0, batch_first=True, **options),
    )


# What makes frit's layer and PyTorch's, and the shape of the input.
LAYERS = {
    "Linear": (pair("Linear", 5, 3), (2, 4, 5)),
    "Linear without bias": (pair("Linear", 5, 3, bias=False), (5,)),
    "Conv1d": (pair("Conv1d", 4, 6, 3, padding="same", dilation=2), (2, 4, 7)),
    "Conv2d": (pair("Conv2d", 4, 6, (3, 2), stride=2, padding=(1, 0), groups=2), (2, 4, 6, 5)),
    "Conv3d": (pair("Conv3d", 2, 3, 2, bias=False), (1, 2, 3, 4, 3)),
    "ConvTranspose1d": (pair("ConvTranspose1d", 4, 6, 3, 2, 1, 1, 2), (2, 4, 5)),
    "ConvTranspose2d": (pair("ConvTranspose2d", 2, 3, (2, 3), stride=(2, 1), dilation=2), (2, 2, 3, 4)),
    "ConvTranspose3d": (pair("ConvTranspose3d", 2, 3, 2, bias=False), (1, 2, 2, 3, 2)),
    "BatchNorm of rows": (pair("BatchNorm", 3, eps=1e-2, momentum=0.3, torch_name="BatchNorm1d"), (5, 3)),
    "BatchNorm of images": (pair("BatchNorm", 3, torch_name="BatchNorm2d"), (2, 3, 4, 2)),
    "BatchNorm alone": (
        pair("BatchNorm", 3, affine=False, track_running_stats=False, torch_name="BatchNorm1d"),
        (2, 3, 4),
    ),
    "GroupNorm": (pair("GroupNorm", 2, 6), (2, 6, 3, 2)),
    "LayerNorm": (pair("LayerNorm", 6, eps=1e-2), (2, 3, 6)),
    "RMSNorm": (pair("RMSNorm", 6, eps=1e-2), (2, 3, 6)),
    "TransformerBlock": (blocks(), (2, 5, 8)),
    "TransformerBlock with norm first": (blocks(activation="gelu", norm_first=True, bias=False), (2, 5, 8)),
    "LSTM": (pair("LSTM", 3, 4), (5, 2, 3)),
    "LSTM stacked both ways": (
        pair("LSTM", 3, 4, num_layers=2, batch_first=True, bidirectional=True),
        (2, 5, 3),
    ),
    "GRU stacked both ways": (pair("GRU", 3, 4, num_layers=2, bidirectional=True), (5, 2, 3)),
    "GRU without bias": (pair("GRU", 3, 4, bias=False, batch_first=True), (2, 5, 3)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_agrees_with_pytorch(name, device):
    make, shape = LAYERS[name]
    assert_agree(*make(), normal(*shape))


@pytest.mark.parametrize("name", ["BatchNorm of rows", "BatchNorm alone"])
def test_batch_norm_agrees_with_pytorch_outside_training(name):
    make, shape = LAYERS[name]
    ours, theirs = make()
    theirs(normal(*shape) * 3 + 1)
    assert_agree(ours.eval(), theirs.eval(), normal(*shape))


def test_batch_norm_has_pytorchs_second_derivatives():
    def slope(layer, x):
        return frit.grad(lambda y: frit.sum(layer(y) ** 3))(x)

    def torch_slope(layer, x):
        return torch.autograd.grad((layer(x) ** 3).sum(), x, create_graph=True)[0]

    assert_agree(
        nn.BatchNorm(3, track_running_stats=False),
        T.BatchNorm1d(3, track_running_stats=False),
        normal(5, 3),
        call=slope,
        torch_call=torch_slope,
    )


def test_embedding_adds_up_the_gradients_of_repeated_indices(device):
    assert_agree(nn.Embedding(6, 4), T.Embedding(6, 4), torch.tensor([[1, 5, 1], [0, 1, 3]]))


def test_recurrent_layers_continue_from_a_state():
    assert_agree(*pair("GRU", 3, 4)(), normal(5, 2, 3), normal(1, 2, 4))
    assert_agree(
        *pair("LSTM", 3, 4, bidirectional=True)(),
        *(normal(5, 2, 3), normal(2, 2, 4), normal(2, 2, 4)),
        call=lambda layer, x, *memory: layer(x, memory),
    )


def test_recurrent_dropout_acts_between_layers_and_only_in_training():
    # With a probability of 1 there is only one mask.
    ours, theirs = pair("GRU", 3, 4, num_layers=2, dropout=1.0)()
    assert_agree(ours, theirs, normal(5, 2, 3))
    assert_agree(ours.eval(), theirs.eval(), normal(5, 2, 3))


def test_multihead_attention_attends_to_another_sequence_through_a_mask(device):
    mask = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 1, 1]]).bool()
    assert_agree(
        nn.MultiheadAttention(8, 2),
        T.MultiheadAttention(8, 2, batch_first=True),
        *(normal(2, 3, 8), normal(2, 4, 8), normal(2, 4, 8)),
        call=lambda layer, *inputs: layer(*inputs, mask=from_torch(mask)),
        torch_call=lambda layer, *inputs: layer(*inputs, attn_mask=~mask)[0],
    )


def turned(x, positions, base, interleaved):
    """Rotary positions as the multiplication of complex numbers."""
    width = x.shape[-1]
    real, imaginary = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    angles = positions[..., None] * base ** (-torch.arange(0, width, 2) / width)
    z = torch.complex(real, imaginary) * torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(z).flatten(-2) if interleaved else torch.cat([z.real, z.imag], -1)


class GroupedQueries(T.Module):
    def __init__(self, interleaved):
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (T.Linear(8, width, bias=False) for width in (24, 12, 12))
        self.o_proj = T.Linear(24, 8, bias=False)
        self.interleaved = interleaved

    def forward(self, x):
        q, k, v = (
            f(x).unflatten(-1, (-1, 6)).transpose(1, 2) for f in (self.q_proj, self.k_proj, self.v_proj)
        )
        q, k = (turned(y, torch.arange(x.shape[1]), 50.0, self.interleaved) for y in (q, k))
        heads = T.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.o_proj(heads.transpose(1, 2).flatten(2))


@pytest.mark.parametrize("interleaved", [False, True])
def test_grouped_query_attention_agrees_with_pytorch(interleaved):
    ours = nn.GroupedQueryAttention(8, 4, 2, head_width=6, rotary_base=50.0, rotary_interleaved=interleaved)
    call = lambda layer, x: layer(x, causal=True)  # noqa: E731
    assert_agree(ours, GroupedQueries(interleaved), normal(2, 5, 8), call=call, torch_call=T.Module.__call__)


def test_rotary_takes_a_position_for_each_example():
    x, positions = normal(2, 3, 4), torch.tensor([[5, 6, 7], [0, 30, 2]])
    assert_close(nn.rotary(from_torch(x), from_torch(positions)), turned(x, positions, 1e4, False))


def test_a_cache_gives_in_pieces_what_causal_attention_gives_at_once(device):
    layers = [nn.GroupedQueryAttention(8, 4, 2), nn.TransformerBlock(8, 2, 12).eval()]
    x, cache, pieces = from_torch(normal(2, 5, 8)), nn.KeyValueCache(6), []
    for piece in x[:, :3], x[:, 3:4], x[:, 4:]:
        pieces.append(layers[1](layers[0](piece, cache=cache), cache=cache, layer=1))
        cache.advance(piece.shape[1])
    assert_close(frit.concat(pieces, axis=1), layers[1](layers[0](x, causal=True), causal=True))


def test_lora_starts_as_its_base_and_trains_only_the_update():
    base, x = nn.Linear(5, 3), normal(4, 5)
    lora = nn.LoRA(base, 2, alpha=6)
    assert_close(lora(from_torch(x)), base(from_torch(x)))
    assert (base.count_trainable(), lora.count_trainable()) == (18, 16)

    theirs = T.ModuleDict({"base_layer": T.Linear(5, 3).requires_grad_(False)})
    theirs.update({"lora_A": T.Linear(5, 2, bias=False), "lora_B": T.Linear(2, 3, bias=False)})
    assert_agree(lora, theirs, x, torch_call=lambda m, x: m.base_layer(x) + 3 * m.lora_B(m.lora_A(x)))
    lora = with_weights_of(theirs, lora)
    assert_close(lora.merged()(from_torch(x)), lora(from_torch(x)))
    assert lora.merged().count_trainable() == 18


def test_a_module_prints_its_tensors():
    assert repr(nn.Sequential(nn.relu, nn.Linear(5, 3).freeze("bias"))).splitlines() == [
        "Sequential(",
        "  1.weight: f32[3, 5]",
        "  1.bias: f32[3], not trained",
        ")",
    ]
    assert repr(nn.Dropout(0.5)) == "Dropout()"


def test_a_tied_table_gets_the_gradient_of_both_its_uses():
    assert_agree(
        nn.Embedding(6, 4),
        T.Embedding(6, 4),
        torch.tensor([1, 5, 1]),
        call=lambda table, tokens: table.as_linear(table(tokens)),
        torch_call=lambda table, tokens: table(tokens) @ table.weight.T,
    )


def test_dropout_zeroes_its_share_and_its_gradient_has_the_same_mask(device):
    count, p = 20_000, 0.3
    y, pull = frit.vjp(nn.Dropout(p), frit.ones(count))
    values = np.asarray(y)
    assert np.unique(values) == pytest.approx([0, 1 / (1 - p)])
    assert abs(np.mean(values == 0) - p) < 6 * (p * (1 - p) / count) ** 0.5
    assert np.array_equal(pull(frit.ones(count))[0], values)
    assert np.array_equal(nn.Dropout(p).eval()(y), values)
    assert nn.dropout(frit.asarray([1.0, frit.inf]), 1).tolist() == [0, 0]


def test_a_compiled_step_advances_masks_and_statistics_as_the_plain_one_does(device):
    def step(model, x):
        loss, gradients = frit.value_and_grad(lambda m: frit.mean(m(x) ** 2))(model)
        model[0].weight = model[0].weight - 0.1 * gradients[0].weight
        return loss

    start = nn.Sequential(
        nn.Linear(4, 6, bias=False), nn.BatchNorm(6), nn.relu, nn.Dropout(), nn.Linear(6, 2)
    )
    x, runs = from_torch(normal(8, 4)), []
    for function in step, frit.compile(step):
        model = copy.deepcopy(start)
        frit.random.seed(1)
        losses = [function(model, x) for _ in range(3)] + [function(model.eval(), x)]
        assert model[1].num_batches_tracked.item() == 3
        runs.append(frit.tree_leaves((losses, model)))
    for plain, compiled in zip(*runs, strict=True):
        assert_close(compiled, plain)


def test_half_inputs_are_normalised_in_f32():
    x = (normal(6, 4, 3) * 300).half()  # Their squares overflow.
    for ours, theirs in pair("GroupNorm", 2, 4)(), pair("BatchNorm", 4, torch_name="BatchNorm1d")():
        y = ours(from_torch(x))
        assert y.dtype == frit.float16
        np.testing.assert_allclose(y, theirs(x.float()).detach(), rtol=2.0**-11, atol=1e-6)


class Stack(nn.Module):
    def __init__(self):
        self.blocks = [nn.Sequential(nn.Linear(2, 2), nn.BatchNorm(2)) for _ in range(11)]
        self.gains = [frit.ones(2), frit.ones(2)]


def trained_paths(model):
    return set(frit.named_leaves(frit.vjp(lambda _: frit.zeros(()), model)[1](frit.ones(()))[0]))


def test_freezing_follows_whole_steps_of_paths():
    everything = trained_paths(Stack())
    first = {f"blocks.1.{layer}.{name}" for layer in "01" for name in ("weight", "bias")}
    assert everything - trained_paths(Stack().freeze("blocks.1")) == first
    assert trained_paths(Stack().freeze().unfreeze("*.bias")) == {p for p in everything if p.endswith("bias")}
    assert trained_paths(Stack().freeze().unfreeze()) == everything
    model = Stack()
    model._frozen = frozenset({"blocks", "gains"})
    assert trained_paths(model.unfreeze("blocks.1")) == first


def test_to_converts_floats_and_leaves_counters():
    layer = nn.BatchNorm(2).to(frit.bfloat16)
    assert [str(leaf.dtype) for leaf in frit.tree_leaves(layer)] == ["bf16"] * 4 + ["i64"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Linear(0, 3), "Linear: in_features must be positive"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), "Conv2d: cannot divide 3 channels among 2 groups"),
        (lambda: nn.Conv2d(3, 4, (3, 3, 3)), "Conv2d: expected one kernel size or 2"),
        (lambda: nn.dropout(frit.ones(2), 1.5), "dropout: p must be between 0 and 1"),
        (lambda: nn.BatchNorm(3)(frit.ones((1, 3))), "more than one value for each channel"),
        (lambda: nn.BatchNorm(3)(frit.ones((2, 4))), r"\[3\] does not match the channels of \[2, 4\]"),
        (lambda: nn.MultiheadAttention(8, 3), "cannot divide 8 features among 3 heads"),
        (lambda: nn.MultiheadAttention(8, 2)(frit.ones((3, 8))), r"expected \[batch, length, features\]"),
        (lambda: nn.rotary(frit.ones((2, 3))), "even width"),
        (lambda: nn.LSTM(3, 4)(frit.ones((5, 2, 4))), r"LSTM: expected \[length, batch, 3\]"),
        (lambda: nn.GRU(3, 4)(frit.ones((5, 2, 3)), frit.ones((2, 4))), r"initial state of \[1, 2, 4\]"),
        (lambda: Stack().freeze("block"), "freeze: no parameter matches 'block'"),
        (lambda: Stack().freeze("gains.0"), "frozen together"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
