"""A model in the user's words: its names, labels and categories."""

import math
import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from bpnumba.errors import InputError
from bpnumba.export import naming
from bpnumba.export.naming import IF, shown
from bpnumba.export.tidy import Tidier
from bpnumba.instructions import LOOSEST, TOKEN, Instruction, arity_of, index_of
from bpnumba.model import Constant, Model
from bpnumba.notation import Phrase, filled, infix, number_phrase
from bpnumba.programs import Program

MAX_RULE_DEPTH = 100
BRIEF_DIGITS = 6
PI = Phrase("pi")
OPPOSITES = {TOKEN["<"]: "a >= b", TOKEN["="]: "a != b"}


@dataclass(frozen=True)
class _Writer:
    model: Model
    names: list[str]  # of the variables
    digits: int | None = None

    def phrase(self, program: Program) -> Phrase:
        constant = partial(number_phrase, digits=self.digits)
        node = partial(infix, protected=False)
        pi = constant(math.pi) if PI.text in self.names else PI  # a column may have its name
        tidier = Tidier(lambda i: Phrase(self.names[i]), constant, node, pi, self.model.guarded)
        return tidier(program)

    def is_test(self, program: Program) -> bool:
        """Whether it is always 1 or 0."""
        inputs = self.model.inputs

        def node(instruction: Instruction, tests: list[bool]) -> bool:
            return instruction.token in OPPOSITES or (
                instruction.token == TOKEN["*"] and all(tests)
            )

        return program.fold(lambda i: i < len(inputs) and inputs[i].is_test, lambda _: False, node)

    def holds(self, test: Program, depth: int = 0) -> str:
        """That a number is not 0, in the words of logic where they fit."""
        parts = _arguments(test)
        root = test.code[-1]
        if depth < MAX_RULE_DEPTH and root == TOKEN["*"]:
            return " and ".join(self.holds(part, depth + 1) for part in parts)
        if depth < MAX_RULE_DEPTH and root == TOKEN["<"] and all(map(self.is_test, parts)):
            # Of two tests, the lesser is the one that fails.
            return f"{self.fails(parts[0])} and {self.holds(parts[1], depth + 1)}"
        words = self.phrase(test).text
        return words[1:-1] if not parts and self.is_test(test) else words

    def fails(self, test: Program) -> str:
        """That a number is 0."""
        parts = _arguments(test)
        if test.code[-1] in OPPOSITES:
            return filled(OPPOSITES[test.code[-1]], [*map(self.phrase, parts)], LOOSEST).text
        words = self.phrase(test).text
        return f"not ({words})" if parts else f"not {words}"

    def rule_lines(self, rule: Program, depth: int = 1) -> list[str]:
        if depth > MAX_RULE_DEPTH:
            raise InputError(f"the rule nests deeper than the limit of {MAX_RULE_DEPTH}")
        lines: list[str] = []
        indent = "  " * depth
        while rule.code[-1] == IF.token:
            test, branch, rule = _arguments(rule)
            lines.append(f"{indent}{'else if' if lines else 'if'} {self.holds(test)} then")
            if len(branch) == 1:
                lines[-1] += f" {self.phrase(branch).text}"
            else:
                lines += self.rule_lines(branch, depth + 1)
        return [*lines, f"{indent}{'else ' if lines else ''}{self.phrase(rule).text}"]


def _arguments(program: Program) -> list[Program]:
    parts: list[Program] = []
    for _ in range(arity_of(program.code[-1])):
        parts.insert(0, program.subprogram(len(program) - 2 - sum(map(len, parts))))
    return parts


def label_text(label: str) -> str:
    """A class's `label`, in quotes unless it is a word or a number."""
    return label if re.fullmatch(r"-?[\w.]+", label) else shown(label)


def _definition(model: Model, brief: bool) -> list[str]:
    labels = [label_text(label) for label in model.labels]
    names = naming.variable_names(model, [*map(naming.input_name, model.inputs)], "#{}", labels)
    writer = _Writer(model, names, BRIEF_DIGITS if brief and model.kind == "formula" else None)
    programs = naming.with_named_leaves(model)
    if model.kind == "rule" and not brief:
        leaves = np.arange(len(model.chances), dtype=float)[None]
        chances = model.probabilities(leaves)
        for leaf, label in enumerate(model.classes(leaves)):
            names[len(model.inputs) + len(programs) + leaf] += f" ({chances[leaf, label]:.0%})"

    # A program that only gives a result stands in that result's place.
    shared = set(index_of(model.tokens[arity_of(model.tokens) == 0]).tolist())
    lines = []
    for i, program in enumerate(programs, len(model.inputs)):
        if i in shared:
            lines.append(f"{names[i]} = {writer.phrase(program).text}")
        else:
            names[i] = writer.phrase(program).text

    results = [names[result] for result in model.results]
    output = shown(model.outputs[0])
    if model.kind == "rule":
        return [*lines, f"{output} =", *writer.rule_lines(programs[-1])]
    if model.kind != "scores":
        return lines + [f"{shown(name)} = {each}" for name, each in zip(model.outputs, results)]
    if len(results) == 2 and results[0] == "0":
        test = f"  if {results[1]} > 0 then {labels[1]}"
        return [*lines, f"{output} =", test, f"  else {labels[0]}"]
    scores = [f"  {label}: {result};" for label, result in zip(labels, results)]
    return [*lines, f"{output} = the class with the highest score:", *scores]


def _with_error(constant: Constant) -> str:
    value = number_phrase(constant.value, naming.digits_of(constant)).text
    if constant.error == math.inf:
        return f"{value}, which the rows do not determine"
    return f"{value} ± {number_phrase(constant.error, naming.ERROR_DIGITS).text}"


def named_form(model: Model) -> str:
    """A formula's `model` with a name in the place of each constant."""
    names = [*map(naming.input_name, model.inputs), *map(shown, model.constants)]
    return _Writer(model, names).phrase(naming.with_named_constants(model)).text


def constant_lines(model: Model) -> list[str]:
    """The value and the standard error of each of a `model`'s constants that is worth quoting."""
    constants = naming.quoted_constants(model)
    return [f"{shown(name)} = {_with_error(each)}" for name, each in constants.items()]


def text(model: Model, brief: bool = False, errors: bool = True) -> str:
    """The whole `model` with the user's names, and with its constants' standard `errors`.

    A `brief` text is one line, without those or the remarks.
    """
    if brief:
        lines = [" ".join(map(str.strip, _definition(part, brief))) for part in model.parts]
        return "; ".join(lines)
    blocks = []
    for part in model.parts:
        lines = _definition(part, brief)
        constants = constant_lines(part) if errors else []
        if constants:
            lines.append(f"{' ' * len(shown(part.outputs[0]))} = {named_form(part)}")
        lines += [f"where {remark}" for remark in (*constants, *naming.remarks(part))]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
