# Written by ./dev reference. Do not edit.

from frit._types import DTypeLike, DeviceLike, ShapeLike
from frit._frit import Tensor

def fan_in_uniform(
    shape: ShapeLike,
    fan_in: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Uniform within `1 / sqrt(fan_in)` of 0."""

def xavier_uniform(
    shape: ShapeLike,
    gain: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Variance `gain ** 2 * 2 / (fan-in + fan-out)`."""

def xavier_normal(
    shape: ShapeLike,
    gain: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Variance `gain ** 2 * 2 / (fan-in + fan-out)`."""

def kaiming_uniform(
    shape: ShapeLike,
    gain: float = 1.4142135623730951,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Variance `gain ** 2 / fan-in`. The default gain suits ReLU."""

def kaiming_normal(
    shape: ShapeLike,
    gain: float = 1.4142135623730951,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Variance `gain ** 2 / fan-in`. The default gain suits ReLU."""

def truncated_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    std: float = 1.0,
    low: float = -2.0,
    high: float = 2.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """The normal distribution, restricted to values between `low` and `high`."""

def orthogonal(
    shape: ShapeLike,
    gain: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """`gain` times a random matrix with orthonormal rows or columns."""
