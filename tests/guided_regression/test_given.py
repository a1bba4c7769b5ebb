import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import bpnumba
from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.given import clearly_better, fit_form
from bpnumba.guided_regression.given.conventions import Conventions
from bpnumba.guided_regression.given.projection import Projection
from bpnumba.guided_regression.inference import infer
from bpnumba.instructions import ARITHMETIC
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.readers.formula_text import read_formula


def table(x, y, weights=None, instructions=ARITHMETIC):
    return Problem("table", "regression", instructions, np.atleast_2d(x), y, weights=weights)


def fit(text, x, y, noise="auto", seed=0, **details):
    problem = table(x, y, **details)
    form = read_formula(text, ["x"], instructions=problem.instructions)
    return fit_form(form, problem, noise, Budget(effort=2), seed)


def values(inference):
    return [constant.value for constant in inference.constants.values()]


def scatter(rows, size=1.0):
    return size * np.random.default_rng(0).normal(size=rows)


def projection(text, x, constants):
    form = read_formula(text, ["x"])
    target = form.values(form.root, x[None], np.array(constants, float))
    return Projection(form, Rows(x[None], target, np.ones(len(x))), Budget())


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a*x/(k + x)", ["a"]),
        ("low + (high - low)/(1 + (x/k)^n)", ["low", "high"]),
        ("s*(a + b*x + c*x^2)", ["a", "b", "c"]),
        ("a*exp(-a*x)", []),
    ],
)
def test_linear_constants_are_recognised(text, linear):
    form = read_formula(text, ["x"])
    assert [form.constants[each] for each in form.linear] == linear


def test_projection_agrees_with_a_plain_solver():
    x = np.linspace(0, 4, 3000)  # so that the starts take several batches
    solver = projection("x + a + b*exp(-k*x)", x, [1, 2, 0.7])
    rates = [0.1, 0.7, 3.0]
    fits = solver.project(np.array([[9, 9, rate] for rate in rates]))
    for rate, constants, error in zip(rates, fits.constants, fits.errors):
        terms = np.column_stack([np.ones(len(x)), np.exp(-rate * x)])
        expected, squares, *_ = np.linalg.lstsq(terms, solver.rows.target - x)
        assert constants == pytest.approx([*expected, rate])
        assert error == pytest.approx(squares[0], abs=1e-12)
    assert solver.descend(fits, 30).constants == pytest.approx(np.tile([1, 2, 0.7], (3, 1)))


@pytest.mark.parametrize(
    ("text", "odd", "conventional"),
    [
        ("a/s*exp(-((x - m)/s)^2)", [-3, -2, 4], [3, 2, 4]),
        ("a*sin(w*x + p)", [2, -3, 4 * math.pi - 1 + math.pi], [2, 3, 1]),
        ("a*cos(2*pi*(x - t)/T)", [2, 31, 3], [2, 1, 3]),
        ("a*exp(-k*x) + b*exp(-m*x)", [1, 3, 5, 0.2], [5, 0.2, 1, 3]),
        ("a*exp(-(x - m)^2/s^2) + b*exp(-(x - n)^2/t^2)", [1, 7, 1, 3, 2, -2], [3, 2, 2, 1, 7, 1]),
        ("a + (b - a)/(1 + (x/k)^n)", [9, 1, 4, -2], [1, 9, 4, 2]),
        ("a*exp(-x/s) + b*exp(-x/t)", [1, 3, 5, 0.2], [5, 0.2, 1, 3]),
        ("a*sin(x/s) + b*sin(x/t)", [5, 0.2, 1, 3], [1, 3, 5, 0.2]),
        ("a*k/(k - m)*(exp(-m*x) - exp(-k*x))", [10, 0.2, 2], [1, 2, 0.2]),
        ("a*exp(k*x)", [-2, -0.3], [-2, -0.3]),
    ],
)
def test_of_equal_solutions_the_conventional_one_is_given(text, odd, conventional):
    conventions = Conventions(projection(text, np.linspace(0.1, 10, 80), odd))
    assert conventions.plainest(np.array([odd], float)) == pytest.approx(conventional)


def test_a_wave_is_preferred_to_its_alias():
    conventions = Conventions(projection("a*sin(w*x)", np.arange(40.0), [2, 1]))
    assert conventions.plainest(np.array([[2, 1 + 2 * math.pi], [2, 1]])) == pytest.approx([2, 1])


def test_constants_and_errors_are_those_of_curve_fit():
    x = np.geomspace(0.1, 30, 14)
    y = 8 * x / (2 + x) + scatter(14, 0.1)
    expected, covariance = curve_fit(lambda x, v, k: v * x / (k + x), x, y, [8, 2], xtol=1e-14)
    found = fit("v*x/(k + x)", x, y)
    assert values(found) == pytest.approx(expected, rel=1e-5)
    errors = [constant.error for constant in found.constants.values()]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    assert found.degrees_of_freedom == 12
    assert outputs(found.program, x[None]) == pytest.approx(8 * x / (2 + x), abs=0.2)


@settings(max_examples=10)
@given(st.integers(-40, 40), st.integers(-40, 40))
def test_units_do_not_matter(x_decade, y_decade):
    x = np.linspace(0, 5, 12)
    y = 1 + 3 * np.exp(-x / 2)
    found = fit("c + a*exp(-x/tau)", x * 10.0**x_decade, y * 10.0**y_decade)
    expected = [10.0**y_decade, 3 * 10.0**y_decade, 2 * 10.0**x_decade]
    assert values(found) == pytest.approx(expected, rel=1e-8, abs=0)


def test_a_wave_of_many_cycles():
    x = np.random.default_rng(0).uniform(0, 100, 900)
    found = fit("a*sin(w*x + p)", x, 2 * np.sin(7 * x - 1) + scatter(900, 0.1))
    assert values(found) == pytest.approx([2, 7, -1], abs=0.02)


def test_proportional_noise_and_a_slipped_decimal_point():
    x = np.geomspace(0.01, 100, 40)
    y = 3 * x**2.5 * (1 + scatter(40, 0.02))
    y[37] *= 10
    found = fit("a*x^n", x, y)
    assert values(found) == pytest.approx([3, 2.5], rel=0.01)
    assert found.outliers.tolist() == [37]
    assert found.noise.startswith("proportional")


def test_least_squares_stands_where_a_likelier_noise_changes_little():
    x = np.linspace(1, 6, 400)
    y = (2 * x + 1) * (1 + scatter(400, 0.02))
    found = fit("a*x + b", x, y)
    assert values(found) == pytest.approx(np.polyfit(x, y, 1))
    assert "likelier: proportional" in found.noise
    assert found.nll < fit("a*x + b", x, y, "absolute").nll - 10


def test_least_squares_gives_way_to_small_outliers_that_shift_a_constant():
    x = np.linspace(1, 6, 2000)
    y = 2 * x + scatter(2000, 0.1)
    y[::30] += 0.8
    assert len(fit("a*x", x, y).outliers) > 60


def test_rows_without_weight_do_not_count():
    x = np.arange(1.0, 31)
    y = 2 * x + scatter(30, 0.01)
    y[[3, 20]] = 500
    found = fit("a*x", x, y, weights=np.where(x == 4, 0, 1e4))
    assert values(found) == pytest.approx([2], rel=1e-3)
    assert found.outliers.tolist() == [20]


def test_a_logarithm_on_the_left_is_fitted_as_written():
    x = np.linspace(0, 3, 20)
    logs = 1 + 2 * x + scatter(20, 0.05)
    found = fit("log10(y) = a*x + b", x, 10**logs, "absolute")
    line = np.polyfit(x, logs, 1)
    assert values(found) == pytest.approx(line)
    assert outputs(found.program, x[None]) == pytest.approx(10 ** np.polyval(line, x))


def test_a_users_instruction_without_derivatives():
    soft = bpnumba.instruction("soft", lambda a: a / (1 + abs(a)))
    x = np.linspace(0, 900, 20)
    found = fit("a*soft(x/k)", x, 4 * x / (50 + x), instructions=[soft])
    assert values(found) == pytest.approx([4, 50], rel=1e-6)


def test_a_root_is_not_mirrored():
    x = np.linspace(0, 10, 30)
    found = fit("a*sqrt(x - c)", x, np.sqrt(np.abs(x - 3)), "absolute")
    assert found.constants["c"].value <= 0


def test_a_limit_is_taken_at_zero():
    x = np.array([0, 0.1, 0.3, 1, 3, 10, 30, 100])
    found = fit("b + a/(1 + (k/x)^n)", x, 1 + 5 * x**1.5 / (2**1.5 + x**1.5))
    assert values(found) == pytest.approx([1, 5, 2, 1.5], rel=1e-6)
    assert outputs(found.program, x[None])[0] == pytest.approx(1)


def test_a_formula_without_constants_is_only_judged():
    x = np.arange(20.0)
    found = fit("x^2", x, x**2 + scatter(20))
    assert found.constants == {}
    assert found.degrees_of_freedom == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*sqrt(x)", "the root of -1 where x is -1"),
        ("a*x^n", "a power of -1 where x is -1"),
        ("a/(x - 2)", "divides by zero where x is 2"),
        ("b + a/x", "infinite where x is 0"),
        ("b + a*log(x^2)", "infinite where x is 0"),
        ("a*sqrt(-x^2 - b^2)", "undefined or overflows"),
        ("log(y) = a*x", "logarithm of the target, which is -2"),
        ("a + b*x + c*x^2 + d*x^3 + f*x^4", "5 constants .* 4 rows"),
    ],
)
def test_a_form_that_the_rows_cannot_have_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        fit(text, np.array([-1.0, 0, 1, 2]), np.array([-2.0, 7, 3, 4]))


def test_only_a_much_likelier_formula_is_clearly_better():
    x = np.linspace(1, 5, 40)
    problem = table(x, 1.7 * x**2 + scatter(40, 0.1))
    found = infer(problem.parse("1.7 x0 square *"), problem)
    assert clearly_better(found, fit("a*x + b", x, problem.target))
    assert not clearly_better(found, fit("a*x^2 + b*x + c", x, problem.target))


def test_a_slip_among_eight_rows_gets_no_pole_of_its_own():
    x = np.geomspace(0.1, 30, 8)
    y = 8 * x / (2 + x) + scatter(8, 0.06)
    y[6] *= 10
    found = fit("v*x/(k + x)", x, y)
    assert found.outliers.tolist() == [6]
    assert values(found) == pytest.approx([8, 2], rel=0.05)


FORMS = ["a*x + b", "a*exp(-k*x) + c", "a*sin(w*x + p)", "a/(1 + (k/x)^n)", "sqrt(a - x)", "x^2"]


@given(
    st.sampled_from(FORMS),
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from(["auto", "absolute", "relative"]),
)
def test_any_finite_table_is_fitted_or_refused(text, rows, noise):
    x, y = np.array(rows).T
    try:
        found = fit_form(read_formula(text, ["x"]), table(x, y), noise, Budget(effort=0.02), 0)
    except InputError as error:
        assert "formula" in str(error)
    else:
        assert np.isfinite(outputs(found.program, x[None])).all()
        assert all(constant.error >= 0 for constant in found.constants.values())
