"""A column means the same whatever type it arrives in, here and in exported source."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bpnumba import InputError
from bpnumba.export.reading import reading_call, reading_definitions
from bpnumba.fitting.input_choice import choose_inputs
from bpnumba.inputs import Input, read_inputs, read_places, typed_columns

NAN = np.nan
DAYS = Input("x", since="2020-01-01", unit="days")
TIMES = pd.Series(pd.to_datetime(["2020-01-02 00:00", None, "2020-01-14 12:00"]))
READINGS = [
    (Input("x"), [1.5, None, 2], [1.5, NAN, 2]),
    (Input("x"), [Decimal("1.5"), Decimal("NaN"), Decimal("2E+1")], [1.5, NAN, 20]),
    (Input("x"), [" 1.5", "NA", "2e0", ""], [1.5, NAN, 2, NAN]),
    (Input("x"), ["1,5", "1.200"], [1.5, 1200]),
    (Input("x"), ["$1,200.50", "($3.00)", "$ -", "7.1%"], [1200.5, -3, 0, 0.071]),
    (Input("x"), pd.array([1, None], "Int64"), [1, NAN]),
    (Input("x"), pd.array([True, None, False], "boolean"), [1, NAN, 0]),
    (Input("x"), ["TRUE", "false"], [1, 0]),
    (Input("x"), np.ma.array([1.0, 2.0], mask=[0, 1]), [1, NAN]),
    (Input("x"), pd.to_timedelta(["1min", None]).as_unit("ms"), [60, NAN]),
    (Input("x", fill=4.0), [NAN, 1], [4, 1]),
    (Input("x", equals="6"), [6, 8], [1, 0]),
    (Input("x", equals="6"), pd.Series([6, None, 8], dtype="category"), [1, 0, 0]),
    (Input("x", equals="6"), ["6.0", " 6", "06"], [1, 1, 0]),
    (Input("x", equals="6.0"), [6, 8], [1, 0]),
    (Input("x", equals="1.10"), ["1.10", "1.1"], [1, 0]),
    (Input("x", equals="True"), ["TRUE", True, 1.0, None], [1, 1, 1, 0]),
    (Input("x", equals="None"), ["None", None], [1, 0]),
    (Input("x", equals="nan"), ["nan", NAN], [1, 0]),
    (Input("x", equals="Malmö"), ["Malmo\u0308"], [1]),
    (Input("x", matches="x"), ["a"], [1]),
    *[(DAYS, TIMES.dt.as_unit(unit), [1, NAN, 13.5]) for unit in ("s", "ms", "us", "ns")],
    (DAYS, TIMES.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"), [1, NAN, 13.5]),
    (DAYS, [date(2020, 1, 2), None, datetime(2020, 1, 14, 12)], [1, NAN, 13.5]),
    (DAYS, ["2020-01-02", "", "2020-01-14T13:00+01:00"], [1, NAN, 13.5]),
    (DAYS, ["02/01/2020", "NA", "14/01/2020 12:00"], [1, NAN, 13.5]),
    (DAYS, ["Jan 2, 2020", "14-Jan-20 12:00 PM", "2020-02"], [1, 13.5, 31]),
    (DAYS._replace(fill=3.0), TIMES, [1, 3, 13.5]),
]


@pytest.mark.parametrize(("entry", "column", "expected"), READINGS)
def test_a_column_is_read_alike_here_and_in_exported_source(entry, column, expected):
    np.testing.assert_array_equal(entry.read({"x": column}), expected)
    scope = {"table": {"x": column}}
    exec(reading_definitions([reading_call(entry)]).encode("ascii"), scope)
    np.testing.assert_array_equal(eval(reading_call(entry), scope), expected)
    assert Input.from_stored(entry.stored()) == entry


@pytest.mark.parametrize(
    ("entry", "table", "cause"),
    [
        (Input("x"), {"x": [1, "about 2"]}, "data row 2 of column 'x' holds 'about 2'"),
        (Input("x", fill=0.0), {"x": [np.inf]}, "not a finite number"),
        (Input("x"), {"x": ["1,234", "5"]}, "decimal comma"),
        (Input("x"), {"x": TIMES}, "not a finite number"),
        (DAYS, {"x": [18262.0]}, "not a date"),
        (DAYS, {"x": ["01/02/2020"]}, "two dates"),
        (Input("x"), {"y": [1]}, "needs the column 'x'"),
        (Input("x", matches="y"), {"x": [1], "y": [1, 2]}, "numbers of rows"),
        (Input("x"), pd.DataFrame([[1, 2]], columns=["x", "x"]), "one column"),
    ],
)
def test_a_cell_in_doubt_is_refused(entry, table, cause):
    with pytest.raises(InputError, match=cause):
        entry.read(table)


@pytest.mark.parametrize(
    "fields",
    [
        {"fill": np.inf},
        {"equals": 1},
        {"unit": "days"},
        {"since": "soon", "unit": "days"},
        {"a": 1},
    ],
)
def test_a_malformed_stored_input_is_refused(fields):
    with pytest.raises(InputError, match="malformed"):
        Input.from_stored({"column": "x"} | fields)


def test_a_circuit_takes_its_bits_in_any_type():
    assert read_places("x", {"x": [1, 0.0, "1", False]}, ["0", "1"]).tolist() == [1, 0, 1, 0]
    with pytest.raises(InputError, match="data row 2 of column 'x' holds '2'"):
        read_places("x", {"x": [1, 2]}, ["0", "1"])


def test_columns_get_the_type_that_their_cells_show():
    frame = pd.DataFrame(
        {
            "decimal": [Decimal(1), None, Decimal(3)],
            "digits": ["1", "NA", "2.5"],
            "codes": pd.Categorical([6, None, 8]),
            "words": ["NA", None, "EU"],
            "dates": ["2020-01-01", None, "2020-01-03"],
        }
    )
    columns = typed_columns(frame)
    assert [column.dtype.kind for column in columns.values()] == list("ffTTM")
    inputs = choose_inputs(columns, False, [])
    assert inputs[-1] == Input("dates", fill=1.0, since="2020-01-01", unit="days")
    expected = [[1, 2, 3], [1, 1.75, 2.5], [1, 0, 0], [0, 0, 1], [0, 0, 1], [1, 0, 0], [0, 1, 2]]
    assert read_inputs(inputs, frame).tolist() == expected


@pytest.mark.parametrize(
    ("step", "since", "unit"),
    [
        ("1s", "2020-01-01T10:30:00", "seconds"),
        ("1h", "2020-01-01T10:00:00", "hours"),
        ("30h", "2020-01-01", "days"),
    ],
)
def test_time_has_the_unit_that_suits_its_span(step, since, unit):
    columns = typed_columns({"t": pd.date_range("2020-01-01 10:30", periods=9, freq=step)})
    assert choose_inputs(columns, False, []) == [Input("t", since=since, unit=unit)]


def test_the_median_of_huge_numbers_is_finite():
    (entry,) = choose_inputs({"x": np.array([NAN, 1.7e308, 1.7e308])}, False, [])
    assert entry.fill == 1.7e308


def test_free_text_is_left_out_and_like_columns_are_compared():
    colours = np.array(["red", "green", "blue"] * 10, "T")
    ids = np.array([f"n{i}" for i in range(30)], "T")
    notes = []
    inputs = choose_inputs({"id": ids, "a": colours, "b": colours[::-1]}, True, notes)
    assert len(inputs) == 7 and inputs[-1] == Input("a", matches="b")
    assert "left out column 'id'" in notes[0]
