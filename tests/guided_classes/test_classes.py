"""The search for classifiers: its kernels beside slow twins, and concepts that it must learn."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression

from bpnumba import BPClassifier
from bpnumba.guided_classes.construction import tally_cuts
from bpnumba.guided_classes.features import Goal, between, information, tally


def goal_of(rng, rows=30):
    labels = np.sort(rng.integers(0, 4, rows))
    return Goal(rng.permutation(50)[:rows], labels, rng.uniform(0.1, 3, rows))


@given(st.integers(0, 999))
def test_information_is_the_drop_in_entropy(seed):
    rng = np.random.default_rng(seed)
    goal, outcomes = goal_of(rng), rng.random((50, 11)) < np.linspace(0, 1, 11)

    def nats(rows):
        counts = np.bincount(goal.labels[rows], goal.weights[rows])
        return counts.sum() * entropy(counts) if rows.any() else 0

    passed = np.zeros((len(goal.totals()), 11), np.float32)
    tally(outcomes, goal, passed)
    slow = [nats(test | True) - nats(test) - nats(~test) for test in outcomes[goal.rows].T]
    np.testing.assert_allclose(information(passed, goal.totals()), slow, atol=1e-3)


@given(st.integers(0, 999))
def test_cuts_are_tallied_by_label(seed):
    rng = np.random.default_rng(seed)
    _, labels, weights = goal_of(rng)
    columns = rng.integers(0, 6, (3, 30)).astype(np.float32)
    cuts, ends = np.tile(np.float32([0, 2, 3.5]), (3, 1)), np.bincount(labels).cumsum()
    passed = np.zeros((len(ends), 3, 3, 2), np.float32)
    tally_cuts(columns, weights.astype(np.float32), ends, cuts, passed)
    for (label, c, k, equal), fast in np.ndenumerate(passed):
        holds = columns[c] == cuts[c, k] if equal else columns[c] < cuts[c, k]
        assert fast == pytest.approx(weights[holds & (labels == label)].sum(), abs=1e-4)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_cut_separates_its_neighbours(pair):
    low, high = sorted(pair)
    assert low < between(low, high) <= high


RNG = np.random.default_rng(0)
BITS, DICE = RNG.integers(0, 2, (900, 14)), RNG.integers(1, 6, (900, 5))
CONCEPTS = {
    "parity": (BITS, BITS[:, 2:8].sum(axis=1) % 2, 14),
    "equal columns": (DICE, (DICE[:, 0] == DICE[:, 3]) | (DICE[:, 1] == 2), 11),
    "products": (DICE, np.sign(DICE[:, 0] * DICE[:, 1] - DICE[:, 2] * DICE[:, 3]), 27),
    "three of five": (BITS, BITS[:, :5].sum(axis=1) >= 3, 22),
    "multiplexer": (BITS[:, :6], BITS[range(900), 2 + BITS[:, 0] + 2 * BITS[:, 1]], 30),
}


@pytest.mark.parametrize("name", CONCEPTS)
def test_exact_concepts_come_out_exact_and_small(name):
    x, y, size = CONCEPTS[name]
    fitted = BPClassifier(random_state=0, settings={"effort": 0.4}).fit(x[:600], y[:600])
    assert fitted.score(x[600:], y[600:]) == 1
    assert fitted.size_ <= size


def test_a_noisy_line_is_learned_as_logistic_regression_learns_it():
    rng = np.random.default_rng(1)
    x = rng.normal(2000, 3, (3000, 6))
    y = (x - 2000) @ [1, -0.7, 0.5, 0.3, 0, 0] + rng.logistic(size=3000) > 0
    fitted = BPClassifier(random_state=0, settings={"effort": 0.1}).fit(x[:1000], y[:1000])
    rival = LogisticRegression().fit(x[:1000] - 2000, y[:1000])
    gaps = fitted.predict_proba(x[1000:]) - rival.predict_proba(x[1000:] - 2000)
    assert np.abs(gaps).mean() < 0.02


def test_many_classes():
    x = np.array(list(itertools.product(range(4), range(3))) * 30)
    fitted = BPClassifier(random_state=0, settings={"effort": 0.05}).fit(x, x @ [3, 1])
    assert fitted.score(x, x @ [3, 1]) == 1


@pytest.mark.parametrize("scale", [0, 1e-300, 1e300])
def test_extreme_numbers(scale):
    x = np.random.default_rng(2).uniform(-1, 1, (100, 3))
    fitted = BPClassifier(random_state=0, settings={"effort": 0.1}).fit(x * scale, x[:, 1] > 0)
    assert fitted.score(x * scale, x[:, 1] > 0) >= (1 if scale else 0.5)
