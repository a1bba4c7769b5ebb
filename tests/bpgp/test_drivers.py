"""Users' instructions, objectives, selections, learners and harvests, and the loop."""

import math
import statistics
from collections import Counter
from itertools import permutations

import naive
import numpy as np
import pytest

import bpnumba
from bpnumba import InputError
from bpnumba.bpgp.parts import behavioral_lexicase, drift, epsilon_lexicase, lexicase, pooled_model
from bpnumba.experiments.benchmarks import benchmark

SHORT = {"jobs": 1, "generations": 8, "population": 20, "progress": False}
X = np.random.default_rng(0).uniform(-2, 2, (30, 2))


def story(problem="Par6", config="BPGP4A", **settings):
    [record] = bpnumba.run(problem, config, 1, **SHORT | settings)
    return record["program"], record["mean_size"]


def in_python(function):
    """The same function, in a form that Numba cannot compile."""
    import functools

    @functools.wraps(function)
    def wrapper(*arguments):
        statistics.mean([1])
        return function(*arguments)

    return wrapper


@pytest.mark.parametrize("config", ["GP1", "BPGP4A", "BPGPX"])
def test_an_own_instruction_is_run_as_itself_even_under_one_of_our_names(config):
    sqrt = bpnumba.instruction("sqrt", lambda a: a / (1 + abs(a)))
    y = X[:, 0] / (1 + abs(X[:, 0]))
    mine = bpnumba.problem("mine", X, y, ["+", "*", sqrt])
    [record] = bpnumba.run(mine, config, 1, jobs=1)
    functions = naive.ARITHMETIC | {"sqrt": sqrt.function}
    assert naive.outputs(record["program"], mine.inputs, functions) == pytest.approx(y)
    assert set(record["program"].split()) <= {"x0", "x1", "+", "*", "sqrt"}


@pytest.mark.parametrize("given", [{"table": [[0, 1], [1, 0]]}, {"function": lambda a, b: a ^ b}])
def test_an_added_gate_is_used(given):
    bits = np.indices((2,) * 3).reshape(3, -1).T
    mine = bpnumba.problem(
        "odd", bits, bits.sum(1) % 2, ["and", bpnumba.instruction("odd", **given)]
    )
    [record] = bpnumba.run(mine, "GP1", 1, jobs=1)
    assert record["solved"] and "odd" in record["program"]


def test_two_instructions_from_one_factory_stay_apart():
    def scaled(factor):
        return bpnumba.instruction("scaled", lambda a: factor * a)

    for factor in (2.0, 3.0):
        mine = bpnumba.problem("mine", X, factor * X[:, 0], [scaled(factor)])
        first = next(bpnumba.generations(mine, "GP1", start=["x0 scaled"], population=1))
        assert first.best.error == 0


def test_an_instruction_that_numba_cannot_compile_runs_in_python(caplog):
    erf = bpnumba.instruction("cdf", lambda a: statistics.NormalDist().cdf(a))
    y = [0.5 + 0.5 * math.erf(x / math.sqrt(2)) for x in X[:, 1]]
    mine = bpnumba.problem("mine", X, y, [erf])
    first = next(bpnumba.generations(mine, "GP1", start=["x1 cdf"], population=1))
    assert first.best.error < 1e-13 and "called in Python" in caplog.text


def test_random_constants_appear_only_when_asked_for_and_are_evaluated_rightly():
    for size, expected in ((0, False), (5, True)):
        *_, last = bpnumba.generations("Keij14", "GP1", constants=size, generations=5)
        numbers = np.concatenate([each.program.numbers for each in last.population])
        assert numbers.any() == expected and abs(numbers).max() <= size
        for each in last.population[:20]:
            assert each.error == pytest.approx(naive.error(str(each.program), benchmark("Keij14")))


def share_wrong(errors):
    return errors.sum() / len(errors)


@pytest.mark.parametrize("form", [share_wrong, in_python(share_wrong)], ids=["compiled", "python"])
def test_an_own_objective_gives_the_run_of_its_built_in_twin(form, caplog):
    assert story(config="GP1", objectives=[form], demote_twins=False) == story(
        config="GP1", demote_twins=False
    )
    assert ("called in Python" in caplog.text) == (form is not share_wrong)


def weighted(table):
    return (table * np.arange(1, table.shape[1] + 1) * np.arange(len(table))[:, None]).sum()


def traced(trace, inputs, target, outputs, unlabelled):
    return weighted(trace) + 3 * weighted(inputs) + (outputs * target).sum() + weighted(unlabelled)


@pytest.mark.parametrize("name", ["Maj7", "Pix-b1", "Keij11"])
def test_an_objective_sees_the_tests_in_their_order(name):
    source = benchmark(name)
    rows, others = source.inputs.T, source.inputs.T[::-3]
    mine = bpnumba.problem("mine", rows, source.target, source.instructions, unlabelled=others)
    functions = naive.functions_of(source)
    *_, last = bpnumba.generations(
        mine, "GP2", objectives=["f", traced], generations=3, max_depth=3
    )
    for each in last.population:
        tables = [
            np.array([naive.trace(str(each.program), row, functions) for row in part.tolist()])
            for part in (rows, others)
        ]
        expected = traced(tables[0], rows.astype(float), source.target, tables[0][:, -1], tables[1])
        assert each.objectives["traced"] == pytest.approx(expected)
        assert each.trace == pytest.approx(tables[0])


def the_smallest(size, count):
    return np.full(count, np.argmin(size))


def test_an_own_selection_chooses_the_parents():
    runs = bpnumba.generations("Par6", "GP1", selection=the_smallest, crossover=1, mutation=0)
    first, second = next(runs), next(runs)
    smallest = min(first.population, key=lambda each: each.size)
    words = {word for each in second.population for word in str(each.program).split()}
    assert words == set(str(smallest.program).split())


def chances_under_lexicase(errors, epsilons):
    chances = np.zeros(len(errors))
    orders = list(permutations(range(errors.shape[1])))
    for order in orders:
        alive = np.arange(len(errors))
        for test in order:
            alive = alive[errors[alive, test] <= errors[alive, test].min() + epsilons[test]]
        chances[alive] += 1 / len(alive) / len(orders)
    return chances


@pytest.mark.parametrize("select", [lexicase, epsilon_lexicase])
def test_lexicase_matches_its_twin(select):
    errors = np.random.default_rng(1).integers(4, size=(7, 4)).astype(float)
    deviations = np.median(abs(errors - np.median(errors, axis=0)), axis=0)
    expected = chances_under_lexicase(errors, deviations * (select is epsilon_lexicase))
    np.random.seed(0)
    counts = Counter(select(errors, 4000).tolist())
    assert [counts[i] / 4000 for i in range(7)] == pytest.approx(expected, abs=0.025)


def test_selection_sees_each_parents_errors_on_a_new_sample(caplog):
    tables = []

    def spy(errors, error):
        tables.append((errors.copy(), error.copy()))
        return [0]

    story(config="GP1", selection=spy)
    assert all(errors.mean(axis=1).tolist() == error.tolist() for errors, error in tables)
    tables.clear()
    story(config="GP1", selection=spy, downsample=0.25)
    assert {errors.shape for errors, _ in tables} == {(20, 16)}
    assert caplog.text.count("called in Python") == 1  # though what it refers to has changed


def test_runs_that_take_turns_keep_their_own_random_numbers():
    def runs():
        return bpnumba.generations("Par6", "GP1", 4, selection="lexicase", generations=9)

    *_, (one, other) = zip(runs(), runs())
    [record] = bpnumba.run("Par6", "GP1", 1, seed=4, selection="lexicase", generations=9)
    assert str(one.best.program) == str(other.best.program) == record["program"]


def last_column(table, target):
    return np.mean(table[:, -1] != target), 3, [table.shape[1] - 1]


def test_a_learner_gives_the_same_run_compiled_and_in_python():
    assert story(learner=last_column) == story(learner=in_python(last_column)) != story()


def the_exact_ones(trace, size):
    return 1.0 * (size == 3)


def test_a_harvest_alone_feeds_the_archive():
    *_, last = bpnumba.generations("Par6", "BP2A", harvest=the_exact_ones, generations=3)
    assert {(len(program), utility) for program, utility in last.archive} == {(3, 1.0)}


def test_the_loop_yields_the_run_that_run_makes_and_its_objects_last():
    steps = list(bpnumba.generations("Maj6", "BPGP4A", 2, generations=40))
    [record] = bpnumba.run("Maj6", "BPGP4A", 1, seed=2, generations=40)
    assert [each.number for each in steps] == list(range(record["generations"] + 1))
    assert (str(steps[-1].best.program), steps[-1].evaluations) == (
        record["program"],
        record["evaluations"],
    )
    assert all(each.errors.mean() == each.error for each in steps[0].population)
    assert len(steps[-1].population) == 100 and len(steps[-1].archive) == 50


def test_a_run_starts_from_given_programs():
    *_, last = bpnumba.generations("Cmp6", "GP2", generations=5)
    first = next(bpnumba.generations("Cmp6", "GP1", 1, start=last.population))
    assert {str(each.program) for each in first.population} == {
        str(each.program) for each in last.population
    }
    [record] = bpnumba.run("Nguy10", "BPGP4A", 1, start="x0; 2 x0 sin * x1 cos *")
    assert (record["program"], record["generations"]) == ("2.0 x0 sin * x1 cos *", 0)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"objectives": [lambda wrong: 0.0]}, "'wrong' must be named one of size"),
        ({"objectives": [lambda size: size.nonsense]}, "AttributeError"),
        ({"objectives": [lambda unlabelled: 0.0]}, "has none"),
        ({"objectives": "fx"}, "objectives must be"),
        ({"selection": lambda count: np.full(count, 99)}, "places among the parents"),
        ({"selection": "lexicse"}, "did you mean 'lexicase'"),
        ({"learner": lambda table, target: (2.0, 1, [0])}, "from 0 to 1"),
        ({"downsample": 0.5}, "needs a selection"),
        ({"start": "x0 x9 and"}, "'x9'"),
        ({"start": "x0 x1 and x2 or", "max_depth": 2}, "3 deep"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_part_is_refused_with_its_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        story(**settings)


def test_the_model_is_one_case_of_lexicase_among_the_tests():
    errors = np.array([[0.0, 1], [1, 0], [1, 1], [1, 1]])
    model_error, model_size = np.array([0.5, 0.5, 0.1, 0.1]), np.array([1.0, 1, 5, 3])
    np.random.seed(0)
    chosen = behavioral_lexicase(errors, model_error, model_size, 3000)
    assert np.bincount(chosen, minlength=4) / 3000 == pytest.approx(
        [1 / 3, 1 / 3, 0, 1 / 3], abs=0.03
    )


def test_the_pooled_model_finds_the_terms_of_a_sum():
    trace = np.random.default_rng(0).normal(size=(200, 30))
    trace[0, 5] = np.inf
    with np.errstate(all="ignore"):
        utilities = pooled_model(trace, 3 * trace[:, 7] - trace[:, 20])
    assert utilities[[7, 20]].all() and utilities.sum() <= 5 and not utilities[5]


def test_drift_is_the_mean_bounded_shift_of_the_nodes():
    trace = np.array([[0.0, 0, 0], [2, 2, 2]])
    assert drift(trace, np.array([[1, 1.5, np.nan]])) == pytest.approx((0 + 0.5 + 1) / 3)


@pytest.mark.parametrize("name", ["Par6", "D-a4", "Keij4"])
def test_bpgp_plus_keeps_true_errors_within_its_depth(name):
    *_, last = bpnumba.generations(name, "BPGP+", generations=12, population=20)
    for each in last.population:
        assert each.error == pytest.approx(naive.error(str(each.program), benchmark(name)))
        assert max(naive.depths(each.program.code)) < (9 if name == "Keij4" else 17)
