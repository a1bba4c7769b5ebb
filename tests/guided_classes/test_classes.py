"""The search for classifiers: its kernels beside slow twins, and concepts that it must learn."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import bpnumba
from bpnumba.guided_classes.features import IF, between
from bpnumba.guided_classes.information import Goal, information, tally, tally_cuts
from bpnumba.guided_classes.logistic import Design, fit_logistic
from bpnumba.guided_classes.parity import solve
from bpnumba.guided_classes.search import INSTRUCTIONS, TUNING, search
from bpnumba.instructions import ARITHMETIC, arithmetic, numbered
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.search import budget_for
from bpnumba.settings import GuidedSettings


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


@given(st.integers(0, 999))
def test_a_parity_is_solved_exactly_when_some_columns_sum_to_it(seed):
    *columns, target = np.random.default_rng(seed).random((6, 5)) < 0.5
    target[0] = True
    choices = itertools.product((0, 1), repeat=len(columns))
    exists = any((np.dot(choice, columns) % 2 == target).all() for choice in choices)
    members = solve(columns, target)
    assert bool(members) == exists
    assert not members or (sum(columns[i].astype(int) for i in members) % 2 == target).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_newtons_method_reaches_scikit_learns_fit(classes):
    rng = np.random.default_rng(classes)
    x = rng.normal(size=(3, 200))
    y = (rng.normal(size=(classes, 3)) @ x + rng.gumbel(size=(classes, 200))).argmax(axis=0)
    weights = rng.uniform(0.5, 2, 200)
    scored = [1] if classes == 2 else range(classes)
    owners = np.repeat(scored, 3)
    truth = y == np.arange(classes)[:, None]
    design = Design(np.tile(x, (len(scored), 1)), owners, np.ones(len(owners)), truth, weights)
    ours = fit_logistic(design, np.zeros(len(owners)))
    twin = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x.T, y, weights)
    np.testing.assert_allclose(ours.chances.T, twin.predict_proba(x.T), atol=0.02)


def problem_of(x, y, instructions=INSTRUCTIONS, weights=None):
    labels = [str(label) for label in range(int(y.max()) + 1)]
    inputs = np.array(x.T, float, order="C")
    return Problem("table", "classes", instructions, inputs, y, weights=weights, labels=labels)


def progress_of(problem, effort, seed=0, **changes):
    settings = GuidedSettings(effort=effort)
    return search(problem, settings, budget_for(settings), seed, TUNING._replace(**changes))


def first_exact(problem, x, y, size):
    """With so many runs that luck plays no part: the first has nearly always been enough."""
    for seed in range(10):
        for progress in progress_of(problem, effort=3, seed=seed):
            classifier = progress.best.program
            if len(classifier) <= size and (classifier.outputs(x.T) == y).all():
                return classifier
    pytest.fail(f"the last classifier was {classifier}")


def probabilities(classifier, x):
    results = np.array([outputs(program, x.T) for program in classifier.programs])
    if classifier.kind == "rule":
        return np.array(classifier.chances)[results[0].astype(int)]
    return softmax(results, axis=0).T


def words_of(classifier):
    return {word for program in classifier.programs for word in str(program).split()}


RNG = np.random.default_rng(0)
BITS = RNG.integers(0, 2, (900, 14))
DICE = RNG.integers(1, 6, (900, 5))
CELLS = np.array(list(itertools.product(range(4), range(3))) * 75)
CONCEPTS = {
    "parity": (BITS, BITS[:, 2:8].sum(axis=1) % 2, 14),
    "equal columns": (DICE, (DICE[:, 0] == DICE[:, 3]) | (DICE[:, 1] == 2), 11),
    "products": (DICE, 1 + np.sign(DICE[:, 0] * DICE[:, 1] - DICE[:, 2] * DICE[:, 3]), 27),
    "three of five": (BITS, BITS[:, :5].sum(axis=1) >= 3, 22),
    "multiplexer": (BITS[:, :6], BITS[range(900), 2 + BITS[:, 0] + 2 * BITS[:, 1]], 30),
    "many classes": (CELLS, CELLS @ [3, 1], 60),
}


@pytest.mark.parametrize("name", CONCEPTS)
def test_exact_concepts_come_out_exact_and_small(name):
    x, y, size = CONCEPTS[name]
    classifier = first_exact(problem_of(x[:600], y[:600]), x, y, size)
    assert (probabilities(classifier, x).argmax(axis=1) == y).all()


GAP = bpnumba.instruction("gap", lambda a, b: abs(a - b))
SAW = bpnumba.instruction("saw", lambda a: a % 3)
MIDDLE = bpnumba.instruction("middle", lambda a, b, c: max(min(a, b), min(max(a, b), c)))
WIDE_DICE = RNG.integers(30, size=(900, 4))


@pytest.mark.parametrize(
    ("own", "y", "size"),
    [
        (GAP, abs(WIDE_DICE[:, 0] - WIDE_DICE[:, 2]) < 8, 8),
        (SAW, WIDE_DICE[:, 1] % 3 == 1, 7),
        (MIDDLE, np.median(WIDE_DICE[:, :3], axis=1) < 15, 9),
    ],
)
def test_a_users_function_becomes_a_feature(own, y, size):
    problem = problem_of(WIDE_DICE, y, numbered(*arithmetic("+ - *"), own))
    assert own.name in words_of(first_exact(problem, WIDE_DICE, y, size))


@pytest.mark.parametrize("names", ["", "+", "+ - *", "sin max %"])
def test_no_instruction_is_used_but_those_given_and_those_of_a_rule(names):
    x = np.random.default_rng(3).uniform(1, 5, (400, 3))
    problem = problem_of(x, x[:, 0] ** 2 / x[:, 1] > np.log(x[:, 2]) + 2, arithmetic(names))
    for progress in progress_of(problem, effort=0.15):
        for candidate in progress.front:
            used = words_of(candidate.program) & set(ARITHMETIC.by_name)
            assert used <= {*names.split(), "if", "<", "="}


def test_a_noisy_line_is_learned_as_logistic_regression_learns_it():
    """The first pass of the scores draws nothing but the order of the variables."""
    rng = np.random.default_rng(1)
    x = rng.normal(2000, 3, (3000, 6))
    y = (x - 2000) @ [1, -0.7, 0.5, 0.3, 0, 0] + rng.logistic(size=3000) > 0
    *_, last = progress_of(problem_of(x[:1000], y[:1000]), effort=0.1)
    linear = next(each.program for each in last.front if each.size == 18)
    rival = LogisticRegression().fit(x[:1000] - 2000, y[:1000])
    gaps = probabilities(linear, x[1000:]) - rival.predict_proba(x[1000:] - 2000)
    assert np.abs(gaps).mean() < 0.02


def rare_positives(risk_of, rows=3000):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(rows, 5))
    risk = risk_of(x.T)
    return x, rng.random(rows) < risk, risk


def corner(x):
    return np.where((x[0] > 0.8) & (x[1] < -0.7), 0.3, 0.005)


def trend(x):
    return expit(-5.7 + 1.5 * x[0] - x[1] + x[2])


@pytest.mark.parametrize("rows", [3000, 30_000])
@pytest.mark.parametrize("risk_of", [corner, trend])
def test_rare_positives_are_flagged_and_ranked_with_true_probabilities(risk_of, rows):
    """The bounds are far from what any seed gives: the first greedy models meet them."""
    x, y, risk = rare_positives(risk_of, rows)
    fitted = bpnumba.BPClassifier(
        random_state=0, settings={"effort": 0.15}, class_weight="balanced"
    )
    fitted.fit(x, y)
    chances = fitted.predict_proba(x)[:, 1]
    assert fitted.predict(x)[y].mean() > 0.6
    assert roc_auc_score(y, chances) > roc_auc_score(y, risk) - 0.06
    assert chances.mean() == pytest.approx(y.mean(), rel=0.25)


def test_a_class_weight_shifts_the_odds_and_is_no_evidence():
    x, y, _ = rare_positives(trend)
    odds = []
    for weight in (1, 64):
        problem = problem_of(x, y, weights=np.where(y, weight, 1))
        *_, last = progress_of(problem, effort=0.05, rules=False)
        chances = probabilities(last.best.program, x)
        odds.append(chances[:, 1] / chances[:, 0])
    np.testing.assert_allclose(odds[1], 64 * odds[0], rtol=0.002)


def check_splits(rule, chances, x):
    """Returns the rule as nested tuples, with classes at its leaves."""
    if len(rule) == 1:
        return int(np.argmax(chances[int(rule.numbers[0])]))
    assert rule.code[-1] == IF.token
    no = rule.subprogram(len(rule) - 2)
    yes = rule.subprogram(len(rule) - 2 - len(no))
    test = rule.subprogram(len(rule) - 2 - len(no) - len(yes))
    holds = outputs(test, x.T) != 0
    assert holds.any() and not holds.all()
    sides = check_splits(yes, chances, x[holds]), check_splits(no, chances, x[~holds])
    assert sides[0] != sides[1]
    return str(test), sides


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_no_rule_has_a_one_sided_test_or_a_split_whose_sides_agree(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(rng.choice([2, 4, 50]), size=(500, 4))
    high = x > x.mean()
    risks = rng.random(8) ** rng.choice([1, 4])
    y = rng.random(500) < risks[high[:, :3] @ [1, 2, 4]]
    for progress in progress_of(problem_of(x, y), effort=0.1, seed=seed, scores=False):
        for rule, *_ in progress.front:
            check_splits(rule.programs[0], rule.chances, x)


def test_a_seed_repeats_and_the_front_is_ordered():
    x, y, _ = CONCEPTS["products"]
    *_, last = progress_of(problem_of(x, y), effort=0.1)
    *_, again = progress_of(problem_of(x, y), effort=0.1)
    assert [str(each.program) for each in last.front] == [str(each.program) for each in again.front]
    assert (np.diff([each.size for each in last.front]) > 0).all()
    assert (np.diff([each.error for each in last.front]) < 0).all()
    assert all(each.size == len(each.program) for each in last.front)


@pytest.mark.parametrize("scale", [0, 1e-300, 1e300])
def test_extreme_numbers(scale):
    """The first greedy tree has a cut at a quantile next to the right one."""
    x = np.random.default_rng(2).uniform(-1, 1, (100, 3))
    y = x[:, 1] > 0
    *_, last = progress_of(problem_of(x * scale, y), effort=0.1)
    assert np.mean(last.best.program.outputs(x.T * scale) == y) >= (0.95 if scale else 0.5)


def test_rows_of_no_weight_and_classes_of_no_row_do_no_harm():
    x, y, _ = CONCEPTS["many classes"]
    *_, last = progress_of(problem_of(x, y, weights=y % 11 > 0), effort=0.1)
    chances = probabilities(last.best.program, x)
    assert np.isfinite(chances).all()
    assert set(chances.argmax(axis=1)) <= set(range(1, 11))
