"""What each part of the regression search is worth: the same runs with some moves switched off.

    python -m runs.formula_parts DATA [--seeds 3] [--jobs N]

DATA holds feynman.csv and srsd.csv, and tables/regression with the target in the last column.
"""

import argparse
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split

from bpnumba.guided_regression import INSTRUCTIONS, model_selection, schedule, sparse
from bpnumba.guided_regression.model_selection import Hazard, Judge
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.search import budget_for, finish, search
from bpnumba.settings import GuidedSettings

from .formulas import FURTHER
from .laws import NOISE, TUNED_CURVES, equation, laboratory, laws
from .publish import SEED, publish, table

EFFORT = 0.8
# Laws that the search finds, but not always at once: no others can show a difference.
EXACT_SRSD = "I.9.18 I.10.7 I.15.3t B12"
EXACT_FEYNMAN = "III_4_32 I_15_3t"
EXACT_FURTHER = "Damped Hill Peak"
NOISY_FEYNMAN = "III_10_19 II_35_21 I_26_2 I_6_2b test_18"
NOISY_SRSD = "I.6.2b"
CURVES = ["two decays", "peak on a slope", "damped wave", "two sines"]
SMALL_TABLE = 220  # rows; only where they are few does a short search overfit


def nothing(*_):
    return iter(())


def without_moves(*names):
    idle = schedule.Move(nothing, False, schedule.Shares(0.0, 0.0, 0.0))
    return patch.dict(schedule.MOVES, dict.fromkeys(names, idle))


def without(owner, name, stand_in=nothing):
    return patch.object(owner, name, stand_in)


class Part(NamedTuple):
    """What switches a part off, and the suites on which it has a share of the work."""

    patches: Callable[[], list]
    suites: tuple[str, ...]


# Moves of one kind stand in for one another, so they go together.
FOR_LAWS = {
    "nothing": Part(list, ("exact", "noisy", "curves")),
    "exact models and relations": Part(
        lambda: [without_moves("exact models", "relations"), without(sparse, "relations")],
        ("exact",),
    ),
    "series, bending and reshaping": Part(
        lambda: [without_moves("series", "bending", "reshaping")], ("exact", "noisy")
    ),
    "terms, shapes and relearning": Part(
        lambda: [without_moves("terms", "shapes", "relearning")], ("exact", "noisy")
    ),
    "greedy models and round products": Part(
        lambda: [without_moves("greedy models", "round products")], ("noisy",)
    ),
    "waves and superpositions": Part(
        lambda: [
            without_moves("waves", "superpositions"),
            without(schedule, "plain_superpositions"),
        ],
        ("curves",),
    ),
}
FOR_TABLES = {
    "nothing": list,
    "the charges for poles and straying": lambda: [
        without(Judge, "_straying", lambda *_: 0.0),
        *(
            without(model_selection, name, Hazard(0.0, 0.0))
            for name in ("POLE_AMONG_ROWS", "POLE_NEARBY", "LOST_SIGN")
        ),
    ],
}


@contextmanager
def switched_off(patches):
    with ExitStack() as stack, np.errstate(all="ignore"):
        for each in patches:
            stack.enter_context(each)
        yield


def suites(folder):
    feynman = {name.removeprefix("feynman_"): law for name, law in laws(folder, "feynman").items()}
    srsd = laws(folder, "srsd")

    def equations(names, source, rows, noise, proportional=False):
        how = {"rows": rows, "noise": noise, "proportional": proportional}
        return [partial(equation, name, source[name], **how) for name in names.split()]

    return {
        "exact": equations(EXACT_SRSD, srsd, 500, 0)
        + equations(EXACT_FEYNMAN, feynman, 500, 0)
        + equations(EXACT_FURTHER, FURTHER, 500, 0),
        "noisy": equations(NOISY_FEYNMAN, feynman, 1000, NOISE)
        + equations(NOISY_SRSD, srsd, 500, NOISE, proportional=True),
        "curves": [partial(laboratory, name, TUNED_CURVES[name]) for name in CURVES],
    }


def share_left(part, make, seed):
    """The share of the budget that is left when the law is first recommended, or None."""
    with switched_off(FOR_LAWS[part].patches()):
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
    cells = read_table(path)
    x, unseen_x, y, unseen_y = train_test_split(cells[:, :-1], cells[:, -1], random_state=seed)
    with switched_off(FOR_TABLES[part]()):
        problem = Problem("table", "regression", INSTRUCTIONS, x.T, y)
        program = finish(problem, GuidedSettings(effort=EFFORT), seed).best.program
        error = np.mean((outputs(program, unseen_x.T) - unseen_y) ** 2) / unseen_y.var()
    return 1 - np.nan_to_num(error, nan=np.inf), len(program)


def law_row(part, sets, seeds, parallel):
    row = [part]
    for name, makers in sets.items():
        row.append("")
        if name in FOR_LAWS[part].suites:
            shares = parallel(delayed(share_left)(part, m, seed) for m in makers for seed in seeds)
            found = [share for share in shares if share is not None]
            row[-1] = f"{len(found)} ({1 - sum(found) / len(shares):.0%})"
    return row


def read_table(path):
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",").to_numpy(float)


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
    paths = [path for path in paths if len(read_table(path)) <= SMALL_TABLE]
    publish(
        "formula_parts",
        "What each part of the regression search is worth",
        f"Every run has an effort of {EFFORT}, which is a budget of work, and there are "
        f"{len(seeds)} seeds from {SEED:,}. A difference of four laws, or of 0.03 in R², may be "
        "chance.",
        "## Laws found\n\nThe laws are those of runs/laws.py and runs/formulas.py that the search "
        "found only after its first moves, on other seeds. The test is that of runs/laws.py, and a "
        "run stops once it recommends the law. In brackets is the mean share of the budget that "
        "was used. A blank was not run.",
        table(
            ["taken away", *(f"{name}, of {count}" for name, count in counts.items())],
            [law_row(part, sets, seeds, parallel) for part in FOR_LAWS],
        ),
        "## Real tables\n\nTest R² with a quarter held out; in the mean, a negative one counts as "
        f"0. These are the {len(paths)} tables from PMLB with at most {SMALL_TABLE} rows.",
        table(
            ["taken away", "median R²", "mean R²", "least R²", "median nodes"],
            [table_row(part, paths, seeds, parallel) for part in FOR_TABLES],
        ),
    )


if __name__ == "__main__":
    main()
