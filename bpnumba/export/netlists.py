"""A circuit as BLIF and as Verilog, with every port in its place."""

import re
from collections.abc import Callable

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import Instruction
from bpnumba.model import Model

Signal = tuple[str, int]  # a wire, and the value at which it counts as true
Wire = tuple[str, list[list[Signal]]]  # its name, and the products whose sum drives it


def blif(model: Model) -> str:
    inputs, outputs, wires = _netlist(model, lambda name: re.sub(r"^\.|[\s#\\\0-\x1f]", "_", name))
    lines = [".model circuit", ".inputs " + " ".join(inputs), ".outputs " + " ".join(outputs)]
    for name, products in wires:
        sources = [source for source, _ in products[0]] if products else []
        lines.append(" ".join([".names", *sources, name]))
        lines += [("".join(str(bit) for _, bit in each) + " 1").strip() for each in products]
    return "\n".join([*lines, ".end", ""])


def verilog(model: Model) -> str:
    def escaped(name: str) -> str:
        # Every keyword is a lower-case word, with at most a 0 or a 1 after it.
        plain = re.fullmatch(r"(?![a-z_]{2,}[01]?$)[A-Za-z_][A-Za-z0-9_]*", name)
        return name if plain else f"\\{name} "

    def legal(name: str) -> str:
        # Even an escaped name is printable ASCII, and preprocessors look inside it.
        return re.sub(r'[^!-~]|[`"]|/(?=[/*])', "_", name)

    inputs, outputs, wires = _netlist(model, legal)
    ports = [*map(escaped, inputs + outputs)]
    lines = [f"module circuit({', '.join(ports)});"]
    lines += [f"  {'input' if i < len(inputs) else 'output'} {p};" for i, p in enumerate(ports)]
    lines += [f"  wire {name};" for name, _ in wires[: -len(outputs)]]
    for name, products in wires:
        terms = (" & ".join("~" * (1 - bit) + escaped(w) for w, bit in each) for each in products)
        value = " | ".join(term or "1'b1" for term in terms) or "1'b0"
        lines.append(f"  assign {escaped(name)} = {value};")
    return "\n".join([*lines, "endmodule", ""])


def _netlist(model: Model, legal: Callable[[str], str]) -> tuple[list[str], list[str], list[Wire]]:
    """The inputs, the outputs and the wires, the outputs' last. An inverter makes no wire."""
    if model.kind not in ("circuit", "term") or len(model.labels) != 2:
        raise InputError("only a circuit, or a term on two elements, can be written as a netlist")
    ports = [each.column for each in model.inputs] + list(model.outputs)
    taken = {name for name in ports if name and legal(name) == name}
    unchanged, wires = set(taken), list[Wire]()

    def fresh(name: str) -> str:
        while not name or name in taken:
            name += "_"
        taken.add(name)
        return name

    def wire(products: list[list[Signal]]) -> Signal:
        wires.append((fresh(f"N{len(wires)}"), products))
        return wires[-1][0], 1

    def gate(instruction: Instruction, arguments: list[Signal]) -> Signal:
        cases = np.argwhere(np.asarray(instruction.table)).tolist()
        products = [[(w, bit ^ 1 ^ v) for (w, bit), v in zip(arguments, case)] for case in cases]
        return products[0][0] if cases == [[0]] else wire(products)

    for i, name in enumerate(ports):
        ports[i] = name if name in unchanged else fresh(legal(name))
        unchanged.discard(name)
    inputs, outputs = ports[: len(model.inputs)], ports[len(model.inputs) :]
    signals = [(name, 1) for name in inputs]
    for program in model.programs:
        signals.append(program.fold(signals.__getitem__, lambda one: wire([[]] * int(one)), gate))
    return inputs, outputs, wires + [(o, [[signals[r]]]) for o, r in zip(outputs, model.results)]
