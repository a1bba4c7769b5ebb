"""The Push interpreter, which runs up to 64 cases in lock step.

An integer is a row with a lane for each case, and a Boolean is a word with a bit for each. So the
stacks hold row numbers and words, and only arithmetic touches the lanes. Where the cases disagree
on what happens next, those that agree with the first go on, and the others get a later pass.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import above, aligned, kernel, lowest_bit
from bpnumba.push.tasks import LANES, LIMIT

STEPS = 100
MAX_TOKENS = 1000
STATES = 12  # that are sampled from a trace
FEATURES = ("integer top", "integer depth", "boolean top", "boolean depth")  # of each state
# float32 is exact for every operation on integers up to LIMIT, and its division vectorises.
Lane = np.float32
EMPTY = Lane(-LIMIT - 1)  # the top of an empty stack

# A token is a place in this table, which gives the integers and Booleans that it needs and the
# blocks that it opens. The tokens past the table's end push the array's elements.
# fmt: off
INSTRUCTIONS = {
    "integer_add": (2, 0, 0), "integer_sub": (2, 0, 0), "integer_mult": (2, 0, 0),
    "integer_div": (2, 0, 0), "integer_mod": (2, 0, 0),
    "integer_lt": (2, 0, 0), "integer_gt": (2, 0, 0), "integer_eq": (2, 0, 0),
    "integer_dup": (1, 0, 0), "integer_pop": (1, 0, 0), "integer_swap": (2, 0, 0),
    "integer_rot": (3, 0, 0),
    "integer_yank": (2, 0, 0), "integer_yankdup": (2, 0, 0), "integer_shove": (2, 0, 0),
    "integer_stackdepth": (0, 0, 0), "integer_fromboolean": (0, 1, 0),
    "-1": (0, 0, 0), "0": (0, 0, 0), "1": (0, 0, 0), "2": (0, 0, 0),
    "boolean_and": (0, 2, 0), "boolean_or": (0, 2, 0), "boolean_eq": (0, 2, 0),
    "boolean_not": (0, 1, 0),
    "boolean_dup": (0, 1, 0), "boolean_pop": (0, 1, 0), "boolean_swap": (0, 2, 0),
    "boolean_rot": (0, 3, 0),
    "boolean_frominteger": (1, 0, 0), "false": (0, 0, 0), "true": (0, 0, 0),
    "exec_if": (0, 1, 2), "exec_when": (0, 1, 1),
    "exec_do*range": (2, 0, 1), "exec_do*times": (1, 0, 1), "exec_do*count": (1, 0, 1),
    "exec_dup": (0, 0, 1), "exec_pop": (0, 0, 1), "exec_swap": (0, 0, 2), "close": (0, 0, 0),
}
(
    ADD, SUB, MULT, DIV, MOD, LT, GT, EQ, DUP, POP, SWAP, ROT, YANK, YANKDUP, SHOVE,
    DEPTH, FROM_BOOLEAN, MINUS_ONE, ZERO, ONE, TWO,
    AND, OR, SAME, NOT, BOOLEAN_DUP, BOOLEAN_POP, BOOLEAN_SWAP, BOOLEAN_ROT,
    FROM_INTEGER, FALSE, TRUE,
    IF, WHEN, DO_RANGE, DO_TIMES, DO_COUNT, EXEC_DUP, EXEC_POP, EXEC_SWAP, CLOSE, INPUT,
) = range(len(INSTRUCTIONS) + 1)
# fmt: on
_BY_TOKEN = np.pad(list(INSTRUCTIONS.values()), ((0, 256 - INPUT), (0, 0)))
INTEGERS, BOOLEANS, BLOCKS = _BY_TOKEN.T.copy()

# Step i writes row i. Then come the row of an empty stack, the four literals, and the inputs.
EMPTY_ROW, LITERAL_ROWS, INPUT_ROWS = STEPS, STEPS + 1, STEPS + 5


class Machine(NamedTuple):
    """The cases, in batches of LANES, and all that running a program on them needs."""

    cases: int
    length: int  # of an array
    boolean: bool  # whether the answer is the top Boolean or the top integer
    rows: np.ndarray  # [row, lane]
    integers: np.ndarray  # the stacks' items count from 1
    booleans: np.ndarray
    pending: np.ndarray  # the exec stack: where to go on, or a loop as (-body, counter, last)
    after: np.ndarray  # [place]: the place after the block that holds it
    trace: np.ndarray  # [state, feature], of the latest pass
    answers: np.ndarray  # [lane], of the latest batch
    features: np.ndarray  # [state * feature, lane], of the latest batch; no rows unless traced


def batches(values: np.ndarray) -> np.ndarray:
    """Values [..., test] as lanes [batch, ..., lane]."""
    lanes = np.zeros((*values.shape[:-1], -(-values.shape[-1] // LANES) * LANES), Lane)
    lanes[..., : values.shape[-1]] = values
    return np.moveaxis(lanes.reshape(*values.shape[:-1], -1, LANES), -2, 0).copy()


def load(inputs: np.ndarray, boolean: bool, traced: bool = False) -> Machine:
    """A machine for inputs [element, test]."""
    length, cases = inputs.shape
    given = batches(inputs).reshape(-1, LANES)
    rows = aligned((INPUT_ROWS + len(given), LANES), Lane)
    rows[EMPTY_ROW:INPUT_ROWS].T[:], rows[INPUT_ROWS:] = (EMPTY, -1, 0, 1, 2), given
    return Machine(
        cases,
        length,
        boolean,
        rows=rows,
        integers=np.full(length + STEPS + 1, EMPTY_ROW),
        booleans=np.zeros(STEPS + 1, np.int64),
        pending=np.empty((2 * STEPS + 1, 3), np.int64),
        after=np.empty(MAX_TOKENS + 1, np.int64),
        trace=np.empty((STEPS + 1, len(FEATURES)), np.int64),
        answers=np.zeros(LANES, Lane),
        features=aligned((STATES * len(FEATURES) * traced, LANES), Lane),
    )


@kernel(inline=True)
def equal(row: np.ndarray, value: float) -> int:
    return int(above(row, value - 1) & ~above(row, value))


@kernel(inline=True)
def first_lane(lanes: int) -> int:
    return int(lowest_bit(np.uint64(lanes)))


@kernel(inline=True)
def lanes_of(machine: Machine, batch: int) -> int:
    """The lanes that hold a case."""
    cases = machine.cases - batch * LANES
    return -1 if cases >= LANES else (1 << cases) - 1


@kernel
def run(machine: Machine, code: np.ndarray, batch: int) -> None:
    """Fill the machine's `answers` and `features` for one batch of its cases."""
    after = machine.after  # filled from the end, so that inner blocks are known first
    after[len(code)] = len(code)
    for place in range(len(code) - 1, -1, -1):
        following = place + 1
        for _ in range(BLOCKS[code[place]]):
            following = after[following]
        after[place] = following if code[place] == CLOSE else after[following]

    waiting = lanes_of(machine, batch)
    while waiting:
        live, steps = _pass(machine, code, INPUT_ROWS + batch * machine.length, waiting)
        waiting &= ~live
        _read_top(machine, steps, machine.boolean, live, machine.answers)
        for i in range(0, len(machine.features), len(FEATURES)):
            state = (i // len(FEATURES) + 1) * steps // STATES
            _read_top(machine, state, False, live, machine.features[i])
            _fill(machine.features[i + 1], live, Lane(machine.trace[state, 1]))
            _read_top(machine, state, True, live, machine.features[i + 2])
            _fill(machine.features[i + 3], live, Lane(machine.trace[state, 3]))


@kernel(inline=True)
def _fill(row: np.ndarray, lanes: int, value: float) -> None:
    while lanes:
        row[first_lane(lanes)] = value
        lanes &= lanes - 1


@kernel(inline=True)
def _read_top(machine: Machine, state: int, boolean: bool, live: int, out: np.ndarray) -> None:
    row, bits, depth = machine.trace[state, 0], machine.trace[state, 2], machine.trace[state, 3]
    while live:
        lane = first_lane(live)
        live &= live - 1
        if boolean:
            out[lane] = Lane(bits >> lane & 1) if depth else EMPTY
        else:
            out[lane] = machine.rows[row, lane]


@kernel(inline=True)
def _pass(machine: Machine, code: np.ndarray, inputs: int, live: int) -> tuple[int, int]:
    """Run the first of the `live` lanes. Returns those that went the same way, and the steps."""
    rows, integers, booleans = machine.rows, machine.integers, machine.booleans
    pending, trace = machine.pending, machine.trace
    i, b, e = machine.length, 0, 0  # the depths of the integer, Boolean and exec stacks
    for element in range(i):
        integers[i - element] = inputs + element
    place = step = 0
    while True:
        trace[step, 0], trace[step, 1] = integers[i], i
        trace[step, 2], trace[step, 3] = booleans[b], b
        if step == STEPS or (place == len(code) and e == 0):
            return live, step
        token = code[place] if place < len(code) else CLOSE
        place += 1
        ready = (i >= INTEGERS[token]) & (b >= BOOLEANS[token])
        if token == CLOSE:
            if e:
                e -= 1
                place = pending[e, 0]
            if place >= 0:
                continue
            place, counter, last = -place, pending[e, 1], pending[e, 2]  # a loop's next turn
            if code[place - 1] != DO_TIMES:
                rows[step].fill(counter)
                i = _push(integers, i, step)
            pending[e, 1] += 1 if counter < last else -1
            e += counter != last
        elif IF <= token < CLOSE:
            place, i, b, e, live = _direct(machine, token, ready, place, len(code), i, b, e, live)
        elif token >= INPUT:
            i = _push(integers, i, inputs + token - INPUT)
        elif ready:
            i, b, live = _operate(machine, token, step, i, b, live)
        step += 1


@kernel(inline=True)
def _direct(
    machine: Machine,
    token: int,
    ready: bool,
    first: int,
    end: int,
    i: int,
    b: int,
    e: int,
    live: int,
) -> tuple[int, int, int, int, int]:
    """Apply an exec instruction whose blocks start at `first`. To go to the `end` skips them."""
    rows, integers, pending = machine.rows, machine.integers, machine.pending
    place, second = first, machine.after[first]
    pending[e, 0] = machine.after[second] if BLOCKS[token] == 2 else second
    e += 1
    if token == EXEC_POP:
        place = end
    elif token == EXEC_DUP:
        pending[e, 0], e = first, e + 1
    elif token == EXEC_SWAP:
        place, pending[e, 0], e = second, first, e + 1
    elif not ready:  # the blocks run once each, like any other code
        pending[e, 0], e = second, e + (token == IF)
    elif token <= WHEN:
        holds, live = _decide(machine.booleans[b], live)
        place, b = first if holds else second if token == IF else end, b - 1
    else:
        if token == DO_RANGE:
            counter, live = _settle(rows[integers[i - 1]], live, -LIMIT, LIMIT)
            last, live = _settle(rows[integers[i]], live, counter - STEPS, counter + STEPS)
        else:
            turns, live = _settle(rows[integers[i]], live, 0, STEPS)
            counter, last = 0, turns - 1
        if token == DO_RANGE or last >= 0:
            pending[e, 0], pending[e, 1], pending[e, 2] = -first, counter, last
            place, i, e = end, i - INTEGERS[token], e + 1
    return place, i, b, e, live


@kernel(inline=True)
def _operate(
    machine: Machine, token: int, new: int, i: int, b: int, live: int
) -> tuple[int, int, int]:
    """Apply an integer or Boolean instruction that has its arguments. It may write row `new`."""
    rows, integers, booleans = machine.rows, machine.integers, machine.booleans
    out, top = rows[new], rows[integers[i]]
    if token <= MOD:
        defined = True
        if token >= DIV:
            defined, live = _decide(~equal(top, 0), live)
        if defined:
            _calculate(token, out, rows[integers[i - 1]], top)
            i = _push(integers, i - 2, new)
    elif token <= EQ:
        _calculate(SUB, out, rows[integers[i - 1]], top)
        more, less = above(out, 0), ~above(out, -1)
        b = _push(booleans, b, less if token == LT else more if token == GT else ~(less | more))
        i -= 2
    elif token <= ROT:
        i = _shuffle(integers, i, token)
    elif token <= SHOVE:
        i -= 1
        depth, live = _settle(top, live, 0, i - 1)
        if token == YANKDUP:
            i = _push(integers, i, integers[i - depth])
        elif token == YANK:
            _move(integers, i - depth, i)
        else:
            _move(integers, i, i - depth)
    elif token == DEPTH:
        out.fill(i)
        i = _push(integers, i, new)
    elif token == FROM_BOOLEAN:
        bits = booleans[b]
        for lane in range(LANES):
            out[lane] = 1 if bits >> lane & 1 else 0
        i, b = _push(integers, i, new), b - 1
    elif token <= TWO:
        i = _push(integers, i, LITERAL_ROWS + token - MINUS_ONE)
    elif token <= SAME:
        p, q = booleans[b - 1], booleans[b]
        b = _push(booleans, b - 2, p & q if token == AND else p | q if token == OR else ~(p ^ q))
    elif token == NOT:
        booleans[b] = ~booleans[b]
    elif token <= BOOLEAN_ROT:
        b = _shuffle(booleans, b, token - BOOLEAN_DUP + DUP)
    elif token == FROM_INTEGER:
        i, b = i - 1, _push(booleans, b, ~equal(top, 0))
    else:
        b = _push(booleans, b, -1 if token == TRUE else 0)
    return i, b, live


@kernel(inline=True)
def _calculate(token: int, out: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    # Lanes that are not live may divide by zero; nothing reads them.
    if token == DIV:
        for lane in range(LANES):
            out[lane] = np.trunc(x[lane] / y[lane])
    elif token == MOD:
        for lane in range(LANES):
            out[lane] = x[lane] - y[lane] * np.floor(x[lane] / y[lane])
    else:
        sign = Lane(1 if token == ADD else -1)
        for lane in range(LANES):
            value = x[lane] * y[lane] if token == MULT else x[lane] + sign * y[lane]
            out[lane] = min(max(value, Lane(-LIMIT)), Lane(LIMIT))


@kernel(inline=True)
def _decide(bits: int, live: int) -> tuple[bool, int]:
    """The first live lane's Boolean, and the live lanes that share it."""
    holds = bits & live & -live != 0
    return holds, live & (bits if holds else ~bits)


@kernel(inline=True)
def _settle(row: np.ndarray, live: int, low: int, high: int) -> tuple[int, int]:
    """The first live lane's integer, clamped to a range, and the live lanes that share it."""
    value = min(max(int(row[first_lane(live)]), low), high)
    live &= above(row, value - 1) if value > low else -1
    live &= ~above(row, value) if value < high else -1
    return value, live


@kernel(inline=True)
def _push(stack: np.ndarray, depth: int, item: int) -> int:
    stack[depth + 1] = item
    return depth + 1


@kernel(inline=True)
def _shuffle(stack: np.ndarray, depth: int, token: int) -> int:
    if token == DUP:
        return int(_push(stack, depth, stack[depth]))
    if token == POP:
        return depth - 1
    _move(stack, depth - (1 if token == SWAP else 2), depth)
    return depth


@kernel(inline=True)
def _move(stack: np.ndarray, source: int, to: int) -> None:
    item, way = stack[source], 1 if to > source else -1
    while source != to:
        stack[source] = stack[source + way]
        source += way
    stack[to] = item
