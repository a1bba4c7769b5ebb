"""Values on up to 64 cases at once.

An integer is a row with a lane for each case. A Boolean, or a set of cases, is a word with a bit
for each.
"""

import math

import numpy as np

from bpnumba.kernels.jit import above, kernel, lowest_bit
from bpnumba.push.tasks import LANES, LIMIT

# float32 is exact for every operation on integers up to LIMIT, and its division vectorises.
Lane = np.float32
EMPTY = Lane(-LIMIT - 1)  # the top of an empty stack
ALL_LANES = -1


def in_batches(values: np.ndarray) -> np.ndarray:
    """`values` [element, case] as rows [batch * element, lane]."""
    elements, cases = values.shape
    batches = math.ceil(cases / LANES)
    padded = np.zeros((elements, batches * LANES), Lane)
    padded[:, :cases] = values
    return padded.reshape(elements, batches, LANES).swapaxes(0, 1).reshape(-1, LANES)


@kernel(inline=True)
def equal(row: np.ndarray, value: float) -> int:
    """The lanes of a `row` that hold the integer `value`."""
    return int(above(row, value - 1) & ~above(row, value))


@kernel(inline=True)
def first_lane(lanes: int) -> int:
    """The lowest of a set of `lanes`."""
    return int(lowest_bit(lanes))


@kernel(inline=True)
def without_first(lanes: int) -> int:
    """A set of `lanes` without its lowest."""
    return lanes & (lanes - 1)


@kernel(inline=True)
def bit_of(booleans: int, lane: int) -> int:
    """1 if the word of `booleans` is true in this `lane`, and else 0."""
    return (booleans >> lane) & 1


@kernel(inline=True)
def agree_on_boolean(booleans: int, live: int) -> tuple[bool, int]:
    """Whether `booleans` is true in the first of the `live` lanes, and those that are alike."""
    first = live & -live
    if booleans & first:
        return True, live & booleans
    return False, live & ~booleans


@kernel(inline=True)
def agree_on_integer(row: np.ndarray, live: int, low: int, high: int) -> tuple[int, int]:
    """The integer of `row` in the first of the `live` lanes, and those that are alike.

    Integers are clamped to the range from `low` to `high` before they are compared.
    """
    value = min(max(int(row[first_lane(live)]), low), high)
    if value > low:
        live &= above(row, value - 1)
    if value < high:
        live &= ~above(row, value)
    return value, live
