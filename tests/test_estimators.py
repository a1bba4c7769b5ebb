import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bpnumba import BPClassifier, BPRegressor, InputError
from bpnumba.estimators import MANY_ROWS

QUICK = {"random_state": 0, "settings": {"effort": 0.1}}
RNG = np.random.default_rng(0)
X = RNG.uniform(1, 5, (200, 3))
NOISY = X[:, 0] * X[:, 1] + RNG.normal(size=200)
COLOURS = ["red", "green", "blue"]
FRAME = pd.DataFrame(
    {
        "net weight": X[:, 0],
        "ordered": RNG.choice(COLOURS, 200),
        "sent": pd.Categorical(RNG.choice(COLOURS, 200)),
        "express": RNG.random(200) < 0.5,
    }
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [BPRegressor, BPClassifier])
def test_the_checks_of_scikit_learn(kind):
    excused = {"check_sample_weight_equivalence_on_dense_data": "the search is random"}
    results = check_estimator(kind(settings={"effort": 0.01}), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_formula_over_text_and_boolean_columns():
    y = 2 * FRAME["net weight"] + 3 * (FRAME.ordered == "red") - FRAME.express
    fitted = pickle.loads(pickle.dumps(BPRegressor(**QUICK).fit(FRAME, y)))
    np.testing.assert_allclose(fitted.predict(FRAME), y, atol=1e-9)
    weight, red, express = map(sympy.Symbol, ["net weight", '(ordered = "red")', "express"])
    assert sympy.expand(fitted.sympy()) == 2 * weight + 3 * red - express
    assert fitted.size_ in [entry.size for entry in fitted.front_]
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(FRAME.iloc[:, ::-1])


def test_a_rule_compares_text_columns():
    y = pd.Series(
        np.where(FRAME.ordered == FRAME.sent.astype(str), "kept", "returned"), name="fate"
    )
    fitted = BPClassifier(**QUICK).fit(FRAME, y)
    assert fitted.export().startswith("fate =\n  if ordered = sent then kept")
    assert fitted.predict(FRAME).tolist() == y.tolist()


@pytest.mark.parametrize(("kind", "y"), [(BPRegressor, NOISY), (BPClassifier, NOISY > 8)])
def test_the_seed_alone_decides_the_model(kind, y):
    one, two, three = (kind(n_jobs=n, **QUICK).fit(X, y).model_.to_json() for n in (1, 2, 3))
    assert one == two == three


@pytest.mark.parametrize("kind", [BPRegressor, BPClassifier])
def test_heavy_rows_count_for_more(kind):
    x, y = np.ones((40, 1)), np.arange(40) % 2
    assert kind(**QUICK).fit(x, y, sample_weight=1 + 99 * y).predict(x[:1]) > 0.9
    assert kind(**QUICK).fit(x, y, sample_weight=100 - 99 * y).predict(x[:1]) < 0.1


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), BPRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"bpregressor__max_size": [1, 20]}, cv=2).fit(X, NOISY)
    assert search.best_params_ == {"bpregressor__max_size": 20}
    assert search.best_estimator_[-1].size_ <= 20


@pytest.mark.parametrize("config", ["BPGPX", "BPGP4A"])
@pytest.mark.parametrize(("kind", "y"), [(BPRegressor, NOISY), (BPClassifier, NOISY > 8)])
def test_the_instruction_set_is_kept(kind, y, config):
    settings = {"effort": 0.05} if config == "BPGPX" else {"generations": 3}
    fitted = kind(random_state=0, config=config, instructions="+ -", settings=settings).fit(X, y)
    words = {
        word for entry in fitted.front_ for p in entry.model.programs for word in str(p).split()
    }
    assert not words & {"*", "%", "log", "square", "sqrt", "sin", "cos", "exp", "pow"}


def test_many_rows_give_the_same_predictions_and_nan_is_named():
    fitted = BPRegressor(**QUICK).fit(X, X[:, 0] * X[:, 1])
    many = np.tile(X, (MANY_ROWS // 200 + 1, 1))
    np.testing.assert_array_equal(fitted.predict(many)[-200:], fitted.predict(X))
    many[777, 1] = np.nan
    with pytest.raises(InputError, match="row 777 of column 'x1' is NaN"):
        fitted.predict(many)
