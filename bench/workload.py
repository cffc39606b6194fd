"""What a row of the benchmark table is."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

SHAPES = ("usual", "odd", "tall", "flat", "small", "large")
Dimensions = tuple[int, ...]


def cache_folder() -> Path:
    """Where models that are made once are kept, beside what `./dev` installs."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "frit-dev" / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def make_odd(size: int) -> int:
    return (size + 2) | 1


@dataclass(frozen=True)
class Sizes:
    """Turns a workload's usual sizes into those of this run."""

    scale: float = 1.0
    odd: bool = False
    dimensions: Dimensions = ()  # In place of the workload's `usual`.

    def __call__(self, usual: int) -> int:
        size = max(1, round(usual * self.scale))
        return make_odd(size) if self.odd else size


class Workload:
    """One computation, written once for each library that has it.

    A subclass defines the methods `frit`, `torch`, `jax` and `onnx`, or some of them. Each takes the library
    (for ONNX, a graph under construction), then the inputs, then the weights. In place of `onnx`,
    `onnx_model()` may give the path of a file, and `onnx_call(session, *inputs)` a function that
    runs it.
    """

    name: str
    goal = 1.0  # The ratio that frit aims for.
    dtype = "float32"  # What floating inputs are converted to.
    tolerance = 1e-4  # On the difference between two libraries, relative to the largest output.
    compiled = False  # Whether frit's version goes through `frit.compile`.
    state = 0  # How many of the first inputs each call replaces with its outputs.
    peers: tuple[str, ...] = ("torch", "torch.compile", "jax", "onnx")
    usual: Dimensions = ()  # The sizes that `--shape` varies. This run's are `self.dimensions`.
    shapes: ClassVar[
        dict[str, list[Dimensions]]
    ] = {}  # Those of `SHAPES` that are not to follow from `usual`.

    @classmethod
    def dimensions_for(cls, shape: str) -> list[Dimensions]:
        """What the row runs at for one of `SHAPES`. It may be nothing."""
        if shape in cls.shapes:
            return cls.shapes[shape]
        if shape == "usual":
            return [cls.usual]
        if not cls.usual:
            return []
        first, *rest = cls.usual
        derived = {"odd": tuple(map(make_odd, cls.usual)), "large": (10 * first, *rest)}
        if rest:
            *middle, last = rest
            derived["tall"] = (16 * first, *middle, max(1, last // 16))
            derived["flat"] = (max(1, first // 16), *middle, 16 * last)
        return [derived[shape]] if shape in derived else []

    def __init__(self, size: Sizes) -> None:
        self.size = size
        self.dimensions = tuple(map(size, size.dimensions or self.usual))
        self.random = np.random.default_rng(0)

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return self.random.standard_normal(shape, dtype=np.float32) * np.float32(scale)

    def inputs(self) -> list:
        raise NotImplementedError

    def weights(self) -> list:
        """Trees of arrays that stay the same from call to call, which a library may prepare once."""
        return []
