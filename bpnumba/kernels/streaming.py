"""A model's results on a user's many rows, at close to the speed of reading them.

Rows pass in small blocks, so that values between instructions stay in the first cache, and memory
is read while the processor computes. Contiguous columns are read where they lie, and results are
written where they belong. A row on which a value is not finite, or a protection acts, is odd: the
model itself settles it.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from bpnumba.inputs import Input, read_inputs
from bpnumba.kernels.arithmetic import Arithmetic, Row, arithmetic_machine, calculate
from bpnumba.kernels.jit import CACHE_LINE, aligned, floats_at, kernel, prefetch
from bpnumba.kernels.plans import FLAG, NOT_NEGATIVE, NOT_ZERO, SLOT, Plan
from bpnumba.kernels.routines import call
from bpnumba.model import Model
from bpnumba.support.cells import as_array

BLOCK = 192  # rows
AHEAD = 2 * BLOCK  # rows, from the present block to the one that is being fetched
FLOAT_BYTES = 8

# An input or a result, and a line of the cache that holds some of their cells. The stride is the
# bytes from one row to the next.
ARRAY = np.dtype([("slot", SLOT), ("address", int), ("stride", int)])
LINE = np.dtype([("address", int), ("stride", int)])

_plan = lru_cache(maxsize=16)(Plan)


def streamed_results(model: Model, table: Mapping[str, Any], rows: int) -> np.ndarray:
    """As `results_of` gives them, for an arithmetic `model` on a `table` of so many `rows`."""
    entries = {i: model.inputs[i] for i in model.used}
    inputs = {i: _unread(entry, table) for i, entry in entries.items()}
    others = [i for i, column in inputs.items() if column is None]
    if others:
        inputs.update(zip(others, read_inputs([entries[i] for i in others], table)))
    results, odd = _run(model, inputs, rows)
    if not len(odd):
        return results
    few = {i: column[odd] for i, column in inputs.items()}
    for i, column in few.items():
        if np.isinf(column).any():
            entries[i].read(table)  # which refuses it by its row
        if entries[i].fill is not None:
            column[np.isnan(column)] = entries[i].fill
    results[:, odd] = model.warned_results(few, odd)
    return results


def _unread(entry: Input, table: Mapping[str, Any]) -> Any:
    """An input's column if it holds plain numbers, whose checks can wait; or else None."""
    if entry.is_test or entry.since:
        return None
    column = as_array(table[entry.column])
    return np.require(column, float, "A") if column.dtype.kind in "fiub" else None


def _run(model: Model, inputs: Mapping[int, np.ndarray], rows: int) -> tuple[np.ndarray, ...]:
    """The results [result, row], and the odd rows, on which they mean nothing."""
    plan = _plan(model)
    results = np.empty((len(plan.results), rows))
    columns = [*((slot, inputs[i]) for i, slot in plan.inputs.items()), *zip(plan.results, results)]
    assert all(column.shape == (rows,) for _, column in columns)
    arrays = np.array([(slot, c.ctypes.data, c.strides[0]) for slot, c in columns], ARRAY)
    blocks = aligned((len(plan.numbers), BLOCK))
    blocks.T[:] = plan.numbers
    places = blocks.ctypes.data + blocks.strides[0] * np.arange(len(blocks))
    lines = np.empty(BLOCK * len(arrays), LINE)
    odd = np.zeros(rows, bool)
    machine = arithmetic_machine(model.instructions)
    any_odd = _stream(machine, plan.steps, plan.checks, arrays, places, lines, odd)
    return results, np.flatnonzero(odd) if any_odd else np.zeros(0, int)


@kernel
def _stream(
    machine: Arithmetic,
    steps: np.ndarray,
    checks: np.ndarray,
    arrays: np.ndarray,
    places: np.ndarray,
    lines: np.ndarray,
    odd: np.ndarray,
) -> bool:
    """Run the `steps`, and mark as `odd` each row that fails a check. Returns whether any does.

    `places` holds the address of each slot, and `lines` is room for those of a block.
    """
    lines = lines[: _find_lines(arrays, lines)]
    # Lines are asked for a few before each task, or the processor would wait for room to ask.
    tasks = len(steps)
    for array in arrays:
        tasks += array["stride"] != FLOAT_BYTES
    share = -(-len(lines) // tasks)
    any_odd = False
    for start in range(0, len(odd), BLOCK):
        width = min(BLOCK, len(odd) - start)
        fetched = 0
        for array in arrays:
            first = array["address"] + start * array["stride"]
            if array["stride"] == FLOAT_BYTES:
                places[array["slot"]] = first
            else:
                fetched = _fetch(lines, fetched, share, start)
                _gather(floats_at(places[array["slot"]], width), first, array["stride"])
        for step in steps:
            fetched = _fetch(lines, fetched, share, start)
            _take(machine, step, places, width)
        any_odd |= _mark(odd[start : start + width], checks, places)
    return any_odd


@kernel(inline=True)
def _find_lines(arrays: np.ndarray, lines: np.ndarray) -> int:
    """Fill in the `lines` to fetch during the first block, and count them."""
    count = 0
    latest = 0
    for row in range(AHEAD, AHEAD + BLOCK):
        for array in arrays:
            cell = array["address"] + row * array["stride"]
            line = cell // CACHE_LINE
            if line != latest and line != (cell - array["stride"]) // CACHE_LINE:
                lines[count]["address"] = cell
                lines[count]["stride"] = array["stride"]
                latest = line
                count += 1
    return count


@kernel(inline=True)
def _fetch(lines: np.ndarray, fetched: int, share: int, start: int) -> int:
    stop = min(fetched + share, len(lines))
    for place in range(fetched, stop):
        line = lines[np.uint64(place)]
        prefetch(line["address"] + start * line["stride"])
    return stop


@kernel(inline=True)
def _gather(out: Row, address: int, stride: int) -> None:
    for i in range(len(out)):
        out[i] = floats_at(address + i * stride, 1)[0]


@kernel(inline=True)
def _take(machine: Arithmetic, step: Any, places: np.ndarray, width: int) -> None:
    out = places[step["out"]]
    a = places[step["a"]]
    b = places[step["b"]]
    c = places[step["c"]]
    if step["pair"]:
        call(step["pair"], (out, a, b, c, width, places[FLAG]))
    else:
        rows = (floats_at(a, width), floats_at(b, width), floats_at(c, width))
        calculate(machine, step["token"], floats_at(out, width), *rows)


@kernel(inline=True)
def _mark(odd: np.ndarray, checks: np.ndarray, places: np.ndarray) -> bool:
    flag = floats_at(places[FLAG], 1)
    any_odd = False
    for check in checks:
        values = floats_at(places[check["slot"]], len(odd))
        demands = check["demands"]
        if (flag[0] or not check["needs_flag"]) and not _all_meet(values, demands):
            any_odd = True
            for i in range(len(odd)):
                odd[i] |= not _meets(values[i], demands)
    flag[0] = 0
    return any_odd


@kernel(inline=True)
def _meets(value: float, demands: int) -> bool:
    least = 0.0 if demands & NOT_NEGATIVE else -np.inf
    forbidden = 0.0 if demands & NOT_ZERO else np.inf
    return (abs(value) < np.inf) & (value >= least) & (value != forbidden)


@kernel(inline=True)
def _all_meet(values: Row, demands: int) -> bool:
    sound = True
    for i in range(len(values)):
        sound &= _meets(values[i], demands)
    return sound
