"""Chooses the part of a product of cases that a run covers."""

import itertools
import random
import zlib

import numpy as np
import pytest

import frit


def generator(config, *case):
    """Random numbers that depend on the case and the seed alone, so that a filter changes no test."""
    return np.random.default_rng([config.getoption("--conformance-seed"), zlib.crc32(repr(case).encode())])


def cases(config, subject, count, dtypes, *others):
    """With `--conformance-full` every combination, else `count` with few repeats, f32 first."""
    if config.getoption("--conformance-full"):
        return list(itertools.product(dtypes, *others))
    rng = random.Random(f"{config.getoption('--conformance-seed')} {subject}")
    orders = [rng.sample(list(choices), len(choices)) for choices in (dtypes, *others)]
    orders[0].sort(key=lambda dtype: dtype != "f32")
    return list(dict.fromkeys(itertools.islice(zip(*map(itertools.cycle, orders), strict=True), count)))


def devices():
    return [str(device) for device in frit.devices()]


def require_support(device, *dtypes):
    for dtype in dtypes:
        if not frit.Device(device).supports(dtype):
            pytest.skip(f"{device} does not compute on {dtype}")
