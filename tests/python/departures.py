"""The rules of docs/semantics.md that some devices cannot keep. Tests ask `departs` before they hold a device
to one of them, test_departures.py pins each row, and the device's page in docs/ lists it.
"""

from dataclasses import dataclass

import frit


@dataclass(frozen=True)
class Departure:
    family: str  # A device's name, without its number.
    driver: str  # A part of the device's description, or "" for every device of the family.
    rule: str
    happens: str
    expression: str  # Over frit's names and `t(values, dtype)`, as in cases.tsv.
    gives: object  # Its `tolist()` on such a device.
    by_the_rule: object  # And on any other.

    def holds_on(self, device):
        device = frit.Device(str(device))
        return str(device).partition(":")[0] == self.family and self.driver in device.description


DEPARTURES = [
    Departure(
        family="webgpu",
        driver="",
        rule="host_numbers_are_f64",
        happens="a compiled function's numbers are f32, and so is arithmetic among them",
        expression='compile(lambda x, a: x * ((1 + a) - 1))(t([1], "f32"), 2.0**-30)',
        gives=[0.0],
        by_the_rule=[2.0**-30],
    ),
]


def departs(device, rule):
    return any(departure.rule == rule and departure.holds_on(device) for departure in DEPARTURES)
