"""A model as LaTeX."""

import math
import re

from bpnumba.export import naming
from bpnumba.export.tidy import Tidier
from bpnumba.instructions import ATOM, LOOSEST, POWER, Instruction
from bpnumba.model import Constant, Model
from bpnumba.notation import Phrase, call, encloses, filled, number_phrase
from bpnumba.programs import Program
from bpnumba.support.escaping import for_latex

PI = Phrase(r"\pi")
BRACKETS = r"\left({}\right)"
GREEK = "alpha|beta|gamma|delta|epsilon|eta|theta|kappa|lambda|mu|nu|rho|sigma|tau|phi|omega"
SYMBOL = re.compile(rf"(?P<letter>[A-Za-z]|{GREEK})(_?(?P<digits>[0-9]+)|_(?P<word>[A-Za-z]+))?")


def _words(text: str) -> str:
    return rf"\text{{{for_latex(text)}}}"


def _symbol(name: str) -> str:
    """A constant's name: a letter with any digits or subscript is a symbol, and else a word."""
    match = SYMBOL.fullmatch(name)
    if not match:
        return _words(name)
    letter = match["letter"] if len(match["letter"]) == 1 else "\\" + match["letter"]
    subscript = match["digits"] or (match["word"] and _words(match["word"]))
    return f"{letter}_{{{subscript}}}" if subscript else letter


def _number(number: float, digits: int | None = None) -> Phrase:
    plain = number_phrase(number, digits)
    mantissa, _, exponent = plain.text.partition("e")
    if not exponent:
        return plain
    return Phrase(rf"{mantissa} \times 10^{{{int(exponent)}}}", min(plain.binding, POWER))


def _node(instruction: Instruction, arguments: list[Phrase]) -> Phrase:
    form = instruction.latex
    if not form:
        return call(_words(instruction.name), arguments)
    if instruction is naming.IF:
        test, branch, rest = arguments
        if rest.binding != LOOSEST:
            return filled(form, arguments, LOOSEST)
        case = rf"{{cases}} {branch.text} & \text{{if }} {test.text} \\"  # else if
        return Phrase(rest.text.replace("{cases}", case, 1), LOOSEST)
    if not encloses(form):
        return filled(form, arguments, instruction.binding, BRACKETS)
    # A fraction or a call needs brackets only as the base of a power.
    return filled(form, arguments, ATOM if form.startswith(r"\left") else POWER)


def _written(model: Model, program: Program, names: list[str]) -> str:
    return Tidier(lambda i: Phrase(names[i]), _number, _node, PI, model.guarded)(program).text


def _with_error(constant: Constant) -> str:
    value = _number(constant.value, naming.digits_of(constant)).text
    if constant.error == math.inf:
        return rf"{value} \pm \infty"
    return rf"{value} \pm {_number(constant.error, naming.ERROR_DIGITS).text}"


def _lines(model: Model) -> list[str]:
    labels = [_words(label) for label in model.labels]
    inputs = [_words(naming.input_name(entry, str)) for entry in model.inputs]
    names = naming.variable_names(model, inputs, "v_{{{}}}", labels)
    lines = []
    for i, program in enumerate(naming.with_named_leaves(model), len(inputs)):
        if len(model.programs) == 1:
            names[i] = _written(model, program, names)
        else:
            lines.append(f"{names[i]} &= {_written(model, program, names)}")
    results = [names[result] for result in model.results]
    if model.kind == "scores":
        scores = ", ".join(f"{label}: {score}" for label, score in zip(labels, results))
        results = [rf"\arg\max({scores})"]
    lines += [f"{_words(name)} &= {result}" for name, result in zip(model.outputs, results)]
    if constants := naming.quoted_constants(model):
        names = [*inputs, *map(_symbol, constants)]
        lines.append(f"&= {_written(model, naming.with_named_constants(model), names)}")
        lines += [f"{_symbol(name)} &= {_with_error(each)}" for name, each in constants.items()]
    return lines + ["&" + _words(f"where {remark}") for remark in naming.remarks(model)]


def latex(model: Model) -> str:
    """A `model` as an `aligned` block for amsmath. A comparison in square brackets is 1 or 0."""
    lines = [line for part in model.parts for line in _lines(part)]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
