"""Whether what a formula leaves unexplained looks like noise."""

import math

import numpy as np

QUERIES = 400  # rows whose neighbours are found
FEWEST_ROWS = 50  # that can show noise to be white
WHITE = 0.12  # the most by which neighbours agree in sign more often than they differ


class Neighbours:
    """The nearest other row to some rows of `inputs` [variable, row], by the variables' ranks."""

    def __init__(self, inputs: np.ndarray) -> None:
        ranks = np.array([np.searchsorted(np.sort(each), each) for each in inputs], float)
        count = ranks.shape[1]
        self.rows = np.arange(0, count, math.ceil(count / QUERIES))
        distances = np.sum(ranks**2, axis=0) - 2 * ranks[:, self.rows].T @ ranks
        distances[np.arange(len(self.rows)), self.rows] = np.inf
        self.nearest = distances.argmin(axis=1)

    def is_white(self, residual: np.ndarray) -> bool:
        """Whether a row's `residual` says nothing of its neighbour's. A smooth one says much."""
        signs = np.sign(residual - np.median(residual))
        agreement = np.mean(signs[self.rows] * signs[self.nearest])
        return len(residual) >= FEWEST_ROWS and bool(agreement < WHITE)
