"""BERT as a tree of modules, under the names of the C++ struct."""

from __future__ import annotations

from frit._frit import (
    Tensor,
    _models,
    _nn,
    arange,
    astype,
    broadcast_to,
    count_nonzero,
    cumulative_sum,
    nonzero,
    reshape,
    take,
    tanh,
    where,
    zeros_like,
)
from frit._layers import Embedding, Linear
from frit._module import Module
from frit._networks import build
from frit._normalization import LayerNorm as Norm

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from typing import Any, Unpack

    from frit._parts import BertEncoder, Dense
    from frit._types import DeviceLike, DTypeLike, HubOptions, Path


class Config(Module):
    """What the shapes of the weights do not tell."""

    heads: int
    activation: str


class Embeddings(Module):
    """Three tables, whose rows are added and normalised."""

    word_embeddings: Embedding
    position_embeddings: Embedding
    token_type_embeddings: Embedding
    LayerNorm: Norm

    def __call__(self, tokens: Tensor, types: Tensor, positions: Tensor) -> Tensor:
        rows = self.word_embeddings(tokens) + self.token_type_embeddings(types)
        return self.LayerNorm(rows + self.position_embeddings(positions))


class Output(Module):
    """The end of each half of a layer: a projection, and a norm of its sum with that half's input."""

    dense: Linear
    LayerNorm: Norm

    def __call__(self, x: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(self.dense(x) + residual)


class Rows:
    """Between [batch, length, ...], which attention takes, and the rows that `mask` keeps for all else."""

    def __init__(self, mask: Tensor | None) -> None:
        self.places = None
        if mask is not None and 0 < int(count_nonzero(mask)) < mask.size:
            flat = reshape(mask, (-1,))
            self.places = nonzero(flat)[0]
            self.rows = reshape(cumulative_sum(flat) - 1, mask.shape)

    def pack(self, x: Tensor) -> Tensor:
        if self.places is None:
            return x
        return take(reshape(x, (-1, *x.shape[2:])), self.places, axis=0)

    def unpack(self, x: Tensor) -> Tensor:
        return x if self.places is None else take(x, self.rows, axis=0)


class Bert(Module):
    """BERT's encoder, without dropout. Any layer in it can be replaced, as by a LoRA."""

    config: Config
    embeddings: Embeddings
    encoder: BertEncoder
    pooler: Dense | None

    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> Bert:
        """Loads a folder or a Hugging Face name. A task's head is left aside."""
        return from_fields(_models._load_bert(model, dtype, device, **hub_options))

    @property
    def vocabulary_size(self) -> int:
        """How many tokens it knows."""
        return self.embeddings.word_embeddings.weight.shape[0]

    @property
    def context_length(self) -> int:
        """The most positions that it takes."""
        return self.embeddings.position_embeddings.weight.shape[0]

    @property
    def width(self) -> int:
        """How many features a position has."""
        return self.embeddings.word_embeddings.weight.shape[1]

    def hidden_states(
        self,
        tokens: Tensor,
        mask: Tensor | None = None,
        token_types: Tensor | None = None,
        *,
        skip_padding: bool = False,
    ) -> Tensor:
        """The last layer's output for `tokens` of [batch, length]. `mask` is 0 or false at padding.

        `skip_padding` leaves padding out of the work and gives zeros there. It reads the mask.
        """
        self._check(tokens, mask=mask, token_types=token_types)
        mask = None if mask is None else astype(mask, "bool")
        key_mask = None if mask is None else mask[:, None, None]
        rows = Rows(mask if skip_padding else None)
        types = zeros_like(tokens) if token_types is None else token_types
        positions = broadcast_to(arange(tokens.shape[1], device=tokens.device), tokens.shape)

        x = self.embeddings(*map(rows.pack, (tokens, types, positions)))
        for layer in self.encoder.layer:
            parts = layer.attention.self
            q, k, v = (rows.unpack(project(x)) for project in (parts.query, parts.key, parts.value))
            mixed = _nn.multi_head_attention(q, k, v, self.config.heads, mask=key_mask)
            x = layer.attention.output(rows.pack(mixed), x)
            x = layer.output(_nn.activate(layer.intermediate.dense(x), self.config.activation), x)
        return where(mask[..., None], rows.unpack(x), 0) if skip_padding and mask is not None else x

    __call__ = hidden_states

    def pool(self, hidden: Tensor) -> Tensor:
        """The pooler's output, [batch, width], for hidden states."""
        if self.pooler is None:
            raise ValueError("Bert: this model has no pooler")
        if hidden.ndim != 3:
            raise ValueError(f"Bert: hidden states should be [batch, length, width], but are {hidden.shape}")
        return tanh(self.pooler.dense(hidden[:, 0]))

    def _check(self, tokens: Tensor, **parts: Tensor | None) -> None:
        if tokens.ndim != 2 or tokens.size == 0:
            raise ValueError(f"Bert: tokens should be [batch, length] and not empty, but are {tokens.shape}")
        if (length := tokens.shape[1]) > self.context_length:
            raise ValueError(f"Bert: {length} tokens are more than its context of {self.context_length}")
        for name, part in parts.items():
            if part is not None and part.shape != tokens.shape:
                raise ValueError(f"Bert: {name} is {part.shape}, but tokens are {tokens.shape}")


CLASSES: dict[str, type[Module]] = {
    "": Bert,
    "config": Config,
    "embeddings": Embeddings,
    "output": Output,
    "LayerNorm": Norm,
    **dict.fromkeys(("word_embeddings", "position_embeddings", "token_type_embeddings"), Embedding),
    **dict.fromkeys(("query", "key", "value", "dense"), Linear),
}


def from_fields(fields: dict[str, Any]) -> Bert:
    network: Bert = build(fields, lambda name: CLASSES.get(name, Module))
    return network
