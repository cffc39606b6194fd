# Written by ./dev reference. Do not edit.
"""Counter-based random numbers.

One key gives the same values on every device. Without a key, a function takes the next one from the calling
thread's generator.
"""

from frit._frit._random import *

__all__ = [
    "GeneratorState",
    "bernoulli",
    "bits",
    "categorical",
    "generator_state",
    "integers",
    "key",
    "normal",
    "permutation",
    "seed",
    "set_generator_state",
    "split",
    "uniform",
]
