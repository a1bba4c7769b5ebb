"""`predict` adds its columns, and changes no other."""

import signal
from dataclasses import replace

import pytest

from bpnumba import Model
from bpnumba.inputs import Input
from bpnumba.main import main
from bpnumba.programs import Program


def formula(code, *inputs, output="y"):
    entries = [Input(each) if isinstance(each, str) else each for each in inputs]
    program = Program.parse(code, len(entries))
    return Model("formula", entries, [output], [program], [len(entries)])


DOUBLE = formula("x0 2 *", "x")
RULE = replace(
    formula("x0 2 < 0 1 if", "x", output="band"),
    kind="rule",
    labels=["low", "=high"],
    chances=[[0.75, 0.25], [0.0, 1.0]],
)


@pytest.fixture
def predict(tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def predict(model, content, *options):
        model.save(tmp_path / "model.json")
        (tmp_path / "table").write_bytes(content.encode())
        code = main(["predict", str(tmp_path / "model.json"), str(tmp_path / "table"), *options])
        out, err = capsys.readouterr()
        assert (code == 0) == bool(out)
        return out, err + caplog.text

    return predict


@pytest.mark.parametrize(
    "cell",
    ['"1,10"', "007", "NA", "1.50", "1e5", "12345678901234567890", " padded ", "TRUE", "01/02/03"]
    + ["-$5", "-5%", '"-1,5"', '"say ""so"""', '"two\r\nlines"', "u\u0308", "", "#N/A"],
)
def test_other_columns_pass_through(predict, cell):
    out, _ = predict(DOUBLE, f",x,other\n0,1.50,{cell}\n1,2,{cell}\n")
    assert out == f",x,other,predicted_y\n0,1.50,{cell},3.0\n1,2,{cell},4.0\n"


def test_nothing_is_written_that_a_spreadsheet_would_run(predict):
    out, _ = predict(RULE, "x,@a\n3,=1+1\n-1,-2+A1\n")
    assert out == "x,'@a,predicted_band\n3,'=1+1,'=high\n-1,'-2+A1,low\n"


def test_a_number_in_doubt_needs_its_option(predict):
    content = "x;other\n2.125;1,5\n"
    assert "--decimal" in predict(DOUBLE, content)[1]
    assert predict(DOUBLE, content, "--decimal", "point")[0].endswith('2.125,"1,5",4.25\n')
    assert predict(DOUBLE, content, "--decimal", "comma")[0].endswith('2125,"1,5",4250.0\n')


def test_a_row_without_a_value_gets_none_and_a_note(predict):
    out, err = predict(formula("x0 x1 %", "a", "b"), "a,b\n5,0\n5,2\nNA,1\n")
    assert out == "a,b,predicted_y\n5,0,\n5,2,2.5\nNA,1,\n"
    assert "no 'y' for row 2" in err and "row 4 of column 'a' has a missing number" in err


def test_dates_count_from_the_model_s_origin(predict):
    model = formula("x0", Input("Start date", since="2024-01-01", unit="days"))
    assert predict(model, "start_date\n02/01/2024\n", "--dates", "dmy")[0].endswith(",1.0\n")
    assert "which is not a date" in predict(model, "start_date\n45294\n")[1]


def test_probabilities_and_several_targets(predict):
    out, _ = predict(RULE, "x\n1\nNA\n", "--probabilities")
    assert out == "x,probability_low,probability_=high,predicted_band\n1,0.75,0.25,low\nNA,,,\n"
    out, _ = predict(Model.gathering([DOUBLE, RULE]), "x,predicted_y\n1,0\n")
    assert out == "x,predicted_y,predicted_predicted_y,predicted_band\n1,0,2.0,low\n"
    assert "needs a model of classes" in predict(DOUBLE, "x\n1\n", "--probabilities")[1]


def test_a_smaller_model_of_the_front(predict):
    model = replace(DOUBLE, front=[formula("x0", "x")])
    assert predict(model, "x\n4\n", "--size", "1")[0] == "x,predicted_y\n4,4.0\n"


@pytest.mark.parametrize("content", ['x\n1\n""\n3\n', "x\n1\n\n3\n\n", "x,z\n1,a\n,\n3,b\n"])
def test_an_empty_row_among_the_data_is_named(predict, content):
    assert "left out row 3 (1 in all), which is empty" in predict(DOUBLE, content)[1]
