"""Attention layers on [batch, length, features].

A call's `context` is any of `mask`, `causal`, `cache` and `layer`, as `multi_head_attention` takes them.
"""

from __future__ import annotations

from frit._frit import Tensor, _nn, split, zeros
from frit._layers import Dropout, Linear, expect_divides, expect_positive
from frit._module import Module
from frit._normalization import LayerNorm

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Unpack

    from frit._types import AttentionContext


class MultiheadAttention(Module):
    """PyTorch's layer of this name with `batch_first`. It gives the output alone."""

    def __init__(self, width: int, heads: int, *, bias: bool = True) -> None:
        expect_positive(self, width=width)
        expect_divides(self, heads, "heads", width, "features")
        self.in_proj_weight = _nn.init.xavier_uniform((3 * width, width))
        self.in_proj_bias = zeros(3 * width) if bias else None
        self.out_proj = Linear(width, width, bias=False)
        self.out_proj.bias = zeros(width) if bias else None
        self.num_heads = heads

    def __call__(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        **context: Unpack[AttentionContext],
    ) -> Tensor:
        """Without a `key` this is self-attention. `value` is by default `key`."""
        if key is None and value is None:
            q, k, v = split(_nn.linear(query, self.in_proj_weight, self.in_proj_bias), 3, -1)
        else:
            biases = [None] * 3 if self.in_proj_bias is None else split(self.in_proj_bias, 3)
            key = query if key is None else key
            inputs = query, key, key if value is None else value
            q, k, v = map(_nn.linear, inputs, split(self.in_proj_weight, 3), biases)
        return self.out_proj(_nn.multi_head_attention(q, k, v, self.num_heads, **context))


class GroupedQueryAttention(Module):
    """Self-attention in which neighbouring query heads share keys and values, under the names of Llama's.

    A `rotary_base` of None leaves positions out.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        key_value_heads: int,
        *,
        head_width: int | None = None,
        bias: bool = False,
        rotary_base: float | None = 10000.0,
        rotary_interleaved: bool = False,
    ) -> None:
        expect_divides(self, key_value_heads, "key and value heads", heads, "heads")
        if head_width is None:
            expect_divides(self, heads, "heads", width, "features")
            head_width = width // heads
        expect_positive(self, width=width, heads=heads, head_width=head_width)
        self.q_proj = Linear(width, heads * head_width, bias=bias)
        self.k_proj = Linear(width, key_value_heads * head_width, bias=bias)
        self.v_proj = Linear(width, key_value_heads * head_width, bias=bias)
        self.o_proj = Linear(heads * head_width, width, bias=bias)
        self.num_heads, self.rotary_base, self.rotary_interleaved = heads, rotary_base, rotary_interleaved

    def __call__(self, x: Tensor, **context: Unpack[AttentionContext]) -> Tensor:
        """Self-attention over `x`, which is [batch, length, width]."""
        q, k, v = self.q_proj(x), self.k_proj(x), self.v_proj(x)
        mixed = _nn.multi_head_attention(
            q,
            k,
            v,
            self.num_heads,
            rotary_base=self.rotary_base,
            rotary_interleaved=self.rotary_interleaved,
            **context,
        )
        return self.o_proj(mixed)


class TransformerBlock(Module):
    """PyTorch's `TransformerEncoderLayer`, or with `causal=True` a block of a decoder such as GPT."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden_width: int,
        *,
        dropout: float = 0.1,
        activation: str = "relu",
        norm_first: bool = False,
        eps: float = 1e-5,
        bias: bool = True,
    ) -> None:
        self.self_attn = MultiheadAttention(width, heads, bias=bias)
        self.linear1 = Linear(width, hidden_width, bias=bias)
        self.linear2 = Linear(hidden_width, width, bias=bias)
        self.norm1 = LayerNorm(width, eps=eps, bias=bias)
        self.norm2 = LayerNorm(width, eps=eps, bias=bias)
        self.dropout = Dropout(dropout)
        self.activation, self.norm_first = activation, norm_first

    def __call__(self, x: Tensor, **context: Unpack[AttentionContext]) -> Tensor:
        """Both halves applied to `x`, which is [batch, length, width]."""
        x = self._residual(x, self.norm1, lambda y: self.self_attn(y, **context))
        return self._residual(x, self.norm2, self._feed_forward)

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(_nn.activate(self.linear1(x), self.activation)))

    def _residual(self, x: Tensor, norm: LayerNorm, half: Callable[[Tensor], Tensor]) -> Tensor:
        return x + self.dropout(half(norm(x))) if self.norm_first else norm(x + self.dropout(half(x)))
