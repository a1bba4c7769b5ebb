"""The moves that reach exact laws, and the finds of other workers."""

import numpy as np
import pytest

from bpnumba.budget import Budget
from bpnumba.guided_regression import INSTRUCTIONS
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.relations import relations
from bpnumba.guided_regression.reshaping import bend, reshape
from bpnumba.guided_regression.search import judge_for, search
from bpnumba.guided_regression.series import close_series
from bpnumba.guided_regression.terms import Supply
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import arithmetic
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate
from bpnumba.settings import GuidedSettings

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as the search does
INPUTS = np.random.default_rng(0).uniform(0.5, 2, (3, 128))
A, B, C = INPUTS


def supply_for(target, inputs=INPUTS):
    rows = Rows(inputs, target, np.ones(len(target)))
    return Supply(rows, Writer(INSTRUCTIONS), Budget(), np.random.default_rng(0))


def related(supply):
    leaves = [nf.variable(i) for i in range(3)]
    terms = supply.pool(leaves, supply.rows, arithmetic("*"), 200)
    return list(relations(supply, terms, supply.rows, tries=3))


@pytest.mark.parametrize(
    "target",
    [
        (A * B + 2.3 * C) / (A + 0.7 * B * C),
        -1 / np.sqrt(A * B + 1.9 * C**2),
        A / np.sqrt(1 - (B / (A + C + 5)) ** 2),
    ],
)
def test_a_relation_gives_a_ratio_or_its_root(target):
    supply = supply_for(target)
    [formula] = related(supply)
    np.testing.assert_allclose(supply.values(formula, INPUTS), target, rtol=1e-7)


def test_noise_has_no_relation():
    assert not related(supply_for(np.random.default_rng(1).normal(size=len(A))))


@pytest.mark.parametrize(
    ("start", "law"),
    [
        ("1 0.5 x0 square * +", lambda x: 1 / np.sqrt(1 - x**2)),
        ("1 x0 % 0.5 -", lambda x: 1 / np.expm1(x)),
        ("x0 x0 x0 square * 6 % -", np.sin),
    ],
)
def test_the_start_of_a_series_is_closed(start, law):
    x = INPUTS[:1] / 4
    supply = supply_for(law(x[0]), x)
    closed = [supply.values(each, x) for each in close_series(supply, Program.parse(start, 1))]
    assert any(np.allclose(values, law(x[0]), rtol=1e-9) for values in closed)


def least_error(move, parent, target):
    """Of what a move makes of a parent with fitted constants, as a share of the variance."""
    supply = supply_for(target)
    parent = supply.tuned(Program.parse(parent, 3), supply.rows, np.inf).program
    errors = [np.var(supply.values(each, INPUTS) - target) for each in move(supply, parent)]
    return min(errors) / np.var(target)


@pytest.mark.parametrize(
    ("parent", "target"),
    [
        ("2.1 -1.1 x0 % exp *", 2 * np.exp(-1.3 / (A + 0.2))),
        ("1.1 x0 x1 + x2 % *", (A + B) ** 1.2 / C),
        ("0.2 x0 * x1 * x2 *", C * np.arcsin(0.2 * A * B)),
    ],
)
def test_bending_adds_the_constant_that_is_missing(parent, target):
    assert least_error(bend, parent, target) < 1e-12


def test_reshaping_changes_a_function_and_keeps_its_argument():
    target = C * (1 - np.exp(-0.8 * A * B))
    assert least_error(reshape, "0.7 x0 * x1 * arctan x2 * 0.8 *", target) < 1e-12


def test_another_workers_find_is_adopted():
    law = Program.parse("7.3 x0 * x1 * 2.9 x2 * sin * cos x0 x2 + % exp", 3)
    target = outputs(law, INPUTS) + 1e-3 * np.random.default_rng(1).normal(size=len(A))
    problem = Problem("law", "regression", INSTRUCTIONS, INPUTS, target)
    budget = Budget(effort=0.05)
    cost = judge_for(problem, "auto", budget).cost(law)
    budget.inbox.append(Candidate(law, len(law), 1e-3, cost))
    *_, result = search(problem, GuidedSettings(), budget, 0)
    assert result.best.cost <= cost
