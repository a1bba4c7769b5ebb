"""Stored and made-up models, and rows to try them on."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from bpnumba import Model
from bpnumba.export.formats import export
from bpnumba.inputs import Input
from bpnumba.instructions import ARITHMETIC
from bpnumba.programs import Program

# Never edit these files: every release must read them.
FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("models*/*.json"))}
TABLE = {
    "width": [0.0, 1.0, 2.0, 3.0],
    "floor area": [100.0, math.nan, -9.0, 0.0],
    "town": ["Lund", "Malmö", "Lund", "Ystad"],
    "home": ["Ystad", "Malmö", "Ystad", "Lund"],
    "built": ["2020-01-01", "2020-01-03", "2019-12-31", "2020-01-11"],
    "a": [0, 0, 1, 1],
    "b": [0, 1, 0, 1],
    "x": ["rock", "rock", "paper", "scissors"],
    "y": ["rock", "scissors", "paper", "paper"],
}
EXPECTED = {
    "formula": {"price": [math.nan, 4.1, 3.9 - math.log(2), 2 - math.log(3)]},
    "rule": {"verdict": ["yes please", "yes please", "no", "no"]},
    "scores": {"size": ["small", "middling", "large", "large"]},
    "circuit": {"sum": [*"0110"], "carry": [*"0001"], "one": [*"1111"], "same": [*"0011"]},
    "term": {"t": ["paper", "scissors", "scissors", "paper"]},
    "measured": {"v": [0.0, 4.0, 6.0, 7.2]},
    "several": {"ratio": [1.0, 2.0, -0.5, 10 / 3], "fault": ["none", "none", "none", "crack"]},
}
NASTY = ["lambda", "E", "a b", "'); 1/0 #", '"\\', "x\n1/0", "$\\input{x}%", "&lt;é\x1b[2J", "t1"]
CELLS = np.random.default_rng(0).choice([0.0, 1.0, -2.0, 0.37, 2.5], (43, 3))
COLUMNS = {f"x{i}": column for i, column in enumerate(CELLS.T)}
each_sample = pytest.mark.parametrize("name", EXPECTED)
quiet = pytest.mark.filterwarnings("ignore:no prediction")


def sample(name):
    return Model.load(FILES[name])


def formula(text, names=("x0", "x1", "x2"), instructions=ARITHMETIC, **fields):
    blank = Model("formula", [Input(name) for name in names], ["y"], [], [], instructions)
    return blank.having([Program.parse(text, len(names), instructions)], **fields)


def in_python(model, table):
    """What the Python export predicts."""
    exec(export(model, "python"), space := {})
    results = space["predict"](table)
    return results if len(model.outputs) > 1 else {model.outputs[0]: results}


def lists(columns):
    return {name: pytest.approx(each.tolist(), nan_ok=True) for name, each in columns.items()}


def programs(instructions=ARITHMETIC):
    leaves = st.sampled_from(["x0", "x1", "x2", "0.0", "1.0", "-2.0", "0.1", "0.30000000000000004"])

    def nodes(parts):
        return st.sampled_from(instructions).flatmap(
            lambda each: st.tuples(*[parts] * each.arity, st.just(each.name)).map(" ".join)
        )

    return st.recursive(leaves, nodes, max_leaves=8)
