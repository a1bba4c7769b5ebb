"""Success against the budget, with our departures and without: `python -m runs.budget [FOLDER]`.

A run does not know its budget, so one long run shows what every shorter one would have done. The
runs are stored in FOLDER (by default results/budget), and a second call resumes them.
"""

import sys
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context

import bpnumba
from bpnumba.configs import PAPER
from bpnumba.experiments import plots
from bpnumba.experiments.cells import Cell, summarise
from bpnumba.experiments.curves import Curve, pooled_success, solving_generation

from .publish import HERE, SEED, publish, table

STATED = 250  # generations, in the paper
LONGEST = 4 * STATED
TABULATED = (STATED, 2 * STATED, LONGEST)
DRAWN_EVERY = 10  # generations, which keeps the figure's file small
RUNS = dict.fromkeys(PAPER, 10) | {"GP1L": 5}  # whose generations cost ten times as much
GROUPS = ("boolean", "categorical", "regression")
READINGS = {True: "with our departures", False: "with departures=false"}


class Result(NamedTuple):
    """One configuration on some problems."""

    curve: Curve  # with a point for each generation
    in_paper: float

    def at(self, generations: int) -> str:
        """The success within this many `generations`, with its interval."""
        curve = self.curve
        interval = f"[{curve.low[generations]:.0f}, {curve.high[generations]:.0f}]"
        return f"{curve.mean[generations]:.0f} {interval}"


def run(config: str, departures: bool, folder: Path) -> list[Cell]:
    """The cells of `config`, with or without `departures`, from the runs stored in `folder`."""
    changes = {"generations": LONGEST, "departures": departures}
    return summarise(bpnumba.run("paper", config, RUNS[config], seed=SEED, out=folder, **changes))


def result(cells: list[Cell], groups: tuple[str, ...]) -> Result:
    """Success against generations, over those `cells` whose problems are in the `groups`."""
    chosen = [cell for cell in cells if cell.subject.group in groups]
    generations = np.arange(LONGEST + 1)
    rates = []
    for cell in chosen:
        solutions = sorted(solving_generation(each) for each in cell.records if each["solved"])
        rates.append(np.searchsorted(solutions, generations, "right") / len(cell.records))
    curve = pooled_success(np.array(rates), [len(cell.records) for cell in chosen], generations)
    return Result(curve, fmean(cell.in_paper["success"] for cell in chosen))


def section(title: str, groups: tuple[str, ...], cells: dict[bool, dict[str, list[Cell]]]) -> str:
    """A table with this `title`, on the `groups` of problems, from `cells` by departures."""
    header = ["config", "the paper", *(f"{count:,}" for count in TABULATED)]
    header += [f"{count:,}, no departures" for count in TABULATED]
    rows = []
    for config in PAPER:
        results = [result(cells[departures][config], groups) for departures in READINGS]
        ours = [each.at(count) for each in results for count in TABULATED]
        rows.append([config, f"{results[0].in_paper:.0f}", *ours])
    return f"## {title}\n\n{table(header, rows)}"


def draw(cells: dict[bool, dict[str, list[Cell]]]) -> bytes:
    """An SVG of `cells` by departures: a row for each reading, and a column for each group."""
    figure, grid = plots.panels(len(GROUPS), rows=len(READINGS))
    panels = iter(grid)
    for departures, reading in READINGS.items():
        for group, axes in zip(GROUPS, panels):
            axes.axvline(STATED, color="lightgray", linewidth=1)
            for place, config in enumerate(PAPER):
                found = result(cells[departures][config], (group,))
                style = plots.line_style(place)
                thinned = Curve(*(values[::DRAWN_EVERY] for values in found.curve))
                plots.add_curve(axes, thinned, config, **style)
                axes.plot(
                    STATED, found.in_paper, "D", color=style["color"], markeredgecolor="black"
                )
            axes.plot([], [], "D", color="white", markeredgecolor="black", label="the paper")
            axes.set(title=f"{group}, {reading}", xlabel="generations", xticks=(0, *TABULATED))
            axes.set(xlim=(0, LONGEST), ylim=(0, 40 if group == "regression" else 100))
            if group == GROUPS[0]:
                axes.set_ylabel("success %")
    plots.add_legend(grid[: len(GROUPS)])
    return plots.rendered(figure)["svg"]


def main() -> None:
    """Make the runs that are not stored yet, and publish the page and its figure."""
    folder = Path(sys.argv[1] if sys.argv[1:] else "results/budget")
    cells = {
        departures: {config: run(config, departures, folder) for config in PAPER}
        for departures in READINGS
    }
    with rc_context(plots.STYLE):
        (HERE / "budget.svg").write_bytes(draw(cells))
    publish(
        "budget",
        "Success against the budget",
        f"The paper's 35 problems, run for {LONGEST:,} generations: four times its stated budget. "
        f"Each has {RUNS['GP1']} runs of each configuration ({RUNS['GP1L']} of GP1L), on seeds "
        f"from {SEED:,}, with the defaults and with `--set departures=false`. The tables give the "
        "percentage of runs that are solved within a number of generations. Square brackets and "
        "bands hold Wilson's 95% interval. A generation of GP1L has ten times the evaluations.",
        "![Success against generations](budget.svg)",
        section("The 18 discrete problems", ("boolean", "categorical"), cells),
        section("The 8 Boolean problems", ("boolean",), cells),
        section("The 10 categorical problems", ("categorical",), cells),
        section("The 17 regression problems", ("regression",), cells),
        arguments=[],
    )


if __name__ == "__main__":
    main()
