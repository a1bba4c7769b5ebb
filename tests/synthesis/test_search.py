"""Small tasks, at least one for each family of moves. The budget is many times what they need."""

import math
import pickle
import random
from itertools import accumulate, islice

import numpy as np
import pytest

import bpnumba
from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.settings import GuidedSettings
from bpnumba.synthesis.examples import example_from
from bpnumba.synthesis.moves.catalog import MOVES
from bpnumba.synthesis.problem import TypedProblem, alike
from bpnumba.synthesis.search import search


def typed(pairs):
    return TypedProblem.of("task", [example_from("example", pair) for pair in pairs])


def text(rng, alphabet="abcdeé ", least=0):
    return "".join(rng.choices(alphabet, k=rng.randint(least, 12)))


def numbers(rng, least=1):
    return rng.choices(range(-30, 31), k=rng.randint(least, 8))


def doubled(bits):
    return sum(int(bit) * 2**place for place, bit in enumerate(bits[::-1]))


TASKS = {
    "linear": (lambda r: (r.randint(0, 99), r.randint(0, 99)), lambda a, b: 17 * a - 23 * b + 41),
    "remainder": (lambda r: (r.randint(0, 9999),), lambda n: (n % 37, n // 53)),
    "template": (
        lambda r: (text(r), r.randint(0, 99)),
        lambda s, n: f"{{{s.upper()}}} has {n:03d}!",
    ),
    "table": (lambda r: (text(r, "wxyz"),), lambda s: sum(3 + "zxwy".index(c) ** 3 for c in s)),
    "floats": (lambda r: (numbers(r),), lambda a: [round(x / 7, 3) for x in a]),
    "filter": (
        lambda r: (text(r, "abcdefghij"),),
        lambda s: "".join(c for c in s if c not in "bej"),
    ),
    "lines": (lambda r: (numbers(r),), lambda a: "\n".join(str(x) for x in accumulate(a))),
    "default": (lambda r: (numbers(r, 0),), lambda a: max(a, default=77)),
    "matrix": (lambda r: ([numbers(r) for _ in range(r.randint(1, 4))],), lambda m: [*map(sum, m)]),
    "fold": (lambda r: (text(r, "01", 1),), doubled),
    "while": (lambda r: (r.randint(1, 10**5) * 6, r.randint(1, 10**5) * 4), math.gcd),
}


@pytest.mark.parametrize("name", TASKS)
def test_the_export_is_right_on_new_inputs(name):
    make, function = TASKS[name]
    rng = random.Random(name)
    examples = [(inputs, function(*inputs)) for inputs in (make(rng) for _ in range(300))]
    program = bpnumba.fit_program(examples[:150], effort=30)
    module = {}
    exec(program.export("python"), module)
    for inputs, output in examples[150:]:
        assert alike(module["solve"](*inputs), output, 1e-9), str(program)
        assert program(*inputs) == module["solve"](*inputs)


def test_a_seed_repeats():
    examples = [(n, f"{n * n} it is" if n % 3 else "none") for n in range(40)]
    first, second = (bpnumba.fit_program(examples, effort=0.5, seed=3) for _ in range(2))
    assert first == second


def test_two_workers_take_the_rounds_in_turn():
    rng = random.Random(0)
    problem = typed([(n, rng.randrange(10**6)) for n in range(60)])
    for worker, rounds in enumerate([[1, 3], [2, 4]]):
        steps = search(problem, GuidedSettings(), Budget(None, 100, worker, workers=2), seed=0)
        assert [each.generations for each in islice(steps, 2)] == rounds


def test_another_workers_program_is_taken_up_only_if_it_fits():
    problem = typed([(n, 17 * n + 41) for n in range(60)])
    *_, right = search(problem, GuidedSettings(), Budget(effort=10), seed=0)
    *_, wrong = search(typed([(n, n) for n in range(60)]), GuidedSettings(), Budget(effort=10), 0)
    budget = Budget(effort=10)
    budget.inbox.extend([right.best, wrong.best])
    every_move = {move.family for move in MOVES}
    steps = search(problem, GuidedSettings(), budget, seed=0, without=every_move)
    before, after = islice(steps, 2)
    assert before.best.error > 0 and after.best.program.results == right.best.program.results


def test_doubt_names_an_input_on_which_fitting_programs_differ():
    program = bpnumba.fit_program([((2, 2), 4), ((0, 0), 0)], effort=1)
    inputs, outputs, rival_outputs = program.doubt
    assert (program(*inputs),) == outputs != rival_outputs


def test_noise_is_not_fitted():
    rng = random.Random(0)
    with pytest.raises(bpnumba.NoProgramFits, match="no program fits") as caught:
        bpnumba.fit_program([(n, rng.randrange(10**6)) for n in range(60)], effort=0.2)
    assert len(pickle.loads(pickle.dumps(caught.value)).best.failures) > 40


def test_a_tolerance_allows_for_noise():
    rng = random.Random(0)
    xs = [rng.uniform(0, 100) for _ in range(30)]
    program = bpnumba.fit_program([(x, x * x + rng.uniform(-0.1, 0.1)) for x in xs], tolerance=0.1)
    assert program(3) == pytest.approx(9, abs=0.1)


def test_arrays_and_mappings_are_examples_too():
    arrays = [np.array([3, 1, 2]), np.array([5, 9]), np.array([7, 4, 8, 6]), np.array([], int)]
    program = bpnumba.fit_program([{"input1": a, "output1": a[::-1]} for a in arrays])
    assert program(np.array([10, 30, 20])) == [20, 30, 10]
    with pytest.raises(InputError, match=r"input1 is 'ab', not of type list\[int\]"):
        program("ab")


@pytest.mark.parametrize(
    "examples, message",
    [
        ([], "no examples"),
        ([(1, 2), ("a", 3)], "example 2: input1 is of type str, but was of type int"),
        ([(1, True), (2, 1)], "example 2: output1 is of type int, but was of type bool"),
        ([(1, 2), (3, 4), (1, 5)], "example 3: these inputs have another output at example 1"),
        ([([1, "a"], 2)], "example 1: input1 mixes int and str"),
        ([(None, 2)], "example 1: input1 is None"),
        ([(1, math.nan)], "not a finite number"),
        ([(1, 2**53)], "past the limit"),
        ([([[[1]]], 1)], "more than two deep"),
        ([(1, 2), ((1, 2), 3)], "example 2: it has 2 inputs"),
        ([(1, 2, 3)], "give a pair"),
        (((n, n) for n in range(10**12)), "example 10001: this is past the limit"),
    ],
)
def test_faults_are_named(examples, message):
    with pytest.raises(InputError, match=message):
        bpnumba.fit_program(examples)
