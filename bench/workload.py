"""What a row of the benchmark table is."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sizes:
    """Turns a workload's usual sizes into those of this run."""

    scale: float = 1.0
    odd: bool = False

    def __call__(self, usual: int) -> int:
        size = max(1, round(usual * self.scale))
        return (size + 2) | 1 if self.odd else size


class Workload:
    """One computation, written once for each library that has it.

    A subclass defines the methods `frit`, `torch`, `jax` and `onnx`, or some of them. Each takes the library
    (for ONNX, a graph under construction), then the inputs, then the weights.
    """

    name: str
    goal = 1.0  # The ratio that frit aims for.
    dtype = "float32"  # What floating inputs are converted to.
    tolerance = 1e-4  # On the difference between two libraries, relative to the largest output.
    compiled = False  # Whether frit's version goes through `frit.compile`.
    state = 0  # How many of the first inputs each call replaces with its outputs.
    peers: tuple[str, ...] = ("torch", "torch.compile", "jax", "onnx")

    def __init__(self, size: Sizes) -> None:
        self.size = size
        self.random = np.random.default_rng(0)

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return self.random.standard_normal(shape, dtype=np.float32) * np.float32(scale)

    def inputs(self) -> list:
        raise NotImplementedError

    def weights(self) -> list:
        """Trees of arrays that stay the same from call to call, which a library may prepare once."""
        return []
