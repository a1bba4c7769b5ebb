"""A circuit as BLIF, Verilog or AIGER, with every port in its place."""

import re
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import Instruction
from bpnumba.model import Model
lazy from bpnumba.circuits.and_graphs import FALSE, Builder, Graph, input_literals, negated

DIGIT_BASE = 128  # of a number in binary AIGER. A byte this large says that more digits follow


class _Signal(NamedTuple):
    wire: str
    true_at: int  # the wire's value at which the signal counts as true


class _Wire(NamedTuple):
    name: str
    products: list[list[_Signal]]  # their sum drives it


def blif(model: Model) -> str:
    """A `model` in the Berkeley Logic Interchange Format."""
    netlist = _Netlist(model, lambda name: re.sub(r"^\.|[\s#\\\0-\x1f]", "_", name))
    lines = [
        ".model circuit",
        ".inputs " + " ".join(netlist.inputs),
        ".outputs " + " ".join(netlist.outputs),
    ]
    for name, products in netlist.wires + netlist.output_wires:
        sources = [signal.wire for signal in products[0]] if products else []
        lines.append(" ".join([".names", *sources, name]))
        for product in products:
            pattern = "".join(str(signal.true_at) for signal in product)
            lines.append(f"{pattern} 1".strip())
    return "\n".join([*lines, ".end", ""])


def verilog(model: Model) -> str:
    """A `model` as a Verilog module."""
    # Even an escaped name is printable ASCII, and preprocessors look inside it.
    netlist = _Netlist(model, lambda name: re.sub(r'[^!-~]|[`"]|/(?=[/*])', "_", name))
    ports = ", ".join(map(_identifier, netlist.inputs + netlist.outputs))
    lines = [f"module circuit({ports});"]
    lines += [f"  input {_identifier(name)};" for name in netlist.inputs]
    lines += [f"  output {_identifier(name)};" for name in netlist.outputs]
    lines += [f"  wire {wire.name};" for wire in netlist.wires]
    for name, products in netlist.wires + netlist.output_wires:
        terms = [" & ".join(map(_operand, product)) or "1'b1" for product in products]
        value = " | ".join(terms) or "1'b0"
        lines.append(f"  assign {_identifier(name)} = {value};")
    return "\n".join([*lines, "endmodule", ""])


def aiger(model: Model) -> bytes:
    """A `model` in binary AIGER (.aig), which ABC reads and the IWLS contests take."""
    graph = _and_graph(model)
    head = [_aiger_header("aig", graph), *map(str, graph.outputs), ""]
    gates = bytearray()
    for literal, greater, lesser in _aiger_gates(graph):
        gates += _digits(literal - greater) + _digits(greater - lesser)
    return "\n".join(head).encode() + gates + _aiger_symbols(model).encode()


def aiger_ascii(model: Model) -> str:
    """A `model` in ASCII AIGER (.aag)."""
    graph = _and_graph(model)
    lines = [_aiger_header("aag", graph)]
    lines += map(str, graph.input_literals() + graph.outputs.tolist())
    lines += [" ".join(map(str, gate)) for gate in _aiger_gates(graph)]
    return "\n".join([*lines, _aiger_symbols(model)])


def _and_graph(model: Model) -> Graph:
    """A model as AND gates. Any other instruction becomes a sum of products."""
    _require_bits(model)
    builder = Builder(len(model.inputs))
    true_cases = {each: _true_cases(each) for each in model.instructions}

    def product(case: list[int], arguments: list[int]) -> int:
        factors = [literal if bit else negated(literal) for bit, literal in zip(case, arguments)]
        return reduce(builder.both, factors)

    def gate(instruction: Instruction, arguments: list[int]) -> int:
        products = [product(case, arguments) for case in true_cases[instruction]]
        return reduce(builder.either, products) if products else FALSE

    literals = input_literals(len(model.inputs))
    for program in model.programs:
        literals.append(program.fold(literals.__getitem__, int, gate))
    return builder.graph(np.array([literals[result] for result in model.results]))


def _require_bits(model: Model) -> None:
    if model.kind not in ("circuit", "term") or len(model.labels) != 2:
        raise InputError("only a circuit, or a term on two elements, can be written as a netlist")


def _true_cases(instruction: Instruction) -> list[list[int]]:
    return list(np.argwhere(np.asarray(instruction.table)).tolist())


def _identifier(name: str) -> str:
    # Every keyword of Verilog is a lower-case word, with at most a 0 or a 1 after it.
    plain = re.fullmatch(r"(?![a-z_]{2,}[01]?$)[A-Za-z_][A-Za-z0-9_]*", name)
    return name if plain else f"\\{name} "


def _operand(signal: _Signal) -> str:
    name = _identifier(signal.wire)
    return name if signal.true_at else f"~{name}"


def _aiger_header(magic: str, graph: Graph) -> str:
    gates = len(graph.gates)
    latches = 0
    return f"{magic} {graph.inputs + gates} {graph.inputs} {latches} {len(graph.outputs)} {gates}"


def _aiger_gates(graph: Graph) -> list[tuple[int, int, int]]:
    gates = zip(graph.gate_literals(), graph.gates.tolist())
    return [(literal, max(fanins), min(fanins)) for literal, fanins in gates]


def _aiger_symbols(model: Model) -> str:
    ports = _Ports(model, lambda name: re.sub(r"[^!-~]", "_", name))
    lines = [f"i{place} {name}\n" for place, name in enumerate(ports.inputs)]
    lines += [f"o{place} {name}\n" for place, name in enumerate(ports.outputs)]
    return "".join(lines)


def _digits(number: int) -> bytes:
    """Lowest first."""
    rest, digit = divmod(number, DIGIT_BASE)
    if rest == 0:
        return bytes([digit])
    return bytes([DIGIT_BASE + digit]) + _digits(rest)


class _Ports:
    """Distinct names for a model's inputs and outputs. One that `legal` leaves alone stays."""

    def __init__(self, model: Model, legal: Callable[[str], str]) -> None:
        given = [each.column for each in model.inputs] + list(model.outputs)
        unclaimed = {name for name in given if name and legal(name) == name}
        self.taken = set(unclaimed)
        names = []
        for name in given:
            names.append(name if name in unclaimed else self.fresh(legal(name)))
            unclaimed.discard(name)
        self.inputs = names[: len(model.inputs)]
        self.outputs = names[len(model.inputs) :]

    def fresh(self, name: str) -> str:
        while not name or name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


class _Netlist(_Ports):
    """A model's ports and wires. An inverter makes no wire."""

    def __init__(self, model: Model, legal: Callable[[str], str]) -> None:
        _require_bits(model)
        super().__init__(model, legal)
        self.wires: list[_Wire] = []
        signals = [_Signal(name, 1) for name in self.inputs]
        for program in model.programs:
            signals.append(program.fold(signals.__getitem__, self._constant, self._gate))
        results = zip(self.outputs, model.results)
        self.output_wires = [_Wire(name, [[signals[result]]]) for name, result in results]

    def _wire(self, products: list[list[_Signal]]) -> _Signal:
        name = self.fresh(f"N{len(self.wires)}")
        self.wires.append(_Wire(name, products))
        return _Signal(name, 1)

    def _constant(self, value: float) -> _Signal:
        """An empty product is true, and an empty sum is false."""
        return self._wire([[]] if value else [])

    def _gate(self, instruction: Instruction, arguments: list[_Signal]) -> _Signal:
        inverted = [_Signal(wire, 1 - true_at) for wire, true_at in arguments]
        cases = _true_cases(instruction)
        if cases == [[0]]:
            return inverted[0]
        return self._wire(
            [[arguments[i] if bit else inverted[i] for i, bit in enumerate(case)] for case in cases]
        )
