from itertools import product

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.configs import GuidedSettings
from bpnumba.experiments import benchmarks
from bpnumba.guided_discrete import search as guided_discrete
from bpnumba.guided_discrete.beam import beam_search
from bpnumba.guided_discrete.decision_lists import (
    descend,
    fitting,
    learn,
    new_learner,
    plant,
    weigh,
)
from bpnumba.guided_discrete.decomposition import decompose
from bpnumba.guided_discrete.library import enumerate_archive, new_pool, program_of
from bpnumba.instructions import numbered, operation
from bpnumba.kernels.interpret import one_hot, unpack
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.search import finish

SEEDS = st.integers(0, 2**32)


class World:
    """A random algebra with a pool, and a specification that one of its entries meets."""

    def __init__(self, seed, tests=70, entries=60):
        random = self.random = np.random.default_rng(seed)
        self.values = values = int(random.integers(2, 5))
        arities = random.integers(1, 4, random.integers(1, 4))
        tables = [random.integers(values, size=(values,) * arity) for arity in arities]
        self.instructions = numbered(*(operation(f"f{i}", t) for i, t in enumerate(tables)))
        self.inputs = random.integers(values, size=(3, tests), dtype=np.uint8)
        self.pool = new_pool(self.instructions, self.inputs, entries + 500)
        list(enumerate_archive(self.pool, self.instructions, entries))
        self.count = int(self.pool.used[0])
        self.columns = np.array([self.run(entry) for entry in range(self.count)])
        self.root = int(random.integers(self.count))
        self.forbidden = random.random((values, tests)) < random.random() ** 3
        self.forbidden[self.columns[self.root], range(tests)] = False
        self.spec = one_hot(self.forbidden, 2)[:, 1].copy()
        self.learner = new_learner(self.pool, self.instructions, self.spec.shape[1])
        self.learner.candidates[: self.count] = range(self.count)
        self.learner.spec[:] = self.spec

    def run(self, entry):
        text = str(program_of(self.pool, entry, self.instructions))
        return naive.outputs(text, self.inputs, naive.tables(self.instructions))

    def fits(self, column):
        return not self.forbidden[column, range(len(column))].any()


@given(SEEDS)
def test_an_entry_holds_the_column_of_its_program(seed):
    world = World(seed)
    rows = world.pool.columns[:, : world.count].T.copy()
    assert (unpack(rows, world.values, 70) == world.columns).all()


@given(SEEDS)
def test_the_archive_closes_with_a_smallest_program_for_each_column(seed):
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
    found = zip(map(tuple, world.columns.tolist()), world.pool.sizes.tolist())
    assert dict(reversed(list(found))) == least


@given(SEEDS)
def test_fitting_keeps_the_entries_that_fit(seed):
    world = World(seed)
    kept = world.learner.survivors[: fitting(world.pool, world.learner, world.count, world.spec)]
    assert kept.tolist() == [i for i, column in enumerate(world.columns) if world.fits(column)]


@given(SEEDS)
def test_an_entry_fits_a_node_exactly_when_planting_it_fits_the_root(seed):
    world = World(seed, entries=25)
    pool, learner = world.pool, world.learner
    place = int(world.random.integers(pool.sizes[world.root]))
    _, depth = descend(pool, learner, world.root, place, 1.0)
    kept = learner.survivors[: fitting(pool, learner, world.count, learner.spec)].tolist()
    planted = [world.run(plant(pool, learner, depth, entry)) for entry in range(world.count)]
    assert kept == [entry for entry, column in enumerate(planted) if world.fits(column)]


@given(SEEDS)
def test_a_load_is_the_information_left_to_the_hole(seed):
    world = World(seed, entries=25)
    learner, values = world.learner, world.values
    view = int(world.random.integers(len(learner.views)))
    token, hole, side, third, left = weigh(world.pool, learner, world.count, view, seeded(seed))
    each, expected = world.instructions[token >> 2], {}
    for entry in range(world.count if each.arity > 1 else 1):
        allowed = np.zeros(70)
        for value in range(values):
            arguments = [world.columns[third]] * 3
            arguments[side], arguments[hole] = world.columns[entry], np.full(70, value)
            allowed += ~world.forbidden[each.table[tuple(arguments[: each.arity])], range(70)]
        if allowed.all():
            expected[entry] = np.log(values / allowed).sum()
    got = dict(zip(learner.survivors[:left].tolist(), learner.loads.tolist()))
    assert got == pytest.approx(expected, abs=1e-3)


@given(SEEDS, st.booleans(), st.integers(1, 30))
def test_a_learned_list_fits_within_its_room(seed, blind, room):
    world = World(seed)
    pool, learner = world.pool, world.learner
    depth, entry = learn(pool, learner, world.count, 0, (room, 32, blind), seeded(seed))
    if entry >= 0:
        root = plant(pool, learner, depth, entry)
        assert world.fits(world.run(root)) and pool.sizes[root] <= room
    else:
        assert blind or room < pool.sizes[world.root]


@given(SEEDS, st.integers(1, 20))
def test_what_a_beam_finds_fits_within_its_room(seed, reach):
    world = World(seed, tests=8, entries=20)
    limits = 25, 8, min(reach, world.count), 1000
    beam = beam_search(world.pool, world.learner, world.spec, limits, seeded(seed))
    with pytest.raises(StopIteration) as end:
        while True:
            next(beam)
    if (root := end.value.value) >= 0:
        assert world.fits(world.run(root)) and world.pool.sizes[root] <= 25
    else:
        assert world.root >= reach or world.pool.sizes[world.root] > 25


def test_decomposition_builds_parity_as_a_balanced_tree():
    problem = benchmarks.benchmark("Par8")
    pool = new_pool(problem.instructions, problem.inputs, 500)
    list(decompose(pool, problem.instructions, problem.inputs, problem.target))
    program = program_of(pool, int(pool.used[0]) - 1, problem.instructions)
    assert len(program) == 127 and naive.error(str(program), problem) == 0


@pytest.mark.parametrize("name", benchmarks.problem_names("boolean,categorical,Maj-a1,Pix-b1"))
def test_a_benchmark_is_solved(name):
    problem = benchmarks.benchmark(name)
    outcome = finish(problem, GuidedSettings(effort=0.2), 1)
    assert naive.error(str(outcome.best.program), problem) == 0
    assert outcome.best.error == 0 and outcome.best.size == len(outcome.best.program)


@given(SEEDS)
def test_a_target_that_some_program_computes_is_found_at_any_arity(seed):
    world = World(seed, entries=80)
    target = world.columns[-1].astype(np.uint8)
    problem = Problem("random", "discrete", world.instructions, world.inputs, target)
    program = finish(problem, GuidedSettings(effort=0.02), seed).best.program
    assert naive.error(str(program), problem) == 0


def test_a_seed_repeats_and_another_differs():
    problem, settings = benchmarks.benchmark("Maj8"), GuidedSettings(effort=0.05)
    first, again, other = (str(finish(problem, settings, seed).best.program) for seed in (1, 1, 2))
    assert first == again != other


def test_tests_outside_the_window_are_met_too(monkeypatch):
    monkeypatch.setattr(guided_discrete, "WINDOW_BITS", 512)
    problem = benchmarks.benchmark("Cmp10")
    assert (
        naive.error(str(finish(problem, GuidedSettings(effort=0.5), 0).best.program), problem) == 0
    )


def test_a_proved_least_program_ends_the_run():
    outcome = finish(benchmarks.benchmark("Mux3"), GuidedSettings(effort=1000), 0)
    assert len(outcome.best.program) == 9 and outcome.generations == 1


def test_an_unsolved_run_gives_its_best():
    problem = benchmarks.benchmark("Maj12")
    outcome = finish(problem, GuidedSettings(effort=0.02), 0)
    assert 0 < naive.error(str(outcome.best.program), problem) == outcome.best.error < 0.35
