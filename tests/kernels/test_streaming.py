"""Many rows get what the model's own NumPy gives them: the results, warnings and refusals."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_models import CELLS, TABLE, formula, programs, sample

import bpnumba
from bpnumba import InputError
from bpnumba.instructions import ARITHMETIC, InstructionSet
from bpnumba.kernels.streaming import BLOCK, streamed_results
from bpnumba.kernels.vectormath import SHORTCUTS

ROWS = 2 * BLOCK + 7
MATRIX = np.resize(CELLS, (ROWS, 3))
# The others may differ from NumPy in the last place, which a comparison would magnify.
EXACTLY_ROUNDED = [each for each in ARITHMETIC if each.name not in SHORTCUTS]


def columns(matrix):
    return {f"x{i}": column for i, column in enumerate(matrix.T)}


def assert_agrees(model, table, tolerance=0):
    rows = len(table[next(iter(table))])
    with warnings.catch_warnings(record=True, action="always") as plain_warnings:
        plain = model.results_of(table)
    with warnings.catch_warnings(record=True, action="always") as streamed_warnings:
        streamed = streamed_results(model, table, rows)
    np.testing.assert_allclose(streamed, plain, tolerance)
    assert [str(w.message) for w in streamed_warnings] == [str(w.message) for w in plain_warnings]


@settings(max_examples=300)
@given(programs(EXACTLY_ROUNDED), st.sampled_from("CF"), st.sampled_from([(), ("%",)]))
def test_any_formula(text, order, guarded):
    matrix = MATRIX.copy(order)
    matrix[BLOCK + 3, 1] = math.nan
    matrix[BLOCK + 4] = 1e200
    assert_agrees(formula(text, guarded=guarded), columns(matrix))


@pytest.mark.parametrize("outer", ["{} {}", "{} x2 * {}", "{} x2 % {}", "{} {} 0.0 <"])
@pytest.mark.parametrize("name", SHORTCUTS)
def test_each_function_at_the_edges_of_its_domain(name, outer):
    edges = [0.0, -1.0, 1.0, 2.0, -0.3, 1e300, -1e300, math.nan]
    matrix = np.array(np.meshgrid(edges, edges, edges)).reshape(3, -1).T
    first = "x0 x1" if name == "pow" else "x0"
    assert_agrees(formula(outer.format(first, name)), columns(matrix), 1e-15)


@pytest.mark.parametrize("exponent", [1.0, 3.0, 6.0, 7.0, 8.0, -2.0, 0.0, 0.5, -2.5, 0.3])
def test_a_constant_power_of_any_sign(exponent):
    assert_agrees(formula(f"x0 {exponent} pow"), columns(MATRIX), 1e-15)


@pytest.mark.parametrize("name", ["formula", "rule", "scores", "measured"])
def test_each_kind_of_model_on_text_dates_and_gaps(name):
    frame = pd.concat([pd.DataFrame(TABLE)] * BLOCK, ignore_index=True)
    assert_agrees(sample(name), dict(frame.items()), 1e-15)


@pytest.mark.parametrize(
    "table",
    [
        columns(MATRIX[::-1]),
        columns(MATRIX.astype(np.float32)),
        columns(MATRIX.astype(int)),
        columns(MATRIX.astype(">f8")),
        columns(np.broadcast_to(MATRIX[1], MATRIX.shape)),
        columns(np.ma.masked_equal(MATRIX, 2.5)),
        np.rec.fromarrays([np.ones(ROWS, bool), *MATRIX.T], names="unaligned,x0,x1,x2"),
    ],
)
def test_any_layout_and_type(table):
    assert_agrees(formula("x0 x1 * x2 -"), {name: table[name] for name in ("x0", "x1", "x2")})


def test_a_users_instruction_is_not_trusted_to_pass_on_a_gap():
    language = InstructionSet([bpnumba.instruction("abs", lambda a: 1.0 * (a > 0))]).language
    assert_agrees(formula("x0 abs", instructions=language), {"x0": np.array([1, math.nan, -1])})


@pytest.mark.parametrize("text", ["x1", "x0 x1 %", "x1 neg exp", "x1 tanh", "1.0 x0 x1 if"])
def test_infinity_is_refused_by_its_row(text):
    matrix = np.ones((ROWS, 3))
    matrix[-2, 1] = math.inf
    with pytest.raises(InputError, match=f"data row {ROWS - 1} of column 'x1' holds 'inf'"):
        streamed_results(formula(text), columns(matrix), ROWS)
