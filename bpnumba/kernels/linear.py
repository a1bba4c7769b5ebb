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


@kernel(reorder=True)
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def orthonormalise(vectors: np.ndarray, done: int) -> None:
    """Gram-Schmidt in place, past the first `done`. A dependent or infinite vector becomes zero."""
    for k in range(done, len(vectors)):
        vector = vectors[k]
        before = left = dot(vector, vector)
        for _ in range(2):  # a second pass removes what rounding left of a large cancellation
            for j in range(k):
                along = dot(vector, vectors[j])
                for i in range(len(vector)):
                    vector[i] -= along * vectors[j, i]
            left = dot(vector, vector)
            if left > 1e-4 * before:
                break
        scale = 1 / math.sqrt(left) if left > DEPENDENT**2 * before else 0.0
        for i in range(len(vector)):
            vector[i] = vector[i] * scale if scale else 0.0


def orthonormal(*vectors: np.ndarray) -> np.ndarray:
    basis = np.vstack(vectors)
    orthonormalise(basis, 0)
    return basis


@kernel(reorder=True)
def _project(columns: np.ndarray, weights: np.ndarray, onto: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(columns)):
        for j in range(0, len(onto), 4):  # four at a time, to load each element once
            square = a = b = c = d = 0.0
            for i in range(len(weights)):
                value = columns[k, i] * weights[i]
                square += value * value
                a += value * onto[j, i]
                b += value * onto[j + 1, i]
                c += value * onto[j + 2, i]
                d += value * onto[j + 3, i]
            out[0, k] = square
            out[j + 1, k], out[j + 2, k], out[j + 3, k], out[j + 4, k] = a, b, c, d


def project(
    columns: np.ndarray, weights: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each weighted column's squared length, and its products [direction, column]."""
    padded = np.zeros((-(-len(directions) // 4) * 4, len(weights)))
    padded[: len(directions)] = directions
    out = np.empty((len(padded) + 1, len(columns)))
    _project(columns, weights, padded, out)
    return out[0], out[1 : len(directions) + 1]


class Selection:
    """What each weighted column would explain of a residual, beside an orthonormal basis."""

    def __init__(
        self, columns: np.ndarray, weights: np.ndarray, basis: np.ndarray, residual: np.ndarray
    ) -> None:
        self.columns, self.weights, self.basis = columns, weights, basis
        self.residual = residual - (basis @ residual) @ basis
        squares, products = project(columns, weights, np.vstack([self.residual, basis]))
        self.along, self.floor = products[0], 1e-13 * squares
        self.outside = squares - np.einsum("ij,ij->j", products[1:], products[1:])

    def shares(self) -> np.ndarray:
        """For each column, the share of the residual's square that would be left."""
        explained = self.along**2 / (self.outside * (self.residual @ self.residual))
        return np.where((self.outside > self.floor) & (explained < 1.01), 1 - explained, 1.0)

    def add(self, column: int) -> None:
        self.basis = np.vstack([self.basis, self.weights * self.columns[column]])
        orthonormalise(self.basis, len(self.basis) - 1)
        step = self.basis[-1] @ self.residual
        products = project(self.columns, self.weights, self.basis[-1:])[1][0]
        self.residual -= step * self.basis[-1]
        self.along -= step * products
        self.outside -= products**2


class Regression(NamedTuple):
    columns: np.ndarray
    sizes: np.ndarray  # of each column's program
    target: np.ndarray
    weights: np.ndarray

    def _design(self, terms: list[int]) -> np.ndarray:
        return np.vstack([self.weights, self.weights * self.columns[terms]])

    def independent(self, terms: list[int]) -> list[int]:
        """The terms that the ones before them do not add up to."""
        kept = np.count_nonzero(orthonormal(self._design(terms))[1:], axis=1)
        return [term for term, keep in zip(terms, kept) if keep]

    def forward(self, terms: list[int], price: float) -> Iterator[list[int]]:
        """Add the term with the least unexplained share times exp(price * size), and so on."""
        target = self.weights * self.target
        selection = Selection(self.columns, self.weights, orthonormal(self._design(terms)), target)
        prices, enough = np.exp(price * self.sizes), DEPENDENT**2 * (target @ target)
        while selection.residual @ selection.residual > enough:
            shares = selection.shares()
            best = int(np.argmin(np.where(shares < 1, np.maximum(shares, 1e-9) * prices, np.inf)))
            if shares[best] >= 1:
                return
            terms = [*terms, best]
            yield terms
            selection.add(best)

    def fit(self, terms: list[int], tolerance: float) -> tuple[dict[int, float], float, float]:
        """Coefficients, offset and unexplained share, without the terms that explain too little.

        A term stays if the error would rise by more than `tolerance` of itself without it.
        """
        terms, target = self.independent(terms), self.weights * self.target
        while True:
            design = self._design(terms)
            basis = orthonormal(design)
            if not basis.any(axis=1).all():
                return {}, 0.0, math.inf
            inverse = np.linalg.inv(np.triu(basis @ design.T))
            along = basis @ target
            coefficients = inverse @ along
            error = float(np.sum((target - along @ basis) ** 2))
            losses = (coefficients**2 / np.sum(inverse**2, axis=1))[1:]
            needed = losses > tolerance * error + DEPENDENT**2 * (target @ target)
            if needed.all():
                offset, *slopes = coefficients.tolist()
                spread = error + along[1:] @ along[1:]
                return dict(zip(terms, slopes)), offset, float(error / spread)
            exact = error < DEPENDENT**2 * (target @ target)
            gone = ~needed if exact else np.arange(len(terms)) == np.argmin(losses)
            terms = [term for term, drop in zip(terms, gone) if not drop]

    def complete(self, terms: list[int], rng: np.random.Generator) -> list[list[int]]:
        """Ways to make `terms` an exact fit with up to two more columns, out of all pairs.

        Two columns do so if they are parallel once the terms and the target are projected out.
        Three random directions show that, and a sort brings such columns side by side.
        """
        directions = rng.normal(size=(3, len(self.target))) * (self.weights != 0)
        basis = orthonormal(self._design(terms), self.weights * self.target, directions)
        if not basis[-1].any():  # so few rows that anything fits
            return []
        if not basis[-4].any():
            return [terms]
        squares, (along, a, b, c) = project(self.columns, self.weights, basis[-4:])
        rest = a * a + b * b + c * c
        outside = rest > 1e-14 * along**2 + 1e-26 * squares
        single = np.flatnonzero(~outside & (along**2 > 1e-18 * squares))
        if len(single):
            return [[*terms, int(single[np.argmin(self.sizes[single])])]]
        order = np.flatnonzero(outside)
        ratios = (a / c)[order]
        ranks = np.argsort(ratios)
        order, ratios = order[ranks], ratios[ranks]
        close = np.flatnonzero(np.diff(ratios) < 1e-7 * np.abs(ratios[1:]))
        i, j = order[close], order[close + 1]

        def gap(values: np.ndarray) -> np.ndarray:
            return np.abs(values[i] * c[j] / (values[j] * c[i]) - 1)

        # Columns that are parallel with the target left in say nothing about it.
        pairs = np.column_stack([i, j])[(gap(b) < 1e-6) & (gap(along) > 1e-3)]
        smallest = np.argsort(self.sizes[pairs].sum(axis=1), kind="stable")[:2]
        return [[*terms, *pair] for pair in pairs[smallest].tolist()]
