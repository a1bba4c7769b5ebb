"""The noise in a measured target: the error model under which some predictions are likeliest.

A row's error is normal, with a standard deviation of `level + share * |prediction|`, or in
proportion to a known error or to the target's last digit. The tails are heavy where that pays: an
outlying row is coded on its own, by its place and the logarithm of its error.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import kernel
from bpnumba.kernels.vectormath import log

# Where level noise may give way to proportional noise, as quantiles of the target's size.
KNEES = (0.03, 0.15, 0.4, 0.8)
# In nats, what a model must gain over level noise.
PROPORTIONAL_CHARGE = 1.5
MIXED_CHARGE = 4.0
ROUNDING_CHARGE = 2.0
TAILS_CHARGE = 3.0
OUTLIER_CHARGE = 2.5  # for the sign and order of magnitude of each outlier's error
LARGEST_SHARE = 0.8  # of the value, that proportional noise may be
OUTLYING = 4.0  # standard deviations
MOST_OUTLIERS = 0.15  # of the rows
TRIMMING_STEPS = 5
# What computing in double precision leaves of the target's deviations, and of its size.
ARITHMETIC_ERROR = 1e-11
LAST_PLACES = 1e-14
MOST_DIGITS = 12  # numbers with more count as not rounded
WHOLE = 4e-15  # how near a whole number a rounded value is, once it is scaled
ROUNDING_ERROR = 0.4  # in steps of the last digit; rounding alone leaves 0.29
FINE_ROUNDING = 1e-5  # of the spread. Inputs are then rounded too, and their errors add up
FINE_ROUNDING_ERROR = 8.0
WIDEST_ERRORS = 1e60  # the ratio of two known errors, past which squares would overflow
TINY = 1e-300
HUGE = 1e300
NORMAL_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)
MEAN_LOG_NORMAL = -0.635  # the mean of log |z| for a standard normal z


@dataclass(frozen=True, eq=False)
class Noise:
    """An error model, fitted to the residuals of some predictions."""

    kind: str  # exact, rounding, level, proportional, mixed or known
    level: float  # where errors are known, the factor by which the residuals exceed them
    share: float
    sigma: np.ndarray  # [row]: the standard deviation, by maximum likelihood
    weights: np.ndarray  # [row]: multiply residuals in a fit; 1 / sigma, and less for outliers
    outliers: np.ndarray  # the outlying rows
    nll: float  # the negative log likelihood in nats, with the charge for the kind of noise
    squares: float  # the sum of the squares of the weighted residuals

    @property
    def typical_error(self) -> float:
        """The standard deviation of level noise that is as likely; 0 for an exact fit."""
        if self.kind == "exact":
            return 0.0
        return math.exp(min(self.nll / len(self.sigma) - NORMAL_ENTROPY, math.log(HUGE)))

    @property
    def description(self) -> str:
        """The model in a few words."""
        percent = f"{float(f'{100 * self.share:.2g}'):g}% of the value"
        text = {
            "exact": "none",
            "rounding": "rounding of the data only",
            "level": f"level, {self.level:.2g}",
            "proportional": f"proportional, {percent}",
            "mixed": f"{self.level:.2g} plus {percent}",
            "known": f"{self.level:.2g} times the given errors",
        }[self.kind]
        return f"{text}, with heavy tails" if len(self.outliers) else text


class _Shape(NamedTuple):
    """A model whose errors are some scale times `base + slope * |prediction|`."""

    kind: str
    base: np.ndarray  # [row]
    slope: float = 0.0
    charge: float = 0.0
    largest: float = math.inf  # scale


class _Shapes(NamedTuple):
    """The shapes to compare, as arrays."""

    bases: np.ndarray
    slopes: np.ndarray
    charges: np.ndarray
    largest: np.ndarray


class Measurements:
    """A target whose noise is to be modelled.

    `target` has a finite number for each row. `weights` are 1 / sigma^2, all positive, or None;
    only their ratios matter. `noise` is auto, absolute (plain least squares) or relative.
    """

    def __init__(
        self, target: np.ndarray, weights: np.ndarray | None = None, noise: str = "auto"
    ) -> None:
        self.target = np.array(target, np.float64)
        self.steps = rounding_steps(self.target)
        sizes = np.minimum(np.abs(self.target), HUGE)
        self.median = _middle(self.target)
        deviations = np.abs(np.clip(self.target, -HUGE, HUGE) - self.median)
        self.spread = _middle(deviations[deviations > 0]) or sizes.max() or 1.0
        nonzero = sizes[sizes > TINY] if sizes.max() > TINY else np.ones(1)
        self._errors = np.ones(len(sizes)) if weights is None else 1 / np.sqrt(weights)
        self._errors = np.minimum(self._errors, WIDEST_ERRORS * self._errors.min())
        # Those of plain least squares, for use before any fit.
        self.first_weights = self._errors.min() / self._errors / self.spread
        shares = np.square(self._errors.min() / self._errors)
        self.mean = float(shares / shares.sum() @ self.target)
        self._known = bool(np.ptp(self._errors) > 0)
        self._most_outliers = 0 if noise == "absolute" else round(MOST_OUTLIERS * len(sizes))
        # Residuals below this are not told apart, which bounds the likelihood.
        self._least = LAST_PLACES * np.maximum(sizes, nonzero.min())
        self.tolerance = self._least + ARITHMETIC_ERROR * (deviations + self.spread)
        self._kinds, *fields = zip(*self._candidates(nonzero, noise))
        self._shapes = _Shapes(*map(np.array, fields))

    def _candidates(self, sizes: np.ndarray, noise: str) -> list[_Shape]:
        ones = np.ones(len(self.target))
        ratios = self._errors / self._errors.max()
        floor = ones * sizes.min() / 4
        if self._known and noise == "relative":
            return [_Shape("known", ratios * (np.abs(self.target) + sizes.min()))]
        if noise == "relative":
            return [_Shape("proportional", floor, 1.0, PROPORTIONAL_CHARGE)]
        shapes = [_Shape("known" if self._known else "level", ratios * sizes.max())]
        if self._known or noise == "absolute":
            return shapes
        # Without a limit, a formula could win by tracing the size of the errors and not the values.
        shapes.append(_Shape("proportional", floor, 1.0, PROPORTIONAL_CHARGE, LARGEST_SHARE))
        for knee in np.unique(np.quantile(sizes, KNEES)):
            shapes.append(_Shape("mixed", ones * knee, 1.0, MIXED_CHARGE, LARGEST_SHARE))
        if np.ptp(self.steps) > 0:
            most = FINE_ROUNDING_ERROR if self.precision < FINE_ROUNDING else ROUNDING_ERROR
            shapes.append(_Shape("digits", self.steps + self._least, 0.0, ROUNDING_CHARGE, most))
        return shapes

    @np.errstate(all="ignore")
    def noise(self, predictions: np.ndarray) -> Noise:
        """The likeliest model of the errors of `predictions`, one for each row.

        Its `nll` is infinite if a prediction is not finite.
        """
        gaps = np.abs(self.target - predictions)
        count = len(gaps)
        nobody = np.empty(0, np.int64)
        if _mean_square(gaps / self.tolerance) <= 1:
            nll = float(np.log(self._least).sum())
            return Noise("exact", 0.0, 0.0, self.tolerance, 1 / self.tolerance, nobody, nll, count)
        if not np.isfinite(gaps).all():
            sigma = self._shapes.bases[0]
            return Noise("level", math.inf, 0.0, sigma, 1 / sigma, nobody, math.inf, math.inf)
        gaps = np.maximum(gaps, self._least)
        sizes = np.abs(predictions)
        shape, scale, cut, nll = _likeliest(
            gaps, sizes, self.steps, self._shapes, self._most_outliers, np.empty(count)
        )
        base = self._shapes.bases[shape]
        share = scale * float(self._shapes.slopes[shape])
        sigma = np.maximum(scale * base + share * sizes, TINY)
        kind = self._kinds[shape]
        level = float(scale * base[0] / (self._errors[0] if kind == "known" else 1))
        outliers = np.flatnonzero(gaps > cut * sigma)
        weights = 1 / np.maximum(sigma, gaps / cut)
        squares = float(np.square(weights * gaps).sum())
        if self._is_rounding(gaps):
            return Noise("rounding", level, share, sigma, weights, nobody, nll, squares)
        if kind == "digits":  # more than rounding, and growing with the value as it does
            kind = "proportional"
            share = _middle(sigma / np.maximum(sizes, TINY))
        return Noise(kind, level, share, sigma, weights, outliers, nll, squares)

    @property
    def precision(self) -> float:
        """The usual step of the target's last digit as a share of its spread; 0 if not rounded."""
        return _middle(self.steps) / self.spread

    def is_complete(self, noise: Noise) -> bool:
        """Whether this `noise` leaves nothing to explain: the fit is exact at a fine precision."""
        return noise.kind == "exact" or noise.kind == "rounding" and self.precision < FINE_ROUNDING

    def _is_rounding(self, gaps: np.ndarray) -> bool:
        if not self.steps.any():
            return False
        if self.precision < FINE_ROUNDING:
            steps = self.steps + self.precision * self.spread
            return _mean_square(gaps / steps) <= FINE_ROUNDING_ERROR**2
        steps = self.steps + self.tolerance
        return bool(_mean_square(gaps / steps) <= ROUNDING_ERROR**2 and (gaps <= steps).all())


def _middle(values: np.ndarray) -> float:
    """A median that is one of the values, so that it cannot overflow; 0 if there are none."""
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0


def _mean_square(values: np.ndarray) -> float:
    return float(np.square(values).mean())


@np.errstate(all="ignore")
def rounding_steps(values: np.ndarray) -> np.ndarray:
    """The step of the last digit of each of `values`, or zeros if they are not rounded.

    A column may be rounded to decimal places, to significant digits or to single precision.
    """
    steps = np.zeros(len(values))
    nonzero = np.abs(values) > TINY
    if not nonzero.any():
        return steps
    decades = 10.0 ** np.floor(np.log10(np.abs(values[nonzero])))
    for leading in (np.full(len(decades), decades.max()), decades):
        for digits in range(MOST_DIGITS):
            counts = values[nonzero] / leading * 10.0**digits
            if np.allclose(counts, np.round(counts), rtol=WHOLE, atol=0):
                steps[nonzero] = np.maximum(steps[nonzero], leading / 10.0**digits)
                break
    singles = values.astype(np.float32)
    if (
        (singles == values).all()
        or steps.any()
        and (singles.astype(str).astype(float) == values).all()
    ):
        steps = np.maximum(steps, np.spacing(np.abs(singles)))
    steps[~nonzero] = steps[nonzero].min()
    return steps


@kernel(reorder=True)
def _sum_of_logs(values: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += log(min(max(values[i], TINY), HUGE))
    return total


@kernel(reorder=True)
def _core(errors: np.ndarray, limit: float) -> tuple[float, int]:
    """The sum of squares of the errors up to a limit, and how many are past it."""
    squares = 0.0
    outliers = 0
    for i in range(len(errors)):
        inside = errors[i] <= limit
        squares += errors[i] * errors[i] if inside else 0.0
        outliers += not inside
    return squares, outliers


@kernel
def _trimmed(
    errors: np.ndarray, start: float, least: float, most: int
) -> tuple[float, float, float]:
    """A normal core with outliers: its scale, the error that bounds it, and the rows' nats."""
    count = len(errors)
    scale = max(start, least)
    best = (scale, math.inf, math.inf)
    for _ in range(TRIMMING_STEPS):
        limit = OUTLYING * scale
        squares, outliers = _core(errors, limit)
        if outliers == 0:
            break
        if outliers > most:
            scale *= 3
            continue
        core = count - outliers
        scale = max(math.sqrt(squares / core), least)
        nats = TAILS_CHARGE + core * (math.log(scale) + NORMAL_ENTROPY)
        nats += math.lgamma(count + 1) - math.lgamma(core + 1) - math.lgamma(outliers + 1)
        for error in errors:
            if error > limit:
                nats += math.log(error) + OUTLIER_CHARGE
        if not nats < best[2]:
            break
        best = (scale, limit, nats)
    return best


@kernel
def _likeliest(
    gaps: np.ndarray,
    sizes: np.ndarray,
    steps: np.ndarray,
    shapes: _Shapes,
    most_outliers: int,
    errors: np.ndarray,
) -> tuple[int, float, float, float]:
    """The best shape, its scale, where outliers begin in standard deviations, and its nats."""
    count = len(gaps)
    log_gaps = _sum_of_logs(gaps)
    best = (0, 1.0, math.inf, math.inf)
    for shape in range(len(shapes.slopes)):
        for i in range(count):
            errors[i] = shapes.bases[shape, i] + shapes.slopes[shape] * sizes[i]
        log_units = _sum_of_logs(errors)
        # Rows that tie with a prediction only by their rounding must not shrink the core.
        least = math.inf
        for i in range(count):
            least = min(least, steps[i] / errors[i])
        for i in range(count):
            errors[i] = gaps[i] / errors[i]
        fixed = log_units + shapes.charges[shape]
        scale = min(max(math.sqrt(_core(errors, math.inf)[0] / count), TINY), HUGE)
        nats = fixed + count * (math.log(scale) + NORMAL_ENTROPY)
        largest = shapes.largest[shape]
        if nats < best[3] and scale <= largest:
            best = (shape, scale, math.inf, nats)
        if most_outliers:
            start = math.exp((log_gaps - log_units) / count - MEAN_LOG_NORMAL)
            least = max(least / math.sqrt(12), TINY)
            scale, limit, nats = _trimmed(errors, start, least, most_outliers)
            if fixed + nats < best[3] and scale <= largest:
                best = (shape, scale, limit / scale, fixed + nats)
    return best
