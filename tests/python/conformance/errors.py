"""How far a result may be from the exact one before it is rounded to its dtype.

Each rule takes a `Sample` and gives a bound for each element.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import frit

from .elements import limits, working_limits


@dataclass(frozen=True)
class Sample:
    exact: np.ndarray
    operands: dict
    evaluate: Callable  # The oracle on other operands.
    dtype: str
    device: str

    @property
    def eps(self):
        return float(working_limits(self.dtype).eps)

    @property
    def tiny(self):
        return float(working_limits(self.dtype).smallest_subnormal)

    @property
    def rounding(self):
        """The eps of the dtype itself, where `eps` is that of the type in which it is computed."""
        return float(limits(self.dtype).eps)

    def on(self, change):
        """The magnitude of the exact result after `change` to each operand that is not an index or mask."""
        return np.abs(
            self.evaluate({n: change(x) if x.dtype.kind in "fc" else x for n, x in self.operands.items()})
        )


def magnitude(x):
    """Of each element, leaving out parts that are not finite."""
    return np.hypot(*(np.nan_to_num(part, posinf=0, neginf=0) for part in (np.real(x), np.imag(x))))


def depth(length):
    """The roundings on the way to a blocked or pairwise sum of `length` terms."""
    return 4 + np.log2(np.maximum(length, 1))


def ulps(count, floor=0):
    """Units in the last place of the result, or of `floor` if that is larger."""
    return lambda s: count * (s.eps * np.maximum(magnitude(s.exact), floor) + s.tiny)


def cancelling(s):
    """A few operations whose result may be much smaller than their operands."""
    return ulps(4)(s) + 4 * s.eps * sum(np.minimum(magnitude(x), 1e3) for x in s.operands.values())


def summed(s):
    """A sum of products of the operands, whose error scales with the terms' magnitudes."""
    length = np.maximum(s.on(np.ones_like), s.operands["x"].size / max(s.exact.size, 1))
    return depth(length) * (s.eps * magnitude(s.on(magnitude)) + s.tiny)


def summed_twice(s):
    """A sum that is rounded to its dtype before it is used."""
    return summed(s) + s.rounding * magnitude(s.on(magnitude))


def multiplied(s):
    """A product of `values.factors`, in which only those that are not units round."""
    rounded = sum(np.count_nonzero(np.abs(x) != 1) for x in s.operands.values() if x.dtype.kind in "fc")
    return ulps(2 * rounded + 1)(s)


def statistic(s):
    """A function of sums over operands of about unit size."""
    return ulps(2 * depth(s.operands["x"].size), floor=1)(s)


def exponential(s):
    """A ratio of exponentials, whose relative error is the absolute error of their arguments."""
    x = s.operands["x"]
    return ulps(4 + depth(x.size) + 2 * magnitude(x).max(initial=0))(s)


def standardised(s):
    """The error of a mean, divided by a standard deviation that may be as small as the root of 1e-5."""
    x = s.operands["x"]
    return statistic(s) * (
        1 + np.abs(x).max(-1, keepdims=True, initial=0) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    )


def attended(s):
    """An average of values, with weights whose relative error is the absolute error of the scores."""
    q, k, v = (magnitude(s.operands[name]) for name in "xyz")
    score = np.linalg.norm(q, axis=-1).max(initial=0) * np.linalg.norm(k, axis=-1).max(initial=0)
    steps = depth(q.shape[-1]) * score / np.sqrt(max(q.shape[-1], 1)) + depth(k.shape[-2])
    error = steps * s.eps
    # A GPU's matrix units take the weights in the operands' dtype.
    if str(s.device) != "cpu" and frit.Device(s.device).support(s.dtype).matmul_hardware:
        error += s.rounding / 2
    return error * magnitude(s.evaluate({**s.operands, "z": v})) + s.tiny
