"""Of the constants that give one and the same curve, those that a person would report."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression.given.form import Form
from bpnumba.guided_regression.given.projection import Projection

SAME_ERROR = 1e-6  # a share of the error
SAME_CURVE = 1e-7  # a share of the target
SAME_SHIFT = 1e-6  # a phase moves its angle by the same amount on every row, within this share
DIGITS = 4  # that two equal fits are sure to share


class Oddness(NamedTuple):
    """What counts against some constants, the weightiest first."""

    turns: float  # of all the waves; evenly spaced rows cannot tell a wave from its aliases
    negative_inner: int  # widths, rates and frequencies
    negative_linear: int  # amplitudes
    negative_differences: int  # of constants, as in ka - ke
    phases: float
    order: list[float]  # like terms go by their first inner constant, and waves by frequency


class Conventions:
    """Finds the symmetries of a `projection`'s form by trying them on its rows."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self.form = projection.form
        self.inputs = projection.rows.inputs
        self.flips = [*self.form.groups, *combinations(self.form.nonlinear, 2)]
        self.swaps = _swaps(self.form)
        self.periods = _periods(self.form)
        self.differences = [
            node for node in self.form.root.walk() if node.name == "-" and not node.columns
        ]

    def plainest(self, rivals: np.ndarray) -> np.ndarray:
        """The conventional equal of the first of `rivals` [fit, constant], which may be another."""
        rows = self.projection.rows
        error = self.projection.project(rivals[:1]).errors[0]
        bound = error * (1 + SAME_ERROR) + np.sum((SAME_CURVE * rows.weights * rows.target) ** 2)
        best = rivals[0]
        while True:
            tried = self.projection.project(np.array([*rivals, *self._changes(best)]))
            plainest = min([best, *tried.constants[tried.errors <= bound]], key=self._oddness)
            if plainest is best:
                return best
            best = plainest

    def _changes(self, constants: np.ndarray) -> Iterator[np.ndarray]:
        """Other values that may give the same curve, once the linear constants are solved for."""
        for flip in self.flips:
            changed = constants.copy()
            changed[list(flip)] *= -1
            yield changed
        for first, second in self.swaps:
            changed = constants.copy()
            changed[[*first, *second]] = constants[[*second, *first]]
            yield changed
        for phase, half_cycle in self._phases(constants).items():
            for halves in np.round(constants[phase] / half_cycle) + np.array([-1, 0, 1]):
                changed = constants.copy()
                changed[phase] -= halves * half_cycle
                yield changed

    def _phases(self, constants: np.ndarray) -> dict[int, float]:
        """The constants that only shift a wave, each with the change that is half a cycle."""
        phases = {}
        for angle in self.form.angles:
            before = self.form.values(angle, self.inputs, constants)
            for constant in set(angle.constants):
                step = max(abs(constants[constant]), 1.0)
                moved = constants.copy()
                moved[constant] += step
                shift = self.form.values(angle, self.inputs, moved) - before
                if np.ptp(shift) < SAME_SHIFT * abs(shift[0]):
                    phases[constant] = math.pi * step / abs(shift[0])
        return phases

    def _oddness(self, constants: np.ndarray) -> Oddness:
        form = self.form
        phases = self._phases(constants)
        inner = [each for each in form.nonlinear if each not in phases]
        turns = sum(np.ptp(form.values(angle, self.inputs, constants)) for angle in form.angles)
        rates = [1 / constants[i] if i in self.periods else constants[i] for i in inner]
        gaps = [form.values(node, self.inputs[:, :1], constants)[0] for node in self.differences]
        return Oddness(
            _rounded(turns),
            int(np.count_nonzero(constants[inner] < 0)),
            int(np.count_nonzero(constants[form.linear] < 0)),
            sum(gap < 0 for gap in gaps),
            _rounded(sum(abs(constants[phase]) / half for phase, half in phases.items())),
            [_rounded(rate) for rate in rates],
        )


def _rounded(number: float) -> float:
    return float(f"{number:.{DIGITS}g}")


def _periods(form: Form) -> set[int]:
    """The constants that divide in an angle."""
    divisions = [node for angle in form.angles for node in angle.walk() if node.name == "%"]
    return {constant for node in divisions for constant in node.arguments[1].constants}


def _swaps(form: Form) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Pairs of sets of constants that may belong to like terms."""
    return [
        (first, second)
        for first, second in combinations(form.groups, 2)
        if len(first) == len(second) and set(first).isdisjoint(second)
    ]
