"""Small inputs with their right values, one for each row of cases.tsv and rules.tsv."""

import re
from pathlib import Path

import numpy as np
import pytest

import frit

TABLES = [Path(__file__).with_name(name) for name in ("cases.tsv", "rules.tsv")]
LINES = [line for table in TABLES for line in table.read_text().splitlines()]
CASES = [line.split("\t") for line in LINES if not line.startswith("#")]


def evaluate(expression):
    names = {
        **vars(frit),
        "t": lambda values, dtype: frit.asarray(values, dtype=dtype),
        "m": frit.asarray(np.arange(12, dtype=np.float32).reshape(3, 4)),
    }
    result = eval(expression, names)
    return str(result.dtype), result.tolist()


@pytest.mark.parametrize(("kind", "expression", "dtype", "value"), CASES, ids=[case[1] for case in CASES])
def test_expression_gives_its_value(device, kind, expression, dtype, value):
    if dtype == "error":
        with pytest.raises((ValueError, TypeError, IndexError, OverflowError), match=re.escape(value)):
            evaluate(expression)
        return
    actual_dtype, actual = evaluate(expression)
    expected = eval(value, {"nan": np.nan, "inf": np.inf})
    assert actual_dtype == dtype
    assert np.shape(actual) == np.shape(expected)
    if kind == "math":  # Math functions are within 4 ulp; all else is exact.
        np.testing.assert_allclose(actual, expected, rtol=4 * np.finfo(np.float32).eps, atol=0)
    else:
        np.testing.assert_array_equal(actual, expected)
