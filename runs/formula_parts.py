"""What each part of the regression search is worth: the same runs with one part switched off.

python -m runs.formula_parts DATA_FOLDER

The folder holds feynman.csv, and tables/regression with the target in `target` or the last column.
"""

import math
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from bpnumba.guided_regression.formulas import EXACT, FURTHER, feynman, program_error, read, sampled
from bpnumba.guided_regression.generalisation import Judge
from bpnumba.guided_regression.term_pool import Supply

from bpnumba.budget import Budget
from bpnumba.experiments import benchmarks
from bpnumba.guided_regression import front, generalisation, remodelling
from bpnumba.guided_regression import search as guided_regression
from bpnumba.guided_regression.remodelling import Learner
from bpnumba.guided_regression.search import INSTRUCTIONS, Run
from bpnumba.kernels.linear import Regression
from bpnumba.problems import Problem

from .publish import SEED, publish, table

EFFORT, SPLITS = 0.5, 2


def nothing(*_):
    return iter(())


def remodel_instead(supply, parent):
    return remodelling.remodel(supply, read(parent), True)


# Each part: where it lives, and what stands in for it.
FOR_RECOVERY = {
    "nothing": None,
    "the pair search": (Regression, "complete", nothing),
    "models of the logarithm": (Learner, "products", nothing),
    "models of the square": (Learner, "roots", nothing),
    "models of the inverse": (Learner, "inverses", nothing),
    "ratios": (Learner, "ratios", nothing),
    "holes": (remodelling, "_deeper", lambda supply, hole: hole),
    "a parent's parts as leaves": (Supply, "parts", lambda *_: []),
    "subsets of instructions": (Supply, "instructions", lambda self, _: self.writer.instructions),
    "terms with inner constants": (Supply, "bent", lambda self, terms, _: terms.first(0)),
    "planting": (guided_regression, "plant", remodel_instead),
}
FOR_TABLES = {
    "nothing": None,
    "planting": FOR_RECOVERY["planting"],
    "dropping and tying constants": (front, "constrained", nothing),
    "the charge for luck": (Judge, "luck", lambda *_: 1.0),
    "the probes": (Judge, "risk", lambda *_: 0.0),
    "doubting an edge over the line": (generalisation, "DOUBT", 0.0),
}


def fit(problem, seed, until_exact):
    run = Run(replace(problem, instructions=INSTRUCTIONS), Budget(None, EFFORT), seed)
    while not run.finished and not (until_exact and run.front.solved):
        programs = run.advance()
    return guided_regression.choose(programs, problem)


def recovery(folder):
    sets = [[benchmarks.benchmark(name) for name in benchmarks.FORMULAS]]
    sets += [[sampled(law, SEED) for law in laws.values()] for laws in (feynman(folder), FURTHER)]

    def recovered(problem):
        inputs, target = problem.unseen()
        program = fit(problem, SEED, until_exact=True)
        return program_error(program, inputs[:, :200], target[:200]) < EXACT

    return [int(sum(map(recovered, problems))) for problems in sets]


def tables(folder):
    scores, sizes = [], []
    for path in sorted(Path(folder, "tables", "regression").iterdir()):
        frame = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",")
        target = frame.pop("target" if "target" in frame else frame.columns[-1]).to_numpy(float)
        inputs = frame.to_numpy(float).T
        for seed in range(SEED, SEED + SPLITS):
            order = np.random.default_rng(seed).permutation(len(target))
            test, train = np.split(order, [math.ceil(len(order) / 4)])
            program = fit(
                Problem("", "regression", (), inputs[:, train], target[train]), seed, False
            )
            scores.append(1 - program_error(program, inputs[:, test], target[test]) ** 2)
            sizes.append(len(program))
    return [
        float(each) for each in (np.median(scores), np.mean(scores), min(scores), np.median(sizes))
    ]


def row(measure, parts, name, folder):
    with patch.object(*parts[name]) if parts[name] else nullcontext():
        return [name, *measure(folder)]


def main(folder):
    publish(
        "formula_parts",
        "What each part of the regression search is worth",
        f"Every run has an effort of {EFFORT}, which is a budget of work, so the figures repeat "
        "exactly. Each cell rests on few runs: a difference of two formulas, or of 0.01 in R², "
        "may be chance.",
        "## Formulas recovered\n\nOne run on each formula, stopped at the first exact fit. "
        "The sets and the criterion are those of runs/formulas.py.",
        table(
            [
                "taken away",
                "the paper's 17",
                f"Feynman, {len(feynman(folder))}",
                f"further {len(FURTHER)}",
            ],
            [row(recovery, FOR_RECOVERY, name, folder) for name in FOR_RECOVERY],
        ),
        f"## Real tables\n\nTest R² over {SPLITS} random splits of each table, a quarter held out. "
        "The tables are from PMLB, with concrete strength (Yeh 1998) and pipe friction "
        "(Nikuradse 1933).",
        table(
            ["taken away", "median R²", "mean R²", "least R²", "median nodes"],
            [row(tables, FOR_TABLES, name, folder) for name in FOR_TABLES],
        ),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
