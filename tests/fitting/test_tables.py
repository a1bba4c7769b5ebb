"""From a table to problems, and the measures of a model on them."""

import numpy as np
import pytest
from sample_models import sample
from sklearn import metrics

from bpnumba import Problem
from bpnumba.fitting import measures
from bpnumba.fitting.examples import MAX_ROWS, Examples, Target
from bpnumba.fitting.tables import table_problem
from bpnumba.instructions import PAPER_ARITHMETIC


@pytest.mark.parametrize(
    ("rows", "holdout", "fitted"), [(12, None, 12), (99, None, 99), (100, None, 80), (12, 0.25, 9)]
)
def test_rows_are_held_out_only_on_request_or_if_they_can_be_spared(
    tmp_path, rows, holdout, fitted
):
    path = tmp_path / "growth.csv"
    path.write_text("x,y\n" + "".join(f"{i},{i / 3}\n" for i in range(rows)))
    problem = table_problem(path, holdout=holdout)
    assert (problem.name, problem.variables, problem.tests) == ("growth", ["x"], fitted)
    unseen = problem.unseen()[0][0] if problem.unseen else []
    assert sorted([*problem.inputs[0], *unseen]) == list(range(rows))


def test_labels_stay_as_typed_and_in_the_order_of_their_numbers(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n" + "1,10\n2,9\n3,1.10\n4,1.1\n" * 3)
    problem = table_problem(path, task="classification")
    assert problem.labels == ["1.1", "1.10", "9", "10"]
    assert problem.target[:4].tolist() == [3, 2, 1, 0]


def test_a_sample_of_a_large_table_keeps_a_rare_class():
    rows = np.arange(3 * MAX_ROWS)
    examples = Examples({"x": 1.0 * rows}, Target("y", 1 * (rows < 20), ["no", "yes"]), rows)
    problem, drawn = examples.sample(rows, PAPER_ARITHMETIC, 0)
    assert problem.target.sum() == 20 and problem.inputs[0].tolist() == drawn.tolist()
    assert np.average(problem.target, weights=problem.weights) == pytest.approx(
        20 / len(rows), 0.02
    )


@pytest.mark.parametrize("labels", [(), ("no", "yes")])
def test_of_too_many_text_columns_the_telling_one_keeps_all_its_categories(labels):
    cells = np.random.default_rng(0).integers(0, 20, (300, 400))
    columns = {f"c{i}": column.astype("T") for i, column in enumerate(cells)}
    examples = Examples(columns, Target("y", 1 * (cells[250] == 7), labels), np.arange(400))
    assert "left out the 200 columns" in examples.notes[0]
    assert '(c250 = "7")' in examples.variables


def test_the_measures_of_classes_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    model = sample("scores")
    width = rng.uniform(0, 3, (1, 300)).round(1)
    y = rng.integers(0, 3, 300)
    weights = rng.uniform(1, 3, 300)
    rows = Problem("t", "classes", (), width, y, weights=weights, labels=model.labels)
    chances = measures.probabilities(model, rows)
    weighted = {"sample_weight": weights}
    area = metrics.roc_auc_score(y, chances, multi_class="ovr", **weighted)
    recalls = metrics.recall_score(y, chances.argmax(axis=1), average=None, **weighted)
    assert measures.auc(model, rows) == pytest.approx(area)
    assert measures.recalls(model, rows) == pytest.approx(recalls)
    assert measures.log_loss(model, rows) == pytest.approx(metrics.log_loss(y, chances, **weighted))
