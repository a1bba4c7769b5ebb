import math
import sys

import pytest

from bpnumba.errors import InputError
from bpnumba.support.scripts import resolve


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_module_is_imported():
    assert resolve("math:tanh") is math.tanh


def test_a_script_runs_once_and_again_after_an_edit(tmp_path):
    script = tmp_path / "random.py"
    script.write_text("import random\nA = [random.Random(0).randrange(1)]\n")
    first = resolve(f"{script}:A")
    assert first == [0] and resolve(f"{script}:A") is first
    script.write_text("A = [1]\n")
    assert resolve(f"{script}:A") == [1]


def test_a_script_imports_the_files_beside_it(tmp_path):
    (tmp_path / "beside_the_suite.py").write_text("VALUE = 7\n")
    (tmp_path / "suite.py").write_text("from beside_the_suite import VALUE\n")
    assert resolve(f"{tmp_path}/suite.py:VALUE") == 7


@pytest.mark.parametrize(
    "source, message",
    [
        ("PROBLEM = 1\n", "did you mean 'PROBLEM'"),
        ("\nPROBLEMS = 1 / 0\n", "line 2: ZeroDivisionError"),
        ("PROBLEMS = (\n", "SyntaxError"),
        ("raise SystemExit(0)\n", "line 1: SystemExit"),
    ],
)
def test_a_faulty_script_is_refused_with_its_cause(tmp_path, source, message):
    (tmp_path / "suite.py").write_text(source)
    with pytest.raises(InputError, match=message):
        resolve(f"{tmp_path}/suite.py:PROBLEMS")


@pytest.mark.parametrize("reference", ["absent.py:A", "no.such:thing", "math", "math:"])
def test_a_wrong_reference_is_refused(reference):
    with pytest.raises(InputError, match="cannot be imported"):
        resolve(reference)
