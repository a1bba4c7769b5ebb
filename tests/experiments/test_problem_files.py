import json

import numpy as np
import pytest
from shell import call, records

import bpnumba
from bpnumba.errors import InputError
from bpnumba.experiments import grid
from bpnumba.experiments.problem_files import read_problems

FILES = {
    "areas.csv": "side;note;area\n" + "".join(f"{i},5;{i % 3};{i * i}\n" for i in range(20)),
    "both.csv": "a,b,c\n" + "0,0,no\n0,1,no\n1,0,no\n1,1,yes\n" * 2,
    "sizes.csv": "x,size\n" + "".join(f"{i},{'SML'[i // 4]}\n" for i in range(12)),
    "half.pla": ".i 2\n.o 2\n.ob sum carry\n.type fr\n00 00\n01 10\n10 1-\n11 01\n",
    "a5.algebra": "elements 0 1 2\noperation * 2\n1 0 2\n1 2 0\n0 1 0\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


def planned(problem, config):
    return [task.setup.problem for task in grid.plan(problem, config, 1, 0, {})]


def test_a_table_runs_with_its_options_and_its_own_names():
    words = ["areas.csv", "GP1", 1, "--generations=1", "--target=side", "--ignore=note"]
    words += ["--holdout=0.25", "--instructions=+ *", "--decimal=comma", "--out=out"]
    [record] = records(*words)
    assert record["own"] == {"domain": "regression", "variables": 1, "tests": 15}
    assert record["problem"] == "areas" and record["test_error"] > 0
    assert set(record["program"].split()) <= {"x0", "+", "*"}
    assert records(*words) == [record]
    assert "area" in call(*words)[1].splitlines()[-1]


def test_an_edited_file_is_another_problem(tmp_path):
    for text in (FILES["areas.csv"], FILES["areas.csv"].replace(";361", ";362")):
        (tmp_path / "areas.csv").write_text(text)
        bpnumba.run(tmp_path / "areas.csv", "GP1", 1, generations=1, out="out")
    table = json.loads(call("report", "out", "--json")[1])["table"]
    assert len({row["problem"] for row in table}) == 2 and {row["config"] for row in table} == {
        "GP1"
    }


def test_tree_configurations_get_each_output_of_a_circuit():
    assert [each.domain for each in planned("half.pla", "BPGPX")] == ["circuit"]
    total, _, carry, _ = planned("half.pla", "GP1,BPGPX")
    assert (total.name, carry.name) == ("half.sum", "half.carry")
    assert np.array_equal(total.target, total.inputs[0] ^ total.inputs[1]) and total.tests == 4
    assert np.array_equal(carry.target, carry.inputs[0] & carry.inputs[1]) and carry.tests == 3


def test_tree_configurations_get_classes_as_bits_or_numbers(caplog):
    assert [each.domain for each in planned("both.csv,sizes.csv", "BPGPX")] == ["classes"] * 2
    bits, numbers = planned("both.csv,sizes.csv", "GP1")
    assert bits.domain == "discrete" and np.array_equal(bits.target, bits.inputs.min(axis=0))
    assert numbers.domain == "regression" and "sizes: tree GP has no classes" in caplog.text


def test_circuits_terms_and_classes_have_records_and_a_report():
    problems = ["half.pla", *read_problems("a5.algebra", term="malcev")]
    problems += read_problems("sizes.csv", holdout=0.25)
    circuit, term, classes = bpnumba.run(problems, "BPGPX", 1, effort=0.01, jobs=1, out="out")
    assert circuit["solved"] and circuit["own"]["domain"] == "circuit"
    assert term["own"] == {"domain": "discrete", "variables": 3, "tests": 15}
    assert classes["test_error"] in (0, 1 / 3, 2 / 3, 1)
    code, out, _ = call("report", "out")
    assert code == 0 and "| half | circuit |" in out and "Missing" not in out


@pytest.mark.parametrize(
    "words, message",
    [
        ("Cmp6 GP1 --target y", "--target applies to a file"),
        ("half.pla GP1 --target y", "target does not apply to half.pla"),
        ("areas.csv GP1 --term malcev", "term does not apply to areas.csv"),
        ("areas.csv GP1 --target side --target area", "one --target"),
        ("areas.csv GP1 --holdout 2", "--holdout must be"),
        ("areas.csv Push", "cannot run areas"),
        ("a5.algebra GP1", "give either --term"),
    ],
)
def test_a_wrong_option_is_refused(words, message):
    code, out, err = call(*words.split())
    assert (code, out) == (2, "") and message in err


def test_a_wrong_keyword_is_refused():
    with pytest.raises(InputError, match="did you mean 'sheet'"):
        read_problems("areas.csv", shet="first")
