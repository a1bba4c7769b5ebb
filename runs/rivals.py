"""The peers. Their plain searches are measured as (evaluations, mean length, CPU-seconds)."""

import collections.abc
import contextlib
import io
import math
import random
import time
from statistics import fmean

import numpy as np

PUSH_INSTRUCTIONS = (
    "int_(add|sub|mult|div|mod|lt|gt|eq|dup|pop|swap|rot|yank|yank_dup|shove|stack_depth|from_bool)$"
    "|bool_(and|or|eq|not|dup|pop|swap|rot|from_int)$|exec_(if|when|do_range|do_count|dup|pop|swap)$"
)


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


def tuned_operon(seconds, seed, **changes):
    """At its strongest: with fitted constants, and a front of error and length."""
    from pyoperon.sklearn import SymbolicRegressor

    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
        optimizer="lm",
        optimizer_iterations=5,
        population_size=500,
        max_length=30,
        objectives=["rmse", "length"],
        epsilon=1e-7,
        n_threads=1,
        generations=10**6,
        max_evaluations=10**12,
        max_time=math.ceil(seconds),
        random_state=seed,
        **changes,
    )


def pyshgp(problem, seed, size):
    """Four generations of 200 Push programs, which start with about `size` instructions."""
    collections.Sequence = collections.abc.Sequence  # pyshgp 0.1.8 predates Python 3.10
    from pyshgp.gp.estimators import PushEstimator
    from pyshgp.gp.genome import GeneSpawner
    from pyshgp.push.atoms import Closer
    from pyshgp.push.config import PushConfig
    from pyshgp.push.instruction_set import InstructionSet

    random.seed(seed)
    np.random.seed(seed)
    instructions = InstructionSet().register_core_by_name(PUSH_INSTRUCTIONS)
    spawner = GeneSpawner(len(problem.inputs), instructions, [-1, 0, 1, 2, False, True], [])

    def sizes(genomes):
        return [sum(not isinstance(gene, Closer) for gene in genome) for genome in genomes]

    genes = round(size * 2000 / sizes([spawner.spawn_genome(2000)])[0])
    estimator = PushEstimator(
        spawner, selector="tournament", population_size=200, max_generations=4,
        initial_genome_size=(genes - 5, genes + 6), simplification_steps=0,
        push_config=PushConfig(step_limit=100),
    )  # fmt: skip
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        estimator.fit(problem.inputs.T.tolist(), [[answer] for answer in problem.target.tolist()])
    seconds, search = time.process_time() - began, estimator.search
    return 200 * search.generation, fmean(sizes(e.genome for e in search.population)), seconds
