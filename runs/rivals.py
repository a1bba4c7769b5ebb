"""The peers: plain searches, whose effort is measured, and searches for formulas."""

import collections.abc
import contextlib
import functools
import io
import json
import math
import os
import random
import shlex
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

PUSH_INSTRUCTIONS = (
    "int_(add|sub|mult|div|mod|lt|gt|eq|dup|pop|swap|rot|yank|yank_dup|shove|stack_depth|from_bool)$"
    "|bool_(and|or|eq|not|dup|pop|swap|rot|from_int)$|exec_(if|when|do_range|do_count|dup|pop|swap)$"
)
PUSH_POPULATION = 200
PUSH_GENERATIONS = 4
GENOME_SPREAD = 5  # genes either side of the mean
SAMPLE_GENES = 2000  # to measure the share of genes that are instructions


class Effort(NamedTuple):
    """What a plain search did, and the CPU time that it took."""

    evaluations: int
    mean_length: float
    seconds: float


def deap(problem, seed, generations):
    """DEAP's effort on a Boolean `problem`, for so many `generations` from a `seed`.

    It has GP1's settings, and a Python integer is the bit set of all tests.
    """
    from deap import algorithms, base, creator, gp, tools

    def as_integer(bits):
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")

    lengths = []
    ones = (1 << problem.tests) - 1
    target = as_integer(problem.target)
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
    subtree = functools.partial(gp.genGrow, min_=0, max_=4)
    toolbox.register("mutate", gp.mutUniform, expr=subtree, pset=gates)
    for operator in ("mate", "mutate"):
        toolbox.decorate(operator, gp.staticLimit(lambda tree: tree.height, 16))
    random.seed(seed)
    began = time.process_time()
    population = [creator.Tree(gp.genHalfAndHalf(gates, 1, 5)) for _ in range(100)]
    algorithms.eaSimple(population, toolbox, cxpb=0.9, mutpb=0.1, ngen=generations, verbose=False)
    return Effort(len(lengths), fmean(lengths), time.process_time() - began)


def operon(problem, seed, population, generations):
    """Operon's effort on a `problem`, for a `population` and so many `generations` from a `seed`.

    This is its raw speed: the paper's instructions, no constants and no local search.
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
    inputs = np.array(problem.inputs.T, order="F")  # it needs arrays that it can write to
    target = problem.target.copy()
    began = time.process_time()
    rival.fit(inputs, target)
    seconds = time.process_time() - began
    length = fmean(each.Genotype.Length for each in rival.individuals_[:population])
    return Effort(rival.stats_["evaluation_count"], length, seconds)


def tuned_operon(seconds, seed, **changes):
    """Operon at its strongest: with fitted constants, and a front of error and length.

    The regressor searches for `seconds` from a `seed`, and has any other settings in `changes`.
    """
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
    """pyshgp's effort on a `problem` from a `seed`. Programs start at about `size` instructions."""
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

    genes = round(size * SAMPLE_GENES / sizes([spawner.spawn_genome(SAMPLE_GENES)])[0])
    estimator = PushEstimator(
        spawner,
        selector="tournament",
        population_size=PUSH_POPULATION,
        max_generations=PUSH_GENERATIONS,
        initial_genome_size=(genes - GENOME_SPREAD, genes + GENOME_SPREAD + 1),
        simplification_steps=0,
        push_config=PushConfig(step_limit=100),
    )
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        estimator.fit(problem.inputs.T.tolist(), [[answer] for answer in problem.target.tolist()])
    seconds = time.process_time() - began
    search = estimator.search
    length = fmean(sizes(individual.genome for individual in search.population))
    return Effort(PUSH_POPULATION * search.generation, length, seconds)


def rils_rols(X, y, seconds, seed):
    """The SymPy formula in x0, x1, ... that RILS-ROLS finds for `X` [row, variable] and `y`.

    It searches from a `seed` for whole `seconds`, and overruns them. It takes no weights.
    """
    # Its simplifier is left running in a thread when it times out, so it gets a process of its own.
    with ProcessPoolExecutor(1) as process:
        return process.submit(_fit_rils_rols, X, y, seconds, seed).result()


def _fit_rils_rols(X, y, seconds, seed):
    from rils_rols.rils_rols import RILSROLSRegressor

    with contextlib.redirect_stdout(io.StringIO()):
        rival = RILSROLSRegressor(
            max_time=math.ceil(seconds), max_fit_calls=10**9, sample_size=1, random_state=seed
        )
        rival.fit(np.ascontiguousarray(X, float), np.array(y, float))
    return rival.model_string()


def pysr(X, y, seconds, seed, weights=None):
    """The SymPy formula in x0, x1, ... that PySR recommends for `X` [row, variable] and `y`.

    It searches from a `seed` for `seconds`, and `weights` multiply its squared errors. The first
    call with weights, and the first without, wait for Julia to compile. PYSR_PYTHON in the
    environment is the command for a Python that has PySR, such as `micromamba run -p ENV python`.
    """
    from sympy import sympify

    request = {
        "X": X.tolist(),
        "y": y.tolist(),
        "weights": None if weights is None else weights.tolist(),
        "seconds": seconds,
        "seed": int(seed),
    }
    worker = _pysr_worker()
    print(json.dumps(request), file=worker.stdin, flush=True)
    reply = worker.stdout.readline()
    if not reply:
        _pysr_worker.cache_clear()
        raise RuntimeError(f"PySR's process ended with status {worker.wait()}")
    return sympify(json.loads(reply))


@functools.cache
def _pysr_worker():
    """One process for all of PySR's fits. It ends with its input, and so with this process."""
    if "PYSR_PYTHON" not in os.environ:
        raise RuntimeError("set PYSR_PYTHON to the command for a Python that has PySR")
    script = Path(__file__).with_name("pysr_worker.py")
    return subprocess.Popen(
        [*shlex.split(os.environ["PYSR_PYTHON"]), "-P", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"JULIA_PKG_OFFLINE": "true"},
    )
