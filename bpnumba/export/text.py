"""A model in the user's words: its names, labels and categories."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import ARITHMETIC, CONSTANT, TOKEN, Instruction, InstructionSet
from bpnumba.model import Input, Model
from bpnumba.programs import Program

MAX_RULE_DEPTH = 100
PROTECTIONS = {
    "%": "a/0 is 1",
    "log": "log(a) is log|a|, and log(0) is 0",
    "sqrt": "sqrt(a) is sqrt|a|",
}


def shown(text: str, quote: str = "`") -> str:
    """A name or label, in quotes unless it is one plain word, with nothing a terminal obeys."""
    if text.isidentifier() and quote == "`":
        return text
    escaped = (
        c if c.isprintable() and c != quote else "\\" + ascii(c).strip("'\"\\") for c in text
    )
    return quote + "".join(escaped) + quote


def input_name(entry: Input, name: Callable[[str], str] = shown) -> str:
    if entry.equals is None and entry.matches is None:
        return name(entry.column)
    other = name(entry.matches) if entry.matches is not None else shown(entry.equals or "", '"')
    return f"({name(entry.column)} = {other})"


def instructions_of(model: Model) -> list[Instruction]:
    tokens = {token for program in model.programs for token in program.code.tolist()}
    return [each for each in model.instructions if each.token in tokens]


def remarks(model: Model) -> list[str]:
    """What the plain symbols do not say."""
    used = [each.name for each in instructions_of(model) if each.table is None]
    filled = [model.inputs[i] for i in model.used if model.inputs[i].fill is not None]
    return [PROTECTIONS[name] for name in used if name in PROTECTIONS] + [
        f"a missing {shown(entry.column)} is {entry.fill!r}" for entry in filled
    ]


def with_named_leaves(model: Model) -> list[Program]:
    """The programs, with each leaf of a rule made a variable that follows all the others."""
    programs = list(model.programs)
    if model.kind == "rule":
        rule, counter = programs[-1], itertools.count()
        leaves: list[int] = rule.fold(
            lambda _: [],
            lambda _: [next(counter)],
            lambda instruction, parts: parts[1] + parts[2] if instruction.name == "if" else [],
        )
        code, places = rule.code.copy(), np.flatnonzero(rule.code == CONSTANT)[leaves]
        code[places] = 4 * (len(model.inputs) + len(programs) + rule.numbers[places])
        programs[-1] = replace(rule, code=code)
    return programs


def variable_names(model: Model, inputs: list[str], step: str, labels: Sequence[str]) -> list[str]:
    """Of the inputs, then of the programs, then of the leaves of a rule."""
    steps = [step.format(i + 1) for i in range(len(model.programs))]
    return inputs + steps + [labels[row.index(max(row))] for row in model.chances]


def _arguments(program: Program) -> list[Program]:
    parts: list[Program] = []
    for _ in range(program.code[-1] & 3):
        parts.insert(0, program.subprogram(len(program) - 2 - sum(map(len, parts))))
    return parts


def _is_test(program: Program, names: list[str]) -> bool:
    """Whether it is always 1 or 0. Of the inputs, only tests have names in brackets."""

    def node(instruction: Instruction, tests: list[bool]) -> bool:
        return instruction.name in ("<", "=") or (instruction.name == "*" and all(tests))

    return program.fold(lambda i: names[i].startswith("("), lambda _: False, node)


def _condition(test: Program, names: list[str], holds: bool = True, depth: int = 0) -> str:
    """That a number is not 0, or else that it is, in the words of logic where they fit."""
    parts, root = _arguments(test), test.code[-1]
    # A product needs all its factors, and of two tests the lesser is the one that fails.
    both = root == TOKEN["*"] or (root == TOKEN["<"] and all(_is_test(p, names) for p in parts))
    if both and holds and depth < MAX_RULE_DEPTH:
        first = _condition(parts[0], names, root == TOKEN["*"], depth + 1)
        return f"{first} and {_condition(parts[1], names, True, depth + 1)}"
    words = test.readable(names)
    if holds:
        return words[1:-1] if not parts and _is_test(test, names) else words
    if root not in (TOKEN["<"], TOKEN["="]):
        return f"not ({words})" if parts else f"not {words}"
    sign = ">=" if root == TOKEN["<"] else "!="
    opposite = replace(ARITHMETIC[root >> 2], infix=f"{{}} {sign} {{}}")
    code = np.append(test.code[:-1], 4 * len(ARITHMETIC) + 2)
    return Program(
        code, test.numbers, tuple.__new__(InstructionSet, (*ARITHMETIC, opposite))
    ).readable(names)


def _rule_lines(rule: Program, names: list[str], depth: int = 1) -> list[str]:
    if depth > MAX_RULE_DEPTH:
        raise InputError(f"the rule nests deeper than the limit of {MAX_RULE_DEPTH}")
    lines, indent, word = [], "  " * depth, "if"
    while rule.code[-1] == TOKEN["if"]:
        test, yes, rule = _arguments(rule)
        lines += [f"{indent}{word} {_condition(test, names)} then"]
        if len(yes) == 1:
            lines[-1] += f" {yes.readable(names)}"
        else:
            lines += _rule_lines(yes, names, depth + 1)
        word = "else if"
    return [*lines, indent + "else " * bool(lines) + rule.readable(names)]


def text(model: Model, brief: bool = False) -> str:
    """The whole model with the user's names. A brief text is one line, without the remarks."""
    labels = [label if re.fullmatch(r"-?[\w.]+", label) else shown(label) for label in model.labels]
    names = variable_names(model, [*map(input_name, model.inputs)], "#{}", labels)
    first, programs, output = len(model.inputs), with_named_leaves(model), shown(model.outputs[0])
    for i, row in enumerate(() if brief else model.chances, first + len(programs)):
        names[i] += f" ({max(row):.0%})"
    # A program that only gives a result stands in that result's place.
    shared = {token >> 2 for p in programs for token in p.code.tolist() if not token & 3}
    lines = []
    for i, program in enumerate(programs, first):
        if i in shared:
            lines.append(f"{names[i]} = {program.readable(names)}")
        else:
            names[i] = program.readable(names)
    results = [names[result] for result in model.results]
    if model.kind == "rule":
        lines += [f"{output} =", *_rule_lines(programs[-1], names)]
    elif model.kind != "scores":
        lines += [f"{shown(name)} = {result}" for name, result in zip(model.outputs, results)]
    elif len(results) == 2 and results[0] == "0":
        lines += [f"{output} =", f"  if {results[1]} > 0 then {labels[1]}", f"  else {labels[0]}"]
    else:
        lines += [f"{output} = the class with the highest score:"]
        lines += [f"  {label}: {result};" for label, result in zip(labels, results)]
    if brief:
        return " ".join(map(str.strip, lines))
    return "\n".join(lines + [f"where {remark}" for remark in remarks(model)])
