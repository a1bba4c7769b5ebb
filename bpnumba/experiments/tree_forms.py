"""Circuits and classes as problems for tree GP, which evolves one discrete or numeric output."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bpnumba.instructions import GATES, PAPER_ARITHMETIC
from bpnumba.problems import FREE, Problem

log = logging.getLogger("bpnumba")


def _each_output(circuit: Problem) -> list[Problem]:
    """A problem over the paper's gates for each output, on the rows where that one matters."""
    outputs = circuit.outputs or [f"y{place}" for place in range(len(circuit.target))]
    problems = []
    for output, wanted in zip(outputs, circuit.target):
        rows = wanted != FREE
        if rows.any():
            name = circuit.name if len(outputs) == 1 else f"{circuit.name}.{output}"
            inputs = np.ascontiguousarray(circuit.inputs[:, rows])
            problems.append(
                Problem(name, "discrete", GATES, inputs, wanted[rows], variables=circuit.variables)
            )
    return problems


def _class_numbers(classes: Problem) -> list[Problem]:
    """A Boolean function where the table is one, and otherwise regression on a class's place."""
    tables = [classes.inputs, classes.unseen()[0]] if classes.unseen else [classes.inputs]
    is_boolean = len(classes.labels) == 2 and all(np.isin(each, (0, 1)).all() for each in tables)
    if is_boolean and classes.instructions == PAPER_ARITHMETIC:  # and not the user's choice
        return [replace(classes, domain="discrete", instructions=GATES, weights=None)]
    log.warning(
        "%s: tree GP has no classes, so every configuration aims at their numbers, 0 to %d",
        classes.name,
        len(classes.labels) - 1,
    )
    return [replace(classes, domain="regression")]


TREE_FORMS: dict[str, Callable[[Problem], list[Problem]]] = {
    "circuit": _each_output,
    "classes": _class_numbers,
}
