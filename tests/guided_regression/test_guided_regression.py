from dataclasses import replace

import naive
import numpy as np
import pytest

from bpnumba.configs import GuidedSettings
from bpnumba.experiments.benchmarks import benchmark
from bpnumba.guided_regression import INSTRUCTIONS, choose, explore
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem
from bpnumba.search import finish


def table(inputs, target, instructions=INSTRUCTIONS, weights=None):
    inputs, target = np.array(inputs, float), np.array(target, float)
    return Problem("", "regression", instructions, inputs, target, None, weights)


def fit(problem, effort=0.3):
    return finish(problem, GuidedSettings(effort=effort), 0).best.program


def error(program, inputs, target):
    """Relative to the standard deviation."""
    gaps = (naive.outputs(str(program), inputs) - target) / np.abs(target).max()
    return np.sqrt(np.mean(gaps**2)) / np.std(target / np.abs(target).max())


def uniform(columns, rows, low=1.0, high=3.0, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (columns, rows))


def noise(rows, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


@pytest.mark.parametrize("name", ["Keij5", "Keij12", "Nguy7"])
def test_the_papers_formulas_are_recovered_without_name_or_test_points(name):
    problem = benchmark(name)
    outcome = finish(
        replace(problem, name="", instructions=INSTRUCTIONS, unseen=None),
        GuidedSettings(effort=0.4),
        0,
    )
    inputs, target = problem.unseen()
    assert error(outcome.best.program, inputs[:, :200], target[:200]) < 1e-9
    assert outcome.best.error < 1e-9 and outcome.evaluations > outcome.generations > 0


@pytest.mark.parametrize(
    ("law", "size"),
    [
        (lambda a, b, c: a * b**2 / (4 * np.pi * c), 8),
        (lambda a, b, c: (a + b) / (1 + a * b / c**2), 12),
        (lambda a, b, c: a * np.sqrt(b**2 + c**2), 8),
        (lambda a, b, c: 1.3 * a**0.31 * b**0.64, 9),
        (lambda a, b, c: a * np.exp(-0.37 * b / c), 8),
    ],
)
def test_laws_come_out_short_and_hold_on_wider_ranges(law, size):
    inputs, wider = uniform(3, 300), uniform(3, 100, high=7, seed=1)
    program = fit(table(inputs, law(*inputs)), 2)
    assert error(program, wider, law(*wider)) < 1e-9 and len(program) <= size


def test_a_law_is_found_under_noise():
    a, b, c = inputs = uniform(3, 400)
    program = fit(table(inputs, 3.3 * a * b / c**2 + 0.03 * noise(400)))
    assert str(program).split()[1:] == ["x0", "*", "x1", "*", "x2", "square", "%"]
    assert program.numbers[0] == pytest.approx(3.3, rel=0.01)


def test_a_law_is_found_when_a_few_rows_hold_most_of_the_variance():
    a, b = inputs = uniform(2, 300, 0.01, 3)
    target = a / b**3 * (1 + 1e-6 * noise(300))
    assert error(fit(table(inputs, target)), inputs, target) < 1e-4


def test_a_seed_repeats_and_each_front_is_ordered_by_size():
    inputs = uniform(4, 100)
    problem = table(inputs, inputs[0] ** 2 + np.sin(inputs.prod(axis=0)) + 0.02 * noise(100))
    runs = [list(explore(problem, GuidedSettings(effort=0.3), 3)) for _ in range(2)]
    texts = [[list(map(str, front)) for front in run] for run in runs]
    assert texts[0] == texts[1] and len(runs[0]) >= 3 and len(runs[0][-1]) > 1
    for front in runs[0]:
        assert (np.diff([len(program) for program in front]) > 0).all()


def test_a_time_limit_replaces_the_budget_of_work():
    problem = table(uniform(4, 100), noise(100))
    assert list(explore(problem, GuidedSettings(time=0.001, effort=1e6), 0))[-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_line_stays_a_line(seed):
    inputs, unseen = uniform(5, 80, seed=seed), uniform(5, 200, 0.5, 3.5, seed=9)
    slopes = np.array([2, -1.3, 0.8, 0, 0])
    program = fit(table(inputs, slopes @ inputs + 0.4 * noise(80, seed)))
    assert error(program, unseen, slopes @ unseen) < 0.25


def test_pure_noise_gives_one_term_at_most():
    assert len(fit(table(uniform(30, 200), noise(200)))) <= 5


@pytest.mark.parametrize("rows", [200, 20_000])
def test_weights_decide_which_rows_count(rows):
    a, b = inputs = uniform(2, rows)
    counted = np.arange(rows) % 4 == 0
    target = np.where(counted, a * b, a - b)
    assert str(fit(table(inputs, target, weights=counted * 7.0))) == "x0 x1 *"
    level = fit(table(0 * inputs, counted, weights=np.where(counted, 9.0, 1.0)))
    assert level.numbers.tolist() == [pytest.approx(0.75, abs=0.05)]


@pytest.mark.parametrize(("columns", "rows"), [(200, 500), (20, 100_000)])
def test_a_planted_formula_is_found_in_a_large_table(columns, rows):
    inputs = uniform(columns, rows, -2, 2)
    target = inputs[3] * inputs[17] + np.sin(inputs[11]) + 2 * inputs[-1]
    program = fit(table(inputs, target), 3)
    assert error(program, inputs[:, :100], target[:100]) < 1e-9 and len(program) <= 10


@pytest.mark.parametrize(
    ("inputs", "target", "wanted"),
    [
        ([[1]], [2.5], "2.5"),
        ([[1, 2, 3]], [0, 0, 0], "0"),
        ([[1, 2, 3]], [0.1, 0.1, 0.1], "0.1"),
        ([[5, 5, 5, 5]], [1, 2, 3, 4], "2.5"),
        ([[1, 2]], [3, 6], "3*x0"),
        ([[1, 2, 3, 4]], [3, 5, 7, 9], "2*x0 + 1"),
        ([[7] * 6, [1, 2, 3, 4, 5, 9], [1, 2, 3, 4, 5, 9]], [3, 6, 9, 12, 15, 27], "3*x1"),
        ([[0, 0, 1, 1] * 9, [0, 1, 0, 1] * 9], [0, 0, 0, 5] * 9, "5*x0*x1"),
    ],
)
def test_tiny_and_degenerate_tables(inputs, target, wanted):
    assert fit(table(inputs, target), 0.15).readable() == wanted


@pytest.mark.parametrize(("across", "up"), [(1e40, 1), (1e-40, 1), (1, 1e100), (1, 1e-100)])
def test_scales_do_not_matter(across, up):
    a, b = inputs = uniform(2, 100)
    target = up * (a * b + 0.37 * a)
    assert error(fit(table(inputs * across, target)), inputs * across, target) < 1e-9


def test_large_offsets_do_not_matter():
    a, b = uniform(2, 200)
    inputs, target = np.array([1.7e9 + 1000 * a, b]), 1e6 + 2 * a - b
    assert error(fit(table(inputs, target + 0.01 * noise(200))), inputs, target) < 0.01


@pytest.mark.parametrize("names", ["+", "*", "sin", "- *", "+ * exp", "+ - * < = if", "% pow neg"])
def test_only_the_given_instructions_are_used(names):
    a, b = inputs = uniform(2, 60)
    problem = table(inputs, a * a + b, arithmetic(names))
    fronts = list(explore(problem, GuidedSettings(effort=0.15), 0))
    words = {word for front in fronts for program in front for word in str(program).split()}
    assert words & set(naive.ARITHMETIC) <= set(names.split())
    if names not in ("sin", "% pow neg"):
        assert error(fronts[-1][-1], inputs, problem.target) < 0.7


def test_rounding_errors_in_a_few_rows_earn_no_pole():
    radius = [0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07]
    problem = table([radius], [0.241, 0.615, 1, 1.881, 11.86, 29.45, 84.02, 164.8])
    plain = "0.9995 x0 1.5 pow *"
    wild = "0.99941583 x0 1.5 pow * 0.20702 x0 x0 square - 62.82 + % - 0.0038805 +"
    assert str(choose([problem.parse(text) for text in (plain, wild)], problem)) == plain
    between = np.linspace(0.4, 30, 3000)[None]
    assert error(fit(problem), between, between[0] ** 1.5) < 0.002
