"""The frequencies of the waves in values at any positions."""

import math

import numpy as np

CELLS_PER_CYCLE = 8  # of the fastest wave, in the grid that the values are put on
OVERSAMPLING = 4  # frequencies for each cycle over the range
MOST_CYCLES = 1024
FEWEST_POSITIONS = 4


@np.errstate(all="ignore")
def frequencies(positions: np.ndarray, values: np.ndarray, count: int = 1) -> np.ndarray:
    """The angular frequencies of the `count` highest peaks in the periodogram, highest first.

    `values` stand at `positions`, and should have no trend. A wave must have two positions to a
    cycle, at their median spacing.
    """
    distinct = np.unique(positions)
    span = distinct[-1] - distinct[0]
    if len(distinct) < FEWEST_POSITIONS or not span < math.inf:
        return np.empty(0)
    cycles = min(span / np.median(np.diff(distinct)) / 2, 2 * len(distinct), MOST_CYCLES)
    cells = 1 << math.ceil(math.log2(CELLS_PER_CYCLE * cycles))
    places = np.rint((positions - distinct[0]) / span * cells).astype(int)
    spectrum = np.fft.rfft(np.bincount(places, values), OVERSAMPLING * cells)
    power = np.abs(spectrum[: int(OVERSAMPLING * cycles) + 1])
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    peaks = peaks[np.argsort(-power[peaks], kind="stable")[:count]]
    # The top of a parabola through each peak and its neighbours.
    before = power[peaks - 1]
    after = power[peaks + 1]
    tops = peaks + (after - before) / (2 * (2 * power[peaks] - before - after))
    return 2 * math.pi * tops / (OVERSAMPLING * span)
