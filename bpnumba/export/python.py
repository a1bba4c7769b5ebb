"""A model as a Python module that needs only NumPy. Users' names go in only as strings."""

import re

from bpnumba.export import naming
from bpnumba.export.own_code import own_definition
from bpnumba.export.reading import reading_call, reading_definitions
from bpnumba.instructions import LOOSEST, Instruction, index_of
from bpnumba.model import Model
from bpnumba.notation import SLOT, Phrase, call, filled, number_phrase
from bpnumba.protections import numpy_form

LONGEST_EXPRESSION = 70  # characters; a longer one gets a line and a name
WORDS = {"%": "divide", "<": "less", "=": "equal"}
QUIET = '@np.errstate(all="ignore")'
ABOUT = '''"""`table` is a DataFrame, or a dict from column names to sequences.

    Read a file with `pandas.read_csv(path, dtype=str, keep_default_na=False)`.
    A row that has no prediction gets NaN, or "" in place of a label.
    """'''
KNOWN = '''def known(inputs, results):
    """The rows that lack no input and have every result."""
    return ~np.isnan(inputs).any(axis=0) & np.isfinite(results).all(axis=0)'''


class _Function:
    """One target's function, and the definitions that it needs above it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.definitions: dict[Instruction, str] = {}
        self.body: list[str] = []

    def helper(self, instruction: Instruction) -> str | None:
        """The name of the definition that an instruction needs, if it needs one."""
        if instruction.table is not None:
            return f"f{index_of(instruction.token)}"
        if instruction.own:
            return "own_" + re.sub(r"[^A-Za-z0-9]", lambda c: f"_{ord(c[0])}_", instruction.name)
        guarded = instruction.name in self.model.guarded
        if len(SLOT.findall(numpy_form(instruction, guarded))) == instruction.arity:
            return None  # it uses no argument twice
        word = WORDS.get(instruction.name, instruction.name)
        word = word if word.isidentifier() else f"f{index_of(instruction.token)}"
        return f"guarded_{word}" if guarded else f"{word}_"

    def definition(self, instruction: Instruction, name: str) -> str:
        if instruction.table is not None:
            return f"{name} = np.array({instruction.table.tolist()})  # {instruction.name!a}"
        if instruction.own:
            return own_definition(instruction, name)
        form = numpy_form(instruction, instruction.name in self.model.guarded)
        return f"def {name}({', '.join('abc'[: instruction.arity])}):\n    return {form}"

    def node(self, instruction: Instruction, arguments: list[Phrase]) -> Phrase:
        name = self.helper(instruction)
        if name is None and instruction.numpy.startswith("np."):  # a call, which needs no brackets
            code = Phrase(filled(instruction.numpy, arguments, LOOSEST).text)
        elif name is None:
            code = filled(instruction.numpy, arguments, instruction.binding)
        elif instruction.table is not None:
            code = Phrase(f"{name}[{', '.join(each.text for each in arguments)}]")
        else:
            code = call(name, arguments)
        if name and instruction not in self.definitions:
            self.definitions[instruction] = self.definition(instruction, name)
        if len(code.text) < LONGEST_EXPRESSION:
            return code
        self.body.append(f"t{len(self.body)} = {code.text}")
        return Phrase(f"t{len(self.body) - 1}")

    def constant(self, number: float) -> Phrase:
        if not self.model.instructions.is_arithmetic:
            return Phrase(f"{number:.0f}")
        return Phrase(repr(number), number_phrase(number).binding)

    def source(self, name: str) -> str:
        model = self.model
        arithmetic = model.instructions.is_arithmetic
        inputs = [f"x{i}" for i in range(len(model.inputs))]
        places = [str(place) for place in range(len(model.labels))]
        names = naming.variable_names(model, inputs, "v{}", places)
        if model.labels:
            self.body.append(f"labels = {list(model.labels)!a}")
        for i in model.used:
            self.body.append(f"x{i} = {reading_call(model.inputs[i], not arithmetic)}")
        for i, program in enumerate(naming.with_named_leaves(model), len(inputs)):
            code = program.fold(lambda i: Phrase(names[i]), self.constant, self.node)
            self.body.append(f"{names[i]} = {code.text}")
        column = ascii(model.columns[0]) if model.columns else "next(iter(table))"
        results = ", ".join(f"np.full(rows, {names[result]})" for result in model.results)
        self.body += [f"rows = len(table[{column}])", f"results = [{results}]", *self.ending()]
        return "\n    ".join([f"{QUIET}\ndef {name}(table):", ABOUT, *self.body])

    def ending(self) -> list[str]:
        model = self.model
        if len(model.outputs) > 1:
            return [f"return dict(zip({list(model.outputs)!a}, np.array(labels)[results]))"]
        if not model.instructions.is_arithmetic:
            return ["return np.array(labels)[results[0]]"]
        known = f"known([{', '.join(f'x{i}' for i in model.used)}], results)"
        if model.kind == "formula":
            return [f"return np.where({known}, results[0], np.nan)"]
        best = "results[0]" if model.kind == "rule" else "np.argmax(results, axis=0)"
        return [
            f"places = np.where({known}, {best}, -1)",
            'return np.array([*labels, ""])[places.astype(int)]',
        ]


def python(model: Model) -> str:
    """A module whose `predict(table)` gives a `model`'s column, or a dict of several."""
    arithmetic = model.instructions.is_arithmetic
    entries = [part.inputs[i] for part in model.parts for i in part.used]
    definitions = [reading_definitions(reading_call(e, not arithmetic) for e in entries).rstrip()]
    if arithmetic:
        definitions.append(KNOWN)
    functions = []
    for number, part in enumerate(model.parts, 1):
        function = _Function(part)
        functions.append(function.source(f"predict_{number}" if model.targets else "predict"))
        definitions += function.definitions.values()
    if model.targets:
        calls = (f"{name!a}: predict_{i}(table)" for i, name in enumerate(model.outputs, 1))
        functions.append(f"def predict(table):\n    {ABOUT}\n    return {{{', '.join(calls)}}}")
    return "\n\n\n".join([*dict.fromkeys(definitions), *functions])
