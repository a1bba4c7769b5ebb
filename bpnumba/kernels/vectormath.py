"""sin, cos, exp and log without calls or branches, so that loops over them vectorise.

Each is within two units in the last place. Outside the range that its reduction covers, each
returns NaN, and the interpreter asks the C library for that element instead.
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


@kernel(inline=True)
def _horner(x: float, coefficients: tuple[float, ...]) -> float:
    total = coefficients[0]
    for i in range(1, len(coefficients)):
        total = fma(total, x, coefficients[i])
    return total


@kernel(inline=True)
def exp(x: float) -> float:
    """e to the power `x`."""
    rounded = fma(x, 1 / LN2[0], ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -LN2[1], fma(k, -LN2[0], x))
    two_to_k = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return (1 + fma(r * r, _horner(r, EXP), r)) * two_to_k if abs(x) < 708 else math.nan


@kernel(inline=True)
def log(x: float) -> float:
    """The logarithm of the magnitude of `x`."""
    x = abs(x)
    bits = np.float64(x).view(np.int64)
    k = (bits - SQRT_HALF_BITS) >> 52
    f = np.int64(bits - (k << 52)).view(np.float64) - 1
    s = f / (2 + f)  # ln(1 + f) = 2 atanh(s), and 2 s = f - s f
    tail = s * fma(s * s, _horner(s * s, ATANH), -f)
    power = float(np.int32(k))
    return fma(power, LN2[0], f + fma(power, LN2[1], tail)) if 1e-307 < x < 1e308 else math.nan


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


SHORTCUTS = {"exp": exp, "log": log, "sin": sin, "cos": cos}
