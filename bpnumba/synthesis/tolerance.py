"""How near a float must come to count as right."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

CARRIED_ERROR = 3  # times the tolerance, for a step that starts from a rounded value
PRECISE = 1e-9  # the tolerance of a float given in full: of its size, or of 1 if it is smaller
MOST_DECIMALS = 10  # with more, a float is taken to be given in full
TIE = 1e-3  # of that, so that a value halfway between two roundings counts for both


def decimals_in(values: Iterable[float]) -> int | None:
    """The decimals to which `values` seem to be rounded, or None if they are given in full."""
    places = max((-int(Decimal(repr(value)).as_tuple().exponent) for value in values), default=1)
    return max(places, 1) if places <= MOST_DECIMALS else None


def tolerance_for(values: np.ndarray, decimals: int | None) -> np.ndarray:
    """Half a unit in the last place, for `values` that are rounded to `decimals`."""
    noise = PRECISE * np.maximum(np.abs(values), 1)
    return noise if decimals is None else 0.5 * 10.0**-decimals + TIE * noise
