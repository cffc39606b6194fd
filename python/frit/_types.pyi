"""The names that signatures use for what an argument may be. They exist only for type checkers."""

import os
from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias, TypedDict

from frit._frit import Device, DType, Tensor
from frit._frit._hub import Progress
from frit._frit._nn import KeyValueCache

DTypeLike: TypeAlias = DType | str
"""A dtype or its name."""
DeviceLike: TypeAlias = Device | str
"""A device or its name."""
ShapeLike: TypeAlias = int | Sequence[int]
"""Sizes, or a single one."""
Axes: TypeAlias = int | Sequence[int] | None
"""One axis, several, or None for all. Negative ones count from the last."""
Scalar: TypeAlias = bool | int | float | complex
"""A number."""
Operand: TypeAlias = Tensor | Scalar
"""A tensor or a number."""
Index: TypeAlias = SupportsIndex | slice | EllipsisType | Sequence[Any] | Array | None
"""What selects along an axis, as in NumPy."""
Path: TypeAlias = str | os.PathLike[str]
"""A file or folder; for a model, also its Hugging Face name."""
Tree: TypeAlias = Any
"""A tensor, or lists, tuples, dicts and modules of trees. Other values may sit in one too."""
Schedule: TypeAlias = Callable[[int], float]
"""A learning rate for each step, counted from 0."""
Messages: TypeAlias = Sequence[Mapping[str, Any]]
"""Dicts, each with a `role` and a `content`."""

class Array(Protocol):
    """A tensor, or an array of NumPy."""

    def __array__(self) -> Any: ...

class HubOptions(TypedDict, total=False):
    """The keywords that say where a model comes from; see `frit.hub.download`."""

    revision: str | None
    refresh: bool | None
    offline: bool | None
    home: Path | None
    cache_dir: Path | None
    endpoint: str | None
    token: str | None
    certificates: Path | None
    timeout_seconds: int | None
    on_progress: Callable[[Progress], object] | None

class OptimizerOptions(TypedDict, total=False):
    """The keywords that every optimizer takes; see `frit.optim.Optimizer`."""

    groups: Sequence[Mapping[str, str | float]]
    max_grad_norm: float | None
    accumulate: int
    master_weights: bool
    loss_scale: float | None
    growth_interval: int

class AttentionContext(TypedDict, total=False):
    """The keywords that may differ between calls of an attention layer; see `multi_head_attention`."""

    mask: Tensor | None
    causal: bool
    cache: KeyValueCache | None
    layer: int
