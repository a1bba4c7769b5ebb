"""Whether what a formula leaves unexplained looks like noise."""

import math

import numpy as np

QUERIES = 400  # rows whose neighbours are found
FEWEST_ROWS = 50  # that can show noise to be white
WHITE = 0.12  # the most by which neighbours agree in sign more often than they differ


def ranks(columns: np.ndarray) -> np.ndarray:
    """For each value of some `columns` [column, row], how many of its column are smaller."""
    found = [np.searchsorted(np.sort(each), each) for each in columns]
    return np.array(found, float).reshape(columns.shape)


class Neighbours:
    """The nearest other row to some rows of `inputs` [variable, row], by the variables' ranks."""

    def __init__(self, inputs: np.ndarray) -> None:
        places = ranks(inputs)
        count = places.shape[1]
        self.rows = np.arange(0, count, math.ceil(count / QUERIES))
        distances = np.sum(places**2, axis=0) - 2 * places[:, self.rows].T @ places
        distances[np.arange(len(self.rows)), self.rows] = np.inf
        self.nearest = distances.argmin(axis=1)

    def is_white(self, residual: np.ndarray) -> bool:
        """Whether a row's `residual` says nothing of its neighbour's. A smooth one says much."""
        signs = np.sign(residual - np.median(residual))
        agreement = np.mean(signs[self.rows] * signs[self.nearest])
        return len(residual) >= FEWEST_ROWS and bool(agreement < WHITE)
