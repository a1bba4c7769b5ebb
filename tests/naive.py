"""Slow, obviously right twins of the engine's kernels. Nothing here imports the package."""

import math

GATES = {
    "and": lambda a, b: a & b,
    "nand": lambda a, b: 1 - (a & b),
    "or": lambda a, b: a | b,
    "nor": lambda a, b: 1 - (a | b),
}


def _power(a, b):
    try:
        return abs(a) ** b
    except (OverflowError, ZeroDivisionError):
        return math.inf


ARITHMETIC = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "%": lambda a, b: 1.0 if b == 0 else a / b,
    "sin": lambda a: math.nan if math.isinf(a) else math.sin(a),
    "cos": lambda a: math.nan if math.isinf(a) else math.cos(a),
    "log": lambda a: 0.0 if a == 0 else math.log(abs(a)),
    "exp": lambda a: math.inf if a > 709.782712893384 else math.exp(a),
    "neg": lambda a: -a,
    "sqrt": lambda a: math.sqrt(abs(a)),
    "square": lambda a: a * a,
    "pow": _power,
    "<": lambda a, b: float(a < b),
    "=": lambda a, b: float(a == b),
    "if": lambda a, b, c: b if a != 0 else c,
}


def tables(instructions):
    """Functions for `trace` that read the tables of discrete instructions."""

    def reader(table):
        return {
            1: lambda a: int(table[a]),
            2: lambda a, b: int(table[a, b]),
            3: lambda a, b, c: int(table[a, b, c]),
        }[table.ndim]

    return {each.name: reader(each.table) for each in instructions}


def trace(text, case, functions):
    """What each token of a postfix program computes on one test."""
    stack, computed = [], []
    for word in text.split():
        if word in functions:
            arity = functions[word].__code__.co_argcount
            stack[-arity:] = [functions[word](*stack[-arity:])]
        else:
            stack.append(case[int(word[1:])] if word[0] == "x" else float(word))
        computed.append(stack[-1])
    assert len(stack) == 1
    return computed


def outputs(text, inputs, functions=ARITHMETIC):
    """A program's output on each test of inputs [variable, test]."""
    return [trace(text, case, functions)[-1] for case in inputs.T.tolist()]


def functions_of(problem):
    if problem.domain == "regression":
        return ARITHMETIC
    return GATES if problem.instructions[0].name == "and" else tables(problem.instructions)


def error(text, problem):
    """The paper's f."""
    pairs = list(zip(outputs(text, problem.inputs, functions_of(problem)), problem.target.tolist()))
    if problem.domain == "discrete":
        return sum(got != wanted for got, wanted in pairs) / len(pairs)
    gaps = [abs(got - wanted) for got, wanted in pairs]
    distance = sum(0 if gap < 1e-15 else gap if gap < 1e15 else 1e15 for gap in gaps)
    return distance / (1 + distance)
