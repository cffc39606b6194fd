"""Compares a program's results three ways, and shrinks a program that fails."""

import math
import re
from dataclasses import replace

import numpy as np


def difference(got, expected, tolerance, loose_zeros):
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"{got.dtype}{got.shape} for {expected.dtype}{expected.shape}"
    if got.dtype.kind == "c":
        parts = (difference(part(got), part(expected), tolerance, True) for part in (np.real, np.imag))
        return next(filter(None, parts), None)
    with np.errstate(all="ignore"):
        agrees = got == expected
        if got.dtype.kind == "f":
            if tolerance == 0 and not loose_zeros:
                agrees &= np.signbit(got) == np.signbit(expected)
            else:
                agrees |= np.abs(got.astype(np.float64) - expected) <= tolerance
            agrees |= np.isnan(got) & np.isnan(expected)
    if np.all(agrees):
        return None
    place = tuple(np.argwhere(~agrees)[0].tolist())
    return f"{got[place]!r} for {expected[place]!r} at {place}, with tolerance {tolerance:g}"


def mismatch(program, device):
    """What is wrong with the program's results on `device`, or None."""
    try:
        fused, unfused = program.run(device, fuse=True), program.run(device, fuse=False)
    except RuntimeError as error:
        return f"raised {error}"
    reference = program.run("reference", fuse=True)
    for place, number in enumerate(program.outputs + program.held):
        step = program.steps[number]
        if fault := difference(fused[place], unfused[place], step.fusion_error, step.loose_zeros):
            return f"v{number}, fused against unfused: {fault}"
        if math.isfinite(step.reference_error) and (
            fault := difference(unfused[place], reference[place], step.reference_error, step.loose_zeros)
        ):
            return f"v{number}, unfused against the reference: {fault}"
    return None


def smaller_programs(program):
    for name in "held", "outputs":
        numbers = getattr(program, name)
        for place in range(len(numbers)):
            yield replace(program, **{name: numbers[:place] + numbers[place + 1 :]})
    for place, output in enumerate(program.outputs):
        for earlier in program.steps[output].inputs:
            yield replace(program, outputs=[*program.outputs[:place], earlier, *program.outputs[place + 1 :]])
    # A step that is exact can be cut off from what made it, by storing it first.
    for number in program.needed():
        step = program.steps[number]
        if step.inputs and step.reference_error == 0 and not re.match(r"contiguous\(", step.expression):
            steps = list(program.steps)
            steps[number] = replace(step, expression=f"contiguous({step.expression})")
            yield replace(program, steps=steps)


def shrink(program, device):
    """A program that still fails, with as few outputs and as little to fuse as can be found."""
    while smaller := next((one for one in smaller_programs(program) if mismatch(one, device)), None):
        program = smaller
    return program


def report(program, device):
    """None if the program passes; otherwise its shrunken form and what is wrong."""
    if not mismatch(program, device):
        return None
    program = shrink(program, device)
    return f"{program}\n# {mismatch(program, device)}"
