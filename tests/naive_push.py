"""A slow, obviously right Push interpreter: one case at a time, from text, on Python's integers."""

import math
import operator

LIMIT, STEPS, STATES = 1_000_000, 100, 12

ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mult": operator.mul,
    "div": lambda a, b: abs(a) // abs(b) * (1 if a * b > 0 else -1),
    "mod": operator.mod,
}
TESTS = {"lt": operator.lt, "gt": operator.gt, "eq": operator.eq}
TESTS |= {"and": operator.and_, "or": operator.or_}


def nested(text):
    lists = [[]]
    for word in text.split():
        if word == "(":
            lists.append([])
        else:
            item = lists.pop() if word == ")" else word
            lists[-1].append(item)
    (program,) = lists
    return program


def states(text, array):
    """The integer and Boolean stacks at the start and after each step. Tops come last."""
    stacks = {"integer": list(array)[::-1], "boolean": [], "exec": [nested(text)]}
    integers, booleans, code = stacks.values()
    trace = [(integers[:], booleans[:])]
    while code and len(trace) <= STEPS:
        item = code.pop()
        if isinstance(item, list):
            code += item[::-1]
            continue
        if isinstance(item, tuple):
            counter, last, counted, body = item
            if counter != last:
                code.append((counter + (1 if counter < last else -1), last, counted, body))
            code.append(body)
            integers += [counter] * counted
        elif "_" in item:
            kind, name = item.split("_")
            apply(name, stacks[kind], integers, booleans, code)
        elif item in ("true", "false"):
            booleans.append(item == "true")
        else:
            integers.append(array[int(item[2:]) - 1] if item.startswith("in") else int(item))
        trace.append((integers[:], booleans[:]))
    return trace


def apply(name, stack, integers, booleans, code):
    depth = len(stack)
    if name in ARITHMETIC and depth >= 2 and (stack[-1] or name not in ("div", "mod")):
        stack[-2:] = [max(-LIMIT, min(LIMIT, ARITHMETIC[name](*stack[-2:])))]
    elif name in TESTS and depth >= 2:
        b, a = stack.pop(), stack.pop()
        booleans.append(TESTS[name](a, b))
    elif name == "not" and depth:
        stack[-1] = not stack[-1]
    elif name == "dup" and depth:
        stack.append(stack[-1])
    elif name == "pop" and depth:
        stack.pop()
    elif name == "swap" and depth >= 2:
        stack.append(stack.pop(-2))
    elif name == "rot" and depth >= 3:
        stack.append(stack.pop(-3))
    elif name in ("yank", "yankdup", "shove") and depth >= 2:
        place = depth - 2 - max(0, min(stack.pop(), depth - 2))
        if name == "shove":
            stack.insert(place, stack.pop())
        else:
            stack.append(stack.pop(place) if name == "yank" else stack[place])
    elif name == "stackdepth":
        stack.append(depth)
    elif name == "fromboolean" and booleans:
        integers.append(int(booleans.pop()))
    elif name == "frominteger" and integers:
        booleans.append(integers.pop() != 0)
    elif name == "if" and booleans:
        code.pop(-2 if booleans.pop() else -1)
    elif name == "when" and booleans and not booleans.pop():
        code.pop()
    elif name == "do*range" and len(integers) >= 2:
        last, first = integers.pop(), integers.pop()
        code.append((first, last, True, code.pop()))
    elif name in ("do*times", "do*count") and integers and integers[-1] > 0:
        code.append((0, integers.pop() - 1, name == "do*count", code.pop()))


def answer(text, array, boolean):
    stack = states(text, array)[-1][boolean]
    return stack[-1] if stack else None


def features(text, array):
    """Both stacks' tops and depths, at evenly spaced states."""
    trace = states(text, array)
    return [
        value
        for i in range(1, STATES + 1)
        for stack in trace[i * (len(trace) - 1) // STATES]
        for value in (stack[-1] if stack else -LIMIT - 1, len(stack))
    ]


def tree(rows, labels):
    """The nodes and errors of a tree that takes the greatest information gain while there is any.

    Ties go to the first feature, then to the threshold that the earliest row holds.
    """

    def entropy(part):
        found = [labels[i] for i in part]
        return -sum(math.log(found.count(label) / len(found)) for label in found)

    def grow(part):
        best, bar = None, entropy(part) - 1e-9
        for column in zip(*rows):
            for threshold in dict.fromkeys(column):
                sides = [[i for i in part if (column[i] > threshold) == high] for high in (0, 1)]
                if (left := sum(map(entropy, sides))) < bar:
                    best, bar = sides, left - 1e-9
        if best is None:
            found = [labels[i] for i in part]
            return 1, len(found) - max(map(found.count, found))
        low, high = map(grow, best)
        return 1 + low[0] + high[0], low[1] + high[1]

    return grow(range(len(rows)))
