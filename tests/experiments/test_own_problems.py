import json
import multiprocessing
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from shell import ENVIRONMENT, call, records

import bpnumba
from bpnumba.errors import InputError
from bpnumba.experiments import dispatch, grid, store
from bpnumba.instructions import GATES

X = np.linspace(1, 2, 12).reshape(6, 2)
Y = X[:, 0] * X[:, 1]
BITS = np.indices((2, 2, 2), np.uint8).reshape(3, -1)
SUITE = """
import bpnumba, numpy as np
X = np.linspace(1, 2, 12).reshape(6, 2)
mine = bpnumba.problem("Nguy6", X, X[:, 0] * X[:, 1], ["+", "*"], unseen=(X + 1, X[:, 0]))
PROBLEMS = [mine, "Mux3"]
def make():
    return {"first": mine}
NUMBER = 3
"""


def name(problem="Mux3", **changes):
    [task] = grid.plan(problem, "BPGP4A", 1, 0, changes)
    return task.setup.run_name(0)


def mine(X=X, y=Y, instructions=("+", "*"), **details):
    return bpnumba.problem("mine", X, y, instructions, **details)


def learner_of(column):
    return lambda table, target: (0.5, 1, [column])


def selection_of(first):
    return lambda count, step=1: (first + step * np.arange(count)) % count


def scaled(factor):
    return bpnumba.instruction("scaled", lambda a: factor * a)


def test_whatever_changes_a_run_changes_its_name():
    def names():
        gates = [bpnumba.instruction("g", table=[[0, 1], [1, last]]) for last in (0, 1)]
        return [
            name(mine()),
            name(mine(X=X + 1e-12)),
            name(mine(y=Y + 1)),
            name(mine(instructions=["+", "-"])),
            name(mine(weights=np.ones(6))),
            name(mine(weights=np.arange(6))),
            name(mine(X=np.c_[X, Y], y=np.ones(6))),  # the same bytes as with unit weights
            name(mine(unseen=(X, Y))),
            name(mine(unseen=(X, Y + 1))),
            name(mine(instructions=["+", scaled(2)])),
            name(mine(instructions=["+", scaled(3)])),
            *(name(mine(BITS.T, BITS[0], [gate])) for gate in gates),
            name(learner=learner_of(0)),
            name(learner=learner_of(-1)),
            name(mine(unlabelled=X)),
            name(mine(unlabelled=X + 1)),
            name(objectives=["f", lambda size: size]),
            name(objectives=["f", lambda error: error]),  # only the parameter's name differs
            name(objectives=["f", lambda size: -size]),
            name(selection=selection_of(0)),
            name(selection=selection_of(1)),
            name(selection=partial(selection_of(0), step=2)),
            name(start=["x0", "x1 x2 and"]),
            name(start=["x0 x1 and", "x2"]),
            name(),
        ]

    assert len(set(names())) == len(names()) and names() == names()


def test_a_script_gives_the_same_name_in_each_process_until_its_code_changes(tmp_path):
    def digests(source):
        (tmp_path / "parts.py").write_text(source)
        words = ["Mux3", "BPGP4A", 1, "--generations=1", "--out", tmp_path / "out"]
        [record] = records(*words, f"--set=learner={tmp_path}/parts.py:learner")
        return record["settings"]["learner"], record["cpu_seconds"]

    source = "COLUMN = 0\ndef learner(table, target):\n    return 0.5, 1, [COLUMN]\n"
    first = digests(source)
    assert digests(f"# a comment\n{source}") == first
    assert digests(source.replace("= 0", "= -1"))[0] != first[0]


def test_the_same_bytes_in_another_shape_are_another_problem(tmp_path):
    values = np.arange(12.0)
    for variables in (1, 2):
        table = values.reshape(variables + 1, -1)
        [record] = bpnumba.run(mine(table[:-1].T, table[-1]), "GP1", 1, generations=1, out=tmp_path)
        assert record["own"]["variables"] == variables


def test_the_runs_of_the_first_release_are_resumed(tmp_path):
    """0.1.0 stored these. No run made now could repeat their times."""
    shutil.copy(Path(__file__).with_name("first_release.jsonl"), tmp_path)
    carry = bpnumba.Problem("carry", "discrete", GATES, BITS, BITS.sum(axis=0, dtype=np.uint8) // 2)
    arrays = bpnumba.push_problem(BITS.T, BITS.max(axis=0))
    problems = ["Mux6", "Nguy6", "Maximum3", carry, arrays]
    resumed = bpnumba.run(problems, "paper,Push,PANGEA", 1, generations=1, out=tmp_path)
    stored = list(store.load(tmp_path).values())
    assert len(list(tmp_path.iterdir())) == 1 and len(resumed) == 22
    assert all(record in stored for record in resumed)
    [guided] = [record for record in stored if record["config"] == "BPGPX"]
    assert not grid.stored(grid.plan(guided["problem"], "BPGPX", 1, 0, {}), tmp_path)


def test_own_problems_and_benchmarks_share_a_grid(tmp_path):
    problems = [mine(unseen=(X + 1, Y)), "Nguy6", mine(unseen=(X + 1, Y))]
    first = bpnumba.run(problems, ["GP1", "GP2"], 2, generations=2, out=tmp_path, jobs=2)
    assert [record["problem"] for record in first] == ["mine"] * 4 + ["Nguy6"] * 4
    program = mine().parse(first[0]["program"])
    answers = program.fold(lambda i: X[:, i] + 1, float, lambda op, values: op.function(*values))
    assert first[0]["test_error"] == pytest.approx(np.abs(answers - Y).mean())
    assert bpnumba.run(problems, "GP1,GP2", 2, generations=2, out=tmp_path) == first


def test_unseen_cases_are_drawn_once_for_the_whole_grid():
    rng = np.random.default_rng(0)
    problem = replace(mine(), unseen=lambda: (rng.random((2, 3)), rng.random(3)))
    first, second = bpnumba.run(problem, "GP1,GP2", 1, generations=1, jobs=1)
    assert first["settings"]["data"] == second["settings"]["data"]
    with pytest.raises(InputError, match="unseen cases of 'mine'.*1 variables, not 2"):
        bpnumba.run(replace(problem, unseen=lambda: (np.ones((1, 3)), np.ones(3))), "GP1", 1)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_closures_and_scripts_reach_workers(tmp_path, method):
    (tmp_path / "suite.py").write_text(SUITE + "def last(table, target): return 0.5, 1, [-1]")
    script = f"""
import bpnumba, json, multiprocessing
from bpnumba.support.scripts import resolve
multiprocessing.set_start_method({method!r})
learner = (lambda last: lambda table, target: last(table, target))(resolve("suite.py:last"))
for jobs in (2, 1):
    runs = bpnumba.run("suite.py:PROBLEMS", "BPGP4A", 2, generations=1, learner=learner, jobs=jobs)
    print(json.dumps([run | {{"cpu_seconds": 0}} for run in runs]))
"""
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=ENVIRONMENT)
    parallel, serial = map(json.loads, out.splitlines())
    assert parallel == serial and len(serial) == 4


def test_a_script_needs_no_guard_for_its_workers(tmp_path):
    script = "import bpnumba\nprint(len(bpnumba.run('Cmp6', 'GP1', 2, generations=1, jobs=2)))"
    (tmp_path / "plain.py").write_text(script)
    out = subprocess.check_output([sys.executable, "plain.py"], cwd=tmp_path, env=ENVIRONMENT)
    assert out.split() == [b"2"]


def test_what_cannot_reach_a_worker_runs_in_this_process(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none: "spawn")
    lock = threading.Lock()
    calls = []

    def learner(table, target):
        with lock:
            calls.append(len(target))
        return 0.5, 1, [0]

    tasks = grid.plan("Mux6", "BPGP4A", 2, 0, {"generations": 1, "learner": learner})
    assert len(list(dispatch.perform_all(tasks, 2))) == 2 and set(calls) == {64}


def test_a_script_names_problems_for_the_command_line(tmp_path):
    (tmp_path / "suite.py").write_text(SUITE)
    grid = [f"{tmp_path}/suite.py:PROBLEMS,Nguy6", "GP1", 2, "--generations=1", "--out", tmp_path]
    shards = [records(*grid, "--shard", part) for part in ("1/2", "2/2")]
    assert [run["problem"] for run in shards[0]] == ["Nguy6", "Mux3", "Nguy6"]
    assert sorted(map(json.dumps, records(*grid))) == sorted(map(json.dumps, sum(shards, [])))
    lines = call(*grid)[1].splitlines()
    [own] = [line for line in lines if line.startswith("Nguy6[")]
    [benchmark] = [line for line in lines if line.startswith("Nguy6 ")]
    assert "(" not in own and "(43)" in benchmark
    assert call(f"{tmp_path}/suite.py:make", "GP1", "--compile")[0] == 0


@pytest.mark.parametrize(
    "problem, message",
    [
        ("suite.py", "as in suite.py:PROBLEMS"),
        ("suite.py:PROBLEM", "did you mean 'PROBLEMS'"),
        ("suite.py:NUMBER", "this int is no problem"),
        ("absent.csv", "there is no file absent.csv"),
        ([], "no problem to run"),
        (X, "is no problem"),
    ],
)
def test_a_wrong_problem_is_refused(tmp_path, monkeypatch, problem, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "suite.py").write_text(SUITE)
    with pytest.raises(InputError, match=message):
        bpnumba.run(problem, "GP1", 1)
