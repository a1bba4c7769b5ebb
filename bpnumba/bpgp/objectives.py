"""What is measured of each program, and the objectives made of it (equation 5, section 4.2)."""

from collections.abc import Callable
from typing import Any

import numpy as np

INDIVIDUAL = np.dtype(
    [
        ("program", np.int64),  # its place in the forest
        ("size", np.int64),
        ("depth", np.int64),
        ("error", np.float64),
        ("behavior", np.uint64),  # a hash of its outputs
        ("model_size", np.int64),
        ("model_error", np.float64),
        ("useful", np.int64),  # |U(p)|
    ],
    align=True,
)

# Each is minimised and lies in [0, 1]. A configuration names its own by their letters.
OBJECTIVES: dict[str, Callable[[Any], float]] = {
    "f": lambda p: p.error,
    "s": lambda p: 1 - 1 / p.size,
    "c": lambda p: 1 - 1 / p.model_size,
    "e": lambda p: p.model_error,
}
