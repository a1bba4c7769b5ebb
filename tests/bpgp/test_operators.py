from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.bpgp.archive import draw, new_archive, offer, refill
from bpnumba.bpgp.behavior import fingerprint_rows
from bpnumba.bpgp.evaluation import arrange, evaluate
from bpnumba.bpgp.forest import collect, new_forest, tokens
from bpnumba.bpgp.objectives import INDIVIDUAL
from bpnumba.bpgp.operators import REFUSED, grow, link, new_breeder, plant, select_node
from bpnumba.experiments.benchmarks import benchmark
from bpnumba.instructions import arithmetic
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem

GRID = benchmark("Keij11")
EVERY_ARITY = Problem("", "regression", arithmetic("+ neg if"), GRID.inputs, GRID.target)
seeds = st.integers(0, 2**32)


def workshop(problem, max_depth=17):
    tests, _ = arrange(problem, 0)
    forest = new_forest(len(problem.inputs), tests.spare, max_depth, 5000)
    return forest, new_breeder(problem, max_depth, 10), tests


def subtree(code, root):
    """The start of the subprogram that ends at `root`."""
    depths, start = naive.depths(code), root
    while start and depths[start - 1] > depths[root]:
        start -= 1
    return start


@given(seeds, st.integers(1, 6), st.booleans())
def test_grown_programs_have_the_depth_asked_for(seed, depth, full):
    forest, breeder, _ = workshop(EVERY_ARITY)
    code = tokens(forest, grow(forest, breeder, seeded(seed), depth, float(full)))
    leaves = {d + 1 for d, token in zip(naive.depths(code), code) if token % 4 == 0}
    assert leaves == {depth} if full else max(leaves) <= depth


@given(seeds, st.integers(4, 8))
def test_a_child_is_its_parent_with_one_subtree_replaced(seed, max_depth):
    (forest, breeder, _), rng = workshop(EVERY_ARITY, max_depth), seeded(seed)
    programs = [grow(forest, breeder, rng, 4, 1.0) for _ in range(2)]
    for _ in range(12):
        parent, donor = programs[-1], programs[-2]
        before = [tokens(forest, each).tolist() for each in programs]
        part = select_node(forest, breeder.path, rng, donor)[0]
        place, depth = select_node(forest, breeder.path, rng.copy(), parent)
        child = plant(forest, breeder, rng, parent, part, False)

        assert before == [tokens(forest, each).tolist() for each in programs]
        code, root = before[-1], place - parent + len(before[-1]) - 1
        assert naive.depths(code)[root] == depth
        expected = code[: subtree(code, root)] + tokens(forest, part).tolist() + code[root + 1 :]
        if max(naive.depths(expected)) >= max_depth:
            assert child == REFUSED
        else:
            assert tokens(forest, child).tolist() == expected
            programs.append(child)


def test_the_selector_is_uniform_over_depths_then_over_nodes():
    (forest, breeder, _), rng = workshop(GRID), seeded(0)
    code = GRID.parse("x0 x1 + x0 sin * cos").code
    program = link(forest, code, breeder.stack)
    drawn = Counter(select_node(forest, breeder.path, rng, program)[0] for _ in range(12_000))
    expected = [1000, 1000, 1500, 1000, 1500, 3000, 3000]
    assert [drawn[node] for node in range(7)] == pytest.approx(expected, rel=0.1)


def test_a_child_that_was_seen_is_refused_if_it_must_be_novel():
    (forest, breeder, _), rng = workshop(GRID), seeded(0)
    leaf, part = (link(forest, GRID.parse(text).code, breeder.stack) for text in ("x0", "x1 sin"))
    outcomes = [plant(forest, breeder, rng, leaf, part, novel) for novel in (True, True, False)]
    assert [child == REFUSED for child in outcomes] == [False, True, False]


@given(seeds)
def test_collecting_keeps_exactly_the_programs_in_use(seed):
    (forest, breeder, _), rng = workshop(EVERY_ARITY), seeded(seed)
    programs = [grow(forest, breeder, rng, 4, 1.0) for _ in range(9)]
    individuals, entries = np.zeros(3, INDIVIDUAL), new_archive(1, 0, False).entries
    individuals["program"], entries["program"] = programs[::3], programs[1] - 1

    def kept():
        return [tokens(forest, p).tolist() for p in [*individuals["program"], *entries["program"]]]

    before = kept()
    collect(forest, individuals, entries)
    inner = sum(token % 4 > 0 for code in before for token in code)
    assert forest.at["free"][0] == len(forest.nodes) - 1 - forest.variables - inner
    for _ in range(9):
        grow(forest, breeder, rng, 4, 1.0)
    assert kept() == before


@given(seeds, st.integers(1, 40))
def test_the_archive_keeps_the_smallest_program_for_each_output(seed, capacity):
    problem = benchmark("Mux3")
    (forest, breeder, tests), rng = workshop(problem), seeded(seed)
    individuals = np.zeros(40, INDIVIDUAL)
    programs = individuals["program"] = [grow(forest, breeder, rng, 3, 0.0) for _ in range(40)]
    evaluate(forest, tests, individuals, np.arange(40))
    fingerprint_rows(forest)

    def outputs(program):
        text = str(problem.program(tokens(forest, program)))
        return tuple(naive.outputs(text, problem.inputs, naive.GATES))

    archive, offered = new_archive(capacity, 40, False), {}
    for i in range(0, 40, 2):
        offer(archive, forest, np.array(programs[i : i + 2]), i / 40)
        for program in programs[i : i + 2]:
            if (size := len(tokens(forest, program))) > 1:
                offered.setdefault(outputs(program), []).append((size, 1 / (1 + i / 40) / 2))
    refill(archive, forest, rng)

    entries = archive.entries[: archive.filled[0]].tolist()
    assert len({outputs(program) for program, _ in entries}) == len(entries)
    assert len(entries) == min(capacity, len(offered))
    for program, utility in entries:
        sizes, utilities = zip(*offered[outputs(program)])
        assert (len(tokens(forest, program)), utility) == (
            min(sizes),
            pytest.approx(max(utilities)),
        )


def test_entries_are_drawn_in_proportion_to_utility():
    entries, rng = new_archive(3, 0, False).entries, seeded(0)
    entries["utility"] = [0.1, 0.6, 0.3]
    drawn = np.bincount([draw(entries, 0.6, rng) for _ in range(10_000)])
    assert drawn == pytest.approx([1000, 6000, 3000], rel=0.1)
