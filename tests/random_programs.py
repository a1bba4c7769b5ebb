"""Random well-typed programs and inputs, over every instruction and form of the typed language."""

from bpnumba.synthesis.language.expressions import (
    TRUE,
    Node,
    bound_at,
    call,
    constant,
    number,
    variable,
)
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, overloads
from bpnumba.synthesis.language.kinds import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    KINDS,
    TEXT,
    is_sequence,
    item_of,
)
from bpnumba.synthesis.program import TypedProgram, input_names

INPUTS = (INT, INT, FLOAT, BOOL, TEXT, TEXT, "[int]", "[float]", "[[char]]", "[[int]]")
CHARS = "aabAB  01-9\n'\"\\{}éßΣ٣\U0001f600\ud800"
INTEGERS = (0, 0, 1, 1, 2, 3, -1, -2, 5, 7, 12, 97, -350, 2**31, 2**52 + 1)
STYLES = {INT: ("02d", "b", ",", "{x}'"), FLOAT: (".2f", ".0f")}
SIGNATURES = {
    kind: [
        (name, [arguments for arguments, result in overloads(name).items() if result == kind])
        for name in INSTRUCTIONS
        if kind in overloads(name).values()
    ]
    for kind in KINDS
}


def value(rng, kind):
    if is_sequence(kind):
        items = [value(rng, item_of(kind)) for _ in range(rng.choice((0, 1, 2, 3, 3, 5)))]
        return "".join(items) if kind == TEXT else items
    if kind == FLOAT:
        return rng.choice((0.0, 0.5, 1.0, -1.5, 2.5, 3.25, 40.0))
    return rng.choice({INT: INTEGERS, BOOL: (True, False), CHAR: CHARS}[kind])


def leaf(rng, kind, known):
    choices = [each for each in known if each.kind == kind]
    if choices and rng.random() < 0.8:
        return rng.choice(choices[-3:])
    return constant(kind, value(rng, kind))


def instruction(rng, name, kinds, known, depth, loops):
    arguments = [expression(rng, each, known, depth - 1, loops) for each in kinds]
    if name == "format":
        arguments[1] = constant(TEXT, rng.choice(STYLES[kinds[0]]))
    if name == "round_to":
        arguments[1] = number(rng.randint(0, 3))
    return call(name, *arguments)


def sequence(rng, kind, known, depth, loops):
    """Often one of the shapes that the export writes in a special way."""
    whole = expression(rng, kind, known, depth - 1, loops)
    shapes = [whole, whole, call("take", whole, number(-1))]
    shapes.append(call("take", whole, call("length", leaf(rng, kind, known))))
    if kind == "[int]":
        shapes.append(call("range", call("length", whole)))
        shapes.append(call("range_from", number(1), call("add", call("length", whole), number(1))))
    return rng.choice(shapes)


def loop(rng, kind, known, depth, loops):
    names = bound_at(loops)
    index = variable(names.position, INT)
    name = rng.choice(("fold", "while", "min_by", "max_by"))
    if is_sequence(kind) and rng.random() < 0.9:
        name = rng.choice(("each", "each", "each", "scan", "sort_by"))
    state_kind = item_of(kind) if name == "scan" else kind

    def outside(wanted):
        return expression(rng, wanted, known, depth - 1, loops)

    def inside(wanted, *bound):
        return expression(rng, wanted, [*known, index, *bound], depth - 1, loops + 1)

    state = variable(names.state, state_kind)
    if name == "while":
        partner = variable(names.partner, INT)
        goes_on = call("and", call("less", index, number(3)), inside(BOOL, state, partner))
        goes_on = rng.choice((goes_on, call("less", index, call("length", outside(TEXT)))))
        steps = (inside(kind, partner, state), inside(INT, state, partner))
        return Node(name, kind, (outside(kind), outside(INT), goes_on, *steps), loops)
    over = {"sort_by": kind, "min_by": f"[{kind}]", "max_by": f"[{kind}]"}.get(name)
    if over is not None and over not in KINDS:
        return outside(kind)
    items = sequence(rng, over or rng.choice((TEXT, "[int]", "[[char]]")), known, depth, loops)
    bound = [variable(names.item, item_of(items.kind))]
    if items.name == "take":
        whole, stop = items.arguments
        bound.append(call("at", whole, call("add", index, number(1))))
        if stop.name == "length":
            bound.append(call("at", stop.arguments[0], index))
    if items.name == "range":
        bound = rng.choice((bound, [call("add", bound[0], number(1))]))
    if name == "each":
        condition = rng.choice((TRUE, inside(BOOL, *bound)))
        return Node(name, kind, (items, condition, inside(item_of(kind), *bound)), loops)
    if over:
        return Node(name, kind, (items, inside(INT, *bound)), loops)
    return Node(name, kind, (items, outside(state_kind), inside(state_kind, *bound, state)), loops)


def expression(rng, kind, known, depth, loops=0):
    chance = rng.random()
    if depth <= 0 or chance < 0.1:
        return leaf(rng, kind, known)
    if chance < 0.3 and loops < 2:
        return loop(rng, kind, known, depth, loops)
    if chance < 0.33 and is_sequence(kind):
        items = [expression(rng, item_of(kind), known, depth - 1, loops) for _ in range(2)]
        return Node("list", kind, tuple(items))
    if chance < 0.36:
        key = expression(rng, rng.choice((INT, CHAR, TEXT)), known, depth - 1, loops)
        table = {value(rng, key.kind): constant(kind, value(rng, kind)).value for _ in range(4)}
        default = [leaf(rng, kind, known) for _ in range(rng.randint(0, 1))]
        return Node("lookup", kind, (key, *default), tuple(table.items()))
    if chance < 0.42:  # a repeated part, which the export names
        shared = expression(rng, kind, known, depth - 1, loops)
        return expression(rng, kind, [*known, shared, shared, shared], depth - 1, loops)
    name, choices = rng.choice(SIGNATURES[kind])
    if kind == TEXT and chance < 0.55:
        name, choices = ("concat", [(TEXT, TEXT)])
    return instruction(rng, name, rng.choice(choices), known, depth, loops)


def program(rng, name=None):
    """With a name, one instruction on leaves."""
    known = [variable(*pair) for pair in zip(input_names(len(INPUTS)), INPUTS)]
    if name:
        kinds = rng.choice(list(overloads(name)))
        return TypedProgram(INPUTS, (instruction(rng, name, kinds, known, 1, 0),))
    kinds = rng.choices((*KINDS, INT, INT, TEXT, TEXT), k=rng.choice((1, 1, 2)))
    return TypedProgram(INPUTS, tuple(expression(rng, x, known, rng.randint(1, 4)) for x in kinds))


def inputs(rng, count):
    return [[value(rng, kind) for kind in INPUTS] for _ in range(count)]
