"""GPT-2 as a tree of modules, under the names of the C++ struct."""

from __future__ import annotations

from frit._frit import Tensor, _models, _nn, reshape, split, swapaxes
from frit._layers import Embedding, Linear
from frit._module import Module
from frit._networks import build, positions_of

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Unpack

    from frit._frit._nn import KeyValueCache
    from frit._types import DeviceLike, DTypeLike, HubOptions, Path


class Config(Module):
    """What the shapes of the weights do not tell."""

    heads: int
    eps: float
    activation: str
    scale_by_width: bool
    scale_by_layer: bool


class Projection(Linear):
    """A linear layer whose weight is [in, out]."""

    weight_axis = 0

    def __call__(self, x: Tensor) -> Tensor:
        product = x @ self.weight
        return product if self.bias is None else product + self.bias


class Norm(Module):
    """The parameters of a layer norm."""

    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor, config: Config) -> Tensor:
        return _nn.layer_norm(x, self.weight, self.bias, config.eps)


class Attention(Module):
    """Self-attention: one projection to queries, keys and values, and one back."""

    c_attn: Projection
    c_proj: Projection

    def __call__(self, x: Tensor, config: Config, cache: KeyValueCache | None, layer: int) -> Tensor:
        heads = (*x.shape[:2], config.heads, -1)
        q, k, v = (swapaxes(reshape(part, heads), 1, 2) for part in split(self.c_attn(x), 3, -1))
        scale = q.shape[-1] ** -0.5 if config.scale_by_width else 1.0
        if config.scale_by_layer:
            scale /= layer + 1
        if cache is None:
            mixed = _nn.attention(q, k, v, causal=True, scale=scale)
        else:
            mixed = cache.attend(layer, q, k, v, scale)
        return self.c_proj(reshape(swapaxes(mixed, 1, 2), x.shape))


class Mlp(Module):
    """A projection up, the activation, and a projection down."""

    c_fc: Projection
    c_proj: Projection

    def __call__(self, x: Tensor, activation: str) -> Tensor:
        return self.c_proj(_nn.activate(self.c_fc(x), activation))


class Block(Module):
    """One layer. Each half has a layer norm before it and a residual connection around it."""

    ln_1: Norm
    attn: Attention
    ln_2: Norm
    mlp: Mlp


class Head(Module):
    """The output layer. Its weight is None if it is tied to `wte`."""

    weight: Tensor | None


class Gpt2(Module):
    """GPT-2 and its kin, without dropout. Any projection in it can be replaced, as by a LoRA."""

    config: Config
    wte: Embedding
    wpe: Embedding
    h: list[Block]
    ln_f: Norm
    lm_head: Head

    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> Gpt2:
        """Loads what `LanguageModel.load` does, without its tokenizer."""
        fields = _models._load_gpt2(model, dtype, device, **hub_options)
        network: Gpt2 = build(fields, CLASSES.__getitem__)
        return network

    @property
    def vocabulary_size(self) -> int:
        """How many tokens it knows."""
        return self.wte.weight.shape[0]

    @property
    def context_length(self) -> int:
        """The most positions that it takes."""
        return self.wpe.weight.shape[0]

    def hidden_states(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The last layer's normalised output for `tokens` of [batch, length], after those in `cache`."""
        positions = positions_of("Gpt2", tokens, cache, self.context_length)
        x = self.wte(tokens) + self.wpe(positions)
        for layer, block in enumerate(self.h):
            x = x + block.attn(block.ln_1(x, self.config), self.config, cache, layer)
            x = x + block.mlp(block.ln_2(x, self.config), self.config.activation)
        if cache is not None:
            cache.advance(tokens.shape[1])
        return self.ln_f(x, self.config)

    def head(self, hidden: Tensor) -> Tensor:
        """The logits of hidden states."""
        return _nn.linear(hidden, self.wte.weight if self.lm_head.weight is None else self.lm_head.weight)

    def __call__(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The logits at every position."""
        return self.head(self.hidden_states(tokens, cache))


CLASSES: dict[str, type[Module]] = {
    "": Gpt2,
    "config": Config,
    "h": Block,
    "attn": Attention,
    "mlp": Mlp,
    "lm_head": Head,
    **dict.fromkeys(("wte", "wpe"), Embedding),
    **dict.fromkeys(("ln_1", "ln_2", "ln_f"), Norm),
    **dict.fromkeys(("c_attn", "c_fc", "c_proj"), Projection),
}
