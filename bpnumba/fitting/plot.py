"""A picture of a fit: for each target, the model over the data, its mistakes, and the front."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from bpnumba.export.naming import input_name
from bpnumba.export.text import text
from bpnumba.fitting import measures
from bpnumba.fitting.fit import Fit, Result
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.support.files import write_atomically

ROW_INCHES = (14, 4.4)
DRAWN_ROWS = 2000
CURVE_POINTS = 1000
WIDE = 300  # the ratio of the greatest value to the least, from which an axis is logarithmic
LEAST_ERROR = 1e-16  # on the front, as a share of the greatest
TITLE_CHARACTERS = 140
COUNTED_CLASSES = 12  # the most whose cells show their counts
LARGEST = 1e300  # beyond this, Matplotlib's axes overflow
OUTLIER_EDGE = 1.5  # times the greatest other residual
OUTLIER_STYLE: dict[str, Any] = {"s": 110, "facecolors": "none", "edgecolors": "C3"}


class _Points(NamedTuple):
    """The drawn rows of one side."""

    side: str
    x: np.ndarray  # the one input that the model reads, or else its prediction
    observed: np.ndarray
    predicted: np.ndarray
    sigma: np.ndarray | None
    outlying: np.ndarray


class _MinorLabels(LogFormatter):
    """Those for which a logarithmic axis has room, written as the major ones are."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def _points(fit: Fit, result: Result, unit: float) -> list[_Points]:
    model = result.model
    found = []
    for side, sample in fit.samples.items():
        outlying = np.isin(sample.rows, result.outliers)
        drawn = outlying.copy()
        drawn[:: math.ceil(len(drawn) / DRAWN_ROWS)] = True
        rows = sample.problem.take(drawn)
        predicted = measures.predictions(model, rows) / unit
        x = rows.inputs[model.used[0]] if _is_curve(fit, model) else predicted
        sigma = None if rows.weights is None else rows.weights**-0.5 / unit
        found.append(_Points(side, x, rows.target / unit, predicted, sigma, outlying[drawn]))
    return found


def _is_curve(fit: Fit, model: Model) -> bool:
    return len(model.used) == 1 and np.abs(fit.fitted.inputs[model.used]).max() < LARGEST


def _is_wide(values: np.ndarray) -> bool:
    return bool(values.min() > 0 and values.max() > WIDE * values.min())


def _scatter(axes: Axes, points: _Points, y: np.ndarray, bars: np.ndarray | None) -> None:
    axes.errorbar(points.x, y, bars, fmt=".", alpha=0.7, label=f"{points.side} rows")
    if points.outlying.any():
        label = None if "outliers" in axes.get_legend_handles_labels()[1] else "outliers"
        axes.scatter(points.x[points.outlying], y[points.outlying], label=label, **OUTLIER_STYLE)


def _draw_residuals(axes: Axes, sides: list[_Points], relative: bool) -> None:
    measure = "observed - predicted"
    scaled = []
    reach = 0.0  # of the residuals, but for outliers
    for points in sides:
        gaps = points.observed - points.predicted
        if points.sigma is not None:
            measure = "(observed - predicted) / error bar"
            gaps = gaps / points.sigma
        elif relative:
            measure = "(observed - predicted) / observed"
            gaps = gaps / points.observed
        reach = np.abs(gaps[~points.outlying & np.isfinite(gaps)]).max(initial=reach)
        scaled.append(gaps)
    # Outliers stand at the edge, so that they do not hide the others.
    edge = OUTLIER_EDGE * reach or math.inf
    for points, gaps in zip(sides, scaled):
        _scatter(axes, points, gaps.clip(-edge, edge), None)
    if any(np.any(np.abs(gaps) > edge) for gaps in scaled):
        measure += " (outliers at the edge)"
    axes.axhline(0, color="black", linewidth=1)
    axes.set(ylabel=measure)


def _draw_formula(data: Axes, residuals: Axes, fit: Fit, result: Result, unit: float) -> None:
    model = result.model
    name = model.outputs[0] if unit == 1 else f"{model.outputs[0]} / {unit:g}"
    sides = _points(fit, result, unit)
    x = np.concatenate([each.x for each in sides])
    x = x[np.isfinite(x)]
    wide_x = _is_wide(x)
    wide_y = _is_wide(np.concatenate([each.observed for each in sides]))
    for points in sides:
        _scatter(data, points, points.observed, points.sigma)
    _draw_residuals(residuals, sides, relative=wide_y)

    grid = (np.geomspace if wide_x else np.linspace)(x.min(), x.max(), CURVE_POINTS)
    curve = grid
    across = f"predicted {name}"
    if _is_curve(fit, model):
        curve = model.evaluate({model.used[0]: grid}, len(grid))[0] / unit
        across = input_name(model.inputs[model.used[0]], str)
    for axes in (data, residuals):
        axes.set(xlabel=across, xscale="log" if wide_x else "linear")
    data.set(ylabel=name, yscale="log" if wide_y else "linear")
    data.set_ylim(data.get_ylim())  # so that a pole does not flatten the data
    data.plot(grid, curve, color="black", linewidth=1, label="model")
    data.legend()


def _draw_confusion(axes: Axes, model: Model, side: str, rows: Problem) -> None:
    classes = len(model.labels)
    predicted = measures.predictions(model, rows)
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (predicted[predicted >= 0], rows.target[predicted >= 0]), 1)
    shares = counts / counts.sum(axis=0).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if classes <= COUNTED_CLASSES:
        for (y, x), count in np.ndenumerate(counts):
            colour = "white" if shares[y, x] > 0.5 else "black"
            axes.text(x, y, f"{count:,}", ha="center", va="center", color=colour)
    axes.set_xticks(range(classes), model.labels, rotation=90 if classes > 3 else 0)
    axes.set_yticks(range(classes), model.labels)
    axes.set(xlabel=f"{model.outputs[0]}, {side} rows", ylabel="predicted")


def _draw_roc(axes: Axes, model: Model, side: str, rows: Problem) -> None:
    chances = measures.probabilities(model, rows)
    counts = np.bincount(rows.target, minlength=len(model.labels))
    shown = [int(counts[1] <= counts[0])] if len(counts) == 2 else range(len(counts))
    for label in shown:
        if 0 < counts[label] < rows.tests:
            false, true = measures.roc(chances[:, label], rows.target == label, rows.weights)
            axes.plot(false, true, label=model.labels[label].lstrip("_"))
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="chance")
    axes.set(xlabel=f"false positive rate, {side} rows", ylabel="recall")
    if len(counts) <= COUNTED_CLASSES:
        axes.legend()


def _draw_front(axes: Axes, result: Result, unit: float) -> None:
    chosen = result.model
    front = chosen.choices
    measure = measures.log_loss if chosen.labels else measures.error
    for side, rows in result.sides.items():
        errors = np.array([measure(model, rows) for model in front]) / unit
        floor = LEAST_ERROR * (errors[np.isfinite(errors)].max(initial=0) or 1)
        sizes = [model.size for model in front]
        axes.step(sizes, errors.clip(floor), "o-", where="post", label=f"{side} rows")
    axes.axvline(chosen.size, color="grey", linestyle=":", label="chosen")
    name = "log loss" if chosen.labels else "RMSE"
    axes.set(xlabel="nodes", ylabel=name if unit == 1 else f"{name} / {unit:g}", yscale="log")
    axes.set_xlim(0, front[-1].size + 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


@np.errstate(all="ignore")
@matplotlib.rc_context({"text.parse_math": False})  # a $ in a name stays a $
def plot(path: Path, targets: Sequence[tuple[Fit, Result]]) -> None:
    """Save at `path` a row of three panels for the fit and the result of each of the `targets`."""
    width, height = ROW_INCHES
    figure = Figure((width, height * len(targets)), layout="constrained")
    for strip, (fit, result) in zip(figure.subfigures(len(targets), squeeze=False).flat, targets):
        model = result.model
        unit = 1.0 if model.labels else fit.framing.unit
        left, middle, right = strip.subplots(1, 3)
        title = text(model, brief=True)
        strip.suptitle(
            title if len(title) < TITLE_CHARACTERS else f"{title[:TITLE_CHARACTERS]} ..."
        )
        if model.labels:
            side, rows = list(result.sides.items())[-1]
            _draw_confusion(left, model, side, rows)
            _draw_roc(middle, model, side, rows)
        else:
            _draw_formula(left, middle, fit, result, unit)
        _draw_front(right, result, unit)
        for axis in (axis for axes in strip.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":  # whose usual labels are mathematics
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(_MinorLabels())
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_atomically(path, picture.getvalue())
