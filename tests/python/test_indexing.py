"""Reading and assigning through random subscripts, against NumPy."""

import numpy as np
import pytest

import frit


def random_subscript(rng, shape):
    picks = [(), (3,), (2, 1), (0,)][rng.integers(4)]
    parts = []
    axis = 0
    while axis < len(shape) and rng.random() < 0.85:
        size = shape[axis]
        kind = rng.integers(7)
        if kind == 0:
            parts.append(None)
        elif kind == 1 and not any(part is ... for part in parts):
            parts.append(...)
        elif kind == 2:
            parts.append(rng.random(shape[axis : axis + rng.integers(3)]) < 0.6)
            axis += np.ndim(parts[-1]) - 1
        elif kind == 3 and size:
            parts.append(int(rng.integers(-size, size)))
        elif kind == 4 and size:
            parts.append(np.asarray(rng.integers(-size, size, picks)))
        else:
            start, stop = (None if rng.random() < 0.5 else int(rng.integers(-6, 6)) for _ in range(2))
            parts.append(slice(start, stop, int(rng.choice([1, 1, 2, -1, -3]))))
        axis += kind != 0
    return tuple(parts)


@pytest.mark.parametrize("seed", range(3))
def test_subscripts_read_and_write_what_numpy_does(device, seed):
    rng = np.random.default_rng(seed)
    for _ in range(600 if str(device) == "reference" else 30):
        shape = tuple(rng.choice([0, 1, 2, 3, 3, 4, 5], rng.integers(5)).tolist())
        x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        key = random_subscript(rng, shape)
        ours = tuple(frit.asarray(part) if isinstance(part, np.ndarray | np.bool_) else part for part in key)
        tensor = frit.asarray(x)
        try:
            expected = x[key]
        except IndexError:
            with pytest.raises((IndexError, ValueError)):
                tensor[ours].tolist()
            continue
        np.testing.assert_array_equal(np.asarray(tensor[ours]), expected, f"{shape} {key}", strict=True)
        values = rng.integers(-99, 0, expected.shape[rng.integers(expected.ndim + 1) :], np.int32)
        tensor[ours] = frit.asarray(values)
        x[key] = values
        np.testing.assert_array_equal(np.asarray(tensor), x, f"{shape} {key} = {values.shape}")
