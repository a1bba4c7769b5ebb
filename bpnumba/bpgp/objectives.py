"""What is measured of each program, and the objectives made of it (equation 5, section 4.2)."""

from collections.abc import Callable

import numpy as np

INDIVIDUAL = np.dtype(
    [
        ("program", np.int64),  # its place in the node store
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

# Each is minimised. Like a user's own, it names what it needs by its parameters.
OBJECTIVES: dict[str, Callable[..., float]] = {
    "f": lambda error: error,
    "s": lambda size: 1 - 1 / size,
    "c": lambda model_size: 1 - 1 / model_size,
    "e": lambda model_error: model_error,
}
