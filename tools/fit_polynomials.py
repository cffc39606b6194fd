"""Writes src/kernel/math/coefficients.hpp: the polynomials and tables of the kernels' math functions.

Usage: python tools/fit_polynomials.py (needs mpmath; prints each fit's worst relative error)

Every fit is Lawson's iteration: weighted least squares whose weights grow where the error is largest,
which tends to the minimax fit. Coefficients are then rounded one at a time, and those left make up for each
rounding.
"""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mpmath import mp, mpf

mp.prec = 256

OUTPUT = Path(__file__).resolve().parent.parent / "src/kernel/math/coefficients.hpp"
PRECISIONS = (24, 53)
SAMPLES = 160
ITERATIONS = 30

Function = Callable[[mpf], mpf]
Numbers = list[mpf]
Equations = tuple[list[Numbers], Numbers]


def rounded(value: mpf, precision: int) -> mpf:
    with mp.workprec(precision):
        return +value


def sample_points(low: mpf, high: mpf) -> Numbers:
    """Chebyshev points, which crowd at the ends as the error's extremes do."""
    return [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / (2 * SAMPLES)) ** 2 for i in range(SAMPLES)]


def horner(coefficients: Sequence[mpf], x: mpf) -> mpf:
    return mp.polyval(list(reversed(coefficients)), x)


def least_squares(rows: list[Numbers], targets: Numbers, weights: Numbers, precision: int | None) -> Numbers:
    """Solves the normal equations. With `precision` the unknowns are rounded, the first one first."""
    columns = list(zip(*rows, strict=True))
    count = len(columns)
    system = []
    for column in columns:
        weighted = [weight * entry for weight, entry in zip(weights, column, strict=True)]
        system.append([mp.fdot(weighted, other) for other in (*columns, targets)])
    for pivot in reversed(range(count)):
        for row in range(pivot):
            factor = system[row][pivot] / system[pivot][pivot]
            system[row] = [a - factor * b for a, b in zip(system[row], system[pivot], strict=True)]
    solution: Numbers = []
    for index, equation in enumerate(system):
        value = (equation[-1] - mp.fdot(equation[:index], solution)) / equation[index]
        solution.append(rounded(value, precision) if precision else value)
    return solution


def minimax(problem: Callable[[Numbers | None], Equations], precision: int) -> tuple[Numbers, mpf]:
    """The unknowns and their worst residual. `problem` linearises the equations about the last solution."""
    weights = [mpf(1)] * SAMPLES
    solution = None
    for iteration in range(ITERATIONS):
        rows, targets = problem(solution)
        solution = least_squares(rows, targets, weights, precision if iteration == ITERATIONS - 1 else None)
        errors = [abs(mp.fdot(row, solution) - target) for row, target in zip(rows, targets, strict=True)]
        # The first linearisations are too rough for their errors to mean anything.
        if iteration >= 8:
            weights = [weight * error for weight, error in zip(weights, errors, strict=True)]
    assert solution is not None
    return solution, max(errors)


@dataclass(frozen=True)
class Fit:
    """function(x) = head(x) + factor(x) P(x^power) on [low, high], with the least relative error."""

    name: str
    comment: str
    function: Function
    head: Function
    factor: Function
    power: int
    low: mpf
    high: mpf
    degrees: tuple[int, int]

    def solve(self, degree: int, precision: int) -> tuple[Numbers, mpf]:
        rows, targets = [], []
        for x in sample_points(self.low, self.high):
            value = self.function(x)
            rows.append([self.factor(x) * x ** (self.power * k) / value for k in range(degree + 1)])
            targets.append(1 - self.head(x) / value)
        return minimax(lambda _: (rows, targets), precision)


def odd_fit(name: str, function: Function, high: mpf, degrees: tuple[int, int]) -> Fit:
    comment = f"{name}(x) = x + x^3 P(x^2) for |x| <= {mp.nstr(high, 3)}."
    return Fit(name, comment, function, lambda x: x, lambda x: x**3, 2, mpf(0), high, degrees)


# Each range is a little wider than in exact arithmetic, since the reductions round their quotients.
HALF_LN2 = mp.ln2 / 2 * mpf("1.0001")
QUARTER_PI = mp.pi / 4 * mpf("1.012")
LOG_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * mpf("1.0001")


def log_of_ratio(s: mpf) -> mpf:
    return 2 * mp.atanh(s)


FITS = [
    Fit(
        "exp",
        "exp(x) = 1 + x P(x) for |x| <= log(2) / 2.",
        mp.exp,
        lambda x: 1,
        lambda x: x,
        1,
        -HALF_LN2,
        HALF_LN2,
        (4, 10),
    ),
    Fit(
        "expm1",
        "expm1(x) = x + x^2 P(x) for |x| <= log(2) / 2.",
        mp.expm1,
        lambda x: x,
        lambda x: x**2,
        1,
        -HALF_LN2,
        HALF_LN2,
        (4, 9),
    ),
    Fit(
        "log",
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2) for |s| <= 0.172.",
        log_of_ratio,
        lambda s: 2 * s,
        lambda s: s**3,
        2,
        mpf(0),
        LOG_RATIO,
        (2, 6),
    ),
    Fit(
        "precise_log",
        "log((1 + s) / (1 - s)) = 2 s + 2 s^3 / 3 + s^5 P(s^2) for |s| <= 0.172.",
        log_of_ratio,
        lambda s: 2 * s + 2 * s**3 / 3,
        lambda s: s**5,
        2,
        mpf(0),
        LOG_RATIO,
        (2, 6),
    ),
    odd_fit("sin", mp.sin, QUARTER_PI, (2, 5)),
    Fit(
        "cos",
        "cos(x) = 1 + x^2 P(x^2) for |x| <= 0.795.",
        mp.cos,
        lambda x: 1,
        lambda x: x**2,
        2,
        mpf(0),
        QUARTER_PI,
        (3, 6),
    ),
    odd_fit("asin", mp.asin, mpf("0.5"), (4, 11)),
    odd_fit("atan", mp.atan, mpf(1), (7, 18)),
    odd_fit("sinh", mp.sinh, mpf(1), (2, 6)),
    odd_fit("tanh", mp.tanh, HALF_LN2 / 2, (1, 5)),
]


def fit_erf(limit: int, degrees: tuple[int, int], start: mpf, precision: int) -> tuple[Numbers, Numbers, mpf]:
    """1 - sqrt(erfc(x)) = x P(x) / (start + x (P(x) + Q(x))) on [0, limit]; the error is that of erf."""
    points = sample_points(mpf(0), mpf(limit))
    roots = [mp.sqrt(mp.erfc(x)) for x in points]
    # P (side 0) and Q take turns among the unknowns, so that low powers are rounded first.
    terms = sorted((k + 1, side) for side, degree in enumerate(degrees) for k in range(degree + 1))
    # An error e in the root r is 2 r e + e^2 in erf; this stands for e where the square matters.
    floor = mp.sqrt(mp.ldexp(1, -precision))

    def problem(last: Numbers | None) -> Equations:
        rows, targets = [], []
        for x, root in zip(points, roots, strict=True):
            powers = [x**power for power, _ in terms]
            denominator = start + mp.fdot(powers, last) if last else start * mp.exp(x / 2)
            scale = (2 * root + floor) / ((1 - root**2) * denominator)
            rows.append(
                [power * (root - side) * scale for power, (_, side) in zip(powers, terms, strict=True)]
            )
            targets.append(start * (1 - root) * scale)
        return rows, targets

    solution, error = minimax(problem, precision)
    p, q = ([c for c, (_, owner) in zip(solution, terms, strict=True) if owner == side] for side in (0, 1))
    return p, q, error


# For each precision: where erf has rounded to 1, and the degrees of P and Q.
ERF_FITS = ((4, (6, 2)), (6, (13, 9)))
# Any value gives the same function. This one keeps P and the denominator where floats are relatively dense.
ERF_START = mpf(6)

# For each precision: the largest exponent, and the bits by which one row of the table is past the last.
REDUCTION_TABLES = ((127, 8), (1023, 32))
REDUCTION_COLUMNS = 4


def reduction_table(precision: int, max_exponent: int, stride: int) -> Numbers:
    """Row j is 2^(stride (j - 1)) 2 / pi modulo 4, as a sum of floats."""
    table = []
    with mp.workprec(max_exponent + 8 * precision):
        # Infinity's exponent has a row too.
        for row in range((max_exponent + 1 - (precision - 1)) // stride + 2):
            rest = mp.ldexp(2 / mp.pi, stride * (row - 1))
            rest -= 4 * mp.nint(rest / 4)
            for _ in range(REDUCTION_COLUMNS):
                table.append(rounded(rest, precision))
                rest -= table[-1]
    return table


def literal(value: mpf) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def declaration(name: str, comment: str, lists: Sequence[Numbers]) -> str:
    lines = [f"/// {comment}"]
    for suffix, numbers in zip(("f32", "f64"), lists, strict=True):
        lines.append(f"inline constexpr std::array {name}_{suffix} = {{")
        lines += textwrap.wrap(
            ", ".join(map(literal, numbers)) + "};", 110, initial_indent="    ", subsequent_indent="    "
        )
    lines.append(f"inline constexpr Numbers {name} = {{{name}_f32, {name}_f64}};")
    return "\n".join(lines)


def report(name: str, errors: Sequence[mpf]) -> None:
    scaled = (
        mp.nstr(mp.ldexp(error, precision), 2) for error, precision in zip(errors, PRECISIONS, strict=True)
    )
    print(f"{name}: at most {' and '.join(scaled)} ulp")


HEADER = """\
// Written by tools/fit_polynomials.py.
#pragma once

#include <array>

#include "kernel/math/support.hpp"

/// Polynomials start at their constant term.
namespace frit::kernel::math::coefficients {
// clang-format off"""

FOOTER = """\
// clang-format on
}  // namespace frit::kernel::math::coefficients
"""


def main() -> None:
    parts = [HEADER]
    for fit in FITS:
        lists, errors = zip(*map(fit.solve, fit.degrees, PRECISIONS), strict=True)
        report(fit.name, errors)
        parts.append(declaration(fit.name, fit.comment, lists))

    erf_fits = (
        fit_erf(*fit, ERF_START, precision) for fit, precision in zip(ERF_FITS, PRECISIONS, strict=True)
    )
    p, q, errors = zip(*erf_fits, strict=True)
    report("erf", errors)
    limits = " and ".join(str(limit) for limit, _ in ERF_FITS)
    comment = f"1 - sqrt(erfc(x)) = x P(x) / (erf_start + x (P(x) + Q(x))) for x from 0 to {limits}."
    parts.append(declaration("erf_p", comment, p))
    parts.append(declaration("erf_q", "The Q of `erf_p`.", q))
    parts.append(f"inline constexpr double erf_start = {ERF_START};")

    tables = [
        reduction_table(precision, *table)
        for precision, table in zip(PRECISIONS, REDUCTION_TABLES, strict=True)
    ]
    strides = " and ".join(str(stride) for _, stride in REDUCTION_TABLES)
    comment = (
        f"Row j, of {REDUCTION_COLUMNS}, sums to 2^(stride (j - 1)) 2 / pi modulo 4. Strides: {strides}."
    )
    parts.append(declaration("two_over_pi", comment, tables))
    OUTPUT.write_text("\n\n".join([*parts, FOOTER]))


if __name__ == "__main__":
    main()
