"""What each part of the regression search is worth: the same runs with one part switched off.

    python -m runs.formula_parts DATA [--seeds 3] [--jobs N]

DATA holds feynman.csv and srsd.csv, and tables/regression with the target in the last column.
"""

import argparse
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

from bpnumba.guided_regression import (
    INSTRUCTIONS,
    model_selection,
    population,
    remodelling,
    schedule,
)
from bpnumba.guided_regression.model_selection import Hazard, Judge
from bpnumba.guided_regression.sparse import Learner
from bpnumba.guided_regression.terms import Supply
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.linear import Regression
from bpnumba.problems import Problem
from bpnumba.search import budget_for, finish, search
from bpnumba.settings import GuidedSettings

from .formulas import FURTHER
from .laws import NOISE, TUNED_CURVES, equation, laboratory, laws
from .publish import SEED, publish, table

EFFORT = 0.4
# Laws that the search finds, but not always at once: no others can show a difference.
EXACT_FEYNMAN = "III_9_52 I_26_2 I_30_3 I_15_3t I_16_6 I_37_4 II_35_21 test_3 test_7"
EXACT_FURTHER = "Beats Damped Entropy Hill Impedance Inhibition Logistic Pagie"
NOISY_FEYNMAN = "III_10_19 II_35_21 I_10_7 I_13_4 I_16_6 I_24_6 I_32_17 test_7"
NOISY_SRSD = "I.6.2b I.16.6 III.10.19 B7 B18"
CURVES = ["Arrhenius", "two decays", "peak on a slope", "damped wave", "two sines", "Hill"]


def nothing(*_):
    return iter(())


def without_moves(*names):
    idle = schedule.Move(nothing, False, schedule.Shares(0.0, 0.0, 0.0))
    return patch.dict(schedule.MOVES, dict.fromkeys(names, idle))


def without(owner, name, stand_in=nothing):
    return patch.object(owner, name, stand_in)


# For each part, what switches it off.
FOR_LAWS = {
    "nothing": lambda: [],
    "the pair search": lambda: [without(Regression, "complete")],
    "models of the square": lambda: [without(Learner, "roots")],
    "ratios": lambda: [without(Learner, "ratios")],
    "holes": lambda: [without(remodelling, "_hole", lambda supply, hole: hole)],
    "subsets of instructions": lambda: [
        without(Supply, "instructions", lambda self, *_: self.writer.instructions)
    ],
    "exchanges": lambda: [without(Regression, "exchange", lambda self, terms, *_: terms)],
    "round products": lambda: [without_moves("round products")],
    "refitting exponents": lambda: [without_moves("exponents")],
    "superpositions": lambda: [
        without_moves("superpositions"),
        without(schedule, "plain_superpositions"),
    ],
    "planting terms and shapes": lambda: [without_moves("terms", "shapes")],
    "relearning": lambda: [without_moves("relearning")],
    "waves": lambda: [without_moves("waves")],
    "pruning": lambda: [without(population, "pruned")],
    "deepening": lambda: [without(schedule, "DEEPENING", 0)],
}
FOR_TABLES = {
    "nothing": FOR_LAWS["nothing"],
    "planting terms and shapes": FOR_LAWS["planting terms and shapes"],
    "the charges for poles": lambda: [
        without(model_selection, name, Hazard(0.0, 0.0))
        for name in ("POLE_AMONG_ROWS", "POLE_NEARBY", "LOST_SIGN")
    ],
    "the charge for straying": lambda: [without(Judge, "_straying", lambda *_: 0.0)],
    "the lower price of linear terms": lambda: [without(model_selection, "LINEAR_TERM", 0.0)],
}


@contextmanager
def switched_off(patches):
    with ExitStack() as stack, np.errstate(all="ignore"):
        for each in patches:
            stack.enter_context(each)
        yield


def suites(folder):
    feynman = {name.removeprefix("feynman_"): law for name, law in laws(folder, "feynman").items()}

    def equations(names, source, rows, noise, proportional=False):
        how = {"rows": rows, "noise": noise, "proportional": proportional}
        return [partial(equation, name, source[name], **how) for name in names.split()]

    return {
        "exact": equations(EXACT_FEYNMAN, feynman, 500, 0)
        + equations(EXACT_FURTHER, FURTHER, 500, 0),
        "noisy": equations(NOISY_FEYNMAN, feynman, 1000, NOISE)
        + equations(NOISY_SRSD, laws(folder, "srsd"), 500, NOISE, proportional=True),
        "curves": [partial(laboratory, name, TUNED_CURVES[name]) for name in CURVES],
    }


def share_left(part, make, seed):
    """The share of the budget that is left when the law is first recommended, or None."""
    with switched_off(FOR_LAWS[part]()):
        task = make(seed)
        settings = GuidedSettings(effort=EFFORT)
        budget = budget_for(settings)
        last = None
        for progress in search(task.problem, settings, seed, budget):
            if progress.best is not last and task.passes(progress.best.program):
                return max(1 - budget.used, 0.0)
            last = progress.best
    return None


def score(part, path, seed):
    """The test R-squared and the size of the formula for one split of a table."""
    cells = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",").to_numpy(float)
    x, unseen_x, y, unseen_y = train_test_split(cells[:, :-1], cells[:, -1], random_state=seed)
    with switched_off(FOR_TABLES[part]()):
        problem = Problem("table", "regression", INSTRUCTIONS, x.T, y)
        program = finish(problem, GuidedSettings(effort=EFFORT), seed).best.program
        error = np.mean((outputs(program, unseen_x.T) - unseen_y) ** 2) / unseen_y.var()
    return 1 - np.nan_to_num(error, nan=np.inf), len(program)


def law_row(part, sets, seeds, parallel):
    row = [part]
    left = []
    for makers in sets.values():
        shares = parallel(delayed(share_left)(part, m, seed) for m in makers for seed in seeds)
        row.append(sum(share is not None for share in shares))
        left += [share or 0.0 for share in shares]
    return [*row, sum(row[1:]), f"{1 - np.mean(left):.0%}"]


def table_row(part, paths, seeds, parallel):
    results = parallel(delayed(score)(part, path, seed) for path in paths for seed in seeds)
    scores, sizes = np.array(results).T
    figures = (np.median(scores), scores.clip(0).mean(), scores.min(), np.median(sizes))
    return [part, *map(float, figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = range(SEED, SEED + options.seeds)
    parallel = Parallel(options.jobs)
    sets = suites(options.folder)
    counts = {name: len(makers) * len(seeds) for name, makers in sets.items()}
    paths = sorted((options.folder / "tables" / "regression").iterdir())
    publish(
        "formula_parts",
        "What each part of the regression search is worth",
        f"Every run has an effort of {EFFORT}, which is a budget of work, and there are "
        f"{len(seeds)} seeds from {SEED:,}. A difference of five laws, or of 0.02 in R², may be "
        "chance.",
        "## Laws found\n\nThe laws are those of runs/laws.py and runs/formulas.py that the search "
        "found only after its first moves, on other seeds. The test is that of runs/laws.py, and a "
        "run stops once it recommends the law.",
        table(
            [
                "taken away",
                *(f"{name}, of {count}" for name, count in counts.items()),
                f"all, of {sum(counts.values())}",
                "budget used",
            ],
            [law_row(part, sets, seeds, parallel) for part in FOR_LAWS],
        ),
        "## Real tables\n\nTest R² with a quarter held out; in the mean, a negative one counts as "
        "0. The tables are from PMLB, with concrete strength (Yeh 1998) and pipe friction "
        "(Nikuradse 1933).",
        table(
            ["taken away", "median R²", "mean R²", "least R²", "median nodes"],
            [table_row(part, paths, seeds, parallel) for part in FOR_TABLES],
        ),
    )


if __name__ == "__main__":
    main()
