"""From a table to problems, and the measures of a model on them."""

import numpy as np
import pandas as pd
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


X = np.arange(1.0, 21)
BARS = np.full(20, 0.5)


@pytest.mark.parametrize(
    ("columns", "target", "inputs", "sigma"),
    [
        ({"y": X, "y_err": BARS}, "y", ["x"], BARS),
        ({"Y": X, "yerr": BARS}, "Y", ["x"], BARS),
        ({"y": X, "x_err": BARS, "y_err": BARS}, "y", ["x", "x_err"], BARS),
        ({"y (m)": X, "y error (m)": BARS}, "y (m)", ["x"], BARS),
        ({"y": X, "y_err": ["5%"] * 20}, "y", ["x"], X / 20),
        ({"y (m)": X, "y error (%)": BARS}, "y (m)", ["x"], None),
        ({"y": X, "y_err": ["", *BARS[1:]]}, "y", ["x"], None),
        ({"y_err": X - 9, "y": X}, "y", ["x"], None),
        ({"y": X, "y_sd": BARS}, "y", ["x", "y_sd"], None),
        ({"sales_se": X, "sales": 2 * X}, "sales", ["x", "sales_se"], None),
        ({"ok_err": X, "ok": X % 2}, "ok", ["x", "ok_err"], None),
        ({"x_error": X}, "x_error", ["x"], None),
    ],
)
def test_error_bars_are_told_by_name_only_where_that_is_safe(
    tmp_path, columns, target, inputs, sigma
):
    pd.DataFrame({"x": X, **columns}).to_csv(tmp_path / "t.csv", index=False)
    problem = table_problem(tmp_path / "t.csv")
    assert (problem.outputs, problem.variables, problem.tests) == ([target], inputs, 20)
    assert problem.weights is None if sigma is None else np.allclose(problem.weights, sigma**-2)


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
