"""The layers that normalise."""

from __future__ import annotations

from frit._frit import Tensor, _nn, full, ones, zeros
from frit._layers import expect_divides, expect_positive
from frit._module import Module


class BatchNorm(Module):
    """`batch_norm` with its parameters and running statistics, for any number of axes after the channels."""

    _state = frozenset({"running_mean", "running_var", "num_batches_tracked"})

    def __init__(
        self,
        channels: int,
        *,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        expect_positive(self, channels=channels)
        self.weight = ones(channels) if affine else None
        self.bias = zeros(channels) if affine else None
        self.running_mean = zeros(channels) if track_running_stats else None
        self.running_var = ones(channels) if track_running_stats else None
        self.num_batches_tracked = full((), 0) if track_running_stats else None
        self.eps, self.momentum = eps, momentum

    def __call__(self, x: Tensor) -> Tensor:
        """Normalises each channel of `x`. In training it updates the running statistics."""
        from_batch = self.training or self.running_mean is None
        output, mean, variance = _nn.batch_norm(
            x,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            from_batch,
            self.momentum,
            self.eps,
        )
        if self.training and self.num_batches_tracked is not None:
            self.running_mean, self.running_var = mean, variance
            self.num_batches_tracked = self.num_batches_tracked + 1
        return output


class GroupNorm(Module):
    """`group_norm` with its parameters."""

    def __init__(
        self, groups: int, channels: int, *, eps: float = 1e-5, affine: bool = True, bias: bool = True
    ) -> None:
        expect_positive(self, channels=channels)
        expect_divides(self, groups, "groups", channels, "channels")
        self.weight = ones(channels) if affine else None
        self.bias = zeros(channels) if affine and bias else None
        self.num_groups, self.eps = groups, eps

    def __call__(self, x: Tensor) -> Tensor:
        """Normalises `x`, which is [batch, channels, ...]."""
        return _nn.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


class LayerNorm(Module):
    """`layer_norm` over the last axis, with its parameters."""

    def __init__(self, width: int, *, eps: float = 1e-5, affine: bool = True, bias: bool = True) -> None:
        expect_positive(self, width=width)
        self.weight = ones(width) if affine else None
        self.bias = zeros(width) if affine and bias else None
        self.eps = eps

    def __call__(self, x: Tensor) -> Tensor:
        """Normalises the last axis of `x`."""
        return _nn.layer_norm(x, self.weight, self.bias, self.eps)


class RMSNorm(Module):
    """`rms_norm` over the last axis, with its weight."""

    def __init__(self, width: int, *, eps: float = 1e-5, affine: bool = True) -> None:
        expect_positive(self, width=width)
        self.weight = ones(width) if affine else None
        self.eps = eps

    def __call__(self, x: Tensor) -> Tensor:
        """Normalises the last axis of `x`."""
        return _nn.rms_norm(x, self.weight, self.eps)
