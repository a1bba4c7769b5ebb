"""Plain GP in DEAP and in Operon, each measured as (evaluations, mean length, CPU-seconds)."""

import random
import time
from statistics import fmean

import numpy as np


def deap(problem, seed, generations):
    """GP1's settings, with a Python integer as the bit set of all tests."""
    from deap import algorithms, base, creator, gp, tools

    def as_integer(bits):
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    tests, lengths = len(problem.target), []
    ones, target = (1 << tests) - 1, as_integer(problem.target)
    inputs = list(map(as_integer, problem.inputs))
    gates = gp.PrimitiveSet("gates", len(inputs))
    gates.addPrimitive(int.__and__, 2, "and_")
    gates.addPrimitive(int.__or__, 2, "or_")
    gates.addPrimitive(lambda a, b: ones ^ (a & b), 2, "nand")
    gates.addPrimitive(lambda a, b: ones ^ (a | b), 2, "nor")
    if not hasattr(creator, "Tree"):
        creator.create("Error", base.Fitness, weights=(-1.0,))
        creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)

    def evaluate(tree):
        lengths.append(len(tree))
        return ((gp.compile(tree, gates)(*inputs) ^ target).bit_count(),)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=7)
    toolbox.register("mate", gp.cxOnePoint)
    subtree = lambda pset, type_: gp.genGrow(pset, 0, 4)  # noqa: E731
    toolbox.register("mutate", gp.mutUniform, expr=subtree, pset=gates)
    for operator in ("mate", "mutate"):
        toolbox.decorate(operator, gp.staticLimit(lambda tree: tree.height, 16))
    random.seed(seed)
    began = time.process_time()
    population = [creator.Tree(gp.genHalfAndHalf(gates, 1, 5)) for _ in range(100)]
    algorithms.eaSimple(population, toolbox, 0.9, 0.1, generations, verbose=False)
    return len(lengths), fmean(lengths), time.process_time() - began


def operon(problem, seed, population, generations):
    """At its raw speed: the paper's instructions, no constants and no local search.

    Its length is that of its last population, which is no less than its mean over the run.
    """
    from pyoperon.sklearn import SymbolicRegressor

    rival = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,variable",
        optimizer_iterations=0,
        population_size=population,
        generations=generations,
        max_evaluations=10**9,
        max_depth=17,
        tournament_size=7,
        n_threads=1,
        random_state=seed,
    )
    inputs, target = np.asfortranarray(problem.inputs.T.copy()), problem.target.copy()
    began = time.process_time()
    rival.fit(inputs, target)
    seconds = time.process_time() - began
    length = fmean(each.Genotype.Length for each in rival.individuals_[:population])
    return rival.stats_["evaluation_count"], length, seconds
