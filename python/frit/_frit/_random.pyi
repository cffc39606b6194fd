# Written by ./dev reference. Do not edit.

from typing import NamedTuple
from frit._types import DTypeLike, DeviceLike, Operand, ShapeLike
from frit._frit import Tensor

class GeneratorState(NamedTuple):
    """All there is to a thread's generator."""
    seed: int
    keys_given: int

def generator_state() -> GeneratorState:
    """The state of the calling thread's generator."""

def set_generator_state(state: GeneratorState) -> None:
    """Puts the calling thread's generator back to such a state."""

def seed(seed: int) -> None:
    """Restarts the calling thread's generator."""

def key(seed: int, *, device: DeviceLike | None = None) -> Tensor:
    """The key for a seed."""

def split(key: Tensor, count: int = 2) -> Tensor:
    """A vector of independent keys derived from one."""

def bits(
    shape: ShapeLike = (),
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Random bits in an unsigned dtype."""

def uniform(
    shape: ShapeLike = (),
    low: float = 0.0,
    high: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Floats spread evenly over [low, high)."""

def normal(
    shape: ShapeLike = (),
    mean: float = 0.0,
    std: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Normally distributed floats."""

def integers(
    shape: ShapeLike,
    low: int,
    high: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Integers spread evenly over [low, high)."""

def bernoulli(
    shape: ShapeLike = (),
    p: Operand = 0.5,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """Bools that are true with probability `p`."""

def categorical(logits: Tensor, axis: int = -1, *, key: Tensor | None = None) -> Tensor:
    """A position along an axis, drawn with the probabilities `softmax(logits)`."""

def permutation(
    x: int | Tensor,
    /,
    axis: int = 0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    key: Tensor | None = None,
) -> Tensor:
    """A tensor shuffled along an axis, or the integers below `x` in random order."""
