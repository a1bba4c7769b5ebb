"""A model as a graph for Graphviz."""

import itertools
from collections.abc import Sequence

from bpnumba.export import naming
from bpnumba.instructions import Instruction
from bpnumba.model import Model
from bpnumba.notation import number_phrase
from bpnumba.support.escaping import for_graphviz


class _Graph:
    def __init__(self) -> None:
        self.lines = ["ordering=out"]
        self.numbers = itertools.count()

    def vertex(
        self, label: str, shape: str, arguments: Sequence[str] = (), edges: Sequence[str] = ()
    ) -> str:
        name = f"n{next(self.numbers)}"
        self.lines.append(f"{name} [label={for_graphviz(label)}, shape={shape}]")
        for argument, edge in itertools.zip_longest(arguments, edges, fillvalue=""):
            self.lines.append(f"{name} -> {argument} [label={for_graphviz(edge)}]")
        return name

    def node(self, instruction: Instruction, arguments: list[str]) -> str:
        edges = ("", "then", "else") if instruction is naming.IF else ()
        return self.vertex(instruction.name, "ellipse", arguments, edges)

    def constant(self, number: float) -> str:
        return self.vertex(number_phrase(number).text, "plaintext")

    def draw(self, model: Model) -> None:
        inputs = [naming.input_name(entry, str) for entry in model.inputs]
        names = naming.variable_names(model, inputs, "", model.labels)
        drawn: dict[int, str] = {}

        def variable(i: int) -> str:
            return drawn.get(i) or self.vertex(names[i], "box")

        for i, program in enumerate(naming.with_named_leaves(model), len(inputs)):
            drawn[i] = program.fold(variable, self.constant, self.node)
        results = [variable(result) for result in model.results]
        if model.kind == "scores":
            results = [self.vertex("highest", "ellipse", results, model.labels)]
        for name, result in zip(model.outputs, results):
            self.vertex(name, "invhouse", [result])


def dot(model: Model) -> str:
    """A `model` with arrows from its outputs to its inputs, and arguments from left to right."""
    graph = _Graph()
    for part in model.parts:
        graph.draw(part)
    remarks = "; ".join(remark for part in model.parts for remark in naming.remarks(part))
    lines = [*graph.lines, f"label={for_graphviz(remarks)}"]
    return "digraph model {\n  " + "\n  ".join(lines) + "\n}"
