from collections import Counter

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.bpgp.aiming import aimed
from bpnumba.bpgp.archive import draw, new_archive, offer, refill, utility
from bpnumba.bpgp.behavior import fingerprint_rows
from bpnumba.bpgp.evaluation import arrange, evaluate
from bpnumba.bpgp.node_store import NO_PROGRAM, collect, new_store, tokens
from bpnumba.bpgp.objectives import INDIVIDUAL
from bpnumba.bpgp.operators import grow, join, link, new_breeder, plant, select_node
from bpnumba.experiments.benchmarks import benchmark
from bpnumba.instructions import arithmetic
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem

GRID = benchmark("Keij11")
EVERY_ARITY = Problem("", "regression", arithmetic("+ neg if"), GRID.inputs, GRID.target)
seeds = st.integers(0, 2**32)


def workshop(problem, max_depth=17):
    tests, _ = arrange(problem, 0, np.empty(0))
    store = new_store(len(problem.inputs), tests.spare, max_depth, 5000)
    return store, new_breeder(problem, max_depth, 10), tests


def subtree(code, root):
    """The start of the subprogram that ends at `root`."""
    depths, start = naive.depths(code), root
    while start and depths[start - 1] > depths[root]:
        start -= 1
    return start


@given(seeds, st.integers(1, 6), st.booleans())
def test_grown_programs_have_the_depth_asked_for(seed, depth, full):
    store, breeder, _ = workshop(EVERY_ARITY)
    code = tokens(store, grow(store, breeder, seeded(seed), depth, float(full)))
    leaves = {d + 1 for d, token in zip(naive.depths(code), code) if token % 4 == 0}
    assert leaves == {depth} if full else max(leaves) <= depth


@given(seeds, st.integers(4, 8))
def test_a_child_is_its_parent_with_one_subtree_replaced(seed, max_depth):
    (store, breeder, _), rng = workshop(EVERY_ARITY, max_depth), seeded(seed)
    programs = [grow(store, breeder, rng, 4, 1.0) for _ in range(2)]
    for _ in range(12):
        parent, donor = programs[-1], programs[-2]
        before = [tokens(store, each).tolist() for each in programs]
        part = select_node(store, breeder.path, rng, donor)[0]
        place, depth = site = select_node(store, breeder.path, rng, parent)
        child = plant(store, breeder, parent, site, part, False)

        assert before == [tokens(store, each).tolist() for each in programs]
        code, root = before[-1], place - parent + len(before[-1]) - 1
        assert naive.depths(code)[root] == depth
        expected = code[: subtree(code, root)] + tokens(store, part).tolist() + code[root + 1 :]
        if max(naive.depths(expected)) >= max_depth:
            assert child == NO_PROGRAM
        else:
            assert tokens(store, child).tolist() == expected
            programs.append(child)


@given(seeds)
def test_a_join_is_one_or_two_levels_of_instructions_over_the_subtree_and_the_part(seed):
    (store, breeder, _), rng = workshop(EVERY_ARITY), seeded(seed)
    texts = ("x0 x0 +", "x1 neg")
    kept, part = (link(store, EVERY_ARITY.parse(text).code, breeder.stack) for text in texts)
    joined = EVERY_ARITY.program(tokens(store, join(store, breeder, rng, kept, part)))
    template = EVERY_ARITY.parse(str(joined).replace(texts[0], "x0").replace(texts[1], "x1"))
    assert texts[0] in str(joined) and max(naive.depths(template.code)) in (1, 2)


@pytest.mark.parametrize(
    "name, parent, right",
    [("Mux3", "x1", "x0 x2 and"), ("Nguy9", "x0 sin", "x0 sin x1 x1 * sin +")],
)
def test_aiming_prefers_the_part_that_meets_the_errors(name, parent, right):
    problem = benchmark(name)
    store, breeder, tests = workshop(problem)
    if problem.domain == "discrete":
        right = f"{right} x0 x0 nor x1 and or"  # which differs from x1 just where that is wrong
    texts = [parent, "x0", right, "x1"]
    individuals = np.zeros(len(texts), INDIVIDUAL)
    individuals["program"] = [link(store, problem.parse(t).code, breeder.stack) for t in texts]
    evaluate(store, tests, individuals, np.arange(len(texts)))
    first, *parts = individuals["program"].tolist()
    archive = new_archive(3, 0, True, draws=3)
    archive.entries["program"], archive.drawn[:] = parts, range(3)
    assert aimed(store, tests, seeded(0), archive, first, first, 3) == parts[1]


def test_the_selector_is_uniform_over_depths_then_over_nodes():
    (store, breeder, _), rng = workshop(GRID), seeded(0)
    code = GRID.parse("x0 x1 + x0 sin * cos").code
    program = link(store, code, breeder.stack)
    drawn = Counter(select_node(store, breeder.path, rng, program)[0] for _ in range(12_000))
    expected = [1000, 1000, 1500, 1000, 1500, 3000, 3000]
    assert [drawn[node] for node in range(7)] == pytest.approx(expected, rel=0.1)


def test_a_child_that_was_seen_is_refused_if_it_must_be_novel():
    (store, breeder, _), rng = workshop(GRID), seeded(0)
    leaf, part = (link(store, GRID.parse(text).code, breeder.stack) for text in ("x0", "x1 sin"))
    site = select_node(store, breeder.path, rng, leaf)
    outcomes = [plant(store, breeder, leaf, site, part, novel) for novel in (True, True, False)]
    assert [child == NO_PROGRAM for child in outcomes] == [False, True, False]


@given(seeds)
def test_collecting_keeps_exactly_the_programs_in_use(seed):
    (store, breeder, _), rng = workshop(EVERY_ARITY), seeded(seed)
    programs = [grow(store, breeder, rng, 4, 1.0) for _ in range(9)]
    individuals, entries = np.zeros(3, INDIVIDUAL), new_archive(1, 0, False).entries
    individuals["program"], entries["program"] = programs[::3], programs[1] - 1

    def kept():
        return [tokens(store, p).tolist() for p in [*individuals["program"], *entries["program"]]]

    before = kept()
    collect(store, individuals, entries)
    inner = sum(token % 4 > 0 for code in before for token in code)
    assert store.cursors.free == len(store.nodes) - 1 - store.leaves - inner
    for _ in range(9):
        grow(store, breeder, rng, 4, 1.0)
    assert kept() == before


@given(seeds, st.integers(1, 40))
def test_the_archive_keeps_the_smallest_program_for_each_output(seed, capacity):
    problem = benchmark("Mux3")
    (store, breeder, tests), rng = workshop(problem), seeded(seed)
    individuals = np.zeros(40, INDIVIDUAL)
    programs = individuals["program"] = [grow(store, breeder, rng, 3, 0.0) for _ in range(40)]
    evaluate(store, tests, individuals, np.arange(40))
    fingerprint_rows(store)

    def outputs(program):
        text = str(problem.program(tokens(store, program)))
        return tuple(naive.outputs(text, problem.inputs, naive.GATES))

    archive, offered = new_archive(capacity, 40, False), {}
    for i in range(0, 40, 2):
        for program in programs[i : i + 2]:
            offer(archive, store, program, utility(i / 40, 2))
            if (size := len(tokens(store, program))) > 1:
                offered.setdefault(outputs(program), []).append((size, 1 / (1 + i / 40) / 2))
    refill(archive, store, rng)

    entries = archive.entries[: archive.cursor.filled].tolist()
    assert len({outputs(program) for program, _ in entries}) == len(entries)
    assert len(entries) == min(capacity, len(offered))
    for program, worth in entries:
        sizes, utilities = zip(*offered[outputs(program)])
        assert (len(tokens(store, program)), worth) == (
            min(sizes),
            pytest.approx(max(utilities)),
        )


def test_entries_are_drawn_in_proportion_to_utility():
    entries, rng = new_archive(3, 0, False).entries, seeded(0)
    entries["utility"] = [0.1, 0.6, 0.3]
    drawn = np.bincount([draw(entries, 0.6, rng) for _ in range(10_000)])
    assert drawn == pytest.approx([1000, 6000, 3000], rel=0.1)
