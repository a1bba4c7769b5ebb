"""Linear models with few terms, picked from many columns [term, row].

`weights` multiply residuals, so they are the roots of least-squares weights. Every model has an
offset. The large products are kernels, since a threaded BLAS would take more than its one core.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import kernel

DEPENDENT = 1e-10  # a vector with less than this share of its length outside a span lies in it
CANCELLATION = 1e-4  # if less of a vector's square is left, rounding calls for a second pass
RESOLUTION = 1e-13  # of a difference of squares
LEAST_SHARE = 1e-9  # that a term is taken to leave, so that its size still counts
WORTH_EXCHANGING = 0.999
LANES = 4  # directions that are projected on together, to load each element once
# The pair search: how near the ratios of two parallel columns are, and how far from the target's.
NEIGHBOURS = 1e-7
PARALLEL = 1e-6
APART = 1e-3
MOST_PAIRS = 2
# Shares of a column's square: left outside a span that holds it, and along the telling direction.
INSIDE = 1e-14
ROUNDING = 1e-26
TELLING = 1e-18


class Projection(NamedTuple):
    """Of some weighted columns."""

    squares: np.ndarray  # [column]: its squared length
    products: np.ndarray  # [direction, column]


class Fit(NamedTuple):
    """A linear model."""

    slopes: dict[int, float]  # the coefficient of each term
    offset: float
    unexplained: float  # the share of the target's variance


@kernel(reorder=True)
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """The inner product of `a` and `b`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def orthonormalise(vectors: np.ndarray, done: int) -> None:
    """Gram-Schmidt on `vectors` past the first `done`. A dependent or infinite one becomes zero."""
    for k in range(done, len(vectors)):
        vector = vectors[k]
        before = dot(vector, vector)
        left = before
        for _ in range(2):
            for j in range(k):
                along = dot(vector, vectors[j])
                for i in range(len(vector)):
                    vector[i] -= along * vectors[j, i]
            left = dot(vector, vector)
            if left > CANCELLATION * before:
                break
        scale = 1 / math.sqrt(left) if left > DEPENDENT**2 * before else 0.0
        for i in range(len(vector)):
            vector[i] = vector[i] * scale if scale else 0.0


def orthonormal(*vectors: np.ndarray) -> np.ndarray:
    """An orthonormal row for each row of the `vectors`, or zeros where it adds nothing."""
    basis = np.vstack(vectors)
    orthonormalise(basis, 0)
    return basis


@kernel(reorder=True)
def _project(columns: np.ndarray, weights: np.ndarray, onto: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(columns)):
        for j in range(0, len(onto), LANES):
            square = 0.0
            a = 0.0
            b = 0.0
            c = 0.0
            d = 0.0
            for i in range(len(weights)):
                value = columns[k, i] * weights[i]
                square += value * value
                a += value * onto[j, i]
                b += value * onto[j + 1, i]
                c += value * onto[j + 2, i]
                d += value * onto[j + 3, i]
            out[0, k] = square
            out[j + 1, k] = a
            out[j + 2, k] = b
            out[j + 3, k] = c
            out[j + 4, k] = d


def project(columns: np.ndarray, weights: np.ndarray, directions: np.ndarray) -> Projection:
    """Some `columns`, times the `weights`, projected on some `directions`."""
    padded = np.zeros((math.ceil(len(directions) / LANES) * LANES, len(weights)))
    padded[: len(directions)] = directions
    out = np.empty((len(padded) + 1, len(columns)))
    _project(columns, weights, padded, out)
    return Projection(out[0], out[1 : len(directions) + 1])


class Selection:
    """What each of the `columns`, times `weights`, would explain of a `residual`.

    The model already holds an orthonormal `basis`.
    """

    def __init__(
        self, columns: np.ndarray, weights: np.ndarray, basis: np.ndarray, residual: np.ndarray
    ) -> None:
        self.columns = columns
        self.weights = weights
        self.basis = basis
        self.residual = residual - (basis @ residual) @ basis
        squares, products = project(columns, weights, np.vstack([self.residual, basis]))
        self.along = products[0]
        self.floor = RESOLUTION * squares
        self.inside = products[1:]  # [vector of the first basis, column]
        self.outside = squares - np.einsum("ij,ij->j", self.inside, self.inside)

    def shares(self) -> np.ndarray:
        """For each column, the share of the residual's square that would be left."""
        explained = self.along**2 / (self.outside * (self.residual @ self.residual))
        return np.where((self.outside > self.floor) & (explained < 1.01), 1 - explained, 1.0)

    def add(self, column: int) -> None:
        """Take a `column` into the model."""
        self.basis = np.vstack([self.basis, self.weights * self.columns[column]])
        orthonormalise(self.basis, len(self.basis) - 1)
        step = self.basis[-1] @ self.residual
        products = project(self.columns, self.weights, self.basis[-1:]).products[0]
        self.residual -= step * self.basis[-1]
        self.along -= step * products
        self.outside -= products**2


def _is_regular(triangle: np.ndarray) -> bool:
    return bool(triangle.diagonal().all() and np.isfinite(triangle).all())


class Regression(NamedTuple):
    """A target to be modelled by a few columns. Terms are their indices."""

    columns: np.ndarray
    sizes: np.ndarray  # of each column's program
    target: np.ndarray
    weights: np.ndarray

    def _design(self, terms: list[int]) -> np.ndarray:
        return np.vstack([self.weights, self.weights * self.columns[terms]])

    def independent(self, terms: list[int]) -> list[int]:
        """The `terms` that the ones before them do not add up to."""
        kept = np.count_nonzero(orthonormal(self._design(terms))[1:], axis=1)
        return [term for term, keep in zip(terms, kept) if keep]

    def forward(self, terms: list[int], price: float) -> Iterator[list[int]]:
        """Extend `terms` by the one with the least unexplained share times exp(`price` * size)."""
        target = self.weights * self.target
        selection = Selection(self.columns, self.weights, orthonormal(self._design(terms)), target)
        prices = np.exp(price * self.sizes)
        enough = DEPENDENT**2 * (target @ target)
        while selection.residual @ selection.residual > enough:
            shares = selection.shares()
            scores = np.where(shares < 1, np.maximum(shares, LEAST_SHARE) * prices, np.inf)
            best = int(np.argmin(scores))
            if shares[best] >= 1:
                return
            terms = [*terms, best]
            yield terms
            selection.add(best)

    def exchange(self, terms: list[int], kept: int, price: float) -> list[int]:
        """The `terms` after the best exchange of one past the first `kept`, if any is better.

        Models are compared as in `forward`, at this `price`. The `terms` must be independent.
        """
        design = self._design(terms)
        basis = orthonormal(design)
        triangle = np.triu(basis @ design.T)
        if len(terms) <= kept or not _is_regular(triangle):
            return terms
        target = self.weights * self.target
        selection = Selection(self.columns, self.weights, basis, target)
        # For each term, the direction that only it adds, in the coordinates of the basis.
        own = np.linalg.inv(triangle)[kept + 1 :]
        own /= np.linalg.norm(own, axis=1, keepdims=True)
        lost = (own @ (basis @ target))[:, None]
        overlaps = own @ selection.inside
        outside = selection.outside + overlaps**2
        error = selection.residual @ selection.residual
        left = error + lost**2 - (selection.along + overlaps * lost) ** 2 / outside
        prices = np.exp(price * self.sizes)
        scores = np.maximum(left / error, LEAST_SHARE) * prices / prices[terms[kept:], None]
        scores[~(outside > selection.floor) | np.isnan(scores)] = np.inf
        place, best = divmod(int(np.argmin(scores)), len(prices))
        if not scores[place, best] < WORTH_EXCHANGING:
            return terms
        return [*terms[: kept + place], *terms[kept + place + 1 :], best]

    def extensions(self, terms: list[int], count: int, price: float) -> list[Fit]:
        """The `count` best models of `terms` and one column more, at this `price` for size."""
        design = self._design(terms)
        basis = orthonormal(design)
        triangle = np.triu(basis @ design.T)
        if not _is_regular(triangle):
            return []
        target = self.weights * self.target
        selection = Selection(self.columns, self.weights, basis, target)
        shares = selection.shares()
        scores = np.where(shares < 1, shares * np.exp(price * self.sizes), np.inf)
        best = np.argsort(scores)[: min(count, np.count_nonzero(shares < 1))]
        slopes = selection.along[best] / selection.outside[best]
        inside = (basis @ target)[:, None] - slopes * selection.inside[:, best]
        others = np.linalg.solve(triangle, inside).T.tolist()
        spread = target @ target - (basis[0] @ target) ** 2
        unexplained = shares[best] * (selection.residual @ selection.residual) / spread
        return [
            Fit(dict(zip([*terms, column], [*rest, slope])), offset, left)
            for column, slope, (offset, *rest), left in zip(
                best.tolist(), slopes.tolist(), others, unexplained.tolist()
            )
        ]

    def fit(self, terms: list[int], tolerance: float) -> Fit:
        """The least-squares model of some `terms`, without those that explain too little.

        A term stays if the error would rise by more than `tolerance` of itself without it.
        """
        terms = self.independent(terms)
        target = self.weights * self.target
        while True:
            design = self._design(terms)
            basis = orthonormal(design)
            triangle = np.triu(basis @ design.T)
            if not _is_regular(triangle):
                return Fit({}, 0.0, math.inf)
            inverse = np.linalg.inv(triangle)
            along = basis @ target
            coefficients = inverse @ along
            error = float(np.sum((target - along @ basis) ** 2))
            losses = (coefficients**2 / np.sum(inverse**2, axis=1))[1:]
            needed = losses > tolerance * error + DEPENDENT**2 * (target @ target)
            if needed.all():
                offset, *slopes = coefficients.tolist()
                spread = error + along[1:] @ along[1:]
                return Fit(dict(zip(terms, slopes)), offset, float(error / spread))
            exact = error < DEPENDENT**2 * (target @ target)
            gone = ~needed if exact else np.arange(len(terms)) == np.argmin(losses)
            terms = [term for term, drop in zip(terms, gone) if not drop]

    def complete(self, terms: list[int], rng: np.random.Generator) -> list[list[int]]:
        """Ways to make `terms` an exact fit with up to two more columns, out of all pairs.

        Two columns do so if they are parallel once the terms and the target are projected out.
        Three directions from `rng` show that, and a sort brings such columns side by side.
        """
        directions = rng.normal(size=(3, len(self.target))) * (self.weights != 0)
        basis = orthonormal(self._design(terms), self.weights * self.target, directions)
        if not basis[-1].any():  # so few rows that anything fits
            return []
        if not basis[-4].any():
            return [terms]
        projection = project(self.columns, self.weights, basis[-4:])
        return [[*terms, *more] for more in completions(*projection, self.sizes)]


def completions(squares: np.ndarray, products: np.ndarray, sizes: np.ndarray) -> list[list[int]]:
    """The column of least size that lies in some span, or else the pairs that add up to one there.

    `squares` and `products` are of a projection on four directions. The last three are orthogonal
    to the span. The first is orthogonal only to the part of it in which a find would say nothing.
    """
    along, a, b, c = products
    rest = a * a + b * b + c * c
    outside = rest > INSIDE * along**2 + ROUNDING * squares
    single = np.flatnonzero(~outside & (along**2 > TELLING * squares))
    if len(single):
        return [[int(single[np.argmin(sizes[single])])]]
    order = np.flatnonzero(outside)
    ratios = (a / c)[order]
    ranks = np.argsort(ratios)
    order = order[ranks]
    ratios = ratios[ranks]
    close = np.flatnonzero(np.diff(ratios) < NEIGHBOURS * np.abs(ratios[1:]))
    i = order[close]
    j = order[close + 1]

    def gap(values: np.ndarray) -> np.ndarray:
        return np.abs(values[i] * c[j] / (values[j] * c[i]) - 1)

    pairs = np.column_stack([i, j])[(gap(b) < PARALLEL) & (gap(along) > APART)]
    return pairs[np.argsort(sizes[pairs].sum(axis=1), kind="stable")[:MOST_PAIRS]].tolist()
