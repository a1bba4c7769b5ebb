from itertools import product

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bpnumba
from bpnumba.budget import Budget
from bpnumba.experiments import benchmarks
from bpnumba.guided_discrete import search as guided_discrete
from bpnumba.guided_discrete.backpropagation import descend, fill_hole, fitting, new_path
from bpnumba.guided_discrete.beam import BeamShape, beam_search
from bpnumba.guided_discrete.decision_lists import ListLimits, learn, weigh
from bpnumba.guided_discrete.decomposition import decompose
from bpnumba.guided_discrete.enumeration import enumerate_programs
from bpnumba.guided_discrete.library import new_library, program_of
from bpnumba.instructions import index_of, numbered, operation
from bpnumba.kernels.interpret import one_hot, unpack
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.progress import Candidate
from bpnumba.search import finish, search
from bpnumba.settings import GuidedSettings

SEEDS = st.integers(0, 2**32)


class World:
    """A random algebra with a library, and a specification that one of its entries meets."""

    def __init__(self, seed, tests=70, entries=60):
        random = self.random = np.random.default_rng(seed)
        self.values = values = int(random.integers(2, 5))
        arities = random.integers(1, 4, random.integers(1, 4))
        tables = [random.integers(values, size=(values,) * arity) for arity in arities]
        self.instructions = numbered(*(operation(f"f{i}", t) for i, t in enumerate(tables)))
        self.inputs = random.integers(values, size=(3, tests), dtype=np.uint8)
        self.library = new_library(self.instructions, self.inputs, entries + 500)
        list(enumerate_programs(self.library, self.instructions, entries))
        self.count = int(self.library.fill.entries)
        self.columns = np.array([self.run(entry) for entry in range(self.count)])
        self.root = int(random.integers(self.count))
        self.forbidden = random.random((values, tests)) < random.random() ** 3
        self.forbidden[self.columns[self.root], range(tests)] = False
        self.spec = one_hot(self.forbidden, 2)[:, 1].copy()
        self.path = new_path(self.library, self.instructions, self.spec.shape[1])
        self.path.candidates[: self.count] = range(self.count)
        self.path.spec[:] = self.spec

    def run(self, entry):
        text = str(program_of(self.library, entry, self.instructions))
        return naive.outputs(text, self.inputs, naive.tables(self.instructions))

    def fits(self, column):
        return not self.forbidden[column, range(len(column))].any()


@given(SEEDS)
def test_an_entry_holds_the_column_of_its_program(seed):
    world = World(seed)
    rows = world.library.columns[:, : world.count].T.copy()
    assert (unpack(rows, world.values, 70) == world.columns).all()


@given(SEEDS)
def test_the_enumeration_closes_with_a_smallest_program_for_each_column(seed):
    world = World(seed, tests=2)
    least = {tuple(column): 1 for column in world.inputs.tolist()}
    for _ in range(17):
        before = dict(least)
        for each in world.instructions:
            for arguments in product(before, repeat=each.arity):
                column = tuple(each.table[arguments].tolist())
                least[column] = min(least.get(column, 1e9), 1 + sum(map(before.get, arguments)))
        if least == before:
            break
    found = zip(map(tuple, world.columns.tolist()), world.library.sizes.tolist())
    assert dict(reversed(list(found))) == least


@given(SEEDS)
def test_fitting_keeps_the_entries_that_fit(seed):
    world = World(seed)
    kept = world.path.survivors[: fitting(world.library, world.path, world.count, world.spec)]
    assert kept.tolist() == [i for i, column in enumerate(world.columns) if world.fits(column)]


@given(SEEDS)
def test_an_entry_fits_a_node_exactly_when_putting_it_there_fits_the_root(seed):
    world = World(seed, entries=25)
    library, path = world.library, world.path
    place = int(world.random.integers(library.sizes[world.root]))
    _, depth = descend(library, path, world.root, place, 1.0)
    kept = path.survivors[: fitting(library, path, world.count, path.spec)].tolist()
    filled = [world.run(fill_hole(library, path, depth, entry)) for entry in range(world.count)]
    assert kept == [entry for entry, column in enumerate(filled) if world.fits(column)]


@given(SEEDS)
def test_a_load_is_the_information_left_to_the_hole(seed):
    world = World(seed, entries=25)
    path, values = world.path, world.values
    view = int(world.random.integers(len(path.views)))
    step, left = weigh(world.library, path, world.count, view, seeded(seed))
    each, expected = world.instructions[index_of(step.token)], {}
    for entry in range(world.count if each.arity > 1 else 1):
        allowed = np.zeros(70)
        for value in range(values):
            arguments = [world.columns[step.third]] * 3
            arguments[step.side] = world.columns[entry]
            arguments[step.hole] = np.full(70, value)
            allowed += ~world.forbidden[each.table[tuple(arguments[: each.arity])], range(70)]
        if allowed.all():
            expected[entry] = np.log(values / allowed).sum()
    got = dict(zip(path.survivors[:left].tolist(), path.loads.tolist()))
    assert got == pytest.approx(expected, abs=1e-3)


@given(SEEDS, st.booleans(), st.integers(1, 30))
def test_a_learned_list_fits_within_its_room(seed, random_start, room):
    world = World(seed)
    library, path = world.library, world.path
    depth, entry = learn(
        library, path, world.count, 0, ListLimits(room, 32, random_start), seeded(seed)
    )
    if entry >= 0:
        root = fill_hole(library, path, depth, entry)
        assert world.fits(world.run(root)) and library.sizes[root] <= room
    else:
        assert random_start or room < library.sizes[world.root]


@given(SEEDS, st.integers(1, 20))
def test_what_a_beam_finds_fits_within_its_room(seed, reach):
    world = World(seed, tests=8, entries=20)
    shape = BeamShape(25, 8, min(reach, world.count))
    beam = beam_search(world.library, world.path, world.spec, shape, 1000, seeded(seed))
    with pytest.raises(StopIteration) as end:
        while True:
            next(beam)
    if (root := end.value.value) >= 0:
        assert world.fits(world.run(root)) and world.library.sizes[root] <= 25
    else:
        assert world.root >= reach or world.library.sizes[world.root] > 25


def test_decomposition_builds_parity_as_a_balanced_tree():
    problem = benchmarks.benchmark("Par8")
    library = new_library(problem.instructions, problem.inputs, 500)
    list(decompose(library, problem.instructions, problem.inputs, problem.target))
    program = program_of(library, int(library.fill.entries) - 1, problem.instructions)
    assert len(program) == 127 and naive.error(str(program), problem) == 0


def first_solution(problem, seed=0):
    """With a budget so large that no seed is unlucky."""
    progress = search(problem, GuidedSettings(effort=30), seed)
    return next(each.best for each in progress if each.best.error == 0)


@pytest.mark.parametrize("name", benchmarks.problem_names("boolean,categorical,Maj-a1,Pix-b1"))
def test_a_benchmark_is_solved(name):
    problem = benchmarks.benchmark(name)
    best = first_solution(problem)
    assert naive.error(str(best.program), problem) == 0
    assert best.size == len(best.program)


@given(SEEDS)
def test_a_target_that_some_program_computes_is_found_at_any_arity(seed):
    world = World(seed, entries=80)
    target = world.columns[-1].astype(np.uint8)
    problem = Problem("random", "discrete", world.instructions, world.inputs, target)
    best = finish(problem, GuidedSettings(effort=0.02), seed).best
    assert naive.error(str(best.program), problem) == 0  # the enumeration alone reaches it


BITS = np.array(list(product((0, 1), repeat=4)))
XOR = bpnumba.instruction("xor", table=[[0, 1], [1, 0]])
FLIP = bpnumba.instruction("flip", table=[1, 0])
VOTE = bpnumba.instruction("vote", lambda a, b, c: int(a + b + c > 1))


@pytest.mark.parametrize(
    ("instructions", "target", "words"),
    [
        (["and", "or", "nand", "nor", XOR], BITS.sum(axis=1) % 2, ["xor"] * 3),
        (["or", FLIP], BITS[:, 0] & BITS[:, 1], ["flip", "flip", "flip", "or"]),
        (["and", VOTE, FLIP], BITS[:, 1:].sum(axis=1) < 2, ["flip", "vote"]),
    ],
)
def test_a_users_instructions_make_the_least_program(instructions, target, words):
    problem = bpnumba.problem("own", BITS, target, instructions)
    program = finish(problem, GuidedSettings(effort=30), 0).best.program  # it is enumerated
    outputs = naive.outputs(str(program), problem.inputs, naive.tables(problem.instructions))
    assert list(outputs) == problem.target.tolist()
    assert sorted(word for word in str(program).split() if not word[1:].isdigit()) == words


def test_a_seed_repeats_and_another_differs():
    problem = benchmarks.benchmark("Maj8")

    def story(seed):
        progress = search(problem, GuidedSettings(effort=0.05), seed)
        return [(str(each.best.program), each.evaluations, each.mean_size) for each in progress]

    assert story(1) == story(1) != story(2)


def test_tests_outside_the_window_are_met_too(monkeypatch):
    monkeypatch.setattr(guided_discrete, "WINDOW_BITS", 512)
    problem = benchmarks.benchmark("Cmp10")
    assert naive.error(str(first_solution(problem).program), problem) == 0


def test_another_workers_solution_is_taken_up():
    problem = benchmarks.benchmark("Par8")
    found = first_solution(problem)
    budget = Budget(effort=0.001)
    budget.inbox.extend([found, Candidate(problem.parse("x0"), 1, 0.5, 0.5)])
    tuning = guided_discrete.TUNING._replace(decompose=False)
    run = guided_discrete._Run(problem, budget, 0, tuning)
    run.advance()
    tree = program_of(run.library, run.state.best, problem.instructions)
    assert run.best.error == naive.error(str(tree), problem) == 0
    assert run.best.size == len(tree) <= found.size


def test_a_proved_least_program_ends_the_run():
    outcome = finish(benchmarks.benchmark("Mux3"), GuidedSettings(effort=1000), 0)
    assert outcome.best.size == 9
    assert outcome.generations == 1


def test_a_run_that_cannot_succeed_gives_its_best():
    """No program of `and` and `or` computes parity."""
    problem = bpnumba.problem("monotone", BITS, BITS.sum(axis=1) % 2, ["and", "or"])
    best = finish(problem, GuidedSettings(effort=0.02), 0).best
    assert 0 < naive.error(str(best.program), problem) == best.error <= 0.5
