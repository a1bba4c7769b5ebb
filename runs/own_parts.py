"""The speed of a user's own parts: `python -m runs.own_parts`, on a quiet machine, with DEAP."""

import math
import operator
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

import bpnumba
from bpnumba.experiments.benchmarks import benchmark
from bpnumba.instructions import named

from .publish import SEED, publish, table

RUNS = 10
REPEATS = 5  # the quickest counts
DEPTHS = range(5, 18)
DEAP_GENERATIONS = 100
START = """import bpnumba
from runs import own_parts
problem, settings = own_parts.CASES[{name!r}][1]
bpnumba.run(problem, "GP1", 1, progress=False, generations=1, **settings)
"""


def total_error(errors):
    distance = errors.sum()
    return distance / (1 + distance)


def nodes(size):
    return 1 - 1 / size


def best_of_seven(error, count):
    chosen = np.empty(count, np.int64)
    for i in range(count):
        best = np.random.randint(len(error))
        for _ in range(6):
            rival = np.random.randint(len(error))
            best = rival if error[rival] < error[best] else best
        chosen[i] = best
    return chosen


def with_tanh(instruction):
    problem = benchmark("Keij12")
    return replace(problem, instructions=[*problem.instructions, instruction])


OURS = with_tanh(named("tanh"))
# Each: the built-in twin and the user's own, as a problem and settings.
CASES = {
    "instruction `tanh`": ((OURS, {}), (with_tanh(bpnumba.instruction("tanh", math.tanh)), {})),
    "objective of `errors`": ((OURS, {}), (OURS, {"objectives": [total_error]})),
    "second objective, of `size`": (
        (OURS, {"objectives": "fs"}),
        (OURS, {"objectives": ["f", nodes]}),
    ),
    "selection, a tournament": ((OURS, {}), (OURS, {"selection": best_of_seven})),
}


def microseconds(problem, settings, depth):
    """Ours for an evaluation, and the mean length."""
    records = bpnumba.run(
        problem, "GP1", RUNS, seed=SEED, jobs=1, progress=False, max_depth=depth, **settings
    )
    evaluations = sum(record["evaluations"] for record in records)
    seconds = sum(record["cpu_seconds"] for record in records)
    return 1e6 * seconds / evaluations, fmean(record["mean_size"] for record in records)


@np.errstate(all="ignore")
def deap_microseconds(objectives):
    """DEAP's for an evaluation on the same problem, with NumPy primitives, and the mean length."""
    from deap import algorithms, base, creator, gp, tools

    functions = gp.PrimitiveSet("arithmetic", len(OURS.inputs))
    binary = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
    binary["div"] = lambda a, b: np.where(b == 0, 1.0, a / b)
    unary = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "neg": np.negative, "tanh": np.tanh}
    unary["log"] = lambda a: np.where(a == 0, 0.0, np.log(np.abs(a)))
    for arity, group in ((2, binary), (1, unary)):
        for name, function in group.items():
            functions.addPrimitive(function, arity, name)
    creator.create(f"Fitness{objectives}", base.Fitness, weights=(-1.0,) * objectives)
    fitness = getattr(creator, f"Fitness{objectives}")
    creator.create(f"Tree{objectives}", gp.PrimitiveTree, fitness=fitness)
    lengths = []

    def evaluate(tree):
        lengths.append(len(tree))
        gaps = np.fmin(np.abs(gp.compile(tree, functions)(*OURS.inputs) - OURS.target), 1e15)
        return (total_error(gaps), nodes(len(tree)))[:objectives]

    def select(population, count):
        if objectives == 1:
            return tools.selTournament(population, count, 7)
        return tools.selTournamentDCD(tools.selNSGA2(population, count), count)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", select)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=partial(gp.genGrow, min_=0, max_=4), pset=functions
    )
    for variation in ("mate", "mutate"):
        toolbox.decorate(variation, gp.staticLimit(lambda tree: tree.height, 16))
    random.seed(SEED)
    began = time.process_time()
    for _ in range(3):
        tree = getattr(creator, f"Tree{objectives}")
        population = [tree(gp.genHalfAndHalf(functions, 1, 5)) for _ in range(100)]
        algorithms.eaSimple(population, toolbox, 0.9, 0.1, DEAP_GENERATIONS, verbose=False)
    return 1e6 * (time.process_time() - began) / len(lengths), fmean(lengths)


def process_seconds(name, cache):
    began = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", START.format(name=name)], env=environment, check=True)
    return time.perf_counter() - began


def main():
    peers = {objectives: deap_microseconds(objectives) for objectives in (1, 2)}
    speeds = []
    for name, (twin, own) in CASES.items():
        deap, its_length = peers[len(own[1].get("objectives", "f"))]
        depth = min(DEPTHS, key=lambda d: abs(microseconds(*twin, d)[1] - its_length))
        pairs = [(microseconds(*twin, depth), microseconds(*own, depth)) for _ in range(REPEATS)]
        (built_in, _), (users, length) = (min(side) for side in zip(*pairs))
        ratio = users / built_in
        speeds.append([name, built_in, users, ratio, length, deap, its_length, deap / users])
    with tempfile.TemporaryDirectory() as cache:
        starts = [[name, *(process_seconds(name, cache) for _ in range(2))] for name in CASES]
    header = ["part", "built in", "a user's", "ratio", "length", "DEAP", "its length", "times"]
    publish(
        "own_parts",
        "The speed of a user's own parts",
        "## Microseconds an evaluation",
        f"`GP1` on Keij12 with `tanh` added: CPU time of {RUNS} whole runs on seeds from {SEED:,}, "
        f"the quickest of {REPEATS} repeats. DEAP does the same with NumPy primitives, in three "
        f"runs of {DEAP_GENERATIONS} generations. Our depth limit is the one that best "
        "matches its mean length. `times` compares it with the user's part.",
        table(header, speeds),
        "## Wall seconds of a process that runs one generation",
        "The first starts with an empty cache, so it compiles the engine too. Each later part "
        "compiles only itself.",
        table(["part", "first", "next"], starts),
    )


if __name__ == "__main__":
    main()
