"""The compiled interpreter, the reference and the exported Python mean the same."""

import json
import random

import pytest
import random_programs
from hypothesis import given, settings
from hypothesis import strategies as st

from bpnumba.synthesis.engine.columns import Rows
from bpnumba.synthesis.engine.heap import Heap
from bpnumba.synthesis.export.writer import python_source
from bpnumba.synthesis.language.expressions import Node, bound_at, call, constant, number, variable
from bpnumba.synthesis.language.instructions import INSTRUCTIONS
from bpnumba.synthesis.language.kinds import BOOL, INT, TEXT
from bpnumba.synthesis.language.reference import FAILURES
from bpnumba.synthesis.problem import alike
from bpnumba.synthesis.program import TypedProgram, input_names

HEAP = Heap()
N = variable("input1", INT)


def compiled(program, inputs):
    with HEAP.temporary():
        columns = zip(input_names(len(program.kinds)), program.kinds, zip(*inputs))
        rows = Rows(HEAP, len(inputs), {n: HEAP.encode(kind, list(x)) for n, kind, x in columns})
        return list(zip(*(HEAP.decode(each.kind, rows.evaluate(each)) for each in program.results)))


def exported(program):
    names = {}
    exec(python_source(program), names)

    def attempt(inputs):
        try:
            outputs = names["solve"](*inputs)
        except FAILURES:
            return None
        return outputs if len(program.results) > 1 else (outputs,)

    return attempt


def past_the_limits(program, inputs):
    try:
        program.run(inputs)
    except FAILURES as error:
        return isinstance(error, MemoryError)
    return False


def check(program, inputs):
    """Returns how many inputs the compiled interpreter had values for."""
    assert TypedProgram.parse(json.loads(str(program)), program.kinds) == program
    solve = exported(program)
    answered = 0
    for row, fast in zip(inputs, compiled(program, inputs)):
        slow = program.attempt(row)
        if None not in fast:
            answered += 1
            assert slow is not None and alike(list(fast), list(slow), 1e-9), (row, fast, slow)
        if not past_the_limits(program, row):
            assert solve(row) == slow, python_source(program)
    return answered


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_each_instruction(name):
    rng = random.Random(name)
    programs = [random_programs.program(rng, name) for _ in range(12)]
    assert sum(check(each, random_programs.inputs(rng, 30)) for each in programs) > 0


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_random_programs(seed):
    rng = random.Random(seed)
    check(random_programs.program(rng), random_programs.inputs(rng, 12))


def test_long_sequences_are_sorted():
    items = random.Random(0).choices(range(500), k=700)
    program = TypedProgram(("[int]",), (call("sort", variable("input1", "[int]")),))
    assert compiled(program, [[items]]) == [(sorted(items),)]


def test_integers_never_wrap():
    program = TypedProgram((INT,), (call("modulo", call("square", N), number(10)),))
    assert compiled(program, [[7], [2**40 + 1]]) == [(9,), (None,)]
    assert program.run([2**40 + 1]) == exported(program)([2**40 + 1]) == ((2**40 + 1) ** 2 % 10,)


def test_an_endless_loop_is_an_error_everywhere():
    state = variable(bound_at(0).state, INT)
    steps = (call("unequal", state, number(0)), call("subtract", state, number(2)), N)
    program = TypedProgram((INT,), (Node("while", INT, (N, N, *steps), 0),))
    assert compiled(program, [[6], [7]]) == [(0,), (None,)]
    assert [program.attempt([n]) for n in (6, 7)] == [(0,), None]
    assert [exported(program)([n]) for n in (6, 7)] == [(0,), None]


@pytest.mark.parametrize("text", ["{input1}", "'''\"\"\"", "\\", "');import os;('", "\r\n\0\u2028"])
def test_strings_stay_data(text):
    greeting = call("concat", constant(TEXT, text), call("str", N))
    assert exported(TypedProgram((INT,), (greeting,)))([3]) == (f"{text}3",)


def test_the_export_is_idiomatic():
    inputs = tuple(variable(name, INT) for name in input_names(3))
    smallest = call("least", Node("list", "[int]", inputs))
    label = call("concat", constant(TEXT, "least: "), call("str", smallest))
    whole = call("if", call("less", number(5), N), constant(TEXT, "big"), label)
    assert python_source(TypedProgram((INT,) * 3, (whole,))) == (
        "def solve(input1: int, input2: int, input3: int) -> str:\n"
        "    if input1 > 5:\n"
        "        return 'big'\n"
        "    return f'least: {min(input1, input2, input3)}'\n"
    )


@pytest.mark.parametrize(
    "tokens",
    [
        ["add"],
        [["variable", "int", 0, "__import__('os')"]],
        [["variable", "int", 0, "item0"]],
        [["constant", "int", 0, "1"]],
        [["constant", "os", 0, 1]],
        [["constant", BOOL, 0, True], "negate"],
        [["variable", "int", 0, "input1"], ["each", "[int]", 1, 0]],
        [["variable", "int", 0, "input1"], *["negate"] * 500],
        ["exec"],
        [],
    ],
)
def test_ill_typed_code_is_refused(tokens):
    with pytest.raises(ValueError):
        TypedProgram.parse(tokens, [INT])
