"""The peers: plain searches, whose effort is measured, and searches for formulas."""

import collections.abc
import contextlib
import functools
import io
import json
import os
import random
import shlex
import subprocess
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sklearn.base import RegressorMixin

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

    Its length is that of its last population, which is no less than its mean over the run.
    """
    rows = {"X": problem.inputs.T, "y": problem.target}
    work = {"seed": seed, "population": population, "generations": generations}
    return Effort(*_ask("PEERS_PYTHON", "plain_operon", **rows, **work))


class TunedOperon(RegressorMixin):
    """Operon's search for `seconds` from a `seed`, with any other settings in `changes`.

    A fit leaves its `formula_`, its `size_` and the CPU `seconds_` that it took.
    """

    def __init__(self, seconds, seed, **changes):
        self.settings = {"seconds": seconds, "seed": seed, **changes}

    def fit(self, X, y):
        found = _ask("PEERS_PYTHON", "tuned_operon", X=X, y=y, **self.settings)
        self.formula_, self.size_, self.seconds_ = found
        return self

    @np.errstate(all="ignore")
    def predict(self, X):
        """In double precision, since its own single precision rounds at 1e-7."""
        columns = {f"x{i}": column for i, column in enumerate(np.transpose(X))}
        return eval(self.formula_, vars(np) | columns) + np.zeros(len(X))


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
    """The formula in x0, x1, ... that RILS-ROLS finds for `X` [row, variable] and `y`.

    It searches from a `seed` for whole `seconds`, and overruns them. It takes no weights.
    """
    return _ask("PEERS_PYTHON", "rils_rols", X=X, y=y, seconds=seconds, seed=seed)


def pysr(X, y, seconds, seed, weights=None):
    """The formula in x0, x1, ... that PySR recommends for `X` [row, variable] and `y`.

    It searches from a `seed` for `seconds`, and `weights` multiply its squared errors. The first
    call with weights, and the first without, wait for Julia to compile.
    """
    return _ask("PYSR_PYTHON", "pysr", X=X, y=y, seconds=seconds, seed=seed, weights=weights)


def _ask(python, function, **arguments):
    """Call a `function` of rival_worker.py, in the Python that an environment variable names."""
    worker = _worker(python)
    request = json.dumps([function, arguments], default=lambda numbers: numbers.tolist())
    print(request, file=worker.stdin, flush=True)
    reply = worker.stdout.readline()
    if not reply:
        _worker.cache_clear()
        raise RuntimeError(f"{function} ended with status {worker.wait()}")
    return json.loads(reply)


@functools.cache
def _worker(python):
    """One process for all calls. It ends with its input, and so with this process."""
    if python not in os.environ:
        raise SystemExit(f"set {python}, as runs/README.md says")
    return subprocess.Popen(
        [*shlex.split(os.environ[python]), "-P", Path(__file__).with_name("rival_worker.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"JULIA_PKG_OFFLINE": "true"},
    )
