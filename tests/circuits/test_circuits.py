import shutil
import subprocess

import naive_circuits as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.budget import Budget
from bpnumba.circuits import circuit, search
from bpnumba.circuits.and_graphs import Graph, tidy
from bpnumba.circuits.circuit import rows_that_matter
from bpnumba.circuits.diagrams import EXPANSIONS, SHANNON, Recipe, decision_diagram, mutated
from bpnumba.circuits.network import best_of
from bpnumba.circuits.resubstitution import anneal, new_annealer
from bpnumba.circuits.survey import DEAD
from bpnumba.errors import InputError
from bpnumba.export import netlists
from bpnumba.fitting import circuits
from bpnumba.kernels.rng import seeded
from bpnumba.model import Model
from bpnumba.problems import FREE, Problem
from bpnumba.search import finish
from bpnumba.settings import GuidedSettings

SEEDS = st.integers(0, 2**32)
ADDER = ".i 3\n.o 2\n.ilb a b cin\n.ob sum carry\n.p 7\n"
ADDER += "100 10\n010 10\n001 10\n111 10\n11- 01\n1-1 01\n-11 01\n.e\n"
# Outputs that are constant, an input, an inverted input and the same gate twice.
ODD = (
    ".i 4\n.o 6\n.ilb module a<3> N0 un`used//é\n.ob 0 a\\ .x wire x#y x_y\n"
    "---- 010000\n1--- 001000\n0--- 000100\n-11- 000011\n"
)

# So many gates that AIGER needs several bytes for the distance between two.
WIDE = ".i 9\n.o 1\n" + "".join(f"{row:09b} 1\n" for row in range(512) if 3**400 >> row & 1)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("circuits")

    def write(text, name="table.pla"):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return write


def fit(path, effort=0.02, seed=0):
    return list(circuits.fit(path, GuidedSettings(effort=effort), seed))[-1]


def sets(values):
    return [
        tuple(sum(1 << r for r in np.flatnonzero(v == b).tolist()) for b in (1, 0)) for v in values
    ]


def columns(graph):
    nodes = [0, *naive.variables(graph.inputs)]
    for a, b in graph.gates.tolist():
        nodes.append((nodes[a >> 1] ^ -(a & 1)) & (nodes[b >> 1] ^ -(b & 1)))
    return [nodes[literal >> 1] ^ -(literal & 1) for literal in graph.outputs.tolist()]


def random_values(random, most_inputs):
    shape = random.integers(1, 4), 1 << random.integers(1, most_inputs + 1)
    return random.choice([0, 1, FREE], shape, p=random.dirichlet([1, 1, 1])).astype(np.int8)


def test_too_large_a_circuit_is_refused(write, monkeypatch):
    monkeypatch.setattr(search, "MAX_GATES", 5)
    with pytest.raises(InputError, match="limit of 5 gates"):
        fit(write(ADDER))


def random_diagram(values, random, adders=False):
    expansions = random.choice(EXPANSIONS, values.shape[1].bit_length() - 1)
    return decision_diagram(values, Recipe(adders, tuple(expansions)), search.MAX_GATES, random)


@given(SEEDS, st.booleans())
def test_any_recipe_gives_a_right_diagram_and_repeats_it(seed, adders):
    random = np.random.default_rng(seed)
    values = random_values(random, 7)
    if adders:
        values = values[:, np.bitwise_count(np.arange(values.shape[1]))]
    graph, recipe = random_diagram(values, random, adders)
    assert naive.meets(columns(graph), sets(values))
    again = decision_diagram(values, recipe, search.MAX_GATES, random)
    assert np.array_equal(again.graph.gates, graph.gates)
    mutant = decision_diagram(values, mutated(recipe, random), search.MAX_GATES, random)
    assert naive.meets(columns(mutant.graph), sets(values))


def test_a_search_takes_up_a_smaller_circuit_from_another_worker(write):
    problem = circuits.circuit_problem(write(WIDE))
    found = finish(problem, GuidedSettings(effort=0.3), 0).best
    budget = Budget(effort=0.003)
    budget.inbox.append(found)
    *_, alone = search.search(problem, GuidedSettings(), Budget(effort=0.003), 1)
    *_, told = search.search(problem, GuidedSettings(), budget, 1)
    assert told.best.size <= found.size < alone.best.size


def test_the_last_cooling_goes_over_to_a_smaller_circuit_from_another_worker(write, monkeypatch):
    problem = circuits.circuit_problem(write(WIDE))
    found = finish(problem, GuidedSettings(effort=0.3), 0).best
    starts = []

    def watched(graph, *rows):
        starts.append(graph)
        return new_annealer(graph, *rows)

    monkeypatch.setattr(search, "new_annealer", watched)
    budget = Budget(effort=0.02)
    for _ in search.search(problem, GuidedSettings(), budget, 1):
        if budget.used > 0.9:
            budget.inbox.append(found)
    assert starts[-1] is found.program.untidy


@given(SEEDS, st.floats(0, 4))
def test_annealing_keeps_a_circuit_right_and_counts_its_readers(seed, heat):
    random = np.random.default_rng(seed)
    values = random_values(random, 10)
    graph = random_diagram(values, random).graph
    rows = rows_that_matter(values, random)
    annealer = new_annealer(graph, rows.inputs, rows.cares)
    net = annealer.network
    anneal(annealer, heat, 2_000_000, seeded(seed))
    assert naive.meets(columns(best_of(net)), sets(values))
    assert len(best_of(net).gates) <= len(graph.gates)
    now = net.columns[net.outputs >> 1] ^ -(net.outputs[:, None] & 1).astype(np.uint64)
    assert not ((now ^ rows.ones) & rows.cares).any()
    alive = [gate for gate in net.order[: net.state.listed] if annealer.survey.shifts[gate] != DEAD]
    reads = np.bincount(np.append(net.fanins[alive], net.outputs) >> 1, minlength=len(net.readers))
    assert len(alive) == net.state.gates and np.array_equal(reads, net.readers)


@given(SEEDS)
def test_tidying_keeps_the_function_and_leaves_no_idle_or_trivial_gate(seed):
    random = np.random.default_rng(seed)
    gates = np.array([random.integers(2 * node, size=2) for node in range(4, 30)])
    graph = tidy(before := Graph(3, gates, random.integers(60, size=3)))
    assert columns(graph) == columns(before)
    pairs = {frozenset(pair) for pair in graph.gates.tolist() if 0 != pair[0] >> 1 != pair[1] >> 1}
    read = {*(graph.gates.ravel() >> 1), *(graph.outputs >> 1)}
    assert len(pairs) == len(graph.gates) and read >= {*range(4, 4 + len(pairs))}


def test_a_wrong_circuit_is_never_returned(write, monkeypatch):
    monkeypatch.setattr(circuit, "tidy", lambda graph: graph._replace(outputs=graph.outputs ^ 1))
    with pytest.raises(RuntimeError):
        fit(write(ADDER))


def test_a_full_adder_shares_its_seven_gates_and_survives_its_file(write):
    models = circuits.fit(write(ADDER), GuidedSettings(effort=30), 0)  # so no seed is unlucky
    least = next(model for model in models if circuits.summary(model).startswith("7 AND nodes"))
    model = Model.from_json(least.to_json())
    assert naive.meets(naive.blif(netlists.blif(model)), naive.pla(ADDER))
    predicted = model.predict({"a": [0, 1, 1], "b": [1, 1, 1], "cin": [0, 0, 1]})
    assert {k: "".join(v) for k, v in predicted.items()} == {"sum": "101", "carry": "011"}


@pytest.mark.parametrize("rows", ["11 1\n10 -\n", "-- -\n", "-- 1\n", ".e\n"])
def test_dont_cares_and_constants_need_no_gate(write, rows):
    model = fit(write(text := f".i 2\n.o 1\n{rows}"))
    assert circuits.summary(model).startswith("0 AND")
    assert naive.meets(naive.blif(netlists.blif(model)), naive.pla(text))


def test_the_summary_gives_the_depth(write):
    model = fit(write(".i 4\n.o 2\n111- 10\n---0 01\n"))
    assert circuits.summary(model).startswith("2 AND nodes for 4 inputs and 2 outputs")
    assert circuits.summary(model).endswith("depth 2")


@given(SEEDS)
def test_a_problem_may_list_any_rows_in_any_order(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(32, size=20)
    inputs = circuit.bits_of(rows, 5)
    target = random.choice([0, 1, FREE], (2, 32))[:, rows]
    problem = Problem("some", "circuit", (), inputs, target)
    best = finish(problem, GuidedSettings(effort=0.002), seed).best
    assert problem.error(best.program.outputs(inputs)) == 0
    assert best.size == len(best.program) == str(best.program).count("&")
    wires = {f"x{i}": column for i, column in enumerate(inputs.astype(int))}
    exec(str(best.program), wires)
    for output, wanted in enumerate(target):
        assert ((wires[f"y{output}"] & 1 == wanted) | (wanted == FREE)).all()


@pytest.mark.parametrize(
    ("inputs", "target", "message"),
    [([[1, 0, 1]], [[0, 1, 1]], "contradicts another"), ([[0]] * 21, [[1]], "at most 20 inputs")],
)
def test_a_problem_that_no_circuit_can_solve_is_refused(inputs, target, message):
    with pytest.raises(InputError, match=message):
        finish(Problem("bad", "circuit", (), inputs, target), GuidedSettings(), 0)


@pytest.mark.parametrize("text", [ADDER, ODD, WIDE])
def test_both_forms_of_aiger_hold_the_circuit(write, text):
    model = fit(write(text), effort=0.001)
    columns, names = naive.aiger(netlists.aiger(model))
    assert naive.meets(columns, naive.pla(text.replace("x#y", "")))
    assert naive.aiger(netlists.aiger_ascii(model).encode()) == (columns, names)
    assert len(set(names)) == len(model.inputs) + len(model.outputs)


def test_a_seed_repeats(write):
    path = write(f"{3**160:0256b}\n", "random.truth")
    assert fit(path).to_json() == fit(path).to_json() != fit(path, seed=1).to_json()


def test_any_port_name_becomes_a_distinct_legal_one(write):
    text = netlists.blif(fit(write(ODD)))
    assert ".inputs module a<3> N0 un`used//é\n.outputs 0 a_ _x wire x_y_ x_y\n" in text
    assert naive.meets(naive.blif(text), naive.pla(ODD.replace("x#y", "")))


@pytest.mark.skipif(not naive.ABC, reason="needs ABC")
@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("adder.pla", ADDER, "read_pla"),
        (
            "wide.pla",
            ".i 11\n.o 11\n1-0-1-0-1-0 10101010101\n-1-1-0-0-1- 11001100110\n",
            "read_pla",
        ),
        ("random.truth", f"{3**40:064b}\n{5**27:064b}\n", "read_truth -xf"),
    ],
)
def test_abc_proves_the_exports_equal_and_counts_the_same_gates(write, name, text, read):
    model = fit(path := write(text, name))
    aiger = write("", "out.aig")
    aiger.write_bytes(netlists.aiger(model))
    for netlist in (write(netlists.blif(model), "out.blif"), aiger):
        assert "are equivalent" in naive.abc(f"{read} {path}; strash; cec {netlist}")
        gates = naive.and_nodes(f"read {netlist}; strash")
        assert circuits.summary(model).startswith(f"{gates} AND")


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize("text", [ADDER, ODD])
def test_a_simulator_agrees_with_the_verilog(write, text):
    model = fit(write(text))
    inputs, outputs = len(model.inputs), len(model.outputs)
    ports = ", ".join([f"row[{i}]" for i in range(inputs)] + [f"y[{i}]" for i in range(outputs)])
    bench = f"""module bench; integer row; wire [0:{outputs - 1}] y; circuit c({ports});
        initial for (row = 0; row < {2**inputs}; row = row + 1) #1 $display("%b", y); endmodule"""
    source = write(netlists.verilog(model) + bench, "out.v")
    subprocess.run(["iverilog", "-g2012", "-o", source.with_suffix(""), source], check=True)
    lines = subprocess.check_output(["vvp", source.with_suffix("")], text=True).split()
    simulated = [int("".join(bits), 2) for bits in zip(*reversed(lines))]
    assert naive.meets(simulated, naive.pla(text))


def test_no_move_leaves_a_gate_that_reads_a_dropped_one():
    """Majority needs no adder's last sum, so its first circuit has idle gates."""
    values = (np.bitwise_count(np.arange(512)) > 4).astype(np.int8)[None]
    random = np.random.default_rng(0)
    rows = rows_that_matter(values, random)
    graph = decision_diagram(values, Recipe(True, (SHANNON,) * 9), search.MAX_GATES, random).graph
    assert len(tidy(graph).gates) < len(graph.gates)
    for seed in range(100):
        annealer = new_annealer(graph, rows.inputs, rows.cares)
        net = annealer.network
        rng = seeded(seed)
        for _ in range(10):
            anneal(annealer, 2.0, 1, rng)
            known = set(range(net.first_gate))
            for gate in net.order[: net.state.listed]:
                if annealer.survey.shifts[gate] != DEAD:
                    assert known.issuperset(net.fanins[gate] >> 1)
                    known.add(gate)
            assert naive.meets(columns(best_of(net)), sets(values))
