import json
from pathlib import Path

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.kernels import regression_tree, reptree
from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.regression_tree import learn_numbers, set_column
from bpnumba.kernels.reptree import LEAF, class_tree, learn_classes
from bpnumba.kernels.rng import seeded

WEKA = json.loads(Path(__file__).with_name("weka_trees.json").read_text())
seeds = st.integers(0, 2**32)


def classes(table, target, values, **options):
    tree = class_tree(target, max(2, target.max() + 1), table.shape[1], values, **options)
    tree.planes[:, :, : table.shape[1]] = one_hot(table.T, values).transpose(1, 2, 0)[1:]
    nodes, wrong = learn_classes(tree, table.shape[1])
    right = sum(np.bitwise_count(tree.predicted & tree.classes).ravel().tolist())
    assert right == len(target) - wrong
    columns = [column for column, _ in reptree.preorder(tree)]
    assert len(columns) == nodes
    assert tree.splits[: nodes // values].tolist() == [c for c in columns if c != LEAF]
    return columns, wrong


def numbers(table, target, seed=0, **options):
    tree = regression_tree.regression_tree(target, table.shape[1], **options)
    columns = np.array(table.T, float, order="C")
    for c, values in enumerate(columns):
        set_column(tree, c, values)
    nodes = learn_numbers(tree, len(columns), seeded(seed))
    return list(regression_tree.preorder(tree, nodes)), tree.predicted


@given(seeds, st.integers(2, 4), st.integers(2, 4), st.booleans(), st.integers(1, 3))
def test_class_tree_matches_its_twin(seed, values, labels, gini, min_leaf):
    rng = np.random.default_rng(seed)
    table = rng.integers(values, size=(rng.choice([1, 9, 40, 150, 400]), rng.integers(1, 11)))
    target = rng.integers(labels, size=len(table))
    expected = naive.class_tree(table.tolist(), target.tolist(), values, gini, min_leaf)
    assert classes(table, target, values, gini=gini, min_leaf=min_leaf) == expected


@given(seeds, st.integers(1, 3), st.sampled_from([0, 0.001, 0.1]))
def test_regression_tree_matches_its_twin(seed, min_leaf, share):
    rng = np.random.default_rng(seed)
    table = rng.integers(12, size=(rng.choice([1, 5, 20, 64]), rng.integers(1, 10)))
    target = rng.normal(size=len(table)) * 100
    nodes, predicted = numbers(table, target, min_leaf=min_leaf, min_variance=share)
    expected = naive.regression_tree(
        table.tolist(), target.tolist(), min_leaf, share * target.var()
    )
    assert np.array(nodes) == pytest.approx(np.array(expected))
    assert set(predicted) == {value for column, value in nodes if column == LEAF}
    assert predicted.sum() == pytest.approx(target.sum())


@pytest.mark.parametrize("case", WEKA, ids=range(len(WEKA)))
def test_trees_match_weka(case):
    table, target = np.array(case["table"]), np.array(case["target"])
    if case["values"]:
        columns, _ = classes(table, target, case["values"], min_leaf=case["min_leaf"])
        nodes = [(column, None) for column in columns]
    else:
        options = {name: case[name] for name in ("min_leaf", "min_variance")}
        nodes, _ = numbers(table, target, **options)
    assert len(nodes) == case["size"]
    # Every column splits two numbers equally well, and in Weka rounding errors break that tie.
    compared = 2 if (case["values"], case["min_leaf"]) == (0, 1) else None
    splits = [list(node) for node in nodes if node[0] != LEAF]
    assert splits[:compared] == case["splits"][:compared]


def test_xor_gains_nothing():
    table = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert classes(table, np.array([0, 1, 1, 0]), 2) == ([LEAF], 2)


def test_nan_and_infinity_are_values_like_any_other():
    table = np.array([[np.nan], [np.inf], [-np.inf], [0.0]])
    assert numbers(table, np.array([5.0, 5, 1, 2]))[1].tolist() == [5, 5, 1, 2]


def test_random_ties_reach_every_equal_column():
    table, target = np.arange(4.0)[:, None] * [1, 2, 3], np.array([0.0, 0, 1, 1])
    chosen = {numbers(table, target, seed, random_ties=True)[0][0][0] for seed in range(30)}
    assert chosen == {0, 1, 2}
