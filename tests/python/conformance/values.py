"""Ways to fill an operand. Each takes a generator, a shape and a dtype, and gives an array of that dtype."""

import numpy as np

from .elements import PARTS, STORAGE, converted, joined, kind, limits


def by_parts(draw, rng, shape, dtype):
    return joined(draw(rng, shape, PARTS[dtype]), draw(rng, shape, PARTS[dtype]))


def mixed(rng, share, some, others):
    """`others`, with about `share` of them replaced by elements of `some`."""
    return np.where(
        rng.random(others.shape) < share, some[rng.integers(len(some), size=others.shape)], others
    )


def ordinary(rng, shape, dtype):
    """Floats of about unit size, and integers from the whole range."""
    match kind(dtype):
        case "b":
            return np.asarray(rng.random(shape) < 0.5)
        case "u" | "i":
            ends = np.iinfo(STORAGE[dtype])
            return rng.integers(ends.min, ends.max, shape, STORAGE[dtype], endpoint=True)
        case "c":
            return by_parts(ordinary, rng, shape, dtype)
    return converted(rng.standard_normal(shape), dtype)


def small(rng, shape, dtype):
    """The same with small integers, which as floats neither overflow nor round."""
    if kind(dtype) not in "ui":
        return ordinary(rng, shape, dtype)
    return converted(rng.integers(0 if kind(dtype) == "u" else -4, 5, shape), dtype)


def tied(rng, shape, dtype):
    """A few values many times over, half of them zero."""
    return mixed(
        rng, 0.5, converted([0], dtype), mixed(rng, 1, ordinary(rng, (5,), dtype), small(rng, shape, dtype))
    )


def sparse(rng, shape, dtype):
    """Zeros but for a few elements, or the reverse, so that `any` and `all` give both answers."""
    rare = rng.random(shape) < 1 / max([2, *shape])
    return converted(rare ^ (rng.random((*shape[:-1], 1)[: len(shape)]) < 0.5), dtype)


def special(rng, shape, dtype):
    """The values at which rules change, among others of every size."""
    match kind(dtype):
        case "b":
            return ordinary(rng, shape, dtype)
        case "u" | "i":
            ends = np.iinfo(STORAGE[dtype])
            edges = [0, 1, 2, 3, 7, ends.bits - 1, ends.bits, ends.bits + 1, ends.max - 1, ends.max]
            edges += [-1, -2, -7, ends.min, ends.min + 1] if ends.min else [ends.max // 2, ends.max // 2 + 1]
            return mixed(rng, 0.6, np.array(edges, STORAGE[dtype]), ordinary(rng, shape, dtype))
        case "c":
            return by_parts(special, rng, shape, dtype)
    ends = limits(dtype)
    edges = np.array(
        [0, 0.5, 1, 1.5, 2, 2.5, 3, ends.smallest_subnormal, ends.tiny, ends.max, np.inf], np.float64
    )
    exponents = rng.integers(ends.minexp - ends.nmant, ends.maxexp - 1, shape)
    spread = np.where(rng.random(shape) < 0.5, exponents, rng.integers(-3, 8, shape))
    others = converted(np.ldexp(rng.uniform(-1, 1, shape), spread), dtype)
    return mixed(rng, 0.5, converted([*edges, *-edges, np.nan], dtype), others)


def spoiled(rng, shape, dtype):
    """Small values with a few infinities and NaN, so that some rows have none."""
    values = small(rng, shape, dtype)
    if kind(dtype) != "f":
        return values
    return mixed(rng, 1 / max([2, *shape]), converted([np.nan, np.inf, -np.inf], dtype), values)


def factors(rng, shape, dtype):
    """Values whose products stay within range, or for integers are odd and so never wrap to zero."""
    if kind(dtype) in "bui":
        return sparse(rng, shape, dtype) if dtype == "bool" else ordinary(rng, shape, dtype) | 1
    units = rng.choice([1, -1, 1j, -1j] if kind(dtype) == "c" else [1, -1], shape)
    scaled = rng.random(shape) < 40 / max(np.prod(shape), 1)
    return converted(units * np.where(scaled, np.exp2(rng.uniform(-1, 1, shape)), 1), dtype)


def positions(size):
    """Indices into an axis of `size`, with repeats, and counted from either end if the dtype has a sign."""

    def draw(rng, shape, dtype):
        return converted(rng.integers(-size if kind(dtype) == "i" else 0, max(size, 1), shape), dtype)

    return draw
