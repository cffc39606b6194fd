"""Builds a random program step by step on the reference device, and bounds each step's error as it goes."""

import math
import random
import re

import numpy as np

import frit

from .operations import DTYPES, KINDS
from .program import MOST_ELEMENTS, NAMES, Program, Step, to_numpy


def largest(array):
    magnitudes = np.abs(array[np.isfinite(array)].astype(np.complex128))
    return float(magnitudes.max()) if magnitudes.size else 0.0


def sums_exactly(arrays, magnitude):
    """Whether every partial sum of these terms, or of their products, is an f32."""
    sixteenths = [array[np.isfinite(array)].astype(np.complex128) * 16 for array in arrays]
    return magnitude < 1 << 15 and all(np.array_equal(array, np.round(array)) for array in sixteenths)


class Generator:
    def __init__(self, seed, dtypes):
        self.rng = random.Random(seed)
        self.dtypes = dtypes
        self.is_large = self.rng.random() < 0.04
        self.program = Program()
        self.tensors = {}
        self.arrays = []

    def seed(self):
        return self.rng.randrange(1000)

    def size(self):
        if self.is_large and self.rng.random() < 0.5:
            return self.rng.choice([130, 257, 600, 2100, 5000, 70001, 140000])
        return self.rng.choice([1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 9, 12, 16, 19, 33, 70] * 6 + [0])

    def dtype(self):
        return "f32" if self.rng.random() < 0.55 else self.rng.choice(self.dtypes)

    def new_input(self, shape, dtype):
        if math.prod(shape) > MOST_ELEMENTS:
            raise ValueError("too large")
        style = self.rng.choice(["quarters", "quarters", "quarters", "normal", "special"])
        step = Step(f"data({self.seed()}, {tuple(shape)}, '{dtype}', '{style}')", [])
        return self.add(step, eval(step.expression, NAMES))

    def add(self, step, tensor):
        name = f"v{len(self.arrays)}"
        self.arrays.append(to_numpy(tensor))
        self.program.steps.append(step)
        self.tensors[name] = tensor
        return name

    def shaped(self, shape, like):
        """A value of this shape with the dtype of `like`."""
        dtype = self.tensors[like].dtype
        known = [
            name for name, tensor in self.tensors.items() if (tensor.shape, tensor.dtype) == (shape, dtype)
        ]
        return self.rng.choice(known) if known and self.rng.random() < 0.7 else self.new_input(shape, dtype)

    def broadcastable(self, shape, like):
        def fits(other):
            return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

        if self.rng.random() < 0.7:
            return self.rng.choice([name for name, tensor in self.tensors.items() if fits(tensor.shape)][-4:])
        kept = shape[self.rng.randint(0, len(shape)) if self.rng.random() < 0.4 else 0 :]
        return self.new_input(
            [size if self.rng.random() < 0.8 else 1 for size in kept], self.tensors[like].dtype
        )

    def try_step(self):
        names = list(self.tensors)
        x = names[-1] if self.rng.random() < 0.6 else self.rng.choice(names)
        shape = self.tensors[x].shape
        kinds = [(kind, weight) for kind, weight, needs_axis in KINDS if shape or not needs_axis]
        kind = self.rng.choices(*zip(*kinds, strict=True))[0]
        try:
            expression, rule = kind(self, x, shape)
            tensor = eval(expression, NAMES, self.tensors)
        except (TypeError, ValueError, IndexError, OverflowError):
            return  # The operation does not take these operands.
        if tensor.size > MOST_ELEMENTS or tensor.ndim > 5:
            return
        if rule.magnitude and "@" in expression and tensor.size * shape[-1] > 1 << 23:
            return
        step = Step(expression, [int(number) for number in re.findall(r"\bv(\d+)", expression)])
        self.bound_errors(step, rule, tensor)
        if math.isfinite(step.fusion_error) and str(tensor.dtype) in self.dtypes:
            self.add(step, tensor)

    def bound_errors(self, step, rule, tensor):
        inputs = [self.program.steps[number] for number in step.inputs]
        arrays = [self.arrays[number] for number in step.inputs]
        result = to_numpy(tensor)
        is_inexact = result.dtype.kind in "fc"
        info = frit.finfo(tensor.dtype) if is_inexact else None
        ulp = info.eps * max(largest(result), info.smallest_normal) if is_inexact else 0
        is_finite = all(np.isfinite(array).all() for array in [result, *arrays])
        scale = max(3, *map(largest, arrays))
        terms = max(array.size for array in arrays)
        gain = {"product": 2 * scale + 1, "sum": terms * (scale + 1), "exp": 2 * largest(result) + 1}.get(
            rule.gain, rule.gain
        )

        def carried(errors):
            if not any(errors):
                return 0.0
            is_safe = (
                gain and is_finite and is_inexact and sum(errors) < 0.5 and largest(result) < info.max / 4
            )
            return gain * sum(errors) + 2 * ulp if is_safe else math.inf

        step.fusion_error = carried([one.fusion_error for one in inputs])
        step.reference_error = carried([one.reference_error for one in inputs]) + rule.ulps * ulp
        if (rule.ulps or rule.takes_modulus) and any(array.dtype.kind == "c" for array in arrays):
            step.reference_error = (
                math.inf
            )  # Its parts are compositions, whose errors the conformance suite bounds.
        if rule.magnitude and is_inexact:
            magnitudes = [f"m{place}" for place in range(len(arrays))]
            finite = [
                frit.asarray(np.asarray(np.abs(np.where(np.isfinite(a), a, 0).astype(np.complex128))))
                for a in arrays
            ]
            magnitude = largest(
                to_numpy(
                    eval(
                        rule.magnitude.format(*magnitudes), NAMES, dict(zip(magnitudes, finite, strict=True))
                    )
                )
            )
            if not sums_exactly(arrays, magnitude):
                accumulator = np.finfo(np.result_type(result.real.dtype, np.float32))
                error = (
                    2 * float(accumulator.eps) * (4 + math.log2(terms)) * magnitude
                    + ulp
                    + terms * float(accumulator.tiny)
                )
                error = error if magnitude < info.max / 4 else math.inf
                step.fusion_error += error
                step.reference_error += error
        was_loose = any(one.loose_zeros for one in inputs)
        step.loose_zeros = is_inexact and (was_loose or rule.loosens_zeros)
        if rule.reads_sign_of_zero and was_loose and any((array == 0).any() for array in arrays):
            step.fusion_error = math.inf


def generate(seed, dtypes=DTYPES):
    """The program with this number, over the given dtypes."""
    previous = frit.Device()
    frit.set_default_device("reference")
    try:
        with np.errstate(all="ignore"):
            g = Generator(seed, dtypes)
            shape = [g.size() for _ in range(g.rng.randint(0, 4))]
            while math.prod(shape) > MOST_ELEMENTS:
                shape.pop()
            g.new_input(shape, g.dtype())
            for _ in range(g.rng.randint(2, 14)):
                g.try_step()
    finally:
        frit.set_default_device(previous)
    numbers = range(len(g.arrays))
    g.program.outputs = sorted({numbers[-1], *g.rng.choices(numbers, k=g.rng.randint(0, 2))})
    g.program.held = g.rng.choices(numbers, k=g.rng.choice([0, 0, 1, 2]))
    return g.program


def generate_for(device, seed):
    """The program with this number, over the dtypes that `device` has."""
    return generate(seed, [dtype for dtype in DTYPES if frit.Device(str(device)).supports(dtype)])
