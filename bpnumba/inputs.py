"""A model's inputs: how the columns of a table become numbers."""

from typing import Any, NamedTuple

import numpy as np


class Input(NamedTuple):
    """A column's number, or a test of its text that is 1 where it holds and else 0."""

    column: str
    equals: str | None = None  # the test: the cell is this text
    matches: str | None = None  # the test: the cell is the same as this other column's
    fill: float | None = None  # stands in for a missing number

    def read(self, table: Any) -> np.ndarray:
        """This input's values, from anything that maps column names to sequences."""
        if self.equals is None and self.matches is None:
            values = np.asarray(table[self.column], float)
            return values if self.fill is None else np.where(np.isnan(values), self.fill, values)
        other = self.equals if self.matches is None else np.asarray(table[self.matches], "T")
        return (np.asarray(table[self.column], "T") == other).astype(float)
