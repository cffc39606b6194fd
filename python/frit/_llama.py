"""The Llama family as a tree of modules, under the names of the C++ struct."""

from __future__ import annotations

from frit._frit import (
    Tensor,
    _models,
    _nn,
    arange,
    asarray,
    astype,
    cos,
    flip,
    float32,
    reshape,
    result_type,
    sin,
    swapaxes,
)
from frit._layers import Embedding, Linear
from frit._module import Module
from frit._networks import build, positions_of
from frit._normalization import RMSNorm

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Unpack

    from frit._frit import DType
    from frit._frit._nn import KeyValueCache
    from frit._types import DeviceLike, DTypeLike, HubOptions, Path


class Config(Module):
    """What the shapes of the weights do not tell."""

    context_length: int
    activation: str
    rotary_frequencies: list[float]
    rotary_scale: float
    rotary_interleaved: bool
    widen_activations: bool


class Rotation:
    """The turns of one call's positions, which all layers share."""

    def __init__(self, config: Config, positions: Tensor, dtype: DType) -> None:
        device = positions.device
        frequencies = asarray(config.rotary_frequencies, dtype=dtype, device=device)
        angles = astype(positions, dtype)[:, None, :, None, None] * frequencies
        self.cosines = cos(angles) * config.rotary_scale
        self.sines = sin(angles) * config.rotary_scale * asarray([[-1], [1]], dtype=dtype, device=device)
        self.interleaved = config.rotary_interleaved
        self.head_width = 2 * frequencies.size

    def __call__(self, heads: Tensor) -> Tensor:
        outer = heads.shape[:-1]
        pairs = reshape(heads, (*outer, -1, 2)).mT if self.interleaved else reshape(heads, (*outer, 2, -1))
        turned = pairs * self.cosines + flip(pairs, axis=-2) * self.sines
        return astype(reshape(turned, heads.shape), heads.dtype)


class Attention(Module):
    """Self-attention in which neighbouring query heads may share keys and values."""

    q_proj: Linear
    k_proj: Linear
    v_proj: Linear
    o_proj: Linear
    q_norm: RMSNorm | None
    k_norm: RMSNorm | None
    sliding_window: int | None

    def __call__(self, x: Tensor, rotate: Rotation, cache: KeyValueCache | None, layer: int) -> Tensor:
        batch, length, _ = x.shape

        def heads(project: Callable[[Tensor], Tensor], norm: RMSNorm | None = None) -> Tensor:
            split = reshape(project(x), (batch, length, -1, rotate.head_width))
            return swapaxes(split if norm is None else norm(split), 1, 2)

        queries, keys = rotate(heads(self.q_proj, self.q_norm)), rotate(heads(self.k_proj, self.k_norm))
        values, window = heads(self.v_proj), self.sliding_window
        if cache is not None:
            mixed = cache.attend(layer, queries, keys, values, window=window)
        else:
            places = arange(length, device=x.device)
            near = places[:, None] - places < window if window is not None and window < length else None
            mixed = _nn.attention(queries, keys, values, mask=near, causal=True)
        return self.o_proj(reshape(swapaxes(mixed, 1, 2), (batch, length, -1)))


class Mlp(Module):
    """Two projections up, one of which gates the other, and a projection down."""

    gate_proj: Linear
    up_proj: Linear
    down_proj: Linear

    def __call__(self, x: Tensor, activation: str) -> Tensor:
        return self.down_proj(_nn.activate(self.gate_proj(x), activation) * self.up_proj(x))


class Block(Module):
    """One layer. Each half has a norm before it and a residual connection around it."""

    input_layernorm: RMSNorm
    self_attn: Attention
    post_attention_layernorm: RMSNorm
    mlp: Mlp


class Llama(Module):
    """Llama and its kin: SmolLM, Mistral, Qwen 2 and Qwen 3. Any layer can be replaced, as by a LoRA."""

    config: Config
    embed_tokens: Embedding
    layers: list[Block]
    norm: RMSNorm
    lm_head: Linear | None

    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> Llama:
        """Loads what `LanguageModel.load` does, without its tokenizer."""
        network: Llama = build(_models._load_llama(model, dtype, device, **hub_options), class_of)
        return network

    @property
    def vocabulary_size(self) -> int:
        """How many tokens it knows."""
        return self.embed_tokens.weight.shape[0]

    @property
    def context_length(self) -> int:
        """The most positions that it takes."""
        return self.config.context_length

    def hidden_states(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The last layer's normalised output for `tokens` of [batch, length], after those in `cache`."""
        positions = positions_of("Llama", tokens, cache, self.context_length)
        x = self.embed_tokens(tokens)
        wide = result_type(x.dtype, float32)
        if self.config.widen_activations:
            x = astype(x, wide)
        rotation = Rotation(self.config, positions, wide)
        for layer, block in enumerate(self.layers):
            x = x + block.self_attn(block.input_layernorm(x), rotation, cache, layer)
            x = x + block.mlp(block.post_attention_layernorm(x), self.config.activation)
        if cache is not None:
            cache.advance(tokens.shape[1])
        return self.norm(x)

    def last_token_state(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The same at the last position alone."""
        return self.hidden_states(tokens, cache)[:, -1:]

    def head(self, hidden: Tensor) -> Tensor:
        """The logits of hidden states."""
        return self.embed_tokens.as_linear(hidden) if self.lm_head is None else self.lm_head(hidden)

    def __call__(self, tokens: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The logits at every position."""
        return self.head(self.hidden_states(tokens, cache))


CLASSES: dict[str, type[Module]] = {
    "": Llama,
    "config": Config,
    "embed_tokens": Embedding,
    "layers": Block,
    "self_attn": Attention,
    "mlp": Mlp,
}


def class_of(name: str) -> type[Module]:
    return CLASSES.get(name, RMSNorm if name.endswith("norm") else Linear)
