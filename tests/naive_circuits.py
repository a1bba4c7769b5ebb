"""Slow readers of circuit files that share nothing with the package.

A column is one whole number, whose bit r is the value on row r; input 0 is r's lowest bit.
"""

import io
import re
import shutil
import subprocess
from functools import reduce
from operator import and_

ABC = shutil.which("berkeley-abc") or shutil.which("abc")


def abc(script):
    return subprocess.run([ABC, "-c", script], capture_output=True, text=True, check=True).stdout


def and_nodes(script):
    return int(re.findall(r"and *= *(\d+)", abc(f"{script}; print_stats"))[-1])


def variables(count):
    return [int(("1" * 2**i + "0" * 2**i) * 2 ** (count - 1 - i), 2) for i in range(count)]


def product(pattern, columns, everything):
    factors = (c if p == "1" else ~c for p, c in zip(pattern, columns) if p in "01")
    return reduce(and_, factors, everything)


def cubes(text):
    """A .pla file's number of inputs and of outputs, and its rows as pairs of strings."""
    inputs, outputs = (int(re.search(rf"^\.{key}\s+(\d+)", text, re.M)[1]) for key in "io")
    body = re.sub(r"[.#].*|[\s|]", "", text).translate(str.maketrans("234", "-~1"))
    return inputs, outputs, re.findall(f"(.{{{inputs}}})(.{{{outputs}}})", body)


def pla(text):
    """For each output, the rows on which it must be 1 and those on which it must be 0."""
    inputs, outputs, rows = cubes(text)
    kind = (re.findall(r"^\.type\s+(\w+)", text, re.M) or ["fd"])[0]
    columns, everything, result = variables(inputs), 2**2**inputs - 1, []
    covered = [(product(pattern, columns, everything), marks) for pattern, marks in rows]
    for output in range(outputs):
        sets = dict.fromkeys("10-~", 0)
        for cube, marks in covered:
            sets[marks[output]] |= cube
        matter = everything & ~sets["-"] if "d" in kind else everything
        on = sets["1"] if "f" in kind else ~sets["0"]
        off = sets["0"] if "r" in kind else ~sets["1"]
        result.append((on & matter, off & matter))
    return result


def truth(text):
    return [(int(line, 2), int(line, 2) ^ 2 ** len(line) - 1) for line in text.split()]


def blif(text, given=None):
    """The outputs' columns, given the inputs' (by default, on all rows)."""
    inputs, outputs = (re.search(rf"^\.{k}puts (.*)", text, re.M)[1].split() for k in ("in", "out"))
    wires = dict(zip(inputs, given or variables(len(inputs))))
    for block in text.removesuffix(".end\n").split(".names ")[1:]:
        head, *rows = block.splitlines()
        *sources, name = head.split()
        assert name not in wires
        wires[name] = 0
        for row in rows:
            wires[name] |= product(row, [wires[source] for source in sources], -1)
    return [wires[name] for name in outputs]


def aiger(content):
    """The outputs' columns and the ports' names, from either form of AIGER."""
    file = io.BytesIO(content)
    magic, *counts = file.readline().split()
    nodes, inputs, latches, outputs, gates = map(int, counts)
    assert (latches, nodes) == (0, inputs + gates)
    if magic == b"aag":
        assert [int(file.readline()) for _ in range(inputs)] == [*range(2, 2 * inputs + 1, 2)]
    results = [int(file.readline()) for _ in range(outputs)]
    columns = [0, *variables(inputs)]

    def column(literal):
        return ~columns[literal // 2] if literal % 2 else columns[literal // 2]

    def gap():
        (byte,) = file.read(1)
        return byte if byte < 128 else byte - 128 + 128 * gap()

    for own in range(2 * inputs + 2, 2 * nodes + 1, 2):
        if magic == b"aag":
            said, a, b = map(int, file.readline().split())
            assert said == own
        else:
            a = own - gap()
            b = a - gap()
        columns.append(column(a) & column(b))
    return [*map(column, results)], [line.split()[1] for line in file]


def meets(columns, wanted):
    return all(not on & ~c and not off & c for c, (on, off) in zip(columns, wanted, strict=True))
