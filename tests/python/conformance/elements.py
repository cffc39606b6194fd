"""The dtypes as the host sees them, from NumPy's and ml_dtypes' facts alone."""

import ml_dtypes
import numpy as np

STORAGE = {
    "bool": np.bool_,
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "flex32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
DTYPES = list(STORAGE)
PARTS = {"c64": "f32", "c128": "f64"}


def kind(dtype):
    """NumPy's letter for the kind: b, u, i, f or c."""
    return "f" if dtype == "bf16" else dtype[0]


def limits(dtype):
    return ml_dtypes.finfo(STORAGE[dtype])


def is_narrow(dtype):
    """Whether it is a float that is computed on as f32."""
    return kind(dtype) == "f" and limits(dtype).bits < 32


def working_limits(dtype):
    """The limits of the least precise type in which a device may compute a result of `dtype`."""
    return limits("f16" if dtype == "flex32" else "f32" if is_narrow(dtype) else dtype)


def widened(values, dtype, extended=False):
    """`values` in a type that NumPy computes on; with `extended`, one that is more precise than f64."""
    if kind(dtype) not in "fc":
        return values
    real = np.longdouble if extended else np.float64
    return values.astype(real if kind(dtype) == "f" else np.result_type(real, np.complex64))


def joined(real, imaginary):
    """Complex values from their parts. `real + 1j * imaginary` would turn infinities into NaN."""
    result = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, imaginary, np.complex64))
    result.real, result.imag = real, imaginary
    return result


def converted(values, dtype):
    """`values` as `dtype` by the rules of docs/semantics.md: floats round once and saturate to integers."""
    values = np.asarray(values)
    if kind(dtype) == "c":
        return joined(converted(values.real, PARTS[dtype]), converted(values.imag, PARTS[dtype]))
    if kind(dtype) in "ui" and values.dtype.kind == "f":
        ends = np.iinfo(STORAGE[dtype])
        values = np.clip(np.nan_to_num(values.astype(np.longdouble)), ends.min, ends.max)
    if is_narrow(dtype):
        # ml_dtypes rounds by way of f32. Choose the odd neighbour, which is never a narrower type's tie.
        exact = values.astype(np.longdouble)
        near = exact.astype(np.float32)
        other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(np.float32))
        values = np.where((near != exact) & (near.view(np.uint32) % 2 == 0), other, near)
    return np.asarray(values).astype(STORAGE[dtype])
