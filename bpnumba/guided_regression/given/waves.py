"""Frequencies for a form's waves. Descent finds one only from within a cycle over the data."""

import numpy as np

from bpnumba.guided_regression.given.form import Form, Node
from bpnumba.guided_regression.periodogram import frequencies

PEAKS = 5
# Of a peak's frequency. A squared wave shows at twice its own, and a harmonic may be strongest.
MULTIPLES = (1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 1 / 3, 2.0)
SEEDED = 0.8  # the share of the starts that take a frequency from the periodogram
PRODUCT = 0.3  # the share of those that take it from two peaks
LEAST_POWER = 0.3  # an angle goes at least as this power of a constant that sets its frequency


def seed_frequencies(
    form: Form,
    inputs: np.ndarray,
    signal: np.ndarray,
    starts: np.ndarray,
    free: set[int],
    rng: np.random.Generator,
) -> None:
    """Rescale constants of `starts` [start, constant], so that angles follow peaks in `signal`.

    `signal` has a value for each row of `inputs`. Only the constants in `free` change.
    """
    free = set(free)
    for angle in form.angles:
        positions = form.values(angle, inputs, starts[0])
        if free.isdisjoint(angle.constants) or not 0 < np.ptp(positions) < np.inf:
            continue
        ends = inputs[:, [positions.argmin(), positions.argmax()]]
        centred = (positions - positions.mean()) / np.ptp(positions)
        trend = signal.mean() + centred * (centred @ signal) / (centred @ centred)
        turns = frequencies(centred, signal - trend, PEAKS)
        for constant in rng.permutation(sorted(free.intersection(angle.constants))).tolist():
            doubled = starts.copy()
            doubled[:, constant] *= 2
            turn = _turn(form, angle, ends, starts)
            power = np.log2(_turn(form, angle, ends, doubled) / turn)
            seeded = (np.abs(power) > LEAST_POWER) & (rng.random(len(starts)) < SEEDED)
            if len(turns) and seeded.any():
                wanted = _near_peaks(turns, len(starts), rng)
                starts[seeded, constant] *= ((wanted / turn) ** (1 / power))[seeded]
                free.remove(constant)
                break


def _near_peaks(peaks: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Frequencies that could cause these peaks, which come strongest first."""
    chances = 1 / np.arange(1, len(peaks) + 1)
    first, second = rng.choice(peaks, (2, count), p=chances / chances.sum())
    # A product of two waves shows at their sum and at their difference.
    factor = np.abs(first + rng.choice([-1, 1], count) * second) / 2
    is_factor = (rng.random(count) < PRODUCT) & (factor > 0)
    return np.where(is_factor, factor, first * rng.choice(MULTIPLES, count))


def _turn(form: Form, angle: Node, ends: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each start, how far an angle turns from one of two rows to the other."""
    first = form.values(angle, np.repeat(ends[:, :1], len(starts), axis=1), starts)
    last = form.values(angle, np.repeat(ends[:, 1:], len(starts), axis=1), starts)
    return np.abs(last - first)
