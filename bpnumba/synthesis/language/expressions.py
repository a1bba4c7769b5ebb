"""Typed expressions, as the moves build them. `synthesis/program.py` flattens them to postfix.

Beside the instructions of `instructions.py` there are these forms:

| form | arguments | `value` |
|---|---|---|
| constant, variable | | the constant, or the variable's name |
| list | the items | |
| lookup | key, and maybe a default | pairs of key and result |
| each | sequence, condition, item of the result | the loop's depth |
| sort_by, min_by, max_by | sequence, key | the loop's depth |
| fold, scan | sequence, first state, next state | the loop's depth |
| while | first state, first partner, condition, next state, next partner | the loop's depth |

A loop binds the variables item, index, state and partner, with its depth after their names.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from bpnumba.synthesis.language.instructions import INSTRUCTIONS, overloads
from bpnumba.synthesis.language.kinds import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    TEXT,
    Kind,
    is_sequence,
    item_of,
    list_of,
)

# For each loop, how many of its arguments are worked out before it starts.
LOOPS = {"each": 1, "sort_by": 1, "min_by": 1, "max_by": 1, "fold": 2, "scan": 2, "while": 2}
FORM_COSTS = {
    "variable": 2,
    "list": 0,
    "lookup": 4,
    "each": 1,
    "sort_by": 4,
    "min_by": 3,
    "max_by": 3,
    "fold": 4,
    "scan": 4,
    "while": 4,
}
OPPOSITES = {"equal": "unequal", "unequal": "equal", "less": "at_most", "at_most": "less"}
NUMBER_COSTS = {0: 2, 1: 2, 2: 2, -1: 3, 3: 3, 10: 3, 4: 4, 5: 4, 100: 4, math.pi: 5}


class Node(NamedTuple):
    """An expression: an instruction or form, with its arguments."""

    name: str
    kind: Kind
    arguments: tuple[Node, ...] = ()
    value: Any = None

    def walk(self) -> Iterator[Node]:
        """Every subexpression, in postfix order."""
        for argument in self.arguments:
            yield from argument.walk()
        yield self

    @property
    def cost(self) -> int:
        """The description length, in which a repeated subexpression counts as a variable."""
        return _cost(self, set())

    @property
    def free(self) -> set[Node]:
        """The variables that it reads and does not bind."""
        if self.name == "variable":
            return {self}
        found: set[Node] = set()
        for position, argument in enumerate(self.arguments):
            inside = argument.free
            if position >= LOOPS.get(self.name, math.inf):
                inside = {each for each in inside if each.value not in bound_at(self.value)}
            found |= inside
        return found

    def replaced(self, old: Node, new: Node) -> Node:
        """A copy with `new` wherever `old` was."""
        if self == old:
            return new
        return self._replace(arguments=tuple(each.replaced(old, new) for each in self.arguments))


class Names(NamedTuple):
    """The variables of one loop."""

    item: str
    position: str
    state: str
    partner: str


def bound_at(depth: int) -> Names:
    """The variables of a loop that lies inside `depth` others."""
    return Names(f"item{depth}", f"index{depth}", f"state{depth}", f"partner{depth}")


def _cost(node: Node, seen: set[Node]) -> int:
    if node.name == "constant":
        return 0 if node == TRUE else constant_cost(node.value)
    if node in seen:
        return FORM_COSTS["variable"]
    seen.add(node)
    total = sum(_cost(argument, seen) for argument in node.arguments)
    if node.name == "lookup":
        total += sum(1 + constant_cost(result) for _, result in node.value)
    if node.name == "each" and node.arguments[-1] == number(1):
        total -= NUMBER_COSTS[1]  # it only counts
    if node.name == "contains" and node.arguments[0].name == "constant":
        total += len(node.arguments[0].value)  # each member of a set is a choice of its own
    if node.name in FORM_COSTS:
        return total + FORM_COSTS[node.name]
    return total + instruction_cost(node.name, node.kind)


def instruction_cost(name: str, kind: Kind) -> int:
    """The cost of the instruction `name` where it gives `kind`. Python has no chars to convert."""
    if name == "single" and kind == TEXT:
        return 1
    return INSTRUCTIONS[name].cost


def constant_cost(value: Any) -> int:
    """The description length of the constant `value`: round numbers and short texts are cheap."""
    if isinstance(value, str):
        return 2 + min(len(value), 4)
    if isinstance(value, tuple):
        return 2 + len(value)
    if value in NUMBER_COSTS:
        return NUMBER_COSTS[value]
    digits = f"{abs(value):.15e}".partition("e")[0].replace(".", "").rstrip("0")
    return 3 + 2 * len(digits)


def constant(kind: Kind, value: Any) -> Node:
    """The constant `value` of `kind`. Lists become tuples, so that expressions can be hashed."""
    if is_sequence(kind) and kind != TEXT:
        value = tuple(constant(item_of(kind), item).value for item in value)
    return Node("constant", kind, (), value)


def number(value: float, kind: Kind = INT) -> Node:
    """The constant `value`, as a number of `kind`."""
    return constant(kind, float(value) if kind == FLOAT else int(value))


def variable(name: str, kind: Kind) -> Node:
    """The variable `name`, which holds values of `kind`."""
    return Node("variable", kind, (), name)


def call(name: str, *arguments: Node) -> Node:
    """The instruction `name` applied to `arguments`."""
    return Node(name, overloads(name)[tuple(each.kind for each in arguments)], arguments)


def each(sequence: Node, condition: Node, body: Node, depth: int) -> Node:
    """A comprehension at `depth`: `body` for the items of `sequence` that meet `condition`."""
    if condition == TRUE and body == variable(bound_at(depth).item, item_of(sequence.kind)):
        return sequence
    return Node("each", list_of(body.kind), (sequence, condition, body), depth)


def converted(node: Node, kind: Kind) -> Node:
    """`node` as a `kind`, which is its own, or float for an integer, or text for a char."""
    if node.kind == kind:
        return node
    return call("single" if node.kind == CHAR else "float", node)


def has_loop(node: Node) -> bool:
    """Whether there is a loop in `node`."""
    return any(part.name in LOOPS for part in node.walk())


def count_of(loop: Node) -> Node | None:
    """How many turns a while `loop` makes, if its condition only counts them."""
    condition = loop.arguments[2]
    names = bound_at(loop.value)
    if condition.name != "less" or condition.arguments[0] != variable(names.position, INT):
        return None
    count = condition.arguments[1]
    return None if any(each.value in names for each in count.free) else count


def negated(test: Node) -> Node:
    """The opposite of `test`, in its plainest form."""
    if test.name == "not":
        return test.arguments[0]
    if test.name in ("less", "at_most"):
        return call(OPPOSITES[test.name], *reversed(test.arguments))
    if test.name in OPPOSITES:
        return call(OPPOSITES[test.name], *test.arguments)
    return call("not", test)


TRUE = constant(BOOL, True)
