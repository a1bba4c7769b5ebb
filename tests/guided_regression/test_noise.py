import numpy as np
import pytest
from scipy import stats

from bpnumba.guided_regression.noise import Measurements, rounding_steps

TRUTH = np.geomspace(0.01, 100, 400)
NORMAL = np.random.default_rng(0).normal(size=400)


@pytest.mark.parametrize(
    ("sigma", "kind"),
    [(0.1 + 0 * TRUTH, "level"), (0.02 * TRUTH, "proportional"), (0.01 + 0.02 * TRUTH, "mixed")],
)
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_kind_and_size_of_noise_are_found(sigma, kind, scale):
    noise = Measurements(scale * (TRUTH + sigma * NORMAL)).noise(scale * TRUTH)
    assert noise.kind == kind and not len(noise.outliers)
    np.testing.assert_allclose(noise.sigma, scale * sigma, rtol=0.3)


def test_the_likelihood_is_that_of_normal_errors():
    target = TRUTH + 0.1 * NORMAL
    noise = Measurements(target).noise(TRUTH)
    assert noise.nll == pytest.approx(-stats.norm.logpdf(target, TRUTH, noise.sigma).sum())
    assert noise.description == "level, 0.1"


@pytest.mark.parametrize("share", [0.0, 0.01])
def test_slipped_decimal_points_are_named_and_hardly_count(share):
    truth = TRUTH[::16]
    target = truth * (1 + share * NORMAL[::16])
    target[[4, 20]] *= [0.1, 10]
    noise = Measurements(target).noise(truth)
    assert noise.outliers.tolist() == [4, 20] and "heavy tails" in noise.description
    assert (noise.weights * noise.sigma)[noise.outliers].max() < 0.1
    assert not len(Measurements(target, noise="absolute").noise(truth).outliers)


def test_a_stated_kind_is_kept():
    assert Measurements(TRUTH + 0.001 * NORMAL, noise="relative").noise(TRUTH).share > 0
    target = TRUTH * (1 + 0.01 * NORMAL)
    assert Measurements(target, noise="absolute").noise(TRUTH).kind == "level"


def test_known_errors_set_the_ratios_and_the_residuals_set_the_scale():
    sigma = np.random.default_rng(1).uniform(0.1, 1, 400)
    noise = Measurements(TRUTH + 2 * sigma * NORMAL, sigma**-2).noise(TRUTH)
    assert noise.kind == "known" and noise.level == pytest.approx(2, rel=0.1)
    np.testing.assert_allclose(noise.sigma, noise.level * sigma)


@pytest.mark.parametrize(
    "stored",
    [
        TRUTH.round(3),
        TRUTH.astype(np.float32),
        TRUTH.astype(np.float32).astype(str),
        [f"{each:.4g}" for each in TRUTH],
    ],
)
def test_rounded_values_are_exact_at_their_own_precision(stored):
    target = np.array(stored).astype(float)
    assert (np.abs(target - TRUTH) <= rounding_steps(target)).all()
    assert Measurements(target).noise(TRUTH).kind == "rounding"
    assert Measurements(target).noise(TRUTH * 1.001).kind != "rounding"


def test_an_exact_fit_beats_all_others_and_one_that_overflows_loses():
    measurements = Measurements(TRUTH)
    exact, near, broken = (measurements.noise(TRUTH * k) for k in (1 + 1e-15, 1 + 1e-9, np.inf))
    assert not rounding_steps(TRUTH).any()
    assert exact.kind == "exact" and exact.nll < near.nll < broken.nll == np.inf
