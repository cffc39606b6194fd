"""Layers with PyTorch's names, layouts and first values. They hold parameters; the extension computes."""

from __future__ import annotations

from math import prod

from frit._frit import Tensor, _nn, _random, dequantize, zeros
from frit._module import Module
from frit._trees import tree_map

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from frit._types import ShapeLike


def expect_positive(layer: Module, **sizes: int) -> None:
    for name, size in sizes.items():
        if not hasattr(size, "__index__"):
            raise TypeError(f"{type(layer).__name__}: {name} must be an integer, got {type(size).__name__}")
        if size < 1:
            raise ValueError(f"{type(layer).__name__}: {name} must be positive, but is {size}")


def expect_divides(layer: Module, parts: int, parts_name: str, whole: int, whole_name: str) -> None:
    if parts < 1 or whole % parts:
        raise ValueError(
            f"{type(layer).__name__}: cannot divide {whole} {whole_name} among {parts} {parts_name}"
        )


class Sequential(Module):
    """Layers or functions, each applied to the result of the one before. Their names are their positions."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        vars(self).update((str(position), layer) for position, layer in enumerate(layers))

    def __getitem__(self, position: int) -> Any:
        """The layer at a position."""
        return [layer for name, layer in vars(self).items() if name.isdigit()][position]

    def __call__(self, x: Any) -> Any:
        """The last layer's result."""
        for name, layer in vars(self).items():
            if name.isdigit():
                x = layer(x)
        return x


class Linear(Module):
    """`x @ weight.T + bias`."""

    weight_axis: int = -1  # The axis of `weight` along which it sums.

    def __init__(self, in_features: int, out_features: int, *, bias: bool = True) -> None:
        expect_positive(self, in_features=in_features, out_features=out_features)
        self.weight = _nn.init.fan_in_uniform((out_features, in_features), in_features)
        self.bias = _nn.init.fan_in_uniform(out_features, in_features) if bias else None

    def __call__(self, x: Tensor) -> Tensor:
        """Maps the last axis of `x` from `in_features` to `out_features`."""
        return _nn.linear(x, self.weight, self.bias)


class Embedding(Module):
    """A table with a row for each integer."""

    def __init__(self, num_embeddings: int, embedding_dim: int) -> None:
        expect_positive(self, num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        self.weight = _random.normal((num_embeddings, embedding_dim))

    def __call__(self, indices: Tensor) -> Tensor:
        """The rows at `indices`."""
        return _nn.embedding(indices, self.weight)

    def as_linear(self, x: Tensor) -> Tensor:
        """The product of `x` with every row: an output layer that is tied to this table."""
        return _nn.linear(x, self.weight)


class Dropout(Module):
    """`dropout` in training, and nothing otherwise."""

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"Dropout: p must be between 0 and 1, but is {p}")
        self.p = p

    def __call__(self, x: Tensor) -> Tensor:
        """`x`, in training with elements dropped."""
        return _nn.dropout(x, self.p) if self.training else x


class LoRA(Module):
    """A frozen copy of a linear layer, plus a trained update of low rank that is scaled by `alpha / rank`."""

    def __init__(self, base: Linear, rank: int, *, alpha: float | None = None, dropout: float = 0.0) -> None:
        expect_positive(self, rank=rank)
        out_features, in_features = base.weight.shape[:: 1 if base.weight_axis else -1]
        dtype, device = base.weight.dtype, base.weight.device
        if dtype.is_quantized:
            dtype = device.defaults().floating if base.bias is None else base.bias.dtype
        self.base_layer: Linear = tree_map(Tensor.__copy__, base).freeze()
        self.lora_dropout = Dropout(dropout)
        self.lora_A = Linear(in_features, rank, bias=False).to(dtype, device)
        self.lora_B = Linear(rank, out_features, bias=False)
        self.lora_B.weight = zeros((out_features, rank), dtype=dtype, device=device)
        self.scaling = 1.0 if alpha is None else alpha / rank

    def __call__(self, x: Tensor) -> Tensor:
        """The base layer's result plus the update's."""
        return self.base_layer(x) + self.lora_B(self.lora_A(self.lora_dropout(x))) * self.scaling

    def merged(self) -> Linear:
        """One trainable layer that gives what this one does outside training. It is never quantized."""
        layer: Linear = tree_map(Tensor.__copy__, self.base_layer)
        if layer.weight.dtype.is_quantized:
            layer.weight = dequantize(layer.weight, self.lora_B.weight.dtype)
        update = self.lora_B.weight @ self.lora_A.weight * self.scaling
        layer.weight = layer.weight + (update if layer.weight_axis else update.T)
        return layer.unfreeze()


class Filters(Module):
    """The parameters of a convolution: a weight of [whole, grouped / groups, taps...], and a bias."""

    _rank: int

    def __init__(
        self, whole: int, grouped: int, out: int, kernel_size: ShapeLike, groups: int, bias: bool
    ) -> None:
        taps = (kernel_size,) * self._rank if isinstance(kernel_size, int) else tuple(kernel_size)
        if len(taps) != self._rank:
            raise ValueError(
                f"{type(self).__name__}: expected one kernel size or {self._rank}, got {kernel_size}"
            )
        for channels in whole, grouped:
            expect_positive(self, channels=channels, kernel_size=min(taps))
            expect_divides(self, groups, "groups", channels, "channels")
        shape = (whole, grouped // groups, *taps)
        self.weight = _nn.init.fan_in_uniform(shape, prod(shape[1:]))
        self.bias = _nn.init.fan_in_uniform(out, prod(shape[1:])) if bias else None
        self.groups = groups


class Conv(Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: ShapeLike | str = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(out_channels, in_channels, out_channels, kernel_size, groups, bias)
        self.stride, self.padding, self.dilation = stride, padding, dilation

    def __call__(self, x: Tensor) -> Tensor:
        """Convolves `x`, which is [batch, channels, spatial axes...]."""
        convolve = (_nn.conv1d, _nn.conv2d, _nn.conv3d)[self._rank - 1]
        return convolve(x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups)


class ConvTranspose(Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: ShapeLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        *,
        dilation: ShapeLike = 1,
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, out_channels, kernel_size, groups, bias)
        self.stride, self.padding, self.output_padding, self.dilation = (
            stride,
            padding,
            output_padding,
            dilation,
        )

    def __call__(self, x: Tensor) -> Tensor:
        """Spreads `x`, which is [batch, channels, spatial axes...], through the filters."""
        convolve = (_nn.conv_transpose1d, _nn.conv_transpose2d, _nn.conv_transpose3d)[self._rank - 1]
        return convolve(
            x,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            self.output_padding,
            self.groups,
            self.dilation,
        )


class Conv1d(Conv):
    """`conv1d` with its parameters."""

    _rank = 1


class Conv2d(Conv):
    """`conv2d` with its parameters."""

    _rank = 2


class Conv3d(Conv):
    """`conv3d` with its parameters."""

    _rank = 3


class ConvTranspose1d(ConvTranspose):
    """`conv_transpose1d` with its parameters."""

    _rank = 1


class ConvTranspose2d(ConvTranspose):
    """`conv_transpose2d` with its parameters."""

    _rank = 2


class ConvTranspose3d(ConvTranspose):
    """`conv_transpose3d` with its parameters."""

    _rank = 3
