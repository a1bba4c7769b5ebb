"""The slow, plain meaning of a program. It checks every solution and runs saved programs."""

from collections.abc import Iterator
from typing import Any

from bpnumba.synthesis.language.expressions import Node, bound_at, count_of
from bpnumba.synthesis.language.instructions import INSTRUCTIONS
from bpnumba.synthesis.language.kinds import MOST_STEPS, TEXT, Kind, is_sequence, item_of

# What a program may raise. A TypeError follows a negative power of an integer, which is a float.
FAILURES = (
    ArithmeticError,
    LookupError,
    ValueError,
    TypeError,
    MemoryError,
    StopIteration,
    RuntimeError,
)
STOPS_EARLY: dict[str, Any] = {"any": any, "all": all, "first": next, "first_or": next}
MOST_SIZE = 2_000_000
Variables = dict[str, Any]


def run(node: Node, variables: Variables) -> Any:
    """The value of `node` for `variables`. It raises one of FAILURES where Python would."""
    if node.name == "constant":
        return thawed(node.kind, node.value)
    if node.name == "variable":
        return variables[node.value]
    if node.name in FORMS:
        result = FORMS[node.name](node, variables)
    elif node.name in STOPS_EARLY and node.arguments[0].name == "each":
        others = [run(argument, variables) for argument in node.arguments[1:]]
        result = STOPS_EARLY[node.name](_each(node.arguments[0], variables), *others)
    else:
        values = [run(argument, variables) for argument in node.arguments]
        if _size(node.name, values) > MOST_SIZE:
            raise MemoryError(f"a value would have more than {MOST_SIZE:,} items or bits")
        result = INSTRUCTIONS[node.name].meaning(*values)
    if node.kind == TEXT:
        return "".join(result)
    return list(result) if is_sequence(node.kind) else result


def _size(name: str, values: list[Any]) -> int:
    """About how large the result will be, for the instructions that can fill the memory."""
    match name, values:
        case "range" | "range_from" | "range_by", _:
            return len(range(*values))
        case "power", [int(base), int(exponent)]:
            return (abs(base).bit_length() - 1) * exponent if base else 0
        case "multiply" | "square", [int(), *_]:
            return int(abs(values[0])).bit_length() + int(abs(values[-1])).bit_length()
        case "repeat", [items, int(times)]:
            return len(items) * times
    return 0


def thawed(kind: Kind, value: Any) -> Any:
    """A constant's `value` of `kind`, with lists for its tuples."""
    if kind == TEXT or not is_sequence(kind):
        return value
    return [thawed(item_of(kind), item) for item in value]


def _if(node: Node, variables: Variables) -> Any:
    condition, then, otherwise = node.arguments
    return run(then if run(condition, variables) else otherwise, variables)


def _and(node: Node, variables: Variables) -> Any:
    return all(run(argument, variables) for argument in node.arguments)


def _or(node: Node, variables: Variables) -> Any:
    return any(run(argument, variables) for argument in node.arguments)


def _list(node: Node, variables: Variables) -> Any:
    return [run(argument, variables) for argument in node.arguments]


def _lookup(node: Node, variables: Variables) -> Any:
    key, *default = _list(node, variables)
    table = {entry: thawed(node.kind, result) for entry, result in node.value}
    return table.get(key, *default) if default else table[key]


def _steps(node: Node, variables: Variables) -> Iterator[Variables]:
    """The variables in each turn of a loop over its first argument."""
    names = bound_at(node.value)
    for index, item in enumerate(run(node.arguments[0], variables)):
        yield {**variables, names.item: item, names.position: index}


def _each(node: Node, variables: Variables) -> Iterator[Any]:
    _, condition, body = node.arguments
    return (run(body, step) for step in _steps(node, variables) if run(condition, step))


def _by_key(node: Node, variables: Variables) -> Any:
    item = bound_at(node.value).item
    steps = list(_steps(node, variables))

    def key(step: Variables) -> Any:
        return run(node.arguments[1], step)

    if node.name == "sort_by":
        return [step[item] for step in sorted(steps, key=key)]
    return (min if node.name == "min_by" else max)(steps, key=key)[item]


def _fold(node: Node, variables: Variables) -> Any:
    _, start, body = node.arguments
    states = [run(start, variables)]
    for step in _steps(node, variables):
        states.append(run(body, {**step, bound_at(node.value).state: states[-1]}))
    return states[-1] if node.name == "fold" else states[1:]


def _while(node: Node, variables: Variables) -> Any:
    start, partner_start, condition, body, partner_body = node.arguments
    names = bound_at(node.value)
    state = run(start, variables)
    partner = run(partner_start, variables)
    for index in range(MOST_SIZE if count_of(node) else MOST_STEPS):
        step = {**variables, names.state: state, names.partner: partner, names.position: index}
        if not run(condition, step):
            return state
        state = run(body, step)
        partner = run(partner_body, step)
    raise ValueError(f"a loop did not end in {index + 1} steps")


FORMS = {
    "if": _if,
    "and": _and,
    "or": _or,
    "list": _list,
    "lookup": _lookup,
    "each": _each,
    "sort_by": _by_key,
    "min_by": _by_key,
    "max_by": _by_key,
    "fold": _fold,
    "scan": _fold,
    "while": _while,
}
