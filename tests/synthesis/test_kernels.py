"""Each search kernel against the column interpreter, or against brute force."""

import random
from itertools import product

import numpy as np
import pytest
import random_programs

from bpnumba.budget import Budget
from bpnumba.synthesis.engine.archive import Probe
from bpnumba.synthesis.engine.columns import Rows
from bpnumba.synthesis.engine.goals import Goal, Solver
from bpnumba.synthesis.engine.heap import Heap
from bpnumba.synthesis.engine.scopes import MAIN, Scope
from bpnumba.synthesis.engine.vocabulary import constants_for
from bpnumba.synthesis.language.expressions import Node, bound_at, number, variable
from bpnumba.synthesis.language.kinds import INT, TEXT
from bpnumba.synthesis.moves import alignment, racing, reductions, rules


def goal_for(kinds, inputs, kind, outputs):
    heap = Heap()
    leaves = {variable(f"input{i}", each): MAIN for i, each in enumerate(kinds, 1)}
    columns = {x.value: heap.encode(x.kind, list(row)) for x, row in zip(leaves, zip(*inputs))}
    scope = Scope(Rows(heap, len(inputs), columns), leaves, constants_for(inputs, outputs), 0, ())
    solver = Solver(heap, [], Budget(effort=10), np.random.default_rng(0))
    return Goal(solver, scope, kind, heap.encode(kind, outputs), np.zeros(len(inputs)), share=8)


@pytest.fixture
def goal():
    rng = random.Random(0)
    inputs = [
        [rng.choices(range(-5, 9), k=rng.randint(1, 5)), random_programs.value(rng, TEXT), n]
        for n in range(20)
    ]
    return goal_for(
        ["[int]", TEXT, INT], inputs, INT, [sum(x * x for x in a) for a, _, _ in inputs]
    )


def test_sequences_are_equal_just_when_their_numbers_are():
    heap = Heap()
    values = [[["a", ""]], [[]], [["a"], [""]], [["a", ""]]]
    column = heap.encode("[[char]]", [value[0] for value in values])
    assert [list(column).index(each) for each in column] == [0, 1, 2, 0]
    with heap.temporary():
        heap.encode(TEXT, ["something new"])
    assert heap.decode("[[char]]", column) == [value[0] for value in values]
    assert heap.decode(TEXT, heap.encode(TEXT, ["other", "something new"]))[1] == "something new"


def test_entries_differ_and_hold_their_expressions_values(goal):
    archive = goal.archive
    entries = random.Random(0).sample(range(archive.size), 500)
    assert {"each", "sum"} <= {x.name for entry in entries for x in archive.node(entry).walk()}
    for entry in entries:
        known = ~np.isnan(archive.values[entry])
        column = goal.space.scope.rows.evaluate(archive.node(entry))
        assert np.array_equal(column[known], archive.values[entry][known]), archive.node(entry)
    numbers = archive.values[archive.of(INT, constants=True)]
    assert len(np.unique(np.nan_to_num(numbers, nan=0.5), axis=0)) == len(numbers)


def test_a_probe_finds_one_more_instruction(goal):
    first, second = goal.archive.of(INT)[:2]
    target = goal.archive.values[first] * goal.archive.values[second]
    found = goal.archive.probe(INT, Probe.by_row(target, goal.allowed), 1e7, 40)
    assert found
    assert all(np.array_equal(goal.space.scope.rows.evaluate(node), target) for node in found)


def test_reductions_meet_the_target(goal):
    found = list(reductions.reduced(goal))
    assert any(len(goal.wrong(node)) == 0 for node in found)
    assert all(len(goal.wrong(node)) <= len(goal.target) / 4 for node in found)


def test_a_race_counts_what_the_folds_give(goal):
    sequence = variable("input1", "[int]")
    scope, turns = goal.scope.inside(sequence)
    bodies = racing.Bodies(goal, scope, [variable(bound_at(0).state, INT)], 3e6)
    start = bodies.entries([number(1)])[0]
    steps = bodies.using(INT, racing.STATE, racing.STATE)[:150]
    plans = racing.plans_of(body=steps, start=start, partner_start=start)
    folds = [Node("fold", INT, (sequence, number(1), bodies.step(plan)), 0) for plan in plans]
    columns = np.array([goal.scope.rows.evaluate(fold) for fold in folds])
    firsts = np.cumsum(turns.lengths) - turns.lengths
    for target in columns[~np.isnan(columns).any(axis=1)][::10]:
        track = bodies.track(firsts, turns.lengths, target, goal.tolerance)
        won = bodies.race(track, plans, racing.LAST, 1e9) == len(target)
        assert np.array_equal(won, (columns == target).all(axis=1))


def test_an_alignment_is_sure_just_where_all_spellings_agree():
    rng = random.Random(1)
    texts = ["".join(rng.choices("ab", k=rng.randint(1, 5))) for _ in range(40)]
    targets = ["".join(char * rng.randint(0, 3) for char in text) for text in texts]
    goal = goal_for([TEXT], [[text] for text in texts], TEXT, targets)
    sequence = variable("input1", TEXT)
    pieces = np.array([goal.heap.encode(TEXT, [c * n for c in "".join(texts)]) for n in range(3)])
    turns = goal.scope.inside(sequence)[1]
    failures, labels = alignment.Speller(goal, sequence, 1e6).align(
        pieces, [0, 1, 2], turns, goal.target
    )
    wanted = []
    unspelt = 0
    for text, target in zip(texts, targets):
        choices = product(*([char * n for n in range(3)] for char in text))
        spellings = [choice for choice in choices if "".join(choice) == target]
        unspelt += not spellings
        options = [{spelling[i] for spelling in spellings} for i in range(len(text))]
        wanted += [each.pop() if len(each) == 1 else None for each in options]
    assert (failures, goal.heap.decode(TEXT, labels)) == (unspelt, wanted)


@pytest.mark.parametrize("seed", range(3))
def test_rule_lists_are_right_on_their_sample(seed):
    rng = random.Random(seed)
    inputs = [[rng.randint(0, 60), rng.randint(0, 60)] for _ in range(30)]
    outputs = ["low" if a < 20 else "first" if a > b else "second" for a, b in inputs]
    goal = goal_for([INT, INT], inputs, TEXT, outputs)
    found = list(rules.rule_list(goal))
    assert found and all(len(goal.wrong(node)) == 0 for node in found)
