"""What each guided search gains from more time, and from a second core.

DATA holds truth/, tables/regression/ and psb/.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split

from bpnumba import guided_regression
from bpnumba.experiments.benchmarks import benchmark
from bpnumba.fitting.cases import cases_problem
from bpnumba.fitting.circuits import circuit_problem
from bpnumba.fitting.team import together
from bpnumba.guided_classes import search as guided_classes
from bpnumba.problems import Problem
from bpnumba.search import budget_for, outputs_of, search
from bpnumba.settings import GuidedSettings
from bpnumba.support.workers import in_parallel

from .publish import SEED, publish, table

TASKS = ("psb1/string-differences", "psb1/word-stats", "psb2/luhn", "psb2/mastermind")


class Trial(NamedTuple):
    """One column of a table."""

    seconds: float
    seeds: int
    jobs: int = 1

    def heading(self):
        return f"{self.seconds:g} s" + (", two cores" if self.jobs > 1 else "")


LONGER = [Trial(1, seeds=4), Trial(10, seeds=2), Trial(100, seeds=1)]
WIDER = [Trial(2, seeds=3), Trial(2, seeds=3, jobs=2), Trial(4, seeds=3)]


class Subject(NamedTuple):
    """Some problems for one search, and the figures of a best candidate and its seconds."""

    problems: Sequence[Problem]
    figures: Callable[..., dict[str, float]]


def table_subject(domain, instructions, x, y, measure, score, labels=()):
    x, unseen_x, y, unseen_y = train_test_split(x, y, random_state=SEED)
    problem = Problem("table", domain, instructions, x.T.copy(), y, labels=labels)
    unseen = replace(problem, inputs=unseen_x.T.copy(), target=unseen_y)

    def figures(best, _):
        held_out = score(unseen_y, outputs_of(best.program, unseen))
        return {"description length": best.cost, measure: held_out, "nodes": best.size}

    return Subject([problem], figures)


def subjects_in(data):
    concrete = pd.read_csv(data / "tables/regression/Concrete.csv").to_numpy(float)
    return {
        "discrete: Maj10": Subject(
            [benchmark("Maj10")],
            lambda best, _: {"solved, %": 100 * (best.error == 0), "nodes": best.size},
        ),
        "circuits: ex04": Subject(
            [circuit_problem(data / "truth/ex04.truth")], lambda best, _: {"AND nodes": best.size}
        ),
        "regression: concrete": table_subject(
            "regression",
            guided_regression.INSTRUCTIONS,
            concrete[:, :-1],
            concrete[:, -1],
            "held-out R²",
            r2_score,
        ),
        "classes: digits": table_subject(
            "classes",
            guided_classes.INSTRUCTIONS,
            *load_digits(return_X_y=True),
            "held-out accuracy",
            accuracy_score,
            labels=list("0123456789"),
        ),
        f"programs: {len(TASKS)} tasks": Subject(
            [cases_problem(data / f"psb/{task}-train.jsonl.gz") for task in TASKS],
            lambda best, seconds: {"fitted, %": 100 * (best.error == 0), "seconds": seconds},
        ),
    }


def attempt(subjects, run):
    name, place, trial, seed = run
    subject = subjects[name]
    settings = GuidedSettings(time=trial.seconds)
    budget = budget_for(settings)
    work = partial(search, subject.problems[place], settings)
    *_, last = together(work, budget, seed, trial.jobs)
    for measure, value in subject.figures(last.best, budget.clock.seconds).items():
        yield name, measure, trial.heading(), value


def compared(subjects, trials, first_seed, at_once):
    """A table of the mean figures, with a column for each trial."""
    runs = [
        (name, place, trial, first_seed + repeat)
        for trial in reversed(trials)  # the longest first, so that the cores end together
        for name, subject in subjects.items()
        for place in range(len(subject.problems))
        for repeat in range(trial.seeds if len(subject.problems) == 1 else 1)
    ]
    reports = sorted(in_parallel(partial(attempt, subjects), runs, at_once), key=lambda x: x[0])
    frame = pd.DataFrame([row for _, row in reports], columns=["name", "measure", "trial", "value"])
    cells = frame.groupby(["name", "measure", "trial"], sort=False).value
    headings = [trial.heading() for trial in trials]
    rows = [
        [*row, *(summary(cells.get_group((*row, heading))) for heading in headings)]
        for row in frame[["name", "measure"]].drop_duplicates().itertuples(index=False)
    ]
    return table(["search", "measure", *headings], rows)


def summary(values):
    spread = f" ± {values.sem():.2g}" if values.nunique() > 1 else ""
    return f"{values.mean():.4g}{spread}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every time limit")
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    subjects = subjects_in(options.data)
    longer, wider = (
        [trial._replace(seconds=options.scale * trial.seconds) for trial in trials]
        for trials in (LONGER, WIDER)
    )
    compared(subjects, [Trial(0.2, seeds=1)], options.seed, at_once=0)  # to load the kernels
    publish(
        "scaling",
        "More time, and a second core",
        f"Each figure is a mean with its standard error, over seeds from {options.seed}. These are "
        "few runs on few problems, so small differences mean nothing. The description length is "
        "what the searches on tables minimise, in nats; a quarter of each table is held out. The "
        "programs' tasks are among the slowest of PSB1 and PSB2, and have one run each: "
        f"{', '.join(Path(task).name for task in TASKS)}. That search ends by itself, and "
        '"fitted" means right on every training case.',
        "## More time",
        f"One core, two runs at a time. Seeds: {', '.join(str(each.seeds) for each in longer)}.",
        compared(subjects, longer, options.seed, at_once=2),
        "## A second core",
        f"One run at a time. Seeds: {wider[0].seeds}.",
        compared(subjects, wider, options.seed, at_once=0),
    )


if __name__ == "__main__":
    main()
