"""A picture of a fit: the front, and the chosen model's predictions."""

import io
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bpnumba.fitting.fit import Examples
from bpnumba.model import Model
from bpnumba.support.files import write_atomically

SUFFIXES = (".png", ".svg", ".pdf")


@matplotlib.rc_context({"text.parse_math": False})  # a $ in a name stays a $
def plot(path: Path, chosen: Model, front: list[Model], sides: dict[str, Examples]) -> None:
    figure = Figure((11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    name = chosen.outputs[0]
    for side, rows in sides.items():
        errors = [rows.error(model) for model in front]
        left.step([model.size for model in front], errors, "o-", where="post", label=f"{side} rows")
        if not chosen.labels:
            right.plot(rows.target[:2000], rows.predictions(chosen)[:2000], ".", alpha=0.6)
    left.axvline(chosen.size, color="grey", linestyle=":", label="chosen")
    left.set(xlabel="nodes", ylabel="share misclassified" if chosen.labels else "RMSE")
    left.set_ylim(bottom=0)
    left.legend()
    if chosen.labels:
        counts = np.zeros((len(chosen.labels),) * 2, int)
        np.add.at(counts, (rows.predictions(chosen), rows.target), 1)
        figure.colorbar(right.imshow(counts, cmap="Blues"), label=f"{side} rows")
        right.set_xticks(range(len(counts)), chosen.labels, rotation=90)
        right.set_yticks(range(len(counts)), chosen.labels)
    else:
        right.axline((rows.target[0],) * 2, slope=1, color="grey")
    right.set(xlabel=name, ylabel=f"predicted {name}")
    figure.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower())
    write_atomically(path, picture.getvalue())
