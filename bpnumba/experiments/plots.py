"""The report's plots: success by problem, a critical-difference diagram, and convergence."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from bpnumba.experiments.benchmarks import GROUPS
from bpnumba.experiments.records import Record
from bpnumba.experiments.statistics import Comparison
from bpnumba.experiments.summary import Cell, notes

STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def draw(cells: list[Cell], comparisons: dict[str, Comparison]) -> dict[str, bytes]:
    """Each plot that these cells allow, as PNG."""
    pictures = {}
    with rc_context(STYLE):
        figures = {
            "success": _success(cells),
            "critical-difference": _critical_difference(comparisons.get("success")),
            "convergence": _convergence(cells),
        }
        for name, figure in figures.items():
            if figure:
                figure.supxlabel(" ".join(notes(cells)), fontsize="small")
                figure.savefig(png := io.BytesIO(), format="png", dpi=100)
                pictures[name] = png.getvalue()
    return pictures


def _labels(cells: list[Cell]) -> list[str]:
    return list(dict.fromkeys(cell.label for cell in cells))


def _success(cells: list[Cell]) -> Figure | None:
    labels, cells = _labels(cells), [cell for cell in cells if "success" in cell.means]
    if not cells:
        return None
    problems = list(dict.fromkeys(cell.problem for cell in cells))
    figure = Figure((min(40, max(7, 2 + 0.065 * len(cells))), 4.5), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(labels)
    for i, label in enumerate(labels):
        own = [cell for cell in cells if cell.label == label]
        x = [problems.index(cell.problem) - 0.4 + (i + 0.5) * width for cell in own]
        axes.bar(x, [cell.means["success"] for cell in own], width, label=label)
        theirs = [cell.in_paper.get("success", np.nan) for cell in own]
        shown = i == 0 and not np.isnan(theirs).all()
        axes.plot(x, theirs, "k_", markersize=4, label="the paper" if shown else None)
    axes.set_xticks(range(len(problems)), problems, rotation=90)
    axes.set(ylabel="success %", xlim=(-0.6, len(problems) - 0.4), ylim=(0, 102))
    figure.legend(loc="outside upper center", ncols=min(7, len(labels) + 1), frameon=False)
    return figure


def _critical_difference(comparison: Comparison | None) -> Figure | None:
    """Mean ranks on a line; a bar joins configurations that the test cannot tell apart."""
    if comparison is None or comparison.critical_difference is None:
        return None
    ranks, difference = list(comparison.ranks.values()), comparison.critical_difference
    figure = Figure((8, 1.5 + 0.35 * len(ranks)), layout="constrained")
    axes, reached = figure.subplots(), 0
    for i, (label, rank) in enumerate(comparison.ranks.items()):
        axes.plot([rank, rank], [0, -1 - i], color="gray", linewidth=1)
        axes.text(rank, -1 - i, f"{label} {rank:.2f} ", ha="right", va="center")
        last = max(j for j, other in enumerate(ranks) if other - rank <= difference)
        if last > max(i, reached):
            axes.plot([rank, ranks[last]], [-0.4 - i] * 2, color="black", linewidth=4)
            reached = last
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set(xticks=range(1, len(ranks) + 1), yticks=[], ylim=(-0.5 - len(ranks), 0))
    axes.set_title(f"Mean rank by success; critical difference {difference:.2f}")
    return figure


def _convergence(cells: list[Cell]) -> Figure | None:
    """A panel for each group of problems: the mean of the best error so far, by generation."""
    panels: dict[str, dict[str, list[Record]]] = {}
    for cell in cells:
        group = next((name for name in GROUPS if cell.problem in GROUPS[name]), "other")
        if runs := [run for run in cell.records if run["history"].get("generation")]:
            panels.setdefault(group, {}).setdefault(cell.label, []).extend(runs)
    if not panels:
        return None
    figure = Figure((2 + 4 * len(panels), 4), layout="constrained")
    for place, (group, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place)
        end = max(run["generations"] for runs in lines.values() for run in runs)
        generations = np.unique(np.linspace(0, end, 251).astype(int))
        for label, runs in lines.items():
            errors = np.mean([_best_so_far(run, generations) for run in runs], axis=0)
            axes.plot(generations, errors, f"C{_labels(cells).index(label) % 10}", label=label)
        axes.set(title=group, xlabel="generation", ylabel="best error so far", ylim=(0, None))
        axes.legend(frameon=False, fontsize="small")
    return figure


def _best_so_far(run: Record, generations: np.ndarray) -> np.ndarray:
    latest = np.searchsorted(run["history"]["generation"], generations, "right") - 1
    return np.take(run["history"]["error"], latest, mode="clip")
