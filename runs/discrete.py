"""BPGPX on the discrete problems and on random algebras; with --parts, what each part is worth."""

import argparse
import resource
import tempfile
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np

from bpnumba.errors import InputError
from bpnumba.experiments import benchmarks
from bpnumba.fitting import algebras
from bpnumba.guided_discrete import search as guided_discrete
from bpnumba.instructions import operation
from bpnumba.kernels.clock import Clock
from bpnumba.search import budget_for
from bpnumba.settings import GuidedSettings
from tests import naive

from .publish import SEED, publish, table

SECOND = GuidedSettings(time=1)
WIDER = "D-b1,M-b1,Maj-b1,Pix-b1,Maj10,Maj20,Cmp20,Mux20,Par20"
BITWISE = naive.GATES | {"nand": lambda a, b: ~(a & b), "nor": lambda a, b: ~(a | b)}
WITHOUT = {
    "nothing": {},
    "the beam": {"beam_share": 0.0},
    "decomposition": {"decompose": False},
    "lists (one step at most)": {"steps": 1, "beam_share": 0.0},
    "the random first step": {"random_start": False},
    "the random reach (always the whole library)": {"reach": 1e9},
    "the tree's own columns": {"own_columns": False},
    "activating tests one by one": {"one_by_one": False},
    "restarts": {"patience_failing": 1e12, "patience_solved": 1e12},
}


def solves(program, problem):
    """The plain evaluator's verdict; past 2,048 tests it is given whole columns as bit sets."""
    if len(problem.target) <= 2048:
        return naive.error(str(program), problem) == 0
    bits = np.packbits([*problem.inputs, problem.target], axis=1)
    for part in np.array_split(bits, 1 + bits.shape[1] // 4096, axis=1):
        *inputs, target = (int.from_bytes(row.tobytes()) for row in part)
        got = naive.trace(str(program), inputs, BITWISE)[-1]
        if (got ^ target) % 256 ** part.shape[1]:
            return False
    return True


def measure(name, settings, seeds, tuning=guided_discrete.TUNING):
    """The sizes of the solutions, and the longest run's seconds."""
    problem = benchmarks.benchmark(name)
    sizes = []
    longest = 0
    for seed in seeds:
        clock = Clock()
        *_, last = guided_discrete.search(problem, settings, budget_for(settings), seed, tuning)
        longest = max(longest, clock.seconds)
        if solves(last.best.program, problem):
            sizes.append(last.best.size)
    return sizes, longest


def is_primal(t):
    """Rousseau's test for one operation: no proper subalgebra, automorphism or congruence."""
    pairs = list(product(range(3), repeat=2))
    for part in [*combinations(range(3), 1), *combinations(range(3), 2)]:
        if all(t[a, b] in part for a in part for b in part):
            return False
    for image in list(permutations(range(3)))[1:]:
        if all(image[t[a, b]] == t[image[a], image[b]] for a, b in pairs):
            return False
    for block in (0, 0, 2), (0, 1, 0), (0, 1, 1):  # each element's first relative
        if all(block[t[a, b]] == block[t[block[a], block[b]]] for a, b in pairs):
            return False
    return True


def random_primal_table(random):
    while True:
        t = random.integers(3, size=(3, 3))
        if is_primal(t):
            return t


def primal_algebras(count, seed):
    """Seconds to the first discriminator term of each algebra that got a right one."""
    random = np.random.default_rng(seed)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "random.algebra"
        for _ in range(count):
            t = random_primal_table(random)
            np.savetxt(path, t, "%d", header="elements 0 1 2\noperation a 2", comments="")
            clock = Clock()
            try:
                model = next(algebras.fit(path, SECOND, seed, "discriminator", None))
            except InputError:
                continue
            took = clock.seconds
            text = str(model.programs[0])
            functions = naive.tables([operation("a", t)])
            if all(
                naive.trace(text, (x, y, z), functions)[-1] == (z if x == y else x)
                for x, y, z in product(range(3), repeat=3)
            ):
                seconds.append(took)
    return seconds


def results(runs, seed):
    names = benchmarks.problem_names("boolean,categorical")
    seeds = range(seed, seed + runs)
    solutions = {name: measure(name, SECOND, seeds) for name in names}
    wider = {name: measure(name, SECOND, seeds[:1]) for name in benchmarks.problem_names(WIDER)}
    seconds = primal_algebras(10 * runs, seed)
    means = {name: float(np.mean(sizes)) for name, (sizes, _) in solutions.items()}
    solved = sum(len(sizes) for sizes, _ in solutions.values())
    summary = [
        ("the 18 discrete problems, 1 s: runs solved", f"{solved} of {18 * runs}"),
        (
            "mean nodes, summed over the five discriminators (best published: 351)",
            f"{sum(means[name] for name in names if name.startswith('D-')):.1f}",
        ),
        (
            "mean nodes, summed over all 18 (the paper's BPGP4A: 4,045)",
            f"{sum(means.values()):.1f}",
        ),
        (
            "random primal three-element algebras, 1 s: discriminator terms found",
            f"{len(seconds)} of {10 * runs}, the slowest after {max(seconds, default=0):.2f} s",
        ),
        ("the longest run, seconds", max(s for _, s in (solutions | wider).values())),
        (
            "peak memory of this whole benchmark, MB",
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
        ),
    ]
    publish(
        "discrete",
        "BPGPX on Boolean and categorical problems",
        f"One core, `--time 1`, {runs} runs from seed {seed}. The evaluator in tests/naive.py "
        "checks every program on every test. Each random algebra has one binary operation, is "
        "primal by Rousseau's criterion, and goes through `fit`'s reader; its run ends at the "
        "first term.",
        table(["measure", "result"], summary),
        table(
            ["problem", "solved", "mean nodes", "least"],
            [(n, len(s), means[n], min(s, default="")) for n, (s, _) in solutions.items()],
        ),
        "## Wider problems, one run each",
        table(["problem", "nodes"], [(n, *(s or ["unsolved"])) for n, (s, _) in wider.items()]),
    )


def parts(runs, seed):
    names = ["Maj8", "Mux11", "Par8", "D-a4", "D-a5", "D-b1"]
    settings = GuidedSettings(effort=0.5)
    rows = []
    for part, changes in WITHOUT.items():
        tuning = guided_discrete.TUNING._replace(**changes)
        rows.append([part])
        for name in names:
            sizes, _ = measure(name, settings, range(seed, seed + runs), tuning)
            missed = f" ({runs - len(sizes)} unsolved)" if len(sizes) < runs else ""
            rows[-1].append(f"{np.mean(sizes):.1f}{missed}" if sizes else "unsolved")
    publish(
        "discrete_parts",
        "What each part of the discrete search is worth",
        f"Mean nodes of the solutions, over {runs} runs from seed {seed} with `effort=0.5`. The "
        "budget is one of work, so the figures do not depend on the machine's speed. With so few "
        "runs, a difference of two or three nodes is noise.",
        table(["taken away", *names], rows),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--parts", action="store_true")
    arguments = parser.parse_args()
    (parts if arguments.parts else results)(arguments.runs, arguments.seed)
