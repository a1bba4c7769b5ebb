import json
from hashlib import sha256
from pathlib import Path

import naive
import numpy as np
import pytest

import bpnumba
from bpnumba.bpgp.evolution import Evolution
from bpnumba.budget import Budget
from bpnumba.configs import PAPER, configure
from bpnumba.experiments import benchmarks
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem


def without_time(records):
    return [{**record, "cpu_seconds": None} for record in records]


def finished(problem, config, **changes):
    evolution = Evolution(problem, configure(config, changes), Budget(), 0)
    for _ in evolution.steps():
        pass
    parents = evolution.run.population.order[: evolution.settings.population]
    return evolution, evolution.run.population.individuals[parents]


@pytest.mark.parametrize("name", ["Cmp8", "D-a4", "Keij4", "Keij5"])
def test_records_are_what_an_independent_evaluator_finds(name):
    for record in bpnumba.run(name, "paper", 2, jobs=1, generations=20, population=50):
        assert record["size"] == len(record["program"].split())
        error = naive.error(record["program"], benchmarks.benchmark(name))
        assert record["error"] == pytest.approx(error, rel=1e-12)
        assert record["error"] == record["history"]["error"][-1] == min(record["history"]["error"])
        assert record["evaluations"] == 50 * (record["generations"] + 1) <= 1050
        assert (record["test_error"] is not None) == name.startswith("Keij")


def many_rows():
    inputs = np.random.default_rng(0).normal(size=(2, 700))
    return Problem("rows", "regression", arithmetic("+ * % if"), inputs, np.sin(inputs).sum(axis=0))


@pytest.mark.parametrize("config", ["GP1", "BPGP4A"])
@pytest.mark.parametrize("name", ["Par6", "Pix-b1", "Maj13", "rows"])
def test_shared_and_batched_rows_give_every_survivor_its_true_error(name, config):
    problem = many_rows() if name == "rows" else benchmarks.benchmark(name)
    evolution, parents = finished(problem, config, population=6, generations=150, max_depth=7)
    for p in parents:
        text = str(evolution.program(p["program"]))
        assert p["size"] == len(text.split())
        assert p["error"] == pytest.approx(naive.error(text, problem), rel=1e-12)


@pytest.mark.parametrize("name", ["Par6", "D-a1"])
def test_every_survivor_has_the_model_that_its_whole_trace_gives(name):
    problem = benchmarks.benchmark(name)
    evolution, parents = finished(problem, "BPGP4A", population=10, generations=30)
    for p in parents:
        text, functions = str(evolution.program(p["program"])), naive.functions_of(problem)
        table = [naive.trace(text, case, functions) for case in problem.inputs.T.tolist()]
        nodes, wrong = naive.class_tree(table, problem.target.tolist(), problem.target.max() + 1)
        assert (p["model_size"], p["model_error"]) == (len(nodes), wrong / len(table))


def test_the_method_solves_cmp6():
    # Nearly every run does, so this rests on no seed.
    assert sum(record["solved"] for record in bpnumba.run("Cmp6", "BPGP4A", 8, jobs=1)) >= 4


def test_a_seed_gives_the_same_run_with_any_jobs_and_company():
    crowd = bpnumba.run("Nguy6,Maj6", "GP1,BP4A", 3, seed=5, jobs=2, generations=15)
    alone = bpnumba.run("maj6", "bpgp4a", 1, seed=6, generations=15)
    assert without_time(crowd[-2:-1]) == without_time(alone)
    assert len({record["program"] for record in crowd[-3:]}) == 3


def test_full_history_changes_nothing_else():
    [plain], [full] = (
        bpnumba.run("Par6", "BPGP4A", 1, generations=9, history=h) for h in (False, True)
    )
    history = full.pop("history")
    assert without_time([full | {"history": plain["history"]}]) == without_time([plain])
    assert history["generation"] == list(range(10))
    assert [set(best) for best in history["objectives"]] == [set("fsce")] * 10
    assert len(history["archive"][-1]) == 50 and history["mean_size"][-1] > 1


@pytest.mark.parametrize(
    "change",
    [
        {"parents": "crowded"}, {"splits": "gini"}, {"model_error": "output"},
        {"sparsity": "none"}, {"elitism": False},
        {"sparsity": "two_ends"}, {"redraw_seen": False}, {"demote_twins": False}, {"min_leaf": 2},
        {"archive_terminals": True}, {"archive": 5}, {"max_depth": 1}, {"objectives": "fe"},
    ],
    ids=str,
)  # fmt: skip
def test_each_reading_changes_the_run(change):
    usual, changed = (
        bpnumba.run("Par6", "BPGP4A", 1, generations=20, **c)[0] for c in ({}, change)
    )
    assert changed["mean_size"] != usual["mean_size"]
    assert changed["settings"] == usual["settings"] | change


def test_time_replaces_the_budget_of_generations():
    [record] = bpnumba.run("Par8", "GP1", 1, generations=1, max_time=0.2)
    assert record["generations"] > 1


def test_memory_is_flat_over_the_generations():
    short, long = (
        finished(benchmarks.benchmark("Par8"), "GP2", generations=g)[0] for g in (300, 3000)
    )
    assert long.generations == 3001
    assert long.run.store.trace.nbytes <= 2 * short.run.store.trace.nbytes


def test_a_researchers_learner_supplies_the_model_and_the_archive():
    def last_column(table, target):
        return np.mean(table[:, -1] != target), 3, [table.shape[1] - 1]

    [record] = bpnumba.run("Maj6", "BPGP4A", 1, generations=4, learner=last_column, history=True)
    best = record["history"]["objectives"][-1]
    assert (best["e"], best["c"]) == (best["f"], 1 - 1 / 3)
    text, utility = record["history"]["archive"][0][0]
    assert utility == pytest.approx(1 / (1 + naive.error(text, benchmarks.benchmark("Maj6"))))
    assert record["settings"]["learner"].startswith("last_column#")


def test_the_configurations_are_table_2():
    rows = {n: (s.objectives, s.crossover, s.population, s.tournament) for n, s in PAPER.items()}
    assert rows == {
        "GP1": ("f", 0.9, 100, 7),
        "GP1L": ("f", 0.9, 1000, 7),
        "GP2": ("fs", 0.9, 100, 4),
        "BP2A": ("fs", 0, 100, 4),
        "BPGP4": ("fsce", 0.9, 100, 4),
        "BPGP4A": ("fsce", 0, 100, 4),
    }


def test_seeds_give_the_programs_that_they_gave_in_the_first_release():
    released = json.loads(Path(__file__).with_name("released_runs.json").read_text())
    problems = ",".join(dict.fromkeys(key.split()[0] for key in released))
    found = {
        f"{r['problem']} {r['config']}": [
            sha256(r["program"].encode()).hexdigest()[:12],
            r["mean_size"],
        ]
        for r in bpnumba.run(problems, "paper", 1, seed=3, jobs=1, generations=30)
    }
    assert found == released


def test_one_switch_turns_the_departures_off_unless_one_is_asked_for():
    plain = configure("BPGP4A", {"departures": "false", "sparsity": "none"})
    assert (plain.redraw_seen, plain.demote_twins, plain.parents) == (False, False, "crowded")
    assert plain.sparsity == "none"


def test_pauses_for_more_room_do_not_stretch_the_budget(monkeypatch):
    monkeypatch.setattr("bpnumba.bpgp.evolution.NODES_PER_INDIVIDUAL", 1)
    monkeypatch.setattr("bpnumba.bpgp.evolution.FIRST_COLUMNS", 8)
    for generations in range(20, 60, 4):
        evolution, _ = finished(benchmarks.benchmark("Par8"), "BPGP4A", generations=generations)
        assert evolution.run.counts.generations == generations + 1
