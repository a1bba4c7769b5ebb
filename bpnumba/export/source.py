"""A model as Python, SymPy, LaTeX and Graphviz source. Users' names go in only as strings."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from bpnumba.errors import InputError
from bpnumba.export.text import (
    input_name,
    instructions_of,
    remarks,
    text,
    variable_names,
    with_named_leaves,
)
from bpnumba.instructions import ARITHMETIC, ATOM, POWER, SIGN, TOKEN, Instruction
from bpnumba.model import Input, Model
from bpnumba.support.escaping import for_graphviz, for_latex

MAX_SYMPY = 1_000_000  # characters: each nested protected operator doubles them
# As a condition, and as arithmetic: SymPy multiplies out a Piecewise inside a condition.
COMPARISONS = {
    "<": ("a < b", "floor((1 + sign(b - a)) / 2)"),
    "=": ("Eq(a, b)", "1 - Abs(sign(a - b))"),
}


def _substitute(form: str, arguments: list[str]) -> str:
    return re.sub(r"\b[abc]\b", lambda letter: arguments["abc".index(letter[0])], form)


def _python_input(model: Model, entry: Input) -> str:
    cells = f"np.asarray(table[{entry.column!a}], "
    if model.instructions is not ARITHMETIC:
        return f"np.array([LABELS.index(str(cell)) for cell in table[{entry.column!a}]], int)"
    if entry.matches is not None:
        return f"1.0 * ({cells}'T') == np.asarray(table[{entry.matches!a}], 'T'))"
    if entry.equals is not None:
        return f"1.0 * ({cells}'T') == {entry.equals!a})"
    if entry.fill is not None:
        return f"np.nan_to_num({cells}float), nan={entry.fill!r})"
    return f"{cells}float)"


def python(model: Model) -> str:
    """A module that needs only NumPy."""
    names = [f"x{i}" for i in range(len(model.inputs))]
    names = variable_names(model, names, "v{}", [str(i) for i in range(len(model.labels))])
    head = [f"LABELS = {list(model.labels)!a}"] if model.labels else []
    body = [f"{names[i]} = {_python_input(model, model.inputs[i])}" for i in model.used]
    forms = {}
    for each in instructions_of(model):
        letters, word = ", ".join("abc"[: each.arity]), f"f{each.token >> 2}"
        if each.table is not None:
            head.append(f"{word} = np.array({each.table.tolist()})  # {each.name!a}")
            forms[each] = f"{word}[{letters}]"
        elif len(re.findall(r"\b[abc]\b", each.numpy)) > each.arity:  # an argument is used twice
            word = f"{each.name}_" if each.name.isidentifier() else "divide_"
            head.append(f"def {word}({letters}):\n    return {each.numpy}")
            forms[each] = f"{word}({letters})"
        else:
            forms[each] = each.numpy if each.numpy.startswith("np.") else f"({each.numpy})"

    def node(instruction: Instruction, arguments: list[str]) -> str:
        if len(code := _substitute(forms[instruction], arguments)) < 70:
            return code
        body.append(f"t{len(body)} = {code}")
        return f"t{len(body) - 1}"

    constant = repr if model.instructions is ARITHMETIC else "{:.0f}".format
    for name, program in zip(names[len(model.inputs) :], with_named_leaves(model)):
        code = program.fold(names.__getitem__, constant, node)
        body.append(f"{name} = {code}")
    some = ascii(model.columns[0]) if model.columns else "next(iter(table))"
    results = [f"np.full(rows, {names[result]})" for result in model.results]
    if model.kind == "scores":
        results = [f"np.argmax([{', '.join(results)}], axis=0)"]
    if model.labels:
        results = [f"np.array(LABELS)[{result}]" for result in results]
    pairs = ", ".join(f"{name!a}: {result}" for name, result in zip(model.outputs, results))
    body.append(f"rows = len(table[{some}])")
    body.append(f"return {results[0]}" if len(results) == 1 else f"return {{{pairs}}}")
    about = '"""`table` is a DataFrame, or a dict from column names to sequences."""'
    function = "\n    ".join(['@np.errstate(all="ignore")\ndef predict(table):', about, *body])
    return "\n\n\n".join(["import numpy as np", *head, function])


def _sympy_table(table: np.ndarray, arguments: list[str]) -> str:
    cases = list(np.ndenumerate(table))
    if len(table) > 2:
        tests = (", ".join(map("Eq({}, {})".format, arguments, key)) for key, _ in cases[:-1])
        pieces = "".join(f"({value}, And({test})), " for test, (_, value) in zip(tests, cases))
        return f"Piecewise({pieces}({cases[-1][1]}, True))"
    rarer = int(2 * table.sum() <= table.size)
    terms = (
        f"And({', '.join(a if bit else f'Not({a})' for a, bit in zip(arguments, key))})"
        for key, value in cases
        if value == rarer
    )
    return ("Or({})" if rarer else "Not(Or({}))").format(", ".join(terms))


def _sympy_label(label: str) -> str:
    return label if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", label) else f"Symbol({label!a})"


def sympy(model: Model) -> str:
    """Text for `sympify`: an expression, or for a circuit or a term a pair as `cse` gives."""
    labels, steps = [*map(_sympy_label, model.labels)], list[str]()
    inputs = [f"Symbol({input_name(entry, str)!a})" for entry in model.inputs]
    names = variable_names(model, inputs, "", labels)
    conditions, flat = dict[str, str](), dict[str, str]()  # other forms of a node's text
    prefix = "t"  # of the steps, which must not pass for inputs
    while any(re.fullmatch(rf"{prefix}\d+", entry.column) for entry in model.inputs):
        prefix += "_"

    def constant(number: float) -> str:
        if model.instructions is not ARITHMETIC:
            return ("false", "true")[int(number)] if len(labels) == 2 else str(int(number))
        whole = number.is_integer() and abs(number) < 1e15
        return f"({int(number) if whole else number!r})"

    def node(instruction: Instruction, arguments: list[str]) -> str:
        if instruction.table is not None:
            name = f"Symbol('{prefix}{len(steps) + 1}')"
            steps.append(f"({name}, {_sympy_table(instruction.table, arguments)})")
            return name
        inner = [flat.get(argument, argument) for argument in arguments]
        form, name = instruction.sympy, instruction.name
        if name in COMPARISONS:
            arguments = inner
        elif name == "if":
            form = "Piecewise((b, a), (c, True))"
            arguments[0] = inner[0] = conditions.get(arguments[0], f"Ne({inner[0]}, 0)")
        if len(code := f"({_substitute(form, arguments)})") > MAX_SYMPY:
            raise InputError(f"the SymPy form is over the limit of {MAX_SYMPY:,} characters")
        if name in COMPARISONS:
            condition, form = COMPARISONS[name]
            conditions[code] = _substitute(condition, inner)
        flat[code] = f"({_substitute(form, inner)})"
        return code

    for i, program in enumerate(with_named_leaves(model), len(inputs)):
        names[i] = program.fold(names.__getitem__, constant, node)
    results = [names[result] for result in model.results]
    if model.instructions is not ARITHMETIC:
        return "([" + ",\n".join(steps) + f"],\n[{', '.join(results)}])"
    if model.kind != "scores":
        return results[0]
    scores = [flat.get(result, result) for result in results]
    wins = (", ".join(f"{a} - {b} >= 0" for b in scores[k + 1 :]) for k, a in enumerate(scores))
    pieces = ", ".join(f"({label}, And({win}))" for label, win in zip(labels, wins))
    return f"Piecewise({pieces})"


# fmt: off
LATEX = {
    "+": "a + b", "-": "a - b", "*": r"a \cdot b", "neg": "-a", "square": "{a}^2",
    "%": r"\frac{a}{b}", "sin": r"\sin\left(a\right)", "cos": r"\cos\left(a\right)",
    "exp": r"\exp\left(a\right)", "log": r"\log\left|a\right|", "sqrt": r"\sqrt{\left|a\right|}",
    "pow": r"\left|a\right|^{b}", "<": r"\left[a < b\right]", "=": r"\left[a = b\right]",
    "if": r"\begin{cases} b & \text{if } a \\ c & \text{otherwise} \end{cases}",
}
# fmt: on


def _latex_text(words: str) -> str:
    return rf"\text{{{for_latex(words)}}}"


def _latex_node(instruction: Instruction, arguments: list[tuple[str, int]]) -> tuple[str, int]:
    if instruction.table is not None or instruction.name not in LATEX:
        return f"{_latex_text(instruction.name)}({', '.join(a for a, _ in arguments)})", ATOM
    name, binding = instruction.name, instruction.binding
    if name == "if" and arguments[2][1] == 0:  # else if: one more case
        (test, _), (yes, _), (rest, _) = arguments
        return rest.replace("{cases}", rf"{{cases}} {yes} & \text{{if }} {test} \\", 1), 0
    if name not in ("+", "-", "*", "neg", "square"):  # the others bracket their own arguments
        inner = {"if": 0, "<": ATOM, "=": ATOM}.get(name, POWER)
        return _substitute(LATEX[name], [a for a, _ in arguments]), inner
    texts = [
        a if inner > binding or (i == 0 and inner == binding < SIGN) else rf"\left({a}\right)"
        for i, (a, inner) in enumerate(arguments)
    ]
    return _substitute(LATEX[name], texts), binding


def _latex_number(number: float) -> tuple[str, int]:
    digits, _, power = repr(number).removesuffix(".0").partition("e")
    if power:
        return rf"{digits} \times 10^{{{int(power)}}}", SIGN
    return digits, SIGN if math.copysign(1, number) < 0 else ATOM


def latex(model: Model) -> str:
    """An `aligned` block for amsmath. A comparison in square brackets is 1 or 0."""
    labels = [*map(_latex_text, model.labels)]
    inputs = [_latex_text(input_name(entry, str)) for entry in model.inputs]
    names = variable_names(model, inputs, "v_{{{}}}", labels)
    lines = []
    for i, program in enumerate(with_named_leaves(model), len(model.inputs)):
        code = program.fold(lambda v: (names[v], ATOM), _latex_number, _latex_node)[0]
        if len(model.programs) == 1:
            names[i] = code
        else:
            lines.append(f"{names[i]} &= {code}")
    results = [names[result] for result in model.results]
    if model.kind == "scores":
        results = [rf"\arg\max({', '.join(map('{}: {}'.format, labels, results))})"]
    lines += [f"{_latex_text(name)} &= {result}" for name, result in zip(model.outputs, results)]
    lines += ["&" + _latex_text(f"where {remark}") for remark in remarks(model)]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def dot(model: Model) -> str:
    """Arrows lead from the outputs to the inputs, with arguments in order from the left."""
    lines, counter = ["ordering=out"], itertools.count()

    def vertex(
        label: str, shape: str, arguments: Sequence[str] = (), edges: Sequence[str] = ()
    ) -> str:
        name = f"n{next(counter)}"
        lines.append(f"{name} [label={for_graphviz(label)}, shape={shape}]")
        for argument, edge in itertools.zip_longest(arguments, edges, fillvalue=""):
            lines.append(f"{name} -> {argument} [label={for_graphviz(edge)}]")
        return name

    def node(instruction: Instruction, arguments: list[str]) -> str:
        edges = ("", "then", "else") if instruction is ARITHMETIC[TOKEN["if"] >> 2] else ()
        return vertex(instruction.name, "ellipse", arguments, edges)

    def constant(number: float) -> str:
        return vertex(repr(number).removesuffix(".0"), "plaintext")

    inputs = [input_name(entry, str) for entry in model.inputs]
    names = variable_names(model, inputs, "", model.labels)
    drawn: dict[int, str] = {}

    def variable(i: int) -> str:
        return drawn.get(i) or vertex(names[i], "box")

    for i, program in enumerate(with_named_leaves(model), len(model.inputs)):
        drawn[i] = program.fold(variable, constant, node)
    results = [*map(variable, model.results)]
    if model.kind == "scores":
        results = [vertex("highest", "ellipse", results, model.labels)]
    for name, result in zip(model.outputs, results):
        vertex(name, "invhouse", [result])
    lines.append(f"label={for_graphviz('; '.join(remarks(model)))}")
    return "digraph model {\n  " + "\n  ".join(lines) + "\n}"


FORMATS = {"text": text, "python": python, "sympy": sympy, "latex": latex, "dot": dot}
