"""How people write an instruction, where that depends on its arguments."""

from collections.abc import Container
from typing import NamedTuple

from bpnumba.synthesis.language.expressions import Node, number
from bpnumba.synthesis.language.instructions import INSTRUCTIONS
from bpnumba.synthesis.language.kinds import FLOAT, NUMBERS, TEXT

# These only pass over their last argument, which may then be a generator.
CONSUMERS = {"sum", "product", "least", "greatest", "any", "all", "sort", "sort_nested", "totals"}
CONSUMERS |= {"distinct", "distinct_texts", "join", "mean"}
MIRRORED = {"less": ">", "at_most": ">=", "equal": "==", "unequal": "!="}
NEGATED = {"divides": "{1} % {0} != 0", "contains": "{1} not in {0}", "has_text": "{1} not in {0}"}
EXTREMES = {"min": "min", "max": "max", "least": "min", "greatest": "max"}


class Phrase(NamedTuple):
    """A template, and the expressions for its fields. Some are `consumed`: passed over once."""

    template: str
    arguments: tuple[Node, ...]
    consumed: tuple[int, ...] = ()


def operands(node: Node, name: str) -> list[Node]:
    """The operands of a chain of the instruction `name`, of which `node` is the outermost."""
    if node.name != name:
        return [node]
    return [operand for argument in node.arguments for operand in operands(argument, name)]


def _fields(arguments: list[Node] | tuple[Node, ...], separator: str = ", ") -> str:
    return separator.join(f"{{{place}}}" for place in range(len(arguments)))


def _bare(node: Node) -> Node:
    """A float operand as the integer that it is made from, if it is."""
    if node.name == "float":
        return node.arguments[0]
    if node.name == "constant" and node.kind == FLOAT and node.value.is_integer():
        return number(node.value)
    return node


def _arithmetic(node: Node) -> Phrase:
    left, right = node.arguments
    if node.name == "add" and left == right:
        return Phrase("2 * {0}", (left,))
    # A constant is added last, but multiplies first.
    if (node.name, "constant") in (("add", left.name), ("multiply", right.name)):
        right, left = node.arguments
    if node.name == "divide" or _bare(right) == right:
        left = _bare(left)
    return Phrase(INSTRUCTIONS[node.name].python, (left, _bare(right)))


def _text_phrase(node: Node) -> Phrase | None:
    """Python has no chars, and builds a text by joining."""
    if node.name == "single":
        return Phrase("{0}", node.arguments)
    if node.name == "flatten":
        return Phrase("''.join({0})", node.arguments, (0,))
    return None


def _by_argument(node: Node, inner: Node) -> Phrase | None:
    """Idioms that look into the first argument."""
    match node.name, inner.name:
        case "least" | "greatest", "list" if len(inner.arguments) > 1:
            return Phrase(f"{EXTREMES[node.name]}({_fields(inner.arguments)})", inner.arguments)
        case "first" | "first_or", "each":
            return Phrase(f"next({_fields(node.arguments)})", node.arguments, (0,))
        case "length", "distinct" | "distinct_texts":
            return Phrase("len(set({0}))", inner.arguments, (0,))
        case "not", name if name in NEGATED:
            return Phrase(NEGATED[name], inner.arguments)
        case "equal" | "unequal", "sort" if node.arguments[1].name == "sort":
            sides = (*inner.arguments, *node.arguments[1].arguments)
            return Phrase(f"sorted({{0}}) {MIRRORED[node.name]} sorted({{1}})", sides)
        case name, "constant" if name in MIRRORED:
            return Phrase(f"{{1}} {MIRRORED[name]} {{0}}", node.arguments)
    return None


def phrase(node: Node, named: Container[Node]) -> Phrase:
    """How to write `node`, an instruction or a list. Expressions that are `named` stay whole."""
    first = node.arguments[0]
    if node.name in ("list", "tuple"):
        fields = _fields(node.arguments)
        return Phrase(f"[{fields}]" if node.name == "list" else fields, node.arguments)
    if node.name in ("and", "or"):
        chain = operands(node, node.name)
        return Phrase(_fields(chain, f" {node.name} "), tuple(chain))
    if node.name in ("min", "max"):
        chain = operands(node, node.name)
        return Phrase(f"{node.name}({_fields(chain)})", tuple(chain))
    if node.name in ("add", "subtract", "multiply", "divide") and node.kind in NUMBERS:
        return _arithmetic(node)
    if node.kind == TEXT and (found := _text_phrase(node)):
        return found
    if first not in named and (found := _by_argument(node, first)):
        return found
    template = INSTRUCTIONS[node.name].python
    if node.name == "runs" and first.kind == TEXT:
        template = template.replace("list(run)", "''.join(run)")
    consumed = (len(node.arguments) - 1,) if node.name in CONSUMERS else ()
    return Phrase(template, node.arguments, consumed)
