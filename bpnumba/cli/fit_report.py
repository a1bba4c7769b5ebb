"""What `fit` prints for a table."""

import math
import shutil
import sys
from collections.abc import Iterator

import numpy as np

from bpnumba.export.text import constant_lines, label_text, named_form, text
from bpnumba.fitting import measures
from bpnumba.fitting.fit import Fit, Result
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.support.layout import table

CELL_WIDTH = 11
USUAL_WIDTH = 120  # of a terminal
WORST_R2 = -1e6  # that is worth printing
LISTED_ROWS = 20


def _number(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)


def _scores(model: Model, rows: Problem) -> dict[str, str]:
    """The cells of a model on the front, by their headings."""
    error = measures.error(model, rows)
    if not model.labels:
        r_squared = measures.r_squared(model, rows)
        return {"RMSE": f"{error:.4g}", "R2": f"{r_squared:z.4f}" if r_squared > WORST_R2 else "-"}
    if not model.class_weights:
        return {"error": f"{error:.1%}"}
    return {"error": f"{error:.1%}", "recall": f"{np.nanmean(measures.recalls(model, rows)):.1%}"}


def _clipped(line: str) -> str:
    width = shutil.get_terminal_size((USUAL_WIDTH, 0)).columns
    return line[: width - 4] + " ..." if len(line) > width else line


def news(fit: Fit) -> str:
    """A line on the best model that a `fit` has so far."""
    model = fit.best()
    error = next(iter(_scores(model, fit.measured).values()))
    return _clipped(f"best so far: size {model.size}, error {error}: {text(model, brief=True)}")


def _front(chosen: Model, sides: dict[str, Problem]) -> Iterator[str]:
    for place, model in enumerate(chosen.choices):
        cells = {
            f"{side} {name}": cell
            for side, rows in sides.items()
            for name, cell in _scores(model, rows).items()
        }
        if place == 0:
            yield f"  size  {'  '.join(head.rjust(CELL_WIDTH) for head in cells)}  model"
        scores = "  ".join(cell.rjust(max(len(head), CELL_WIDTH)) for head, cell in cells.items())
        mark = "*" if model.programs is chosen.programs else " "
        line = f"{mark} {model.size:4}  {scores}  {text(model, brief=True)}"
        yield _clipped(line) if sys.stdout.isatty() else line


def _classes(model: Model, sides: dict[str, Problem]) -> Iterator[str]:
    headings = ["error", "AUC", "log loss", *(f"recall of {label_text(c)}" for c in model.labels)]
    columns = [
        [
            _number(measures.error(model, rows), ".1%"),
            _number(measures.auc(model, rows), ".4f"),
            _number(measures.log_loss(model, rows), ".4f"),
            *(_number(recall, ".1%") for recall in measures.recalls(model, rows)),
        ]
        for rows in sides.values()
    ]
    yield table(["", *sides], zip(headings, *columns))
    if model.class_weights:
        pairs = zip(model.labels, model.class_weights)
        weights = ", ".join(f"{label_text(label)} {weight:.3g}" for label, weight in pairs)
        yield f"Class weights (see --class-weight): {weights}"


def _listed(rows: np.ndarray) -> str:
    rest = f" and {len(rows) - LISTED_ROWS:,} more" if len(rows) > LISTED_ROWS else ""
    return ", ".join(map(str, rows[:LISTED_ROWS])) + rest


def _measurements(result: Result, row_numbers: np.ndarray) -> Iterator[str]:
    inference = result.inference
    if inference is None:
        return
    if constants := constant_lines(result.model):
        yield f"Constants of {named_form(result.model)}, with their standard errors:"
        yield from (f"  {line}" for line in constants)
    yield f"Noise: {inference.noise}"
    if len(result.outliers):
        listed = _listed(row_numbers[result.outliers])
        yield f"Outlying rows, left out of the fitted RMSE and R2: {listed}"
    if inference.chi_squared is not None:
        freedom = inference.degrees_of_freedom
        yield f"Chi-squared: {inference.chi_squared:.4g} on {freedom:,} degrees of freedom"
    if rival := result.rival:
        yield f"The search found a clearly better formula, of size {rival.size}:"
        yield text(rival, brief=True)


def report(fit: Fit, result: Result, row_numbers: np.ndarray) -> str:
    """The front and the model of a `fit`'s `result`. `row_numbers` are those of its file."""
    model = result.model
    held = len(fit.examples.held_out)
    rows = f"{fit.fitted.tests:,} of {len(fit.examples.fitted) + held:,} rows"
    rows += f", with {held:,} held out" if held else ", with none held out"
    which = "The chosen model" if fit.form is None else "The given formula"
    details = _classes(model, result.sides) if model.labels else _measurements(result, row_numbers)
    lines = list(details)
    if len(result.unpredicted):
        listed = _listed(row_numbers[result.unpredicted])
        lines.append(f"Held-out rows with no prediction, left out of the scores: {listed}")
    blocks = [
        "\n".join(_front(model, result.sides)),
        "\n".join(lines),
        f"* {which}, of size {model.size}, fitted to {rows}:",
        text(model, errors=False),  # last, where scripts look for it
    ]
    return "\n\n".join(filter(None, blocks))
