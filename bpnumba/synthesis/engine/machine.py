"""The compiled meaning of each instruction.

Where the machine gives a value, Python gives the same. It gives NaN where Python raises an error,
and also past its own limits, so that the search never relies on an overflow.
"""

import math

import numpy as np

from bpnumba.kernels.jit import kernel, wide
from bpnumba.synthesis.engine.heap import CALL_WORK, CODE_POINTS, ITEM_WORK, Store, has_room, intern
from bpnumba.synthesis.language.instructions import Op
from bpnumba.synthesis.language.kinds import LARGEST

ERROR = math.nan
MINUS = ord("-")
ZERO = ord("0")
MOST_DIGITS = 64  # in any base, with a sign
SORT_STRIDE = 3
SCAN_WORK = 10  # of reading a sequence, beside its items
MOST_EXPONENT = 1024
ROW_WORK = 7  # of a scalar instruction on one row


@kernel(inline=True)
def _arithmetic(op: int, a: float, b: float) -> float:
    if op == Op.ADD:
        return a + b
    if op == Op.SUBTRACT:
        return a - b
    if op == Op.MULTIPLY:
        return a * b
    if op == Op.DIVIDE:
        return a / b
    if op == Op.QUOTIENT:
        return np.float64(int(a) // int(b)) if b != 0 else ERROR
    if op == Op.MODULO:
        return np.float64(int(a) % int(b)) if b != 0 else ERROR
    if op == Op.DIVIDES:
        return np.float64(int(b) % int(a) == 0) if a != 0 else ERROR
    if op == Op.MIN:
        return a if a < b else b
    if op == Op.MAX:
        return a if a > b else b
    if op == Op.NEGATE:
        return -a
    if op == Op.ABS:
        return abs(a)
    if op == Op.SQUARE:
        return a * a
    if op == Op.POWER:
        return math.pow(a, b) if 0 <= b <= MOST_EXPONENT else ERROR
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.ISQRT:
        root = np.floor(math.sqrt(a))
        return root - 1 if root * root > a else root
    if op == Op.FLOOR:
        return np.floor(a)
    if op == Op.CEIL:
        return np.ceil(a)
    if op == Op.ROUND:
        return np.rint(a)
    if op == Op.LESS:
        return np.float64(a < b)
    if op == Op.AT_MOST:
        return np.float64(a <= b)
    if op == Op.EQUAL:
        return np.float64(a == b)
    if op == Op.UNEQUAL:
        return np.float64(a != b)
    if op == Op.NOT:
        return 1 - a
    if op == Op.CHR:
        return a if 0 <= a < CODE_POINTS else ERROR
    return a


@kernel(inline=True)
def _trait(store: Store, op: int, char: float) -> float:
    return (
        np.float64(store.traits[int(char), op - Op.DIGIT.value])
        if store.known[int(char)]
        else ERROR
    )


@kernel(inline=True, allocates=True)
def items_of(store: Store, sequence: float) -> np.ndarray:
    """The cells of `sequence` in `store`."""
    start = store.starts[int(sequence)]
    return store.cells[start : start + store.lengths[int(sequence)]]


@kernel
def occurs_at(store: Store, whole: float, part: float, position: int) -> bool:
    """Whether the sequence `part` starts at `position` of `whole`, both in `store`."""
    length = store.lengths[int(part)]
    if position < 0 or position + length > store.lengths[int(whole)]:
        return False
    left = store.starts[int(whole)] + position
    right = store.starts[int(part)]
    for i in range(length):
        if store.cells[left + i] != store.cells[right + i]:
            return False
    return True


@kernel
def _precedes(store: Store, a: float, b: float) -> bool:
    left = items_of(store, a)
    right = items_of(store, b)
    for i in range(min(len(left), len(right))):
        if left[i] != right[i]:
            return bool(left[i] < right[i])
    return len(left) < len(right)


@kernel
def reduce(op: int, items: np.ndarray, sought: float) -> float:
    """The result of `op`, from SUM to INDEX, on `items` and maybe one that is `sought`."""
    if op <= Op.PRODUCT:
        total = np.float64(op == Op.PRODUCT)
        for item in items:
            total = total * item if op == Op.PRODUCT else total + item
            if abs(total) >= LARGEST:
                return ERROR
        return total / len(items) if op == Op.MEAN else total
    if op <= Op.ARGMAX:
        if len(items) == 0:
            return ERROR
        sign = 1 if op == Op.LEAST or op == Op.ARGMIN else -1
        best = 0
        for i in range(len(items)):
            if sign * items[i] < sign * items[best]:
                best = i
        return np.float64(best) if op >= Op.ARGMIN else items[best]
    if op <= Op.ALL:
        sought = 1.0
    count = 0
    for i in range(len(items)):
        if items[i] == sought:
            if op == Op.INDEX:
                return np.float64(i)
            count += 1
    if op == Op.INDEX:
        return ERROR
    if op == Op.ALL:
        return np.float64(count == len(items))
    return np.float64(count) if op == Op.COUNT else np.float64(count > 0)


@kernel
def _search(store: Store, op: int, a: float, b: float) -> float:
    """What one sequence says of another."""
    last = store.lengths[int(a)] - store.lengths[int(b)]
    if op == Op.STARTS_WITH or op == Op.ENDS_WITH:
        return np.float64(occurs_at(store, a, b, last if op == Op.ENDS_WITH else 0))
    if op == Op.PRECEDES:
        return np.float64(_precedes(store, a, b))
    store.work += ITEM_WORK * max(last, 0)
    count = 0
    position = 0
    while position <= last:
        if not occurs_at(store, a, b, position):
            position += 1
        elif op == Op.COUNT_TEXT:
            count += 1
            position += max(store.lengths[int(b)], 1)
        else:
            return np.float64(position) if op == Op.FIND else 1.0
    return -1.0 if op == Op.FIND else np.float64(count)


@kernel
def _read_number(op: int, items: np.ndarray) -> float:
    negative = op == Op.PARSE and len(items) > 0 and items[0] == MINUS
    total = ERROR
    for i in range(int(negative), len(items)):
        digit = items[i] - ZERO if op == Op.PARSE else items[i]
        if not 0 <= digit <= 9:
            return ERROR
        total = digit if math.isnan(total) else 10 * total + digit
    return -total if negative else total


@kernel
def _inspect(store: Store, op: int, a: float, b: float) -> float:
    """An item of a sequence, or a scalar that describes it."""
    items = items_of(store, a)
    store.work += SCAN_WORK
    if op == Op.LENGTH:
        return np.float64(len(items))
    if op <= Op.LAST:
        position = int(b)
        if op != Op.AT:
            position = 0 if op == Op.FIRST else -1
        return items[position] if -len(items) <= position < len(items) else ERROR
    store.work += len(items)
    if op < Op.HAS_TEXT:
        return reduce(op, items, b)
    if op < Op.PARSE:
        return _search(store, op, a, b)
    return _read_number(op, items)


@kernel
def _generate(store: Store, op: int, a: float, b: float, c: float) -> float:
    """A sequence made from scalars."""
    out = store.cells[store.used :]
    if len(out) < MOST_DIGITS:
        return ERROR
    if op == Op.SINGLE:
        out[0] = a
        length = 1
    elif op <= Op.RANGE_BY:
        start = 0 if op == Op.RANGE else int(a)
        stop = int(a) if op == Op.RANGE else int(b)
        step = int(c) if op == Op.RANGE_BY else 1
        length = max(-((start - stop) // step), 0)
        if step == 0 or not has_room(store, length):
            return ERROR
        for i in range(length):
            out[i] = start + i * step
    else:
        base = 10 if op == Op.DIGITS or op == Op.STR else 2
        as_text = op >= Op.STR
        sign = int(as_text and a < 0)
        length = sign + 1
        rest = abs(int(a))
        while rest >= base:
            rest //= base
            length += 1
        out[0] = MINUS
        rest = abs(int(a))
        for i in range(length - 1, sign - 1, -1):
            out[i] = rest % base + (ZERO if as_text else 0)
            rest //= base
    return intern(store, store.used, length)


@kernel
def _slice(store: Store, op: int, a: float, b: float) -> float:
    """A stretch of a sequence, which shares its cells."""
    items = items_of(store, a)
    start = 0
    stop = len(items)
    if op == Op.STRIP:
        while start < stop and _trait(store, Op.IS_SPACE.value, items[start]) == 1:
            start += 1
        while start < stop and _trait(store, Op.IS_SPACE.value, items[stop - 1]) == 1:
            stop -= 1
    else:
        cut = min(int(b), stop) if b >= 0 else max(stop + int(b), 0)
        if op == Op.TAKE:
            stop = cut
        else:
            start = cut
    return intern(store, store.starts[int(a)] + start, stop - start)


@kernel
def _append(store: Store, length: int, sequence: float) -> int:
    """Extend the `length` cells being written by a sequence. Without room, only count it."""
    items = items_of(store, sequence)
    if has_room(store, length + len(items)):
        for i in range(len(items)):
            store.cells[store.used + length + i] = items[i]
    return length + len(items)


@kernel
def _combine(store: Store, op: int, a: float, b: float, c: float) -> int:
    """Write whole sequences one after another, and return the length."""
    length = wide(0)
    if op == Op.CONCAT:
        length = _append(store, _append(store, length, a), b)
    elif op == Op.REPEAT:
        if b > store.longest:
            return store.longest + 1
        for _ in range(int(b)):
            length = _append(store, length, a)
    elif op == Op.REPLACE:
        items = items_of(store, a)
        skip = store.lengths[int(b)]
        if skip == 0:
            return store.longest + 1
        position = 0
        while position < len(items) and has_room(store, length + 1):
            if occurs_at(store, a, b, position):
                length = _append(store, length, c)
                position += skip
            else:
                store.cells[store.used + length] = items[position]
                length += 1
                position += 1
        store.work += ITEM_WORK * position
        if position < len(items):
            return store.longest + 1
    else:
        parts = items_of(store, b if op == Op.JOIN else a)
        for i in range(len(parts)):
            if op == Op.JOIN and i > 0:
                length = _append(store, length, a)
            length = _append(store, length, parts[i])
    return length


@kernel
def _sort(store: Store, items: np.ndarray, nested: bool) -> None:
    """Shell's sort, which needs no room, and is an insertion sort on short sequences."""
    gap = 1
    while SORT_STRIDE**2 * gap < len(items):
        gap = SORT_STRIDE * gap + 1
    while gap > 0:
        for i in range(gap, len(items)):
            item = items[i]
            place = i
            while place >= gap and (
                _precedes(store, item, items[place - gap]) if nested else item < items[place - gap]
            ):
                items[place] = items[place - gap]
                place -= gap
            items[place] = item
        store.work += SCAN_WORK * len(items)
        gap //= SORT_STRIDE


@kernel
def _rearrange(store: Store, op: int, items: np.ndarray) -> int:
    """Write at most one cell for each item, and return the length."""
    out = store.cells[store.used :]
    length = 0
    for i in range(len(items)):
        item = items[i]
        if op == Op.REVERSE:
            item = items[len(items) - 1 - i]
        elif op == Op.TOTALS and i > 0:
            item += out[i - 1]
            if abs(item) >= LARGEST:
                item = ERROR
        elif op == Op.DISTINCT:
            store.work += length
            if reduce(Op.CONTAINS.value, out[:length], item):
                continue
        elif op >= Op.UPPER_TEXT:
            raised = op == Op.UPPER_TEXT or (op == Op.CAPITALIZE and i == 0)
            item = _trait(store, Op.UPPER.value if raised else Op.LOWER.value, item)
        out[length] = item
        length += 1
    if op == Op.SORT or op == Op.SORT_NESTED:
        _sort(store, out[:length], op == Op.SORT_NESTED)
    return length


@kernel
def _partition(store: Store, op: int, a: float, b: float) -> float:
    """A list of stretches of a sequence."""
    items = items_of(store, a)
    if not has_room(store, len(items) + 1):
        return ERROR
    count = 0
    start = 0
    for i in range(len(items) + 1):
        if i == len(items):
            ends = True
        elif op == Op.RUNS:
            ends = items[i] != items[start]
        elif op == Op.SPLIT:
            ends = items[i] == b
        else:
            ends = _trait(store, Op.IS_SPACE.value, items[i]) == 1
        if ends:
            if i > start or op == Op.SPLIT:
                part = intern(store, store.starts[int(a)] + start, i - start)
                store.cells[store.used + count] = part
                count += 1
            start = i if op == Op.RUNS else i + 1
    return intern(store, store.used, count)


@kernel
def _transpose(store: Store, a: float) -> float:
    rows = items_of(store, a)
    width = store.longest if len(rows) else 0
    for row in rows:
        width = min(width, store.lengths[int(row)])
    if not has_room(store, width * (len(rows) + 1)):
        return ERROR
    start = store.used
    store.used += width
    for column in range(width):
        for i in range(len(rows)):
            store.cells[store.used + i] = items_of(store, rows[i])[column]
        store.cells[start + column] = intern(store, store.used, len(rows))
    return intern(store, start, width)


@kernel
def _build(store: Store, op: int, a: float, b: float, c: float) -> float:
    """The result of an instruction that gives a sequence."""
    if op < Op.TAKE:
        return _generate(store, op, a, b, c)
    if op < Op.COPY:
        return _slice(store, op, a, b)
    if op == Op.TRANSPOSE:
        return _transpose(store, a)
    if op >= Op.WORDS:
        return _partition(store, op, a, b)
    if op == Op.CONCAT or op == Op.REPEAT or op == Op.FLATTEN or op == Op.JOIN or op == Op.REPLACE:
        length = _combine(store, op, a, b, c)
    else:
        length = store.lengths[int(a)]
        if has_room(store, length):
            length = _rearrange(store, op, items_of(store, a))
    return intern(store, store.used, length) if has_room(store, length) else ERROR


@kernel
def execute(store: Store, op: int, a: float, b: float, c: float) -> float:
    """The result of `op` on `a`, `b` and `c`. Unused arguments repeat `a`."""
    if math.isnan(a):
        return ERROR
    if op == Op.IF:
        return b if a else c
    if op == Op.AND:
        return b if a else a
    if op == Op.OR:
        return a if a else b
    if math.isnan(b) or math.isnan(c):
        return ERROR
    if op < Op.DIGIT:
        result = _arithmetic(op, a, b)
    elif op < Op.LENGTH:
        result = _trait(store, op, a)
    elif op < Op.SINGLE:
        result = _inspect(store, op, a, b)
    else:
        result = _build(store, op, a, b, c)
    # Adding zero turns -0.0 into 0.0, so that equal numbers have equal bits.
    return result + 0.0 if abs(result) < LARGEST else ERROR


@kernel
def _apply(
    store: Store, op: int, a: np.ndarray, b: np.ndarray, c: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        out[row] = execute(store, op, a[row], b[row], c[row])
    store.work += CALL_WORK + ROW_WORK * len(out)


def apply(store: Store, op: Op, *columns: np.ndarray) -> np.ndarray:
    """The column that `op` makes of `columns`, whose sequences are in `store`."""
    out = np.empty(len(columns[0]))
    a, b, c = (*columns, columns[0], columns[0])[:3]
    _apply(store, int(op), a, b, c, out)
    return out
