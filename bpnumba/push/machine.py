"""The Push interpreter, which runs up to 64 cases in lock step.

The stacks hold row numbers and words, so only arithmetic touches the lanes. Where the cases
disagree on what happens next, those that agree with the first go on, and the others get a later
pass. The lanes that are still going on are called live.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import above, aligned, counters, kernel
from bpnumba.push import tokens
from bpnumba.push.lanes import (
    ALL_LANES,
    EMPTY,
    Lane,
    agree_on_boolean,
    agree_on_integer,
    bit_of,
    equal,
    first_lane,
    in_batches,
    without_first,
)
from bpnumba.push.tasks import LANES, LIMIT

STEPS = 100
MAX_TOKENS = 1000
STATES = 12  # that are sampled from a trace
FEATURES = ("integer top", "integer depth", "boolean top", "boolean depth")  # of each state
INTEGER_TOP, INTEGER_DEPTH, BOOLEAN_TOP, BOOLEAN_DEPTH = range(len(FEATURES))

# Step i writes row i. Then come the row of an empty stack, the literals, and the inputs.
EMPTY_ROW = STEPS
LITERAL_ROWS = EMPTY_ROW + 1
INPUT_ROWS = LITERAL_ROWS + len(tokens.LITERALS)

STATE = counters("integer_row", "integer_depth", "boolean_bits", "boolean_depth")
# An item of the exec stack: the place to go on from, which may be the body of a loop.
FRAME = counters("place", "is_loop", "counter", "last")


class Machine(NamedTuple):
    """The cases, in batches of LANES, and all that running a program on them needs."""

    cases: int
    length: int  # of an array
    boolean: bool  # whether the answer is the top Boolean or the top integer
    rows: np.ndarray  # [row, lane]
    integers: np.ndarray  # this stack's items, and the next one's, count from 1
    booleans: np.ndarray
    frames: np.ndarray  # the exec stack
    after: np.ndarray  # [place]: the place after the block that holds it
    trace: np.ndarray  # the STATE before each step of the latest pass
    answers: np.ndarray  # [lane], of the latest batch
    features: np.ndarray  # [state, feature, lane], of the latest batch; no states unless traced


def load(inputs: np.ndarray, boolean: bool, traced: bool = False) -> Machine:
    """A machine for `inputs` [element, case].

    It answers with its top Boolean if `boolean`, and records features only if `traced`.
    """
    length, cases = inputs.shape
    given = in_batches(inputs)
    rows = aligned((INPUT_ROWS + len(given), LANES), Lane)
    rows[EMPTY_ROW] = EMPTY
    rows[LITERAL_ROWS:INPUT_ROWS] = np.array(tokens.LITERALS)[:, None]
    rows[INPUT_ROWS:] = given
    states = STATES if traced else 0
    return Machine(
        cases,
        length,
        boolean,
        rows=rows,
        integers=np.full(length + STEPS + 1, EMPTY_ROW),
        booleans=np.zeros(STEPS + 1, np.int64),
        frames=np.empty(2 * STEPS + 1, FRAME),
        after=np.empty(MAX_TOKENS + 1, np.int64),
        trace=np.empty(STEPS + 1, STATE),
        answers=np.zeros(LANES, Lane),
        features=aligned((states, len(FEATURES), LANES), Lane),
    )


@kernel(inline=True)
def lanes_of(machine: Machine, batch: int) -> int:
    """The lanes that hold a case in one `batch` of a `machine`."""
    cases = machine.cases - batch * LANES
    return ALL_LANES if cases >= LANES else (1 << cases) - 1


@kernel
def run(machine: Machine, code: np.ndarray, batch: int) -> None:
    """Run `code` on one `batch` of cases, and fill the `machine`'s answers and features."""
    _find_block_ends(code, machine.after)
    waiting = lanes_of(machine, batch)
    while waiting:
        live, steps = _pass(machine, code, INPUT_ROWS + batch * machine.length, waiting)
        waiting &= ~live
        if machine.boolean:
            _read_boolean(machine, steps, live, machine.answers)
        else:
            _read_integer(machine, steps, live, machine.answers)
        for sampled in range(len(machine.features)):
            step = (sampled + 1) * steps // STATES
            state = machine.trace[step]
            features = machine.features[sampled]
            _read_integer(machine, step, live, features[INTEGER_TOP])
            _fill(features[INTEGER_DEPTH], live, Lane(state.integer_depth))
            _read_boolean(machine, step, live, features[BOOLEAN_TOP])
            _fill(features[BOOLEAN_DEPTH], live, Lane(state.boolean_depth))


@kernel(inline=True)
def _find_block_ends(code: np.ndarray, after: np.ndarray) -> None:
    """Fill `after` from the end, so that inner blocks are known first."""
    after[len(code)] = len(code)
    for place in range(len(code) - 1, -1, -1):
        following = place + 1
        for _ in range(tokens.BLOCKS[code[place]]):
            following = after[following]
        after[place] = following if code[place] == tokens.CLOSE else after[following]


@kernel(inline=True)
def _fill(row: np.ndarray, lanes: int, value: float) -> None:
    while lanes:
        row[first_lane(lanes)] = value
        lanes = without_first(lanes)


@kernel(inline=True)
def _read_integer(machine: Machine, step: int, lanes: int, out: np.ndarray) -> None:
    top = machine.rows[machine.trace[step].integer_row]
    while lanes:
        lane = first_lane(lanes)
        out[lane] = top[lane]
        lanes = without_first(lanes)


@kernel(inline=True)
def _read_boolean(machine: Machine, step: int, lanes: int, out: np.ndarray) -> None:
    top = machine.trace[step].boolean_bits
    depth = machine.trace[step].boolean_depth
    while lanes:
        lane = first_lane(lanes)
        out[lane] = Lane(bit_of(top, lane)) if depth else EMPTY
        lanes = without_first(lanes)


@kernel(inline=True)
def _pass(machine: Machine, code: np.ndarray, first_input: int, live: int) -> tuple[int, int]:
    """Run the first of the `live` lanes. Returns those that went the same way, and the steps."""
    # The depths of the three stacks, which stay out of the machine so as to stay in registers.
    integers = machine.length
    booleans = 0
    frames = 0
    for element in range(machine.length):
        machine.integers[integers - element] = first_input + element
    place = 0
    step = 0
    while True:
        state = machine.trace[step]
        state.integer_row = machine.integers[integers]
        state.integer_depth = integers
        state.boolean_bits = machine.booleans[booleans]
        state.boolean_depth = booleans
        if step == STEPS or (place == len(code) and frames == 0):
            return live, step
        token = code[place] if place < len(code) else tokens.CLOSE
        place += 1
        ready = (integers >= tokens.INTEGERS[token]) & (booleans >= tokens.BOOLEANS[token])
        if token == tokens.CLOSE:  # which takes a step only if it turns a loop
            if frames == 0:
                continue
            frame = machine.frames[frames - 1]
            place = frame.place
            if not frame.is_loop:
                frames -= 1
                continue
            if code[place - 1] != tokens.DO_TIMES:
                machine.rows[step].fill(frame.counter)
                integers = _push(machine.integers, integers, step)
            if frame.counter == frame.last:
                frames -= 1
            frame.counter += 1 if frame.counter < frame.last else -1
        elif tokens.IF <= token < tokens.CLOSE:
            place, integers, booleans, frames, live = _direct(
                machine, token, ready, place, len(code), integers, booleans, frames, live
            )
        elif token >= tokens.INPUT:
            integers = _push(machine.integers, integers, first_input + token - tokens.INPUT)
        elif ready:
            integers, booleans, live = _operate(machine, token, step, integers, booleans, live)
        step += 1


@kernel(inline=True)
def _direct(
    machine: Machine,
    token: int,
    ready: bool,
    first_block: int,
    end: int,
    integers: int,
    booleans: int,
    frames: int,
    live: int,
) -> tuple[int, int, int, int, int]:
    """Apply an exec instruction. Returns the next place, the stacks' depths and the live lanes.

    To go to the `end` of the code is to go on with the top frame.
    """
    place = first_block
    second_block = machine.after[first_block]
    after_blocks = machine.after[second_block] if tokens.BLOCKS[token] == 2 else second_block
    frames = _schedule(machine, frames, after_blocks)
    if token == tokens.EXEC_POP:
        place = end
    elif token == tokens.EXEC_DUP:
        frames = _schedule(machine, frames, first_block)
    elif token == tokens.EXEC_SWAP:
        place = second_block
        frames = _schedule(machine, frames, first_block)
    elif not ready:  # the blocks run once each, like any other code
        if token == tokens.IF:
            frames = _schedule(machine, frames, second_block)
    elif token <= tokens.WHEN:
        holds, live = agree_on_boolean(machine.booleans[booleans], live)
        booleans -= 1
        if not holds:
            place = second_block if token == tokens.IF else end
    else:
        counter, last, live = _loop_range(machine, token, integers, live)
        if token == tokens.DO_RANGE or last >= 0:
            loop = machine.frames[frames]
            loop.place = first_block
            loop.is_loop = True
            loop.counter = counter
            loop.last = last
            frames += 1
            integers -= tokens.INTEGERS[token]
            place = end
    return place, integers, booleans, frames, live


@kernel(inline=True)
def _schedule(machine: Machine, frames: int, place: int) -> int:
    """Push a place on the exec stack, and return its new depth."""
    machine.frames[frames].place = place
    machine.frames[frames].is_loop = False
    return frames + 1


@kernel(inline=True)
def _loop_range(machine: Machine, token: int, integers: int, live: int) -> tuple[int, int, int]:
    """A loop's first and last counter, and the live lanes. Over STEPS turns are all the same."""
    top = machine.rows[machine.integers[integers]]
    if token == tokens.DO_RANGE:
        second = machine.rows[machine.integers[integers - 1]]
        first, live = agree_on_integer(second, live, -LIMIT, LIMIT)
        last, live = agree_on_integer(top, live, first - STEPS, first + STEPS)
        return first, last, live
    turns, live = agree_on_integer(top, live, 0, STEPS)
    return 0, turns - 1, live


@kernel(inline=True)
def _operate(
    machine: Machine, token: int, new_row: int, integers: int, booleans: int, live: int
) -> tuple[int, int, int]:
    """Apply an integer or Boolean instruction that has its arguments. It may write `new_row`.

    Returns the depths of the two stacks, and the live lanes.
    """
    stack = machine.integers
    out = machine.rows[new_row]
    top = machine.rows[stack[integers]]
    if token <= tokens.MOD:
        defined = True
        if token >= tokens.DIV:
            defined, live = agree_on_boolean(~equal(top, 0), live)
        if defined:
            _calculate(token, out, machine.rows[stack[integers - 1]], top)
            integers = _push(stack, integers - 2, new_row)
    elif token <= tokens.EQ:
        _calculate(tokens.SUB, out, machine.rows[stack[integers - 1]], top)
        booleans = _push(machine.booleans, booleans, _compare(token, out))
        integers -= 2
    elif token <= tokens.ROT:
        integers = _shuffle(stack, integers, token)
    elif token <= tokens.SHOVE:
        integers -= 1
        distance, live = agree_on_integer(top, live, 0, integers - 1)
        if token == tokens.YANKDUP:
            integers = _push(stack, integers, stack[integers - distance])
        elif token == tokens.YANK:
            _move(stack, integers - distance, integers)
        else:
            _move(stack, integers, integers - distance)
    elif token == tokens.DEPTH:
        out.fill(integers)
        integers = _push(stack, integers, new_row)
    elif token == tokens.FROM_BOOLEAN:
        bits = machine.booleans[booleans]
        for lane in range(LANES):
            out[lane] = 1 if bit_of(bits, lane) else 0
        integers = _push(stack, integers, new_row)
        booleans -= 1
    elif token <= tokens.LAST_LITERAL:
        integers = _push(stack, integers, LITERAL_ROWS + token - tokens.FIRST_LITERAL)
    elif token <= tokens.SAME:
        result = _connect(token, machine.booleans[booleans - 1], machine.booleans[booleans])
        booleans = _push(machine.booleans, booleans - 2, result)
    elif token == tokens.NOT:
        machine.booleans[booleans] = ~machine.booleans[booleans]
    elif token <= tokens.BOOLEAN_ROT:
        booleans = _shuffle(machine.booleans, booleans, token - tokens.BOOLEAN_DUP + tokens.DUP)
    elif token == tokens.FROM_INTEGER:
        booleans = _push(machine.booleans, booleans, ~equal(top, 0))
        integers -= 1
    else:
        booleans = _push(machine.booleans, booleans, ALL_LANES if token == tokens.TRUE else 0)
    return integers, booleans, live


@kernel(inline=True)
def _calculate(token: int, out: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    # Lanes that are not live may divide by zero; nothing reads them.
    if token == tokens.DIV:
        for lane in range(LANES):
            out[lane] = np.trunc(x[lane] / y[lane])
    elif token == tokens.MOD:
        for lane in range(LANES):
            out[lane] = x[lane] - y[lane] * np.floor(x[lane] / y[lane])
    else:
        sign = Lane(1 if token == tokens.ADD else -1)
        for lane in range(LANES):
            value = x[lane] * y[lane] if token == tokens.MULT else x[lane] + sign * y[lane]
            out[lane] = min(max(value, Lane(-LIMIT)), Lane(LIMIT))


@kernel(inline=True)
def _compare(token: int, difference: np.ndarray) -> int:
    more = int(above(difference, 0))
    less = ~int(above(difference, -1))
    if token == tokens.LT:
        return less
    if token == tokens.GT:
        return more
    return ~(less | more)


@kernel(inline=True)
def _connect(token: int, p: int, q: int) -> int:
    if token == tokens.AND:
        return p & q
    if token == tokens.OR:
        return p | q
    return ~(p ^ q)


@kernel(inline=True)
def _push(stack: np.ndarray, depth: int, item: int) -> int:
    stack[depth + 1] = item
    return depth + 1


@kernel(inline=True)
def _shuffle(stack: np.ndarray, depth: int, token: int) -> int:
    """Apply DUP, POP, SWAP or ROT to either stack, and return its new depth."""
    if token == tokens.DUP:
        return int(_push(stack, depth, stack[depth]))
    if token == tokens.POP:
        return depth - 1
    distance = 1 if token == tokens.SWAP else 2
    _move(stack, depth - distance, depth)
    return depth


@kernel(inline=True)
def _move(stack: np.ndarray, source: int, to: int) -> None:
    item = stack[source]
    way = 1 if to > source else -1
    while source != to:
        stack[source] = stack[source + way]
        source += way
    stack[to] = item
