import numpy as np
import pytest
from scipy import integrate

from bpnumba.guided_regression import INSTRUCTIONS, choose
from bpnumba.guided_regression.constants import parameters
from bpnumba.guided_regression.model_selection import Judge, Singularities, singularities
from bpnumba.kernels.interpret import trace
from bpnumba.problems import Problem
from bpnumba.programs import Program

X = np.linspace(1, 3, 200)
NORMAL = np.random.default_rng(0).normal(size=200)


def table(x, y):
    return Problem("table", "regression", INSTRUCTIONS, x[None], y)


def test_the_digits_of_a_constant_cost_what_integrating_it_out_does():
    y = 2.3 * X + 0.1 * NORMAL
    problem = table(X, y)
    slope = X @ y / (X @ X)
    program = problem.parse(f"{slope} x0 *")
    judge = Judge(problem, "absolute", 1000)
    noise = judge.noise(program)

    def likelihood_ratio(other):
        excess = np.sum((y - other * X) ** 2 - (y - slope * X) ** 2)
        return np.exp(-excess / (2 * noise.level**2))

    evidence = integrate.quad(likelihood_ratio, slope - 0.1, slope + 0.1)[0]
    digits = -np.log(evidence / (np.sqrt(2 * np.pi) * slope))
    structure = judge.structure(program, parameters(program))
    assert judge.cost(program) == pytest.approx(noise.nll + structure + digits, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("1 x0 4 + %", Singularities(0, 0, 0)),
        ("1 x0 2.0001 - %", Singularities(1, 0, 0)),
        ("1 x0 2.0001 - square %", Singularities(1, 0, 0)),
        ("x0 2.0001 - -1.3 pow", Singularities(1, 0, 0)),
        ("1 x0 1 - %", Singularities(1, 1, 0)),
        ("x0 1 - log", Singularities(0, 1, 1)),
        ("x0 2 - sqrt", Singularities(0, 0, 1)),
        ("x0 2 - 4 pow", Singularities(0, 0, 0)),
        ("x0 arcsin", Singularities(0, 1, 0)),
    ],
)
def test_singularities_are_counted(text, found):
    program = Program.parse(text, 1)
    assert singularities(program, trace(program, X[None])) == found


@pytest.mark.parametrize("pole", ["1e-6 x0 2.003 - %", "1e-9 x0 2 - square %", "1e-6 x0 0.95 - %"])
def test_a_pole_between_or_near_the_rows_counts_against_a_program(pole):
    problem = table(X, X + 0.1 * NORMAL)
    judge = Judge(problem, "auto", 1000)
    wild, tame = (problem.parse(f"x0 {text} +") for text in (pole, pole.replace(" - ", " + ")))
    assert judge.cost(wild) > judge.cost(tame) + 3


@pytest.mark.parametrize("text", ["1 x0 1 - %", "x0 1 - log"])
def test_a_formula_may_not_lean_on_protection(text):
    program = Program.parse(text, 1)
    problem = table(X, trace(program, X[None])[-1] + 0.01 * NORMAL)
    assert Judge(problem, "auto", 1000).cost(program) == np.inf


def test_choose_takes_the_plainest_of_equal_fits():
    problem = table(X, X**2 + 0.05 * NORMAL)
    texts = ["4", "x0 square x0 sin 0.001 * +", "x0 square", "x0 2.001 pow", "x0 1000 * exp"]
    programs = [problem.parse(text) for text in texts]
    assert choose(programs, problem) is programs[2]
