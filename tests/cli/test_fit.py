"""fit, predict and export, as commands."""

import csv
import errno
import io
import os
import pty
import signal
from pathlib import Path

import numpy as np
import pytest
from shell import ENVIRONMENT, call, start

from bpnumba import Model
from bpnumba.cli import saving
from bpnumba.fitting.examples import Target
from bpnumba.fitting.targets import held_out, is_classes
from bpnumba.main import main

SAMPLES = Path(__file__).parents[1] / "models"
QUICK = "--set", "effort=0.1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    rng = np.random.default_rng(0)
    rows = [
        (*rng.integers(1, 30, 2), rng.choice(["oak", "=elm"]), rng.normal()) for _ in range(100)
    ]
    lines = "".join(f"{w},{h},{wood},{noise},{w * h / 2}\n" for w, h, wood, noise in rows)
    Path("boards.csv").write_text("width,height,wood,noise,area\n" + lines)

    def run(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run


def test_fit_then_predict_with_columns_in_another_order(run):
    code, out, err = run("fit", "boards.csv", *QUICK, "--plot", "fit.png")
    assert code == 0 and "for numbers" in err and "held-out RMSE" in out and "20 held out" in out
    assert sum(line.startswith("* ") for line in out.splitlines()) == 2  # its row and its note
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    Path("new.csv").write_text("HEIGHT;note;width\n2,5;=1+1;4\n;-;3\n")
    code, out, err = run("predict", "boards.model.json", "new.csv")
    assert out == "HEIGHT,note,width,predicted_area\n2.5,'=1+1,4,5.0\n,-,3,\n"
    assert "row 3 of column 'HEIGHT'" in err
    run("fit", "boards.csv", *QUICK)
    assert Path("boards-2.model.json").read_text() == Path("boards.model.json").read_text()


def test_text_classes_and_missing_values(run):
    lines = [f"{i},{'high' if i > 30 else 'low'}" for i in range(60)] + [",low", "7,"]
    Path("t.csv").write_text("\n".join(["level,Band", *lines]))
    code, out, err = run("fit", "t.csv", "--target", "band", "--holdout", 0, "--out", "m", *QUICK)
    assert "2 classes" in err and "median, 29.0" in err and "row 63 of column 'Band'" in err
    rows = list(csv.reader(io.StringIO(run("predict", "m", "t.csv")[1])))
    assert [row[2] for row in rows[1:]] == ["low"] * 31 + ["high"] * 29 + ["low"] * 2


def test_a_circuit_goes_through_the_same_commands(run):
    Path("xor.pla").write_text(".i 2\n.o 1\n.ilb a b\n.ob odd\n01 1\n10 1\n.e\n")
    Path("rows.csv").write_text("b,a\n0,1\n1,1\n")
    assert run("fit", "xor.pla", "--set", "effort=0.01")[1].startswith("3 AND nodes")
    assert run("predict", "xor.model.json", "rows.csv")[1] == "b,a,predicted_odd\n0,1,1\n1,1,0\n"
    assert ".outputs odd" in run("export", "xor.model.json", "--format", "blif")[1]


def write(name, **columns):
    rows = [columns, *zip(*columns.values())]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def test_each_of_several_targets_gets_a_model_and_none_is_an_input(run):
    x = np.arange(1, 31)
    write("t.csv", x=x, double=2 * x, band=np.where(x > 12, "high", "low"))
    code, out, _ = run("fit", "t.csv", "--target", "double", "--target", "band", *QUICK)
    assert code == 0 and "double = 2*x" in out and "recall of high" in out and "AUC" in out
    model = Model.load("t.model.json")
    assert model.columns == ["x"]
    assert model.predict({"x": [20]}) == {"double": [40], "band": ["high"]}
    assert run("export", "t.model.json", "--size", 1)[1].startswith("double = ")


def test_a_whole_truth_table_is_fitted_exactly(run):
    bits = np.array(list(np.ndindex(2, 2, 2))).T
    write("t.csv", **dict(zip("abc", bits)), sum=bits.sum(axis=0) % 2, carry=bits.sum(axis=0) // 2)
    assert run("fit", "t.csv", "--target", "sum", "--target", "carry")[0] == 0
    found = Model.load("t.model.json").predict(dict(zip("abc", bits)))
    assert (found["sum"].astype(int) + 2 * found["carry"].astype(int) == bits.sum(axis=0)).all()


def test_measurements_keep_every_row_and_get_standard_errors(run):
    substrate = np.linspace(0.5, 20, 30)
    law = 12 * substrate / (3.5 + substrate)
    rate = law * (1 + 0.01 * np.random.default_rng(0).normal(size=30))
    rate[10] *= 10
    write("t.csv", S=["", *substrate[1:]], v=rate, v_err=0.01 * law)
    code, out, err = run("fit", "t.csv", "--formula", "vmax*S/(k + S)", "--plot", "p.svg", *QUICK)
    assert code == 0 and "'v_err' for the error bars" in err and "left out those rows" in err
    assert "29 of 29 rows" in out and "and R2: 12\n" in out
    assert "on 26 degrees of freedom" in out and "  vmax = " in out
    assert out.splitlines()[-1].startswith("v = ")
    value, error = Model.load("t.model.json").constants["vmax"]
    assert abs(value - 12) < 3 * error < 0.3
    assert r"\pm" in run("export", "t.model.json", "--format", "latex")[1]


@pytest.mark.parametrize("name", ["p.png", "p.svg", "p.pdf"])
def test_a_plot_replaces_an_earlier_one(run, name):
    for _ in range(2):
        assert run("fit", "boards.csv", "--out", "m.json", "--plot", name, *QUICK)[0] == 0


def test_a_held_out_row_gives_no_value_to_a_division_by_zero(run):
    rows = np.arange(40)
    row = held_out(Target("y", rows), rows, 0.25, 0)[0]
    x = rows + 1.0
    write("t.csv", x=np.where(rows == row, 0, x), y=6 / x)
    words = "--formula", "k/x", "--holdout", 0.25, "--plot", "p.png"
    code, out, _ = run("fit", "t.csv", *words, *QUICK)
    assert code == 0 and f"left out of the scores: {row + 2}\n" in out and "inf" not in out
    with pytest.warns(RuntimeWarning, match="no prediction"):
        assert np.isnan(Model.load("t.model.json").predict({"x": [0]})["y"])


@pytest.mark.parametrize(
    "text",
    ["height = k*area/width", "Height(area) = k*area/width", "ln(`height`) = ln(k*area/width)"],
)
def test_a_formula_can_name_its_target(run, text):
    assert run("fit", "boards.csv", "--formula", text, *QUICK)[0] == 0
    assert Model.load("boards.model.json").constants["k"].value == pytest.approx(2)


def test_a_users_instruction_goes_from_a_script_to_the_export(run, caplog):
    Path("mine.py").write_text(
        "import bpnumba\nsoft = bpnumba.instruction('soft', lambda a: a / (1 + abs(a)))\n"
    )
    x = np.arange(-9.0, 10)
    write("t.csv", x=x, y=x / (1 + abs(x)))
    own = "--instructions", "/ mine.py:soft"
    out = run("fit", "t.csv", *own, "--config", "BPGP4A", "--set", "generations=3")[1]
    assert out.endswith("y = soft(x)\n")
    assert run("export", "t.model.json")[0] == 2 and "your own instruction 'soft'" in caplog.text
    exec(run("export", "t.model.json", *own, "--format", "python")[1], space := {})
    assert space["predict"]({"x": [3]}) == [0.75]
    assert run("export", "t.model.json", *own, "--format", "python", "--out", "mine.py")[0] == 2


@pytest.mark.parametrize("failures", [1, 3])
def test_the_result_survives_a_failed_save(run, monkeypatch, tmp_path, failures):
    attempts = []

    def full(path, content, write=saving.write_atomically):
        attempts.append(path)
        if len(attempts) <= failures:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(saving, "write_atomically", full)
    monkeypatch.setattr(saving.tempfile, "tempdir", str(tmp_path))
    code, out, err = run("fit", "boards.csv", "--out", "m.json", *QUICK)
    assert code == 1 and "The chosen model" in out
    text = Path("boards.model.json").read_text() if failures == 1 else err[err.index("{\n") :]
    assert Model.from_json(text).outputs == ["area"]


def test_the_result_survives_the_loss_of_the_terminal(run):
    ours, theirs = pty.openpty()
    words = "fit", "boards.csv", "--target", "noise", "--time", 999
    process = start(*words, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with open(ours) as terminal:
        next(line for line in terminal if line.startswith("best so far"))
    process.send_signal(signal.SIGHUP)
    process.wait(timeout=120)
    assert Model.load("boards.model.json").outputs == ["noise"]


def test_output_is_utf8_in_any_locale():
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
    assert "Malmö" in call("export", SAMPLES / "formula.json", env=environment, encoding="utf-8")[1]


def test_scales_are_told_from_codes():
    x = np.random.default_rng(0).normal(size=(500, 4))
    columns, scale = dict(enumerate(x.T)), np.round(x.sum(axis=1))
    assert not is_classes(scale, columns)
    assert is_classes(x.argmax(axis=1) * 1.0, columns)
    assert is_classes((scale > 0) * 1.0, columns)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fit", "boards.csv", "--target", "aera"], "did you mean 'area'"),
        (
            ["fit", "boards.csv", "--target", "wood", "--task", "regression"],
            "row 2 of column 'wood'",
        ),
        (["fit", "boards.csv", "--out", "boards.csv"], "would be overwritten"),
        (["fit", "boards.csv", "--out", "one.csv"], "is not a model"),
        (["fit", "boards.csv", "--out", "m.png", "--plot", "m.png"], "two outputs"),
        (["export", SAMPLES / "rule.json", "--out", "one.csv"], "is not a text export"),
        (["fit", "boards.csv", "--plot", "paper.pdf"], "is not an earlier plot"),
        (["export", SAMPLES / "rule.json", "--size", "2"], "the sizes are 11"),
        (["fit", "boards.csv", "--target", "area", "--target", "AREA"], "named twice"),
        (["fit", "boards.csv", "--sigma", "noise"], "an error bar must be a positive"),
        (["fit", "boards.csv", "--sigma", "area", "--target", "area"], "both a target"),
        (["fit", "boards.csv", "--formula", "height*width", "--ignore", "width"], "not an input"),
        (["fit", "boards.csv", "--formula", "a", "--formula", "b"], "one --formula for each"),
        (["fit", "boards.csv", "--class-weight", "balanced"], "does not apply to numbers"),
        (["fit", "boards.csv", "--target", "wood", "--class-weight", "oka=2"], "mean 'oak'"),
        (["fit", "boards.csv", "--out", "nowhere/m.json"], "folder is missing"),
        (["fit", "boards.csv", "--term", "malcev"], "does not apply"),
        (["fit", "boards.csv", "--config", "PANGEA"], "cannot fit a table"),
        (["fit", "boards.csv", "--set", "effort"], "takes NAME=VALUE"),
        (["fit", "one.csv"], "two rows"),
        (["fit", "units.csv"], "holds '0 kg'"),
        (["fit", "flat.csv"], "is constant"),
        (["predict", SAMPLES / "scores.json", "one.csv"], "needs the column 'width'"),
        (["predict", SAMPLES / "circuit.json", "one.csv"], "row 2 of column 'b' holds none of"),
        (["predict", "one.csv", "one.csv"], "not a model"),
        (["export", SAMPLES / "rule.json", "--format", "blif"], "only a circuit"),
    ],
)
def test_bad_input_is_named(run, caplog, words, cause):
    Path("one.csv").write_text("a,b\n1,2\n")
    Path("paper.pdf").write_text("%PDF-1.5 pdfTeX")
    Path("flat.csv").write_text("a,b\n1,2\n3,2\n")
    Path("units.csv").write_text("a,b\n" + "".join(f"{i},{i} kg\n" for i in range(20)))
    assert run(*words)[0] == 2
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("stop", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGHUP, 1)]
)
def test_a_signal_keeps_the_best_so_far(run, stop, jobs):
    process = start("fit", "boards.csv", "--target", "noise", "--time", 999, "--jobs", jobs)
    next(line for line in process.stderr if line.startswith("best so far"))
    process.send_signal(stop)
    out, err = process.communicate(timeout=60)
    assert process.returncode == 128 + stop and "The chosen model" in out and "Traceback" not in err
    assert Model.load("boards.model.json").outputs == ["noise"]


@pytest.mark.parametrize(
    "words",
    [
        ["boards.csv", "--target", "wood"],
        ["random.truth"],
        ["a1.algebra", "--term", "discriminator"],
        ["random.jsonl"],
    ],
)
def test_ctrl_c_stops_every_worker_and_keeps_the_best(run, words):
    numbers = np.random.default_rng(0).integers(10**6, size=128)
    Path("random.truth").write_text("".join(map(str, numbers % 2)))
    Path("a1.algebra").write_text("elements 0 1 2\noperation * 2\n2 1 2\n1 0 0\n0 0 1\n")
    lines = (f'{{"input1": {i}, "output1": {each}}}\n' for i, each in enumerate(numbers))
    Path("random.jsonl").write_text("".join(lines))
    process = start("fit", *words, "--time", 999, "--jobs", 2, "--out", "m.json", process_group=0)
    next(line for line in process.stderr if line.startswith("best so far"))
    workers = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    assert not workers.exists() or len(workers.read_text().split()) == 2
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    _, err = process.communicate(timeout=60)
    assert process.returncode == 128 + signal.SIGINT and "Traceback" not in err
    assert Model.load("m.json")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


@pytest.mark.parametrize("command", [["export"], ["predict", "boards.csv"]])
def test_using_a_model_loads_no_compiler(run, command):
    environment = ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"}
    code, _, err = call(command[0], SAMPLES / "scores.json", *command[1:], env=environment)
    assert code == 0 and " numpy\n" in err and " numba\n" not in err and " pandas\n" not in err
