"""The report's figures, each as PDF, SVG and PNG."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from bpnumba.experiments.cells import Cell, labelled, notes
from bpnumba.experiments.comparisons import Family
from bpnumba.experiments.curves import (
    Curve,
    counts_at_its_end,
    error_curve,
    pooled_success,
    success_curve,
)
from bpnumba.experiments.statistics import Ranking, success_interval
from bpnumba.experiments.sweeps import value_order

STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "bpnumba",
    "text.parse_math": False,
}
# No dates, so that the same runs give the same files.
FORMATS: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
PANEL_WIDTH = 3.8  # inches, as are the next three
PANEL_HEIGHT = 3.2
GREATEST_WIDTH = 40
MARGIN = 0.15
DOTS_PER_INCH = 120
NOTE_WIDTH = 90  # characters
DASHES = ("-", "--", ":", "-.")
WIDE_SWEEP = 10  # where the greatest value is this many times the least, the axis is logarithmic
SUCCESS = "success %"
COUNTED_LATE = "BPGPX goes on to shorten its solutions, and counts as solved when it ends."
UNCOUNTED = "Most of BPGPX's work is on parts of programs, which do not count as evaluations."


def draw(family: Family) -> dict[str, bytes]:
    """Each figure that `family` allows, in each format, by the name of its file."""
    files = {}
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps such a name as text
        for name, figure in figures(family):
            for suffix, content in rendered(figure).items():
                files[f"{name}-{family.name}.{suffix}"] = content
    return files


def rendered(figure: Figure) -> dict[str, bytes]:
    """`figure` in each format, on a page that grows to hold all of its text."""
    page = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer()).padded(MARGIN)
    files = {}
    for suffix, metadata in FORMATS.items():
        file = io.BytesIO()
        figure.savefig(file, format=suffix, bbox_inches=page, dpi=DOTS_PER_INCH, metadata=metadata)
        files[suffix] = file.getvalue()
    return files


def figures(family: Family) -> Iterator[tuple[str, Figure]]:
    """Each figure that `family` allows, with its name."""
    remarks = notes(family.cells)
    if any("success" in cell.means for cell in family.cells):
        yield "success", _noted(_success(family), remarks)
    ranking = family.rankings.get("success")
    if ranking and ranking.critical_difference is not None:
        yield "critical-difference", _noted(_critical_difference(ranking), remarks)
    runs = [run for cell in family.cells for run in cell.records]
    if not runs:
        return
    for setting in dict.fromkeys(name for cell in family.cells for name in cell.varied):
        if setting.isidentifier() and (figure := _sweep(family, setting)):
            yield f"sweep-{setting}", _noted(figure, remarks)

    if any(map(counts_at_its_end, runs)):
        remarks = [*remarks, COUNTED_LATE]
    if figure := _by_effort(family, partial(success_curve, field="cpu_seconds"), "CPU-seconds"):
        yield "time", _noted(figure, remarks)
    if "BPGPX" in family.configs.values():
        remarks = [*remarks, UNCOUNTED]
    if figure := _by_effort(family, partial(success_curve, field="evaluations"), "evaluations"):
        yield "evaluations", _noted(figure, remarks)
    if figure := _by_effort(family, error_curve, "evaluations", "best error so far"):
        yield "convergence", _noted(figure, remarks)


def _noted(figure: Figure, remarks: list[str]) -> Figure:
    """Put remarks under everything else."""
    if remarks:
        content = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        text = "\n".join(textwrap.fill(remark, NOTE_WIDTH) for remark in remarks)
        left, top = np.array([content.x0, content.y0 - MARGIN]) / figure.get_size_inches()
        figure.text(left, top, text, va="top", size="small")
    return figure


def line_style(place: int) -> dict[str, Any]:
    """The colour and dashes of the line at this `place` in a legend."""
    palette = colormaps["tab10"]
    round_of_colours, colour = divmod(place, palette.N)
    return {"color": palette(colour), "linestyle": DASHES[round_of_colours % len(DASHES)]}


def panels(columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure, and its axes in this many `columns` and `rows`, row by row."""
    figure = Figure((PANEL_WIDTH * columns, PANEL_HEIGHT * rows))
    spacing = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.25, "hspace": 0.35}
    return figure, list(figure.subplots(rows, columns, squeeze=False, gridspec_kw=spacing).flat)


def add_legend(row: list[Axes]) -> None:
    """Put one legend for a `row` of axes to its right, where no label is too long."""
    entries: dict[str, Any] = {}
    for axes in row:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles))
    row[-1].legend(entries.values(), entries, loc="upper left", bbox_to_anchor=(1.02, 1.0))


def add_curve(axes: Axes, curve: Curve, label: str, **style: Any) -> None:
    """Draw `curve` and its band on `axes`, with a `label` and a line's `style`."""
    band = {"color": style["color"], "alpha": 0.15, "linewidth": 0}
    axes.fill_between(curve.effort, curve.low, curve.high, **band)
    axes.plot(curve.effort, curve.mean, label=label, clip_on=False, **style)


def _success(family: Family) -> Figure:
    figure, [axes] = panels(1)
    inches = 0.06 * len(family.cells) + 0.1 * len(family.problems)
    figure.set_figwidth(min(max(inches, PANEL_WIDTH), GREATEST_WIDTH))
    width = 0.8 / len(family.labels)
    places = {problem: place for place, problem in enumerate(family.problems)}
    papers = []
    for i, label in enumerate(family.labels):
        cells = [cell for cell in family.cells if cell.label == label and "success" in cell.means]
        lefts = [places[cell.problem] - 0.4 + i * width for cell in cells]
        bars = [
            [(left, 0), (left, top), (left + width, top), (left + width, 0)]
            for left, top in zip(lefts, (cell.means["success"] for cell in cells))
        ]
        style = line_style(i)
        hatch = None if style["linestyle"] == DASHES[0] else "///"
        axes.add_collection(
            PolyCollection(bars, facecolor=style["color"], hatch=hatch, label=label)
        )
        middles = [left + width / 2 for left in lefts]
        if cells and cells[0].records:
            solved = [cell.solved for cell in cells]
            low, high = success_interval(solved, [len(cell.records) for cell in cells])
            axes.vlines(middles, low, high, color="dimgray", linewidth=0.5)
        papers += [(x, c.in_paper["success"]) for x, c in zip(middles, cells) if c.in_paper]
    if papers:
        axes.plot(*zip(*papers), "k.", markersize=4, label="the paper", clip_on=False)
    axes.set_xticks(range(len(places)), family.problems, rotation=90)
    axes.set(ylabel="success %", xlim=(-0.6, len(places) - 0.4), ylim=(0, 100))
    add_legend([axes])
    return figure


def _critical_difference(ranking: Ranking) -> Figure:
    """Mean ranks on a line; a bar joins configurations that the test cannot tell apart."""
    labels = list(ranking.ranks)
    figure, [axes] = panels(1)
    figure.set_size_inches(6, 0.3 * (len(labels) + 1))
    joined = 0  # the last configuration that a bar has reached
    for i, (label, rank) in enumerate(ranking.ranks.items()):
        depth = -1 - i
        axes.plot([rank, rank], [0, depth], color="gray", linewidth=1, clip_on=False)
        axes.text(rank, depth, f"{label}  {rank:.2f} ", ha="right", va="center")
        last = max(j for j in range(i, len(labels)) if not ranking.differ(label, labels[j]))
        if last > max(i, joined):
            ends = [rank, ranking.ranks[labels[last]]]
            axes.plot(ends, [depth + 0.6] * 2, color="black", linewidth=3, clip_on=False)
            joined = last
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set(xticks=range(1, len(labels) + 1), yticks=[])
    axes.set(xlim=(1, len(labels)), ylim=(-0.5 - len(labels), 0))
    axes.set_title(f"Mean rank by success; critical difference {ranking.critical_difference:.2f}")
    return figure


def _by_effort(
    family: Family,
    curve_of: Callable[[list[Cell]], Curve | None],
    effort: str,
    measure: str = SUCCESS,
) -> Figure | None:
    """A panel for each group of problems, and in it a curve for each configuration."""
    groups: dict[str, dict[str, Curve]] = {}
    for group, problems in family.groups().items():
        for label, cells in family.shared(problems).items():
            if curve := curve_of(cells):
                groups.setdefault(f"{group} ({len(cells)})", {})[label] = curve
    if not groups:
        return None
    figure, row = panels(len(groups))
    for axes, (title, curves) in zip(row, groups.items()):
        for label, curve in curves.items():
            style = line_style(family.labels.index(label))
            add_curve(axes, curve, label, marker=".", markevery=[-1], **style)
        _logarithmic(axes, effort)
        axes.set(title=title, xlabel=effort, ylim=(0, 100 if measure == SUCCESS else None))
    row[0].set_ylabel(measure)
    add_legend(row)
    return figure


def _logarithmic(axes: Axes, effort: str) -> None:
    """Make the x axis logarithmic, with plain numbers at whole powers of ten."""
    axes.set_xscale("log")
    least, greatest = np.log10(axes.get_xlim())
    ticks = 10.0 ** np.arange(np.ceil(least), np.floor(greatest) + 1)
    if len(ticks) < 2:
        ticks = 10.0 ** np.arange(np.floor(least), np.ceil(greatest) + 1)
    axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if effort == "evaluations" else "{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def _sweep(family: Family, setting: str) -> Figure | None:
    """Success and error against one setting, with a line for each choice of the others."""
    lines: dict[str, dict[str, list[Cell]]] = {}  # and then by the setting's value, as text
    values = {}
    for cells in family.shared(family.problems).values():
        others = dict(cells[0].varied)
        if setting in others:
            value = others.pop(setting)
            values[str(value)] = value
            lines.setdefault(labelled(cells[0].config, others), {})[str(value)] = cells
    lines = {label: points for label, points in lines.items() if len(points) > 1}
    if not lines:
        return None
    ticks = sorted(values, key=lambda text: value_order(values[text]))
    is_numeric = all(type(value) in (int, float) for value in values.values())
    places = {text: values[text] if is_numeric else i for i, text in enumerate(ticks)}

    figure, row = panels(2)
    for i, (label, points) in enumerate(lines.items()):
        shown = [text for text in ticks if text in points]
        x = np.array([places[text] for text in shown], float)
        columns = [points[text] for text in shown]
        for axes, point_of in zip(row, (_success_point, _error_point)):
            mean, low, high = np.array([point_of(cells) for cells in columns]).T
            add_curve(axes, Curve(x, mean, low, high), label, marker="o", **line_style(i))
    for axes in row:
        if is_numeric and 0 < WIDE_SWEEP * places[ticks[0]] <= places[ticks[-1]]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(list(places.values()), ticks)
        if sum(map(len, ticks)) > 4 * WIDE_SWEEP:
            axes.tick_params("x", labelrotation=90)
        axes.set_xlabel(setting)
    row[0].set(ylabel="success %, with its 95% interval", ylim=(0, 100))
    row[1].set(ylabel="median error, with its quartiles", ylim=(0, None))
    add_legend(row)
    return figure


def _success_point(cells: list[Cell]) -> list[float]:
    rates = np.array([[cell.means["success"] / 100] for cell in cells])
    curve = pooled_success(rates, [len(cell.records) for cell in cells], np.zeros(1))
    return [curve.mean.item(), curve.low.item(), curve.high.item()]


def _error_point(cells: list[Cell]) -> list[float]:
    spreads = [cell.spreads["error"] for cell in cells]
    parts = [[each.median, each.lower_quartile, each.upper_quartile] for each in spreads]
    return np.mean(parts, axis=0).tolist()
