"""Each departure happens on the devices that it names, and on no other."""

import numpy as np
import pytest

import frit
from departures import DEPARTURES, departs


@pytest.mark.unsampled
@pytest.mark.parametrize("departure", DEPARTURES, ids=lambda row: f"{row.family}-{row.rule}")
def test_a_device_keeps_a_rule_or_departs_as_the_table_says(device, departure):
    if departs(device, departure.rule) and not departure.holds_on(device):
        pytest.skip("another row tells what it does")
    names = {**vars(frit), "t": lambda values, dtype: frit.asarray(values, dtype=dtype)}
    expected = departure.gives if departure.holds_on(device) else departure.by_the_rule
    np.testing.assert_equal(eval(departure.expression, names).tolist(), expected)
