"""The array tasks, the breeding of Push programs, and the searches."""

import pickle
from collections import Counter
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import islice, permutations, product

import naive_push
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba import InputError, fit_push, push_problem
from bpnumba.configs import PUSH
from bpnumba.kernels.rng import seeded
from bpnumba.push.breeding import MAX_SIZE, breed, genomes, randomise
from bpnumba.push.program import PushProgram
from bpnumba.push.selection import lexicase
from bpnumba.push.tasks import CASES, NAMES, task
from bpnumba.push.trace_model import adjusted
from bpnumba.push.voting import Ballot, with_shuffles
from bpnumba.search import finish, search

ANSWERS = {
    "AllEqual": lambda a: len(set(a)) == 1,
    "Sorted": lambda a: list(a) == sorted(a),
    "MostOnes": lambda a: a.count(1) > len(a) / 2,
    "FirstAgain": lambda a: a[0] in a[1:],
    "Maximum": max,
    "Zeroes": lambda a: a.count(0),
}


@pytest.mark.parametrize(("name", "cases"), list(product(NAMES, CASES)))
def test_training_and_unseen_arrays_divide_the_domain(name, cases):
    problem = task(name, cases)
    seen, unseen = (
        dict(zip(map(tuple, inputs.T.tolist()), target.tolist()))
        for inputs, target in [(problem.inputs, problem.target), problem.unseen()]
    )
    domain = product(range(10), repeat=int(name[-1]))
    assert seen | unseen == {array: ANSWERS[name[:-1]](array) for array in domain}
    assert not seen.keys() & unseen.keys()
    weights = Counter(problem.unseen()[1].tolist())
    assert len(weights) > 1 and len(set(weights.values())) == 1
    if cases == "small":
        assert len(seen) == 27 and problem.inputs.max() == 2
    if cases == "balanced":
        counts = Counter(problem.target.tolist()).values()
        assert sum(counts) == 40 and len(set(counts)) == 1


def test_push_and_pangea_differ_in_fitness_alone():
    push, pangea = asdict(PUSH["Push"]), asdict(PUSH["PANGEA"])
    assert {key for key in push if push[key] != pangea[key]} == {"size_term", "error_term"}
    wanted = {"Push": 5, "PANGEA": 1.5, "PANGEA-nosize": 0.5, "PANGEA-noerror": 15}
    for name, fitness in wanted.items():
        assert adjusted(5, 7, 1, 19, PUSH[name]) == pytest.approx(fitness)


@given(st.integers(0, 2**32), st.integers(1, MAX_SIZE))
def test_every_child_is_a_program_of_legal_size(seed, size):
    rng, parents, children = seeded(seed), genomes(21, 3), genomes(21, 3)
    randomise(rng, parents)
    assert parents.size.min() >= 5 and parents.size.max() <= 25
    parents.size[::2] = size
    breed(rng, parents, np.arange(31) % 21, children)
    for code, length in zip(children.code, children.size):
        assert 1 <= length <= MAX_SIZE
        text = str(PushProgram(code[:length], 3, False))
        assert str(PushProgram.parse(text, 3, False)) == text


def test_mutation_keeps_ten_tokens_in_eleven_and_crossover_splices():
    parents, children = genomes(2000, 3), genomes(2000, 3)
    parents.code[0], parents.code[1], parents.size[:] = 200, 201, 22
    breed(seeded(0), parents, np.tile([0, 0, 1], 1000), children)
    bred = [code[:size] for code, size in zip(children.code, children.size)]
    assert np.mean([np.sum(child == 200) for child in bred[::2]]) == pytest.approx(20, abs=0.2)
    assert np.mean([np.sum(child < 200) for child in bred[::2]]) == pytest.approx(23 / 11, abs=0.2)
    assert {np.count_nonzero(np.diff(child)) for child in bred[1::2]} == {0, 1, 2}


@given(st.integers(0, 2**32))
def test_lexicase_chooses_as_often_as_all_orders_of_the_cases_do(seed):
    right = np.random.default_rng(seed).random((8, 4)) < 0.5
    wanted = np.zeros(8)
    for order in permutations(range(4)):
        scores = [tuple(row[list(order)]) for row in right]
        best = np.array([score == max(scores) for score in scores])
        wanted += best / best.sum() / 24
    chosen = np.empty(10_000, np.int64)
    lexicase(seeded(seed), right, np.zeros(8), 7, chosen)
    assert np.bincount(chosen, minlength=8) / len(chosen) == pytest.approx(wanted, abs=0.025)


def test_lexicase_finds_specialists_among_many_and_breaks_ties_by_fitness():
    right = np.repeat(np.eye(150, dtype=bool), 2, axis=0)
    chosen = np.empty(3000, np.int64)
    lexicase(seeded(0), right, np.tile([1.0, 0.0], 150), 50, chosen)
    assert set(chosen) == set(range(1, 300, 2))


def test_the_ballot_prefers_agreement_and_then_brevity():
    ballot = Ballot(task("Maximum3", "balanced").inputs, 0)
    leaders = []
    for text in ["in2 in1 integer_add", "in3", "integer_add 1 integer_mult", "integer_add"]:
        ballot.add(PushProgram.parse(text, 3, False))
        leaders.append((ballot.votes, len(ballot.winner)))
    assert leaders == [(1, 3), (1, 1), (2, 3), (3, 1)]


@pytest.mark.parametrize("name", NAMES)
def test_shuffled_cases_are_added_only_where_they_are_true(name):
    problem = task(name, "pool")
    extended = with_shuffles(problem, 0)
    assert (extended is not problem) == (name[:-1] in ("MostOnes", "Maximum", "Zeroes"))
    assert extended.target.tolist() == list(map(ANSWERS[name[:-1]], extended.inputs.T.tolist()))


@pytest.mark.parametrize(("config", "cases"), list(product(PUSH, ["small", "pool"])))
def test_a_run_depends_on_its_seed_alone_and_reports_its_error(config, cases):
    problem = replace(task("Maximum4", cases), name="", unseen=None)
    settings = replace(PUSH[config], population=51, generations=6, history=True)
    runs = [list(search(problem, settings, seed)) for seed in (1, 1, 2)]
    story, again, other = ([(str(p.best.program), p.details) for p in run] for run in runs)
    assert story == again != other
    first = runs[0][-1]
    assert (first.generations, first.evaluations) == (6, 357)
    assert first.mean_size == pytest.approx(np.mean([details["mean_size"] for _, details in story]))
    answers = [
        naive_push.answer(str(first.best.program), a, False) for a in problem.inputs.T.tolist()
    ]
    assert first.best.error == np.mean(np.array(answers) != problem.target)


@pytest.mark.parametrize(
    ("config", "name", "cases", "instructions", "digest"),
    [
        ("Push", "Sorted3", "small", 39110, "3b943d80"),
        ("Push", "Zeroes4", "pool", 44570, "49ef7e6c"),
        ("Push", "Maximum3", "balanced", 72982, "d6fb3181"),
        ("PANGEA", "Sorted3", "small", 72143, "fb552f1b"),
        ("PANGEA", "Zeroes4", "pool", 68906, "132fcba9"),
        ("PANGEA", "Maximum3", "balanced", 47650, "098325a6"),
        ("PANGEA-nosize", "Zeroes4", "pool", 50498, "5764275a"),
        ("PANGEA-noerror", "Zeroes4", "pool", 47617, "586b08c7"),
        ("Lexicase", "Zeroes4", "pool", 78788, "8a6f0559"),
        ("PANGEAX", "Zeroes4", "pool", 63747, "b3642819"),
    ],
)
def test_a_seed_keeps_the_program_of_earlier_releases(config, name, cases, instructions, digest):
    """Stored runs are resumed on the strength of this."""
    last = finish(task(name, cases), replace(PUSH[config], population=200, generations=15), 1)
    assert round(last.evaluations * last.mean_size) == instructions
    assert sha256(str(last.best.program).encode()).hexdigest().startswith(digest)


def test_time_replaces_the_budget_of_generations():
    unsolvable = push_problem([[1], [1]], [1, 2])
    progress = search(unsolvable, replace(PUSH["Push"], generations=1, time=1e6), 0)
    assert [each.generations for each in islice(progress, 4)] == [0, 1, 2, 3]


def test_a_users_task_is_learned_from_many_cases_in_a_bad_order():
    arrays = np.random.default_rng(0).integers(-50, 50, (500, 3))
    arrays = arrays[np.argsort(arrays[:, 0] + arrays[:, 1] > arrays[:, 2], kind="stable")]
    answers = arrays[:, 0] + arrays[:, 1] > arrays[:, 2]
    program = fit_push(arrays, answers, votes=1, generations=100_000)  # so no seed is unlucky
    assert program.error == 0
    program = pickle.loads(pickle.dumps(program))
    assert program(arrays) == answers.tolist()
    assert program([(700, 0, 700.0)]) == [naive_push.answer(str(program), [700, 0, 700], True)]
    with pytest.raises(InputError, match="row 1 has 2 elements, where 3"):
        program([[1, 2, 3], [1, 2]])


def test_contradictory_cases_give_the_least_error():
    assert fit_push([[1], [1], [2], [3]], [1, 5, 2, 3], generations=5).error == 0.25


@pytest.mark.parametrize(
    ("arrays", "answers", "message"),
    [
        ([], [], "the arrays must not be empty"),
        (None, [1], "the arrays must be a list"),
        ([[1], []], [1, 2], "row 1 must not be empty"),
        ([[1, 2], [3]], [1, 2], "row 1 has 1 elements"),
        ([1, 2], [1, 2], "row 0 must be a list"),
        ([[1], "2"], [1, 2], "row 1 must be a list"),
        ([[1], [2.5]], [1, 2], "row 1 is 2.5"),
        ([[1], ["2"]], [1, 2], "row 1 is '2'"),
        (np.array([[1], [np.nan]]), [1, 2], "row 1 is nan"),
        ([[1], [10**30]], [1, 2], "row 1 is 1000"),
        ([[0] * 101], [1], "row 0 has 101 elements"),
        ([[1], [2]], [1], "2 arrays but 1 answers"),
        ([[1], [2]], [1, None], "answer of row 1 is None"),
        ([[1], [2]], [True, 2], "answer of row 1 is 2 but"),
    ],
)
def test_bad_arrays_are_refused_by_row(arrays, answers, message):
    with pytest.raises(InputError, match=message):
        fit_push(arrays, answers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "BPGPX"}, "unknown Push configuration"),
        ({"populaton": 5}, "did you mean 'population'"),
        ({"seed": -1}, "seed must be"),
        ({"config": "PANGEA", "sample": 65}, "at most 64"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit_push([[1]], [1], **options)
