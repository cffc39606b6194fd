"""How an operand lies in memory: as a view, which NumPy and frit both take, of a stored array."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import frit

from .elements import widened


def contiguous(shape, _position):
    return shape, lambda _xp, x: x


def transposed(shape, position):
    """Every other operand has its axes reversed, so that two operands disagree on the fastest one."""
    if position % 2 == 1:
        return contiguous(shape, position)
    return shape[::-1], lambda xp, x: xp.permute_dims(x, tuple(reversed(range(x.ndim))))


def broadcast(shape, position):
    """Operands repeat along different axes, the first along its last."""
    repeated = (len(shape) - 1 - position) % max(len(shape), 1)
    stored = tuple(1 if axis == repeated else size for axis, size in enumerate(shape))
    return stored, lambda xp, x: xp.broadcast_to(x, shape)


def negative_step(shape, position):
    steps = [-1 - (axis + position) % 2 for axis in range(len(shape))]
    key = (*(slice(None, None, step) for step in steps), ...)
    return tuple(size * -step for size, step in zip(shape, steps, strict=True)), lambda _xp, x: x[key]


def offset(shape, _position):
    """The inside of a larger array, so that rows have gaps and start at no vector's alignment."""
    return tuple(size + 3 for size in shape), lambda _xp, x: x[(*[slice(1, -2)] * x.ndim, ...)]


@dataclass(frozen=True)
class Layout:
    arrange: Callable
    shapes: list


LAYOUTS = {
    "contiguous": Layout(contiguous, [(4, 16, 64)]),
    "transposed": Layout(transposed, [(3, 18, 21)]),
    "broadcast": Layout(broadcast, [(3, 9, 20)]),
    "negative_step": Layout(negative_step, [(3, 6, 35)]),
    "offset": Layout(offset, [(2, 7, 32)]),
    "empty": Layout(contiguous, [(3, 0, 5), (2, 3, 0)]),
    "no_axes": Layout(contiguous, [()] * 4),
    "tails": Layout(contiguous, [(1, 1, 1), (2, 3, 7), (3, 5, 17), (3, 5, 31), (2, 3, 67)]),
    # Large enough to be shared among threads or workgroups.
    "large": Layout(contiguous, [(3, 101, 259), (1, 2, 40_001)]),
}


@dataclass(frozen=True)
class Operand:
    stored: np.ndarray
    dtype: str
    view: Callable

    @classmethod
    def drawn(cls, rng, draw, shape, dtype, arrange=contiguous, position=0):
        stored, view = arrange(shape, position)
        return cls(np.asarray(draw(rng, stored, dtype)), dtype, view)

    def on(self, device):
        return self.view(frit, frit.asarray(self.stored, dtype=self.dtype, device=device))

    def on_host(self, extended):
        return np.array(self.view(np, widened(self.stored, self.dtype, extended)), order="C")
