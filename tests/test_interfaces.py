"""The command line, `Model.predict`, the estimators and the Python export agree on every row."""

import contextlib
import csv
import io
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpnumba import BPClassifier, BPRegressor, Model
from bpnumba.export.formats import export
from bpnumba.fitting.input_choice import choose_inputs
from bpnumba.inputs import Input, typed_columns
from bpnumba.main import main
from bpnumba.programs import Program
from bpnumba.readers import tables

pytestmark = pytest.mark.filterwarnings("ignore:no prediction")
ORIGIN = datetime(2024, 1, 1)
INPUTS = [
    Input("a"),
    Input("b", fill=2.0),
    Input("flag", fill=0.5),
    Input("cylinders", equals="6"),
    Input("extra", equals="None"),
    Input("when", fill=3.0, since="2024-01-01", unit="hours"),
]
VALUE = "x0 x1 % x2 + x3 8 * + x4 16 * + x5 +"
FORMULA = Model("formula", INPUTS, ["y"], [Program.parse(VALUE, 6)], [6])
RULE = replace(
    FORMULA,
    kind="rule",
    programs=[Program.parse(f"{VALUE} 20 < 0 1 if", 6)],
    labels=["NA", "1.10"],
    chances=[[1.0, 0.0], [0.0, 1.0]],
)
NUMBERS = st.integers(-8, 8).map(lambda quarters: quarters / 4)
CELLS = {
    "a": NUMBERS,
    "b": NUMBERS,
    "flag": st.booleans(),
    "cylinders": st.sampled_from([4, 6, 8]),
    "extra": st.sampled_from(["None", "NA", "Bacon, crisp"]),
    "when": st.integers(0, 40).map(lambda steps: ORIGIN + timedelta(minutes=30 * steps)),
}
ROWS = st.lists(
    st.fixed_dictionaries({name: cell | st.none() for name, cell in CELLS.items()}),
    min_size=1,
    max_size=5,
)


def each(convert, missing=None):
    return lambda cells: pd.Series([missing if c is None else convert(c) for c in cells], dtype="O")


def typed(dtype):
    return lambda cells: pd.Series(cells, dtype=object).astype(dtype)


def zoned(cells):
    return typed("M8[ns]")(cells).dt.tz_localize("UTC").dt.tz_convert("America/St_Johns")


ANY = [pd.Series, typed(object), typed("category"), each(str), each(str, ""), each(str, pd.NA)]
NUMERIC = [*ANY, typed(float), typed("Float32"), each(Decimal), each(float, np.nan)]
TYPES = {
    "a": [*NUMERIC, each("{:.0%}".format, "NA"), each("${:.2f}".format)],
    "b": NUMERIC,
    "flag": [*NUMERIC, typed("boolean")],
    "cylinders": [*NUMERIC, typed("Int8")],
    "extra": [*ANY, typed("string")],
    "when": [*ANY, *(typed(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")), zoned],
}


@st.composite
def frames(draw):
    """Some rows, and a DataFrame that holds them in columns of any type."""
    rows = draw(ROWS)
    frame = pd.DataFrame({"id": range(len(rows))})
    for name, types in TYPES.items():
        frame[name] = draw(st.sampled_from(types))([row[name] for row in rows])
    return rows, frame


def expected(model, row):
    """The prediction, in plain Python."""
    b = 2.0 if row["b"] is None else row["b"]
    if row["a"] is None or b == 0:
        return None
    value = row["a"] / b + (0.5 if row["flag"] is None else row["flag"])
    value += 8 * (row["cylinders"] == 6)
    value += 16 * (row["extra"] == "None")
    value += 3.0 if row["when"] is None else (row["when"] - ORIGIN) / timedelta(hours=1)
    return model.labels[value >= 20] if model.labels else value


def plainly(column):
    return [None if cell in ("", None) or cell != cell else cell for cell in list(column)]


def by_command(model, path):
    model.save(path.with_suffix(".json"))
    with contextlib.redirect_stdout(io.StringIO()) as out, mock.patch("signal.signal"):
        assert main(["predict", str(path.with_suffix(".json")), str(path)]) == 0
    cells = [row["predicted_y"] for row in csv.DictReader(io.StringIO(out.getvalue()))]
    return cells if model.labels else [float(cell or "nan") for cell in cells]


def by_estimator(model, frame):
    estimator = BPClassifier() if model.labels else BPRegressor()
    estimator.model_ = model
    estimator.classes_ = np.array(model.labels)
    estimator.feature_names_in_ = frame.columns.to_numpy(object)
    estimator.n_features_in_ = frame.shape[1]
    return estimator.predict(frame)


@pytest.mark.parametrize("model", [FORMULA, RULE], ids=["formula", "rule"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(drawn=frames())
def test_every_interface_gives_each_row_its_prediction(tmp_path_factory, model, drawn):
    rows, frame = drawn
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    frame.to_csv(path, index=False)
    as_documented = pd.read_csv(path, dtype=str, keep_default_na=False)
    exported = {}
    exec(export(model, "python"), exported)
    answers = {
        "command": by_command(model, path),
        "model": model.predict(frame)["y"],
        "lists": model.predict({name: list(cells) for name, cells in frame.items()})["y"],
        "one by one": [model.predict(frame[i : i + 1])["y"][0] for i in range(len(rows))],
        "estimator": by_estimator(model, frame),
        "export": exported["predict"](frame),
        "export on the file": exported["predict"](as_documented),
    }
    wanted = [expected(model, row) for row in rows]
    assert {way: plainly(got) for way, got in answers.items()} == dict.fromkeys(answers, wanted)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(drawn=frames())
def test_a_frame_and_its_file_give_the_same_inputs(tmp_path_factory, drawn):
    frame = drawn[1].select_dtypes(exclude="category")  # which a file cannot say
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    frame.to_csv(path, index=False)
    table = tables.read(path)
    from_file = choose_inputs({name: table.column(name) for name in table.names}, True, [])
    assert from_file == choose_inputs(typed_columns(frame), True, [])
