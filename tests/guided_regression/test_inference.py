import math

import numpy as np
import pytest
from scipy.optimize import curve_fit

from bpnumba.guided_regression.inference import infer, refit
from bpnumba.instructions import ARITHMETIC
from bpnumba.problems import Problem

X = np.linspace(0.5, 6, 40)


def decay(x, a, k):
    return a * np.exp(-k * x)


def inferred(postfix, y, noise="auto", sigma=None, **details):
    weights = None if sigma is None else sigma**-2.0
    problem = Problem("table", "regression", ARITHMETIC, X[None], y, weights=weights, **details)
    return infer(problem.parse(postfix), problem, noise)


def errors(inference):
    return [constant.error for constant in inference.constants.values()]


def measured(sigma, seed=0):
    return decay(X, 7.3, 0.9) + sigma * np.random.default_rng(seed).normal(size=len(X))


@pytest.mark.parametrize(("stated", "believed"), [(1, True), (0.2, False), (30, False)])
def test_known_errors_count_unless_chi_squared_refutes_them(stated, believed):
    y = measured(0.01 * X)
    sigma = stated * 0.01 * X
    (a, k), covariance = curve_fit(decay, X, y, [7, 1], sigma, absolute_sigma=believed)
    found = inferred(f"{a} {-k} x0 * exp *", y, sigma=sigma)
    assert errors(found) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    assert found.chi_squared == pytest.approx(np.sum(((y - decay(X, a, k)) / sigma) ** 2))
    assert found.degrees_of_freedom == 38
    assert ("times" not in found.noise) == believed


def test_equal_errors_are_known_errors_too():
    y = measured(0.1)
    found = inferred("7.3 -0.9 x0 * exp *", y, sigma=np.full(40, 0.1))
    assert found.chi_squared == pytest.approx(np.sum((y - decay(X, 7.3, 0.9)) ** 2) / 0.01)


def test_weights_of_one_change_no_standard_error():
    y = measured(0.05 * decay(X, 7.3, 0.9))
    weighted = inferred("7.3 -0.9 x0 * exp *", y, sigma=np.ones(40))
    assert errors(weighted) == pytest.approx(errors(inferred("7.3 -0.9 x0 * exp *", y)))


@pytest.mark.parametrize("sigma", [np.full(40, 0.05), 0.05 * decay(X, 7.3, 0.9)])
def test_two_standard_errors_cover_the_truth_95_times_in_100(sigma):
    covered = []
    for seed in range(200):
        y = measured(sigma, seed)
        (a, k), _ = curve_fit(decay, X, y, [7, 1], sigma)
        found = inferred(f"{a} {-k} x0 * exp *", y)
        covered.append(np.abs([a - 7.3, k - 0.9]) < 2 * np.array(errors(found)))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_an_outlier_is_named_and_does_not_widen_the_errors():
    y = measured(0.05)
    clean = inferred("7.3 -0.9 x0 * exp *", y)
    y[20] += 30
    found = inferred("7.3 -0.9 x0 * exp *", y)
    assert found.outliers.tolist() == [20]
    assert found.chi_squared is None
    assert errors(found) == pytest.approx(errors(clean), rel=0.05)


def test_round_exponents_are_exact_and_a_repeated_number_is_one_constant():
    y = X**4 + 1.3 * X - 1.3 + np.random.default_rng(0).normal(size=40)
    found = inferred("1 x0 4 pow * 1.3 x0 * + -1.3 +", y, "absolute")
    assert found.names == {5: "c1", 9: "c1"}
    scatter = np.linalg.norm(y - X**4 - 1.3 * (X - 1)) / math.sqrt(39)
    assert found.constants["c1"] == pytest.approx((1.3, scatter / np.linalg.norm(X - 1)))


def test_a_round_factor_has_an_error_only_under_noise():
    clean = 12.3 * X / (3.5 + X)
    y = clean + 0.05 * np.random.default_rng(0).normal(size=40)
    _, covariance = curve_fit(lambda x, v, k: v * x / (k + x), X, y, [12, 3])
    noisy = inferred("12.3 x0 * 3.5 x0 + %", y, "absolute")
    assert errors(noisy) == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.05)
    assert list(inferred("12.3 x0 * 3.5 x0 + %", clean).constants) == ["c1"]
    assert len(inferred("2 x0 * 0.569 0.1626 x0 * + %", y).constants) == 2


def test_a_refit_keeps_a_round_factor_only_if_the_rows_allow_it():
    scatter = 0.1 * (-1.0) ** np.arange(40)
    for slope, expected in [(3.001, 3), (3.1, pytest.approx(3.1, abs=0.002))]:
        problem = Problem("table", "regression", ARITHMETIC, X[None], slope * X + scatter)
        assert refit(problem.parse("3 x0 *"), problem).numbers[0] == expected


def test_only_constants_that_the_data_leaves_free_have_infinite_errors():
    found = inferred("1.46 5.001 * -0.9 x0 * exp *", measured(0.05))
    assert np.isinf(errors(found)).tolist() == [True, True, False]
    assert found.degrees_of_freedom == 38


def test_a_refit_reaches_the_best_constants_and_keeps_few_digits():
    y = measured(0.05)
    problem = Problem("table", "regression", ARITHMETIC, X[None], y)
    best, covariance = curve_fit(lambda x, a, k: a * np.exp(k * x), X, y, [7, -1])
    refitted = refit(problem.parse("7.1 -0.8 x0 * exp *"), problem, "absolute")
    assert (np.abs(refitted.numbers[:2] - best) < 0.1 * np.sqrt(np.diag(covariance))).all()
    assert refitted.numbers.tolist() == refitted.numbers.round(4).tolist()
    assert refit(refitted, problem, "absolute") is refitted


def test_a_refit_leaves_an_exact_formula_alone():
    problem = Problem("table", "regression", ARITHMETIC, X[None], decay(X, 7.3, 0.9))
    exact = problem.parse("7.3 -0.9 x0 * exp *")
    assert refit(exact, problem) is exact


def test_constants_are_not_named_as_columns_are():
    assert list(inferred("0.3 x0 *", X, variables=["c1"]).constants) == ["c_1"]
