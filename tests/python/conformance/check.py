"""Runs one expression on a device, on the reference and in the oracle, and compares the three."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest

import frit

from . import oracle, values
from .elements import DTYPES, PARTS, STORAGE, converted, is_narrow, kind, limits, widened
from .errors import Sample, magnitude

ORACLE = {**vars(np), **vars(oracle)}


@dataclass(frozen=True)
class Row:
    expression: str
    takes: str = "buifc"  # The kinds of dtype that it is for.
    refuses: str | None = None  # The kinds for which it is a TypeError. By default, all others.
    error: Callable | None = None  # A rule of `errors` for float results, unless they are exact.
    complex_error: Callable | None = None  # The rule for complex operands, if that is another.
    draws: tuple = (values.special,)
    floats: bool = False  # Whether it turns integers into f32.
    dtype: str | None = None  # Of the result, if neither the operands nor NumPy tell.
    needs_axes: bool = False
    signed_zeros: bool = True  # Whether the sign of an exact zero is specified.
    unknown: Callable | None = None  # Of the operands: where the oracle differs from frit's rules.


def assigned(x, key, value):
    x = x.copy() if isinstance(x, np.ndarray | np.generic) else frit.asarray(x)
    x[key] = value
    return x


def evaluate(expression, namespace, **names):
    """The list of the expression's results."""
    results = eval(expression, {**namespace, "assigned": assigned, "s_": np.s_, "len": len, **names})
    return list(results) if isinstance(results, tuple | list) else [results]


@contextlib.contextmanager
def default_device(device):
    previous = frit.Device()
    frit.set_default_device(device)
    try:
        yield
    finally:
        frit.set_default_device(previous)


@contextlib.contextmanager
def quiet():
    """NumPy warns of the very overflows and empty means that are under test."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def run(row, device, dtype, operands, shape):
    """Each result's dtype and elements."""
    with default_device(device):
        tensors = {name: operand.on(device) for name, operand in operands.items()}
        results = evaluate(row.expression, vars(frit), dtype=frit.dtype(dtype), shape=shape, **tensors)
    frit.eval(results)
    assert {result.device for result in results} <= {frit.Device(device)}
    return [(str(result.dtype), widened(np.asarray(result), str(result.dtype))) for result in results]


def result_dtype(exact, dtype):
    """The dtype of frit's result, where the oracle gave `exact` for operands of `dtype`."""
    if exact.dtype.kind == "f":
        return PARTS.get(dtype, dtype) if kind(dtype) in "fc" else "f32"
    if exact.dtype.kind == "c":
        return "c128" if dtype in ("f64", "c128") else "c64"
    return next(name for name in DTYPES if STORAGE[name] == exact.dtype)


def parts(x):
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def same(a, b, signed_zeros):
    if a.dtype.kind != "f":
        return a == b
    return ((a == b) & ((np.signbit(a) == np.signbit(b)) | (not signed_zeros))) | (np.isnan(a) & np.isnan(b))


def within(actual, exact, bound, dtype):
    """Whether `actual` is what some number within `bound` of `exact` rounds to."""
    part = PARTS.get(dtype, dtype)
    low, high = (widened(converted(exact + side * bound, part), part) for side in (-1, 1))
    if part == "f8e4m3":  # Its NaN also stands for the infinities.
        low = np.where(np.isnan(low), (exact - bound) * np.inf, low)
        high = np.where(np.isnan(high), (exact + bound) * np.inf, high)
        for end in low, high:
            actual = np.where(np.isnan(actual) & np.isinf(end), end, actual)
    return ((low <= actual) & (actual <= high)) | (np.isnan(actual) & np.isnan(exact))


def agreement(actual, expected, bound, dtype, signed_zeros):
    if bound is None:
        expected = widened(converted(expected, dtype), dtype)
        verdicts = [same(a, b, signed_zeros) for a, b in zip(parts(actual), parts(expected), strict=True)]
    else:
        verdicts = [within(a, b, bound, dtype) for a, b in zip(parts(actual), parts(expected), strict=True)]
    return np.logical_and.reduce(verdicts)


def require(agrees, judge, actual, expected, operands):
    if np.all(agrees):
        return
    lines = [f"{np.count_nonzero(~agrees)} of {actual.size} elements of {actual.shape} differ from {judge}"]
    for place in map(tuple, np.argwhere(~agrees)[:4].tolist()):
        given = [f"{name} = {x[place]}" for name, x in operands.items() if x.shape == actual.shape]
        lines.append(f"at {place}: got {actual[place]}, expected {expected[place]}; {', '.join(given)}")
    pytest.fail("\n".join(lines), pytrace=False)


def bounds(error, sample, reference, dtype):
    """How far a result may be from the oracle's, and from the reference's, which has its own error."""
    between = 2 * error(replace(sample, exact=reference))
    if is_narrow(dtype):
        between += magnitude(reference) * sample.rounding + float(limits(dtype).smallest_subnormal)
    return error(sample), between


def check(row, device, dtype, operands, shape=()):
    """Holds `device` to the oracle and to the reference."""
    error = row.complex_error or row.error if kind(dtype) == "c" else row.error
    arrays = {name: x.on_host(error is not None and dtype in ("f64", "c128")) for name, x in operands.items()}
    for name, x in arrays.items():
        if row.floats and kind(dtype) in "bui" and operands[name].dtype == dtype:
            arrays[name] = widened(converted(x, "f32"), "f32")
    names = {"dtype": widened(np.zeros((), STORAGE[dtype]), dtype).dtype, "shape": shape}

    def consult(arrays):
        return [np.asarray(x) for x in evaluate(row.expression, ORACLE, **names, **arrays)]

    try:
        exacts = consult(arrays)
    except (ValueError, IndexError):  # Such as the largest of no elements.
        if 0 not in shape:
            raise
        with pytest.raises((ValueError, IndexError)):
            run(row, device, dtype, operands, shape)
        return
    results = run(row, device, dtype, operands, shape)
    references = results if device == "reference" else run(row, "reference", dtype, operands, shape)
    unknown = row.unknown is not None and row.unknown(*arrays.values())
    for (got, actual), (_, reference), exact in zip(results, references, exacts, strict=True):
        assert (got, actual.shape) == (row.dtype or result_dtype(exact, dtype), exact.shape)
        bound = between = None
        if error is not None and kind(got) in "fc":
            sample = Sample(exact, arrays, lambda arrays: consult(arrays)[0], got, device)
            bound, between = bounds(error, sample, reference, got)
        agrees = agreement(actual, exact, bound, got, row.signed_zeros) | unknown
        require(agrees, "the oracle", actual, exact, arrays)
        if device == "reference":
            continue
        agrees = agreement(actual, reference, between, got, row.signed_zeros)
        if bound is not None:  # The two may lie on either side of an overflow, which the oracle has judged.
            agrees |= (np.isfinite(actual) != np.isfinite(reference)) & np.logical_not(unknown)
        require(agrees, "the reference", actual, reference, arrays)
