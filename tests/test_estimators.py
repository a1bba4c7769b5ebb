import math
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from joblib.externals.loky import get_reusable_executor
from sample_models import formula
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bpnumba
from bpnumba import BPClassifier, BPRegressor, InputError, Model
from bpnumba.estimators import MANY_ROWS
from bpnumba.fitting import fit as fitting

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
BOTH = pytest.mark.parametrize(("kind", "y"), [(BPRegressor, NOISY), (BPClassifier, NOISY > 8)])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [BPRegressor, BPClassifier])
def test_the_checks_of_scikit_learn(kind):
    excused = {"check_sample_weight_equivalence_on_dense_data": "the search is random"}
    results = check_estimator(kind(settings={"effort": 0.01}), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("table", ["array", "frame"])
@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_pickles_of_the_first_release_predict_and_refit(table, kind):
    i = np.arange(60)
    a = 1.0 + i % 7
    b = i * 5 % 11 - 4.5
    c = 2.0 + i % 3
    colour = np.array(COLOURS)[i % 3]
    columns = {"net weight": a, "colour": colour, "lot": 5 + i % 2, "express": i % 4 == 0}
    rows = np.c_[a, b, c] if table == "array" else pd.DataFrame(columns)
    y = {
        "array_regressor": a * np.sqrt(abs(b)) / c,
        "frame_regressor": 2 * a + 3 * (colour == "red") - 4 * (i % 2),
        "array_classifier": 10 * (a > 3) + (b > 0),
        "frame_classifier": np.where((a > 3) & (colour == "red"), "late", "prompt"),
    }[f"{table}_{kind}"]
    old = pickle.loads((Path(__file__).parent / f"pickles/{table}_{kind}.pickle").read_bytes())
    assert old.predict(rows).tolist() == pytest.approx(y.tolist())
    assert old.size_ == old.model_.size and old.size_ in [entry.size for entry in old.front_]
    assert old.sympy().free_symbols and clone(old).get_params() == old.get_params()
    assert len(old.set_params(settings={"effort": 0.01}).fit(rows, y).predict(rows)) == 60


def test_a_formula_over_text_and_boolean_columns():
    y = 2 * FRAME["net weight"] + 3 * (FRAME.ordered == "red") - FRAME.express
    fitted = pickle.loads(pickle.dumps(BPRegressor(**QUICK).fit(FRAME, y)))
    np.testing.assert_allclose(fitted.predict(FRAME), y, atol=1e-9)
    assert sympy.Symbol("net weight") in fitted.sympy().free_symbols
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


def test_a_row_is_predicted_alike_whatever_its_types():
    days = np.arange(40) % 9
    lots = 5 + np.arange(40) % 2
    frame = pd.DataFrame(
        {
            "day": (np.datetime64("2024-02-25") + days).astype("M8[ns]"),
            "lot": pd.Categorical(lots),
            "mass": [Decimal(i % 7) / 4 for i in range(40)],
            "width": [str(i % 5) for i in range(40)],
        }
    )
    y = 3 * days + 10 * (lots == 6) + frame.mass.astype(float) + 2 * frame.width.astype(float)
    fitted = BPRegressor(**QUICK).fit(frame, y)
    np.testing.assert_allclose(fitted.predict(frame), y, atol=1e-6)
    other = frame.astype({"day": "M8[us]", "lot": float, "mass": float, "width": int})
    other.loc[39, "lot"] = np.nan
    np.testing.assert_array_equal(fitted.predict(other)[:39], fitted.predict(frame)[:39])


@BOTH
def test_nan_is_filled_if_fit_saw_some_and_otherwise_gives_no_prediction(kind, y):
    holed = X[:, :1].copy()
    holed[3] = np.nan
    median = [[np.nanmedian(holed)]]
    fitted = kind(**QUICK).fit(holed, y)
    assert fitted.predict([[np.nan]]) == fitted.predict(median) and "median" in fitted.notes_[0]
    with pytest.warns(RuntimeWarning, match="row 4 .* 'x0' is missing"):
        predictions = kind(**QUICK).fit(X[:, :1], y).predict(holed)
    assert np.flatnonzero(pd.isna(predictions)).tolist() == [3]


@pytest.mark.filterwarnings("ignore:no prediction")
def test_a_row_with_no_prediction_is_scored_as_a_guess_or_a_mistake():
    x = np.arange(1.0, 41)[:, None]
    holed = [[10], [math.nan], [30], [40]]
    line = BPRegressor(formula="k*x0", **QUICK).fit(x, 2 * x[:, 0])
    assert line.score(holed, [20, 0, 60, 80]) == pytest.approx(1 - 40**2 / 4000)
    assert line.score(holed, [20, 0, 60, 80], [1, 0, 1, 1]) == pytest.approx(1)
    rule = BPClassifier(**QUICK).fit(x, np.where(x[:, 0] > 20, "high", "low"))
    assert rule.score(holed, ["low", "low", "high", "high"]) == 0.75
    assert rule.score(holed, ["low", "low", "high", "low"], [5, 1, 1, 1]) == 0.75


def test_a_failed_refit_changes_nothing():
    fitted = BPClassifier(**QUICK).fit(FRAME, FRAME.express)
    before = dict(vars(fitted))
    with pytest.raises(InputError, match="150 classes"):
        fitted.fit(X.repeat(2, axis=0), np.arange(400) % 150)
    assert vars(fitted).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(fitted).items())


def test_an_interrupted_fit_keeps_the_best_so_far(monkeypatch):
    def interrupted(*arguments, search=fitting.search):
        yield next(search(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "search", interrupted)
    estimator = BPRegressor(**QUICK)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, NOISY)
    assert np.isfinite(estimator.predict(X)).all()


@BOTH
def test_the_seed_alone_decides_the_model(kind, y):
    one, two, three = (kind(n_jobs=n, **QUICK).fit(X, y).model_.to_json() for n in (1, 2, 3))
    assert one == two == three


def test_jobs_inside_the_workers_of_joblib():
    estimator = BPRegressor(n_jobs=2, **QUICK)
    scores = cross_val_score(estimator, X, 2 * X[:, 0], cv=2, n_jobs=2, error_score="raise")
    get_reusable_executor(reuse=True).shutdown()  # other tests check that no process is left
    assert scores == pytest.approx([1, 1])


@pytest.mark.parametrize("kind", [BPRegressor, BPClassifier])
def test_heavy_rows_count_for_more(kind):
    x = np.ones((40, 1))
    y = np.arange(40) % 2
    assert kind(**QUICK).fit(x, y, sample_weight=1 + 99 * y).predict(x[:1]) > 0.9
    assert kind(**QUICK).fit(x, y, sample_weight=100 - 99 * y).predict(x[:1]) < 0.1


def test_a_rare_class_is_flagged_and_its_probability_stays_true():
    x = np.repeat([0.0, 1.0], [900, 100])[:, None]
    y = np.arange(1000) >= 980
    fitted = BPClassifier(**QUICK).fit(x, y)
    assert fitted.predict([[0], [1]]).tolist() == [False, True]
    assert fitted.predict_proba([[1]])[0, 1] == pytest.approx(0.2, abs=0.05)
    assert not BPClassifier(class_weight=None, **QUICK).fit(x, y).predict(x).any()
    assert BPClassifier(class_weight={1: 20}, **QUICK).fit(x, y).predict([[1]])


@pytest.mark.parametrize("positives", [5, 20, 50])
def test_a_rare_class_that_nothing_predicts_is_not_flagged(positives):
    x = np.ones((500, 1))
    y = np.arange(500) < positives
    assert not BPClassifier(**QUICK).fit(x, y).predict(x).any()


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_target_of_time_spans_is_seconds_and_one_of_dates_is_refused(unit):
    x = np.arange(1, 30)[:, None]
    spans = (2 * x[:, 0]).astype("m8[s]").astype(f"m8[{unit}]")
    assert BPRegressor(formula="k*x0", **QUICK).fit(x, spans).predict([[4]]) == pytest.approx(8)
    with pytest.raises(ValueError, match="is not a finite number"):
        BPRegressor(**QUICK).fit(x, np.datetime64("2020-01-01") + spans)


def test_an_exact_formula_has_no_rival():
    fitted = BPRegressor(formula="log(y) = c + log(x0*x1)", **QUICK).fit(X, 2 * X[:, 0] * X[:, 1])
    assert fitted.notes_ == []
    fitted.model_ = fitted.front_[0].model
    assert fitted.size_ == fitted.front_[0].size


def test_a_given_formula_gets_the_constants_and_errors_of_least_squares():
    sigma = 0.1 * X[:, 1]
    y = 3 * X[:, 0] - 1 + sigma * np.random.default_rng(1).normal(size=200)
    fitted = BPRegressor(formula="slope*x0 + offset", **QUICK).fit(X, y, 1 / sigma**2)
    line, covariance = np.polyfit(X[:, 0], y, 1, w=1 / sigma, cov="unscaled")
    assert list(fitted.constants_) == ["slope", "offset"]
    expected = np.c_[line, np.sqrt(np.diag(covariance))]
    np.testing.assert_allclose(list(fitted.constants_.values()), expected, 1e-3)
    residuals = (np.polyval(line, X[:, 0]) - y) / sigma
    assert fitted.chi_squared_ == pytest.approx(residuals @ residuals)
    assert pickle.loads(pickle.dumps(fitted)).constants_ == fitted.constants_


def test_found_constants_rest_on_all_the_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 50_000)
    y = 2.345 * x + rng.normal(size=len(x))
    fitted = BPRegressor(max_size=3, instructions="*", noise="absolute", **QUICK).fit(x[:, None], y)
    value, error = fitted.constants_["c1"]
    assert error == pytest.approx((x @ x) ** -0.5, 0.02)
    assert value == pytest.approx(x @ y / (x @ x), abs=error)


def test_a_wrong_formula_is_kept_and_a_better_one_named():
    with pytest.warns(UserWarning, match="clearly better formula: y = .*x0"):
        fitted = BPRegressor(formula="a*x1", **QUICK).fit(X, 2 * X[:, 0] + 1)
    assert list(fitted.constants_) == ["a"] and "clearly better" in fitted.notes_[-1]


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), BPRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"bpregressor__max_size": [1, 20]}, cv=2).fit(X, NOISY)
    assert search.best_params_ == {"bpregressor__max_size": 20}
    assert search.best_estimator_[-1].size_ <= 20


@pytest.mark.parametrize("config", ["BPGPX", "BPGP4A"])
@BOTH
def test_the_instruction_set_is_kept(kind, y, config):
    settings = {"effort": 0.05} if config == "BPGPX" else {"generations": 3}
    fitted = kind(random_state=0, config=config, instructions="+ -", settings=settings).fit(X, y)
    used = {each.name for entry in fitted.front_ for each in entry.model.used_instructions}
    assert used <= {"+", "-", "<", "=", "if"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_users_instruction(jobs, tmp_path):
    soft = bpnumba.instruction("soft", lambda a: a / (1 + abs(a)))
    y = X[:, 0] / (1 + X[:, 0])
    options = {"config": "BPGP4A", "settings": {"generations": 3}, "random_state": 0}
    fitted = BPRegressor(instructions=[soft], n_jobs=jobs, **options).fit(X[:, :1], y)
    assert fitted.export() == "y = soft(x0)"
    fitted.model_.save(tmp_path / "m.json")
    np.testing.assert_array_equal(
        Model.load(tmp_path / "m.json", [soft]).predict({"x0": X[:, 0]})["y"], y
    )


@pytest.mark.parametrize("scale", [1e-300, 1e25, 3e307])
def test_an_extreme_target(scale):
    fitted = BPRegressor(**QUICK).fit(X, scale * X[:, 0])
    np.testing.assert_allclose(fitted.predict(X), scale * X[:, 0], 1e-9)


@pytest.mark.filterwarnings("ignore:no prediction")
@pytest.mark.parametrize(
    ("code", "odd"), [("x0 x1 %", 0), ("x0 x1 *", math.nan), ("x1 sqrt", -1), ("x1 log", 0)]
)
def test_many_rows_are_predicted_as_few_are(code, odd):
    fitted = BPRegressor(**QUICK).fit(X, X[:, 0])
    fitted.model_ = formula(code)
    many = np.tile(X, (MANY_ROWS // 200 + 1, 1))
    np.testing.assert_allclose(fitted.predict(many)[-200:], fitted.predict(X), 1e-15)
    many[777, 1] = odd
    assert np.flatnonzero(np.isnan(fitted.predict(many))).tolist() == [777]


def test_a_notebook_shows_the_formula_and_the_front_as_text():
    fitted = BPRegressor(**QUICK).fit(pd.DataFrame({"<b>": X[:, 0]}), 2 * X[:, 0])
    assert "2*`&lt;b&gt;`" in fitted._repr_mimebundle_()["text/html"]
    assert "<b>" not in fitted.front_._repr_html_()
    assert repr(fitted.front_).splitlines()[-1].split() == ["3", "0", "y", "=", "2*`<b>`"]
    assert "BPRegressor" in BPRegressor()._repr_html_()
