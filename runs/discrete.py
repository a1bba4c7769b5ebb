"""BPGPX on the discrete problems and on random algebras; with --parts, what each part is worth."""

import argparse
import resource
import tempfile
from itertools import combinations, permutations, product
from pathlib import Path

import numpy as np

from bpnumba.configs import GuidedSettings
from bpnumba.errors import InputError
from bpnumba.experiments import benchmarks
from bpnumba.fitting import algebras
from bpnumba.guided_discrete import search as guided_discrete
from bpnumba.instructions import operation
from bpnumba.kernels.clock import Clock
from bpnumba.search import finish
from tests import naive

from .publish import SEED, publish, table

SECOND = GuidedSettings(time=1)
WIDER = "D-b1,M-b1,Maj-b1,Pix-b1,Maj10,Maj20,Cmp20,Mux20,Par20"
BITWISE = naive.GATES | {"nand": lambda a, b: ~(a & b), "nor": lambda a, b: ~(a | b)}
WITHOUT = {
    "nothing": {},
    "the beam": {"beam": 0.0},
    "decomposition": {"decompose": False},
    "lists (one step at most)": {"steps": 1, "beam": 0.0},
    "the random first step": {"blind": False},
    "the random reach (always the whole archive)": {"reach": 1e9},
    "the tree's own columns": {"own_columns": False},
    "activating tests one by one": {"one_by_one": False},
    "restarts": {"patience": (1e12, 1e12)},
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


def measure(name, settings, seeds):
    """The sizes of the solutions, and the longest run's seconds."""
    problem, sizes, longest = benchmarks.benchmark(name), [], 0
    for seed in seeds:
        clock = Clock()
        program = finish(problem, settings, seed).best.program
        longest = max(longest, clock.seconds)
        sizes += [len(program)] * solves(program, problem)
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


def primal_algebras(count, seed):
    """Seconds to the first discriminator term of each algebra that got a right one."""
    random, seconds = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "random.algebra"
        for _ in range(count):
            while not is_primal(t := random.integers(3, size=(3, 3))):
                pass
            np.savetxt(path, t, "%d", header="elements 0 1 2\noperation a 2", comments="")
            clock = Clock()
            try:
                model = next(algebras.fit(path, SECOND, seed, "discriminator", None))
            except InputError:
                continue
            took, text = clock.seconds, str(model.programs[0])
            functions = naive.tables([operation("a", t)])
            seconds += [took] * all(
                naive.trace(text, (x, y, z), functions)[-1] == (z if x == y else x)
                for x, y, z in product(range(3), repeat=3)
            )
    return seconds


def targets(runs, seed):
    names, seeds = benchmarks.problem_names("boolean,categorical"), range(seed, seed + runs)
    results = {name: measure(name, SECOND, seeds) for name in names}
    wider = {name: measure(name, SECOND, seeds[:1]) for name in benchmarks.problem_names(WIDER)}
    seconds = primal_algebras(10 * runs, seed)
    means = {name: float(np.mean(sizes)) for name, (sizes, _) in results.items()}
    solved = sum(len(sizes) for sizes, _ in results.values())
    summary = [
        ("the 18 discrete problems, 1 s: runs solved", f"{solved} of {18 * runs}", "all"),
        (
            "mean nodes, summed over the five discriminators",
            f"{sum(means[name] for name in names if name.startswith('D-')):.1f}",
            "175 or fewer (best published: 351)",
        ),
        (
            "mean nodes, summed over all 18",
            f"{sum(means.values()):.1f}",
            "750 or fewer (the paper's BPGP4A: 4,045)",
        ),
        (
            "random primal three-element algebras, 1 s: discriminator terms found",
            f"{len(seconds)} of {10 * runs}, the slowest after {max(seconds, default=0):.2f} s",
            "all",
        ),
        ("the longest run, seconds", max(s for _, s in (results | wider).values()), "1.1 or less"),
        (
            "peak memory of this whole benchmark, MB",
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
            "under 500",
        ),
    ]
    publish(
        "discrete",
        "BPGPX on Boolean and categorical problems",
        f"One core, `--time 1`, {runs} runs from seed {seed}. The evaluator in tests/naive.py "
        "checks every program on every test. Each random algebra has one binary operation, is "
        "primal by Rousseau's criterion, and goes through `fit`'s reader; its run ends at the "
        "first term.",
        table(["measure", "result", "target"], summary),
        table(
            ["problem", "solved", "mean nodes", "least"],
            [(n, len(s), means[n], min(s, default="")) for n, (s, _) in results.items()],
        ),
        "## Wider problems, one run each",
        table(["problem", "nodes"], [(n, *(s or ["unsolved"])) for n, (s, _) in wider.items()]),
    )


def parts(runs, seed):
    names = ["Maj8", "Mux11", "Par8", "D-a4", "D-a5", "D-b1"]
    whole, rows = guided_discrete.PARTS, []
    for part, changes in WITHOUT.items():
        guided_discrete.PARTS = whole._replace(**changes)
        rows.append([part])
        for name in names:
            sizes, _ = measure(name, GuidedSettings(effort=0.5), range(seed, seed + runs))
            missed = f" ({runs - len(sizes)} unsolved)" * (len(sizes) < runs)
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
    (parts if arguments.parts else targets)(arguments.runs, arguments.seed)
