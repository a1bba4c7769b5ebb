"""What each class weighs in a fit."""

from collections.abc import Mapping

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.problems import Problem
from bpnumba.settings import number

DOMINANT = 0.9  # from this share of the rows on, always naming one class is hard to beat
ClassWeight = str | Mapping[str, float | str] | None


def class_weights(problem: Problem, given: ClassWeight) -> list[float]:
    """The weight of each of a `problem`'s labels, or none if they are all alike.

    `given` is "balanced", "none" or None, or a mapping from some labels to their weights. Or it is
    "auto": the square root of balanced where one class dominates, and otherwise none.
    """
    labels = problem.labels
    if isinstance(given, Mapping):
        weights = [1.0] * len(labels)
        for label, weight in given.items():
            place = labels.index(lookup("class", label, labels))
            weights[place] = number(f"the weight of {label!r}", weight, 1e-9, 1e9)
        return weights if len(set(weights)) > 1 else []
    if not isinstance(given, str | None):
        raise InputError(f"class_weight must be a word or a dict, not {given!r:.40}")
    choice = lookup("class weight", given or "none", ("auto", "balanced", "none"))
    shares = np.bincount(problem.target, problem.weights, len(labels))
    shares = shares / shares.sum()
    if choice == "none" or (choice == "auto" and shares.max() < DOMINANT):
        return []
    present = shares > 0
    balanced = 1 / np.where(present, shares * present.sum(), 1)
    if not np.ptp(balanced):
        return []
    # Full balance flags every row that is likelier than average: with no signal, it may be all.
    return (np.sqrt(balanced) if choice == "auto" else balanced).tolist()
