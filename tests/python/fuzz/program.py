"""A program as lines of Python, and how far apart its results may be."""

import math
from dataclasses import dataclass, field

import numpy as np

import frit

MOST_ELEMENTS = 1 << 19

SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 1e30, -1e30, 0.5, 2.5, 65504.0, 3e9, 1e-7]


def data(seed, shape, dtype, style):
    """An input. Quarters are small multiples of 1/4, whose sums are exact in any order."""
    rng = np.random.default_rng(seed)
    dtype = frit.dtype(dtype)
    if dtype == frit.bool:
        return frit.asarray(np.asarray(rng.random(shape) < 0.5))
    if frit.isdtype(dtype, "integral"):
        wide = style == "special"
        low, high = (
            (frit.iinfo(dtype).min, frit.iinfo(dtype).max) if wide else (max(frit.iinfo(dtype).min, -9), 9)
        )
        values = rng.integers(low, high, shape, np.uint64 if low == 0 else np.int64, endpoint=True)
    else:
        values = rng.integers(-8, 9, shape) / 4 if style == "quarters" else rng.standard_normal(shape)
        if style == "special":
            values = np.where(rng.random(shape) < 0.3, rng.choice(SPECIAL, shape), values)
        if frit.isdtype(dtype, "complex floating"):
            with np.errstate(over="ignore"):  # A device may have c64 and no c128.
                values = np.asarray(values + 1j * (rng.integers(-8, 9, shape) / 4)).astype(
                    np.complex64 if frit.dtype(dtype) == frit.complex64 else np.complex128
                )
    stored = frit.astype(frit.asarray(np.asarray(values)), dtype)
    frit.eval(stored)
    return stored


def places(seed, shape, limit):
    """Indices that are in range, negative ones too."""
    if math.prod(shape) > MOST_ELEMENTS:
        raise ValueError("too large")
    return frit.asarray(np.asarray(np.random.default_rng(seed).integers(-limit, limit, shape)))


def assigned(tensor, index, value):
    copy = frit.reshape(tensor, tensor.shape)
    copy[index] = value
    return copy


NAMES = {**vars(frit), "data": data, "places": places, "assigned": assigned, "index": np.s_}


def to_numpy(tensor):
    if frit.isdtype(tensor.dtype, "real floating") and tensor.dtype not in (frit.float32, frit.float64):
        frit.eval(tensor)
        tensor = frit.astype(tensor, frit.float32)
    return np.array(tensor)


@dataclass
class Step:
    expression: str
    inputs: list[int]
    # Bounds on the absolute difference of fused from unfused results, and of those from the reference's.
    fusion_error: float = 0.0
    reference_error: float = 0.0
    # Whether a zero in it may have either sign, as the maximum of 0 and -0 may.
    loose_zeros: bool = False


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    # Steps whose handles outlive the first evaluation, and are read one by one after it.
    held: list[int] = field(default_factory=list)

    def needed(self):
        needed = {*self.outputs, *self.held}
        for number in reversed(range(len(self.steps))):
            if number in needed:
                needed.update(self.steps[number].inputs)
        return sorted(needed)

    def run(self, device, fuse):
        """The outputs and then the held values, as NumPy arrays."""
        previous = frit.Device(), frit.fusion_enabled()
        frit.set_default_device(device)
        frit.set_fusion_enabled(fuse)
        try:
            values = {}
            for number in self.needed():
                values[f"v{number}"] = eval(self.steps[number].expression, NAMES, values)
            results = [values[f"v{number}"] for number in self.outputs + self.held]
            values.clear()  # Inputs that nothing else holds may now be overwritten.
            frit.eval(results[: len(self.outputs)])
            return [to_numpy(result) for result in results]
        finally:
            frit.set_default_device(previous[0])
            frit.set_fusion_enabled(previous[1])

    def __str__(self):
        lines = [f"v{number} = {self.steps[number].expression}" for number in self.needed()]
        return "\n".join([*lines, f"# outputs {self.outputs}, held {self.held}"])
