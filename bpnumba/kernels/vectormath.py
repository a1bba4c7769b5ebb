"""Elementary functions without calls or branches, so that loops over them vectorise.

Each is within two units in the last place of the C library's; tanh, arctan and arcsin within five.
Outside the range that its reduction covers, each returns NaN, and the interpreter asks the C
library for that element instead.
"""

import math

import numpy as np

from bpnumba.kernels.jit import fma, kernel

# Adding this rounds a small float to a whole number, which then stands in the low bits.
ROUNDER = 1.5 * 2.0**52
# Constants as sums of floats, for more precision than one holds.
LN2 = (0.6931471805599453, 2.3190468138462996e-17)
HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor series, highest power first, less the leading terms that the functions add themselves.
EXP = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))
ATANH = tuple(2 / (2 * n + 1) for n in range(10, 0, -1))
# Shorter polynomials of the same form, from `mpmath.chebyfit` over the reduced arguments.
# exp and log keep to the series, as stored runs rest on their last bits.
# fmt: off
FITTED_EXP = (
    2.510038319586702e-08, 2.7620085455018414e-07, 2.7557268464831627e-06, 2.4801521302241082e-05,
    0.00019841269863050506, 0.001388888891720967, 0.008333333333330063, 0.041666666666624136,
    0.16666666666666669, 0.5000000000000001,
)
FITTED_ATANH = (
    0.14616576421644387, 0.15331711346672997, 0.18182889433757515, 0.22222211130560726,
    0.28571428626001427, 0.3999999999989945, 0.666666666666667,
)
FITTED_ATAN = (
    -0.019174543572021332, 0.03922974453661223, -0.05085383488842831, 0.058581362519061465,
    -0.06664509989818045, 0.07692183087342026, -0.0909090457366906, 0.11111111015146714,
    -0.1428571428466518, 0.19999999999995513, -0.3333333333333333,
)
# fmt: on

GENTLE = math.sqrt(2) - 1  # the slope halfway in angle from the level to the diagonal
GREATEST_EXPONENT = 16  # of a power; it magnifies the error of the logarithm
FLAT = 20.0  # from here on, tanh rounds to 1


@kernel(inline=True)
def _horner(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for i in range(1, len(coefficients)):
        total = fma(total, x, coefficients[i])
    return total


@kernel(inline=True)
def _exp_parts(x: float, rest: float) -> tuple[float, float]:
    """e to the power `x` + `rest` is e to the power of the first of these, times the second."""
    rounded = fma(x + rest, 1 / LN2[0], ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -LN2[1], fma(k, -LN2[0], x) + rest)
    return r, np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@kernel(inline=True)
def exp(x: float) -> float:
    """e to the power `x`."""
    r, scale = _exp_parts(x, -0.0)  # adding this zero costs nothing
    return (1 + fma(r * r, _horner(r, EXP), r)) * scale if abs(x) < 708 else math.nan


@kernel(inline=True)
def tanh(x: float) -> float:
    """The hyperbolic tangent of `x`."""
    r, scale = _exp_parts(2 * (FLAT if abs(x) > FLAT else abs(x)), -0.0)
    less_one = fma(fma(r * r, _horner(r, FITTED_EXP), r), scale, scale - 1)
    return math.copysign(less_one / (less_one + 2), x)


@kernel(inline=True)
def _log_parts(x: float) -> tuple[float, float]:
    """`x` is 1 plus the first of these, times 2 to the power of the second."""
    bits = np.float64(x).view(np.int64)
    k = (bits - SQRT_HALF_BITS) >> 52
    return np.int64(bits - (k << 52)).view(np.float64) - 1, float(np.int32(k))


@kernel(inline=True)
def log(x: float) -> float:
    """The logarithm of the magnitude of `x`."""
    x = abs(x)
    f, k = _log_parts(x)
    s = f / (2 + f)  # ln(1 + f) = 2 atanh(s), and 2 s = f - s f
    tail = s * fma(s * s, _horner(s * s, ATANH), -f)
    return fma(k, LN2[0], f + fma(k, LN2[1], tail)) if 1e-307 < x < 1e308 else math.nan


@kernel(inline=True)
def power(x: float, y: float) -> float:
    """The magnitude of `x` to the power `y`, from a logarithm that is the sum of two floats."""
    x = abs(x)
    f, k = _log_parts(x)
    s = f / (2 + f)
    high = fma(k, LN2[0], 2 * s)
    lost_in_sum = fma(k, LN2[0], -high) + 2 * s
    lost_in_quotient = fma(-s, f, f - 2 * s) * (1 - s)
    lost = fma(k, LN2[1], lost_in_sum + lost_in_quotient)
    low = fma(s * s * s, _horner(s * s, FITTED_ATANH), lost)
    product = y * high
    r, scale = _exp_parts(product, fma(y, low, fma(y, high, -product)))
    covered = (x > 1e-307) & (x < 1e308) & (abs(y) <= GREATEST_EXPONENT) & (abs(product) < 707)
    return (1 + fma(r * r, _horner(r, FITTED_EXP), r)) * scale if covered else math.nan


@kernel(inline=True)
def _angle(rise: float, run: float) -> float:
    """That of a slope, as a small angle from the nearest of the level, the diagonal and upright."""
    height = abs(rise)
    is_low = height < GENTLE * run
    is_steep = run < GENTLE * height
    share = 0.0 if is_low else 1.0 if is_steep else 0.5  # of a right angle
    above = height if is_low else -run if is_steep else height - run
    below = run if is_low else height if is_steep else height + run
    t = above / below
    tail = fma(t * t * t, _horner(t * t, FITTED_ATAN), share * HALF_PI[1])
    return math.copysign(fma(share, HALF_PI[0], t + tail), rise)


@kernel(inline=True)
def arctan(x: float) -> float:
    """The angle whose tangent is `x`."""
    return _angle(x, 1.0)


@kernel(inline=True)
def arcsin(x: float) -> float:
    """The angle whose sine is `x`."""
    return _angle(x, math.sqrt(fma(-x, x, 1.0)))


@kernel(inline=True)
def _sine(x: float, quarter_turns: int) -> float:
    rounded = fma(x, 1 / HALF_PI[0], ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -HALF_PI[2], fma(k, -HALF_PI[1], fma(k, -HALF_PI[0], x)))
    quadrant = np.float64(rounded).view(np.int64) + quarter_turns
    sine = fma(r * r * r, _horner(r * r, SIN), r)
    cosine = fma(r * r, _horner(r * r, COS), 1.0)
    value = cosine if quadrant & 1 else sine
    return (-value if quadrant & 2 else value) if abs(x) < 1e14 else math.nan


@kernel(inline=True)
def sin(x: float) -> float:
    """The sine of `x`."""
    return _sine(x, 0)


@kernel(inline=True)
def cos(x: float) -> float:
    """The cosine of `x`."""
    return _sine(x, 1)


SHORTCUTS = {
    "exp": exp,
    "log": log,
    "pow": power,
    "sin": sin,
    "cos": cos,
    "tanh": tanh,
    "arcsin": arcsin,
    "arctan": arctan,
}
