"""What gets a name: the variables of loops, and expressions that are repeated or long."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

from bpnumba.synthesis.export.idioms import Phrase, operands
from bpnumba.synthesis.language.expressions import (
    LOOPS,
    Node,
    bound_at,
    call,
    has_loop,
    number,
    variable,
)
from bpnumba.synthesis.language.kinds import BOOL, CHAR, INT, TEXT, is_sequence, item_of

Names = dict[Node, str]

ONE = number(1)
PRINTING = ("str", "show", "format", "single")
SMALLEST_SHARED = 4  # nodes of a repeated expression that is worth a name
ITEM_STEMS = {CHAR: "char", TEXT: "word"}
SOURCE_STEMS = {"digits": "digit", "runs": "run", "range": "i", "range_from": "i", "range_by": "i"}
VALUE_STEMS = {"sum": "total", "length": "size", "words": "words", "digits": "digits"}


def fresh(stem: str, taken: Collection[str]) -> str:
    """`stem`, with a number after it if it is `taken`."""
    numbered = (f"{stem}{suffix}" for suffix in count(2))
    return stem if stem not in taken else next(name for name in numbered if name not in taken)


def stem_for(node: Node) -> str:
    """What to call the value of `node`."""
    if node.name in VALUE_STEMS:
        return VALUE_STEMS[node.name]
    if node.kind == TEXT:
        return "text"
    return "items" if is_sequence(node.kind) else "value"


def certain(node: Node) -> Iterator[Node]:
    """The parts of `node` that are worked out whenever it is, innermost first."""
    eager = 1 if node.name in ("if", "and", "or") else LOOPS.get(node.name)
    for argument in node.arguments[:eager]:
        yield from certain(argument)
    yield node


def deserves_name(node: Node, whole: Node) -> bool:
    """Whether `node` is repeated in `whole`, or is too long for a field of a text there."""
    pieces = [piece for piece in operands(whole, "concat") if piece != whole]
    if node in [piece.arguments[0] if piece.name in PRINTING else piece for piece in pieces]:
        return has_loop(node) or node.name == "if"
    counts = Counter(whole.walk())
    # If it recurs only within something larger, that is what to name.
    around = max((times for outer, times in counts.items() if node in outer.arguments), default=1)
    if node.kind == BOOL:
        is_large = has_loop(node)
    else:
        is_large = len(list(node.walk())) >= SMALLEST_SHARED or node.name in ("words", "digits")
    return is_large and counts[node] > around


def visible_in(loop: Node, names: Names) -> Names:
    """Those of `names` that do not rest on a variable which `loop` binds anew."""
    bound = set(bound_at(loop.value))
    return {node: name for node, name in names.items() if not {x.value for x in node.free} & bound}


def reads(node: Node, names: Names) -> Iterator[Node]:
    """The variables, and the expressions with `names`, that the Python for `node` mentions."""
    if node in names or node.name == "variable":
        yield node
        return
    for place, argument in enumerate(node.arguments):
        if node.name in LOOPS and place >= LOOPS[node.name]:
            inner = reads(argument, visible_in(node, names))
            yield from (read for read in inner if read.value not in bound_at(node.value))
        else:
            yield from reads(argument, names)


def _rebound(node: Node, old: Node, new: Node) -> Node:
    """An expression with something new for a variable, wherever no loop within binds it again."""
    if node == old:
        return new
    binds = node.name in LOOPS and old.value in bound_at(node.value)
    outside = node.arguments[: LOOPS[node.name]] if binds else node.arguments
    changed = tuple(_rebound(argument, old, new) for argument in outside)
    return node._replace(arguments=changed + node.arguments[len(changed) :])


def _with_plain_range(loop: Node, item: Node, index: Node) -> Node:
    """The same comprehension or fold, counting from whichever of 0 and 1 makes it shorter."""
    sequence = loop.arguments[0]
    outside = loop.arguments[1 : LOOPS[loop.name]]
    bodies = loop.arguments[LOOPS[loop.name] :]
    following = call("add", item, ONE)
    parts = Counter(part for body in bodies for part in body.walk())
    match sequence.name, sequence.arguments:
        case "range", (stop,) if parts[item] == parts[following] > 0 == parts[index]:
            if not any(map(has_loop, bodies)):
                sequence = call("range_from", ONE, call("add", stop, ONE))
                bodies = tuple(body.replaced(following, item) for body in bodies)
        case "range_from", (start, Node("add", _, (last, step))) if start == step == ONE:
            counter = call("subtract", item, ONE)
            if not any(item in body.free for body in bodies):
                sequence = call("range", last)
                counter = item
            bodies = tuple(_rebound(body, index, counter) for body in bodies)
    return loop._replace(arguments=(sequence, *outside, *bodies))


def _in_step(sequence: Node, index: Node) -> tuple[Node, Node] | None:
    """A second sequence that a loop walks beside the start of its own, and that one's item."""
    if sequence.name != "take":
        return None
    whole, stop = sequence.arguments
    if stop == number(-1):
        return call("drop", whole, ONE), call("at", whole, call("add", index, ONE))
    if stop.name == "length":
        return stop.arguments[0], call("at", stop.arguments[0], index)
    return None


class Header(NamedTuple):
    """The `for target in iterable` of a loop, with its bodies and the names inside it."""

    target: str
    iterable: Phrase
    bodies: tuple[Node, ...]
    names: Names


def header(loop: Node, names: Names) -> Header:
    """How to start a `loop` over a sequence, where the expressions around it have these `names`."""
    bound = bound_at(loop.value)
    item = variable(bound.item, item_of(loop.arguments[0].kind))
    index = variable(bound.position, INT)
    needs_item = loop.name.endswith("_by")
    if item.kind == INT and not needs_item:
        loop = _with_plain_range(loop, item, index)
    sequence = loop.arguments[0]
    bodies = loop.arguments[LOOPS[loop.name] :]
    inside = visible_in(loop, names)

    def name(node: Node, stem: str) -> str:
        inside[node] = fresh(stem, [*names.values(), *inside.values()])
        return inside[node]

    target = name(item, SOURCE_STEMS.get(sequence.name, ITEM_STEMS.get(item.kind, "x")))
    iterable = Phrase("{0}", (sequence,))
    beside = _in_step(sequence, index)
    if beside and any(beside[1] in body.walk() for body in bodies):
        target = f"({target}, {name(beside[1], 'other')})"
        iterable = Phrase("zip({0}, {1})", (sequence.arguments[0], beside[0]))
        needs_item = True
    used = {read for body in bodies for read in reads(body, inside)}
    if item not in used and not needs_item:
        target = "_"
    if index in used and target == "_":
        return Header(
            name(index, "i"), Phrase("range({0})", (call("length", sequence),)), bodies, inside
        )
    if index in used:
        target = f"{name(index, 'i')}, {target}"
        iterable = iterable._replace(template=f"enumerate({iterable.template})")
    return Header(target, iterable, bodies, inside)
