"""Measurements as they come. The search's first moves find these, so no seed is special."""

import numpy as np
import pytest

import bpnumba
from bpnumba.guided_regression import INSTRUCTIONS
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.search import finish, search
from bpnumba.settings import GuidedSettings


def normal(rows):
    return np.random.default_rng(1).normal(size=rows)


def fit(inputs, target, weights=None, instructions=INSTRUCTIONS, effort=0.4, **settings):
    inputs = np.atleast_2d(inputs)
    problem = Problem("law", "regression", instructions, inputs, target, weights=weights)
    return finish(problem, GuidedSettings(effort=effort, **settings), 0).best.program


def at(program, x):
    return outputs(program, np.atleast_2d(np.asarray(x, float)))


def test_proportional_noise_earns_no_false_term():
    a, b, c, d = inputs = 10 ** np.random.default_rng(0).uniform(-1, 1, (4, 300))
    program = fit(inputs, a * b * c / d * (1 + 0.01 * normal(300)), effort=0.2)
    assert program.readable() == "x0*x1*x2/x3"


def test_a_power_law_holds_past_the_data():
    x = np.geomspace(1, 1000, 40)
    program = fit(x, 3 * x**2.5 * (1 + 0.05 * normal(40)))
    assert at(program, [2000]) == pytest.approx(3 * 2000**2.5, rel=0.1) and len(program) == 5


def test_slipped_decimal_points_earn_no_pole():
    x = np.linspace(0.2, 20, 40)
    y = 12 * x / (3.5 + x) + 0.05 * normal(40)
    y[[9, 30]] *= [10, 0.1]
    program = fit(x, y)
    between = np.linspace(0.2, 25, 500)
    np.testing.assert_allclose(at(program, between), 12 * between / (3.5 + between), atol=0.15)
    assert len(program) <= 8


def test_error_bars_over_many_orders_of_magnitude():
    x = np.linspace(290, 400, 25)
    truth = 2e9 * np.exp(-6500 / x)
    program = fit(x, truth * (1 + 0.02 * normal(25)), weights=(0.02 * truth) ** -2, effort=0.8)
    np.testing.assert_allclose(at(program, x), truth, rtol=0.04)
    assert len(program) <= 9


def test_absolute_noise_is_plain_least_squares():
    y = np.array([1.0, 1.1, 0.9, 1.05, 0.95, 1.02, 0.98, 1.01, 0.99, 101])
    assert at(fit(np.ones(10), y, noise="absolute"), [1]) == pytest.approx(y.mean(), rel=1e-2)
    assert at(fit(np.ones(10), y), [1]) == pytest.approx(1, rel=1e-2)


def test_single_precision_adds_no_nodes():
    a, b, c = inputs = np.random.default_rng(0).uniform(1, 5, (3, 300))
    program = fit(inputs.astype(np.float32), (2.5 * a * b / c**2).astype(np.float32))
    assert program.readable() == "2.5*x0*x1/x2^2"


def test_a_sine_of_thirty_cycles():
    x = np.linspace(0, 10, 600)
    program = fit(x, 2.2 * np.sin(18.8 * x + 0.7))
    assert program.readable() == "2.2*sin(18.8*x0 + 0.7)"


@pytest.mark.parametrize(
    ("law", "size"),
    [
        (lambda x: 2.7 * np.maximum(x - 3.6, 0), 7),
        (lambda x: 1.8 * np.tanh(0.6 * (x - 5)), 8),
        (lambda x: 9.2 / (1 + np.exp(-1.3 * (x - 4))), 10),
        (lambda x: 0.8 + 4.3 * np.exp(-(((x - 6) / 0.9) ** 2)), 11),
    ],
)
def test_thresholds_saturation_and_peaks(law, size):
    x = np.linspace(0, 10, 80)
    program = fit(x, law(x) + 0.02 * normal(80), effort=0.6)
    wider = np.linspace(0, 13, 200)
    np.testing.assert_allclose(at(program, wider), law(wider), atol=0.08)
    assert len(program) <= size + 3


def test_a_users_instructions_are_fitted_inside_and_no_others_are_used():
    soft = bpnumba.instruction("soft", lambda a: a / (1 + abs(a)))
    x = np.linspace(-4, 4, 60)
    y = 2.3 * 1.7 * x / (1 + np.abs(1.7 * x))
    problem = bpnumba.problem("soft", x[:, None], y, instructions=["+", "*", soft])
    best = finish(problem, GuidedSettings(effort=0.5), 0).best
    assert best.program.readable() == "2.3*soft(1.7*x0)" and best.error == 0


def test_a_users_instruction_may_take_three_arguments():
    blend = bpnumba.instruction("blend", lambda a, b, c: (a + b * c) / (1 + c))
    a, b, c = inputs = np.random.default_rng(0).uniform(1, 3, (3, 60))
    problem = bpnumba.problem("blend", inputs.T, (c + a * b) / (1 + b), instructions=[blend])
    best = finish(problem, GuidedSettings(effort=0.5), 0).best
    assert best.program.readable() == "blend(x2, x0, x1)"


@pytest.mark.parametrize("seed", range(40))
def test_no_finite_table_crashes_the_search(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 2, 3, 7, 30, 120]))

    def column():
        values = [
            rng.uniform(-1, 1, rows),
            rng.integers(0, 2, rows),
            10 ** rng.uniform(-300, 0, rows),
            1 - 1e-15 * rng.random(rows),
            np.linspace(-1, 1, rows),
        ][rng.integers(5)]
        return values * rng.choice([1, 1, 1e25, 1e-25, 1e150, 1e-200, 1.7e308, 1e-320])

    inputs = np.array([column() for _ in range(rng.integers(1, 4))])
    target = column() if rng.random() < 0.6 else inputs[0] / 3 + inputs[-1] / 2
    weights = 10 ** rng.uniform(-200, 200, rows) if rng.random() < 0.25 else None
    problem = Problem("extreme", "regression", INSTRUCTIONS, inputs, target, weights=weights)
    noise = str(rng.choice(["auto", "auto", "absolute", "relative"]))
    for progress in search(problem, GuidedSettings(effort=0.15, noise=noise), seed):
        assert progress.best in progress.front
        assert progress.best.cost == min(each.cost for each in progress.front)
        assert np.isfinite(outputs(progress.best.program, inputs)).all()
