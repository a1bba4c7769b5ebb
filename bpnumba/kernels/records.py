"""Numbers with names, which kernels and Python both change."""

from typing import Any

import numpy as np


def record(fields: np.dtype) -> Any:
    """Zeros with these `fields` as attributes. A kernel gets it by reference."""
    return np.zeros(1, fields).view(np.recarray)[0]
