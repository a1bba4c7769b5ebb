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
    except OverflowError, ZeroDivisionError:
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
    "abs": lambda a: abs(a),
    "min": lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else min(b, a),
    "max": lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else max(b, a),
    "tanh": lambda a: math.tanh(a),
    "arcsin": lambda a: math.asin(a) if abs(a) <= 1 else math.nan,
    "arctan": lambda a: math.atan(a),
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


def depths(code):
    """The depth of each node of postfix tokens; the root has 0. Fails unless they are one tree."""
    result, waiting = [], [0]
    for token in reversed(list(code)):
        result.append(waiting.pop())
        waiting += [result[-1] + 1] * (int(token) % 4)
    assert not waiting
    return result[::-1]


def class_tree(rows, target, values, gini=False, min_leaf=1):
    """The columns split on in preorder (-1 for a leaf), and the number of wrong tests."""

    def impurity(labels):
        shares = [labels.count(label) / len(labels) for label in set(labels)]
        return len(labels) * sum(p * (1 - p) if gini else -p * math.log(p) for p in shares)

    def branches(column):
        return [[i for i, row in enumerate(rows) if row[column] == v] for v in range(values)]

    def after(column):
        return sum(impurity([target[i] for i in part]) for part in branches(column))

    if rows:
        best = min(range(len(rows[0])), key=lambda column: round(after(column), 8))
        large = sum(len(part) >= min_leaf for part in branches(best))
        if after(best) < impurity(target) - 1e-8 and large > 1:
            parts = [
                class_tree(
                    [rows[i] for i in part], [target[i] for i in part], values, gini, min_leaf
                )
                for part in branches(best)
            ]
            return [best, *(c for columns, _ in parts for c in columns)], sum(e for _, e in parts)
    return [-1], len(target) - max(map(target.count, range(10)))


def regression_tree(rows, target, min_leaf, least_variance):
    """The nodes in preorder: (column, threshold) for a split, (-1, mean) for a leaf."""

    def squares(part):
        mean = sum(target[i] for i in part) / len(part)
        return sum((target[i] - mean) ** 2 for i in part)

    everything, splits = range(len(rows)), []
    for column in range(len(rows[0])):
        values = sorted({row[column] for row in rows})
        for threshold in [(a + b) / 2 for a, b in zip(values, values[1:])]:
            low = [i for i in everything if rows[i][column] < threshold]
            high = [i for i in everything if i not in low]
            splits.append((round(squares(low) + squares(high), 7), column, threshold, low, high))
    if splits and squares(everything) / len(rows) >= least_variance:
        left, column, threshold, *parts = min(splits)
        if left < squares(everything) - 1e-6 and min(map(len, parts)) >= min_leaf:
            nodes = [(column, threshold)]
            for part in parts:
                subset = [rows[i] for i in part], [target[i] for i in part]
                nodes += regression_tree(*subset, min_leaf, least_variance)
            return nodes
    return [(-1, sum(target) / len(target))]


def fronts(points):
    """Each point's front: peel off the undominated ones again and again. NaN is the worst."""
    points = [[math.inf if math.isnan(x) else x for x in point] for point in points]
    result, left = [0] * len(points), set(range(len(points)))
    while left := {
        i
        for i in left
        for j in left
        if points[j] != points[i] and all(a <= b for a, b in zip(points[j], points[i]))
    }:
        for i in left:
            result[i] += 1
    return result
