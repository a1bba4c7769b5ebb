"""The trace model: a tree that predicts the answers from a Push program's states (section 2.1)."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.jit import above, kernel
from bpnumba.kernels.reptree import ClassTree, class_tree, learn_classes
from bpnumba.kernels.rng import mix
from bpnumba.push.lanes import equal, first_lane
from bpnumba.push.machine import FEATURES, STATES, Machine, lanes_of
from bpnumba.push.settings import PushSettings
from bpnumba.push.tasks import LANES


class TraceModel(NamedTuple):
    """The tree's columns are the distinct splits of the cases by a threshold on a feature."""

    tree: ClassTree
    feature: np.ndarray  # [column]: its place among the features of all states
    threshold: np.ndarray  # [column]
    hashes: np.ndarray  # [column]
    slots: np.ndarray


def trace_model(target: np.ndarray) -> TraceModel:
    """A learner for the `target` of up to LANES cases. Each answer is a class."""
    answers, classes = np.unique(target, return_inverse=True)
    columns = STATES * len(FEATURES) * len(target)
    return TraceModel(
        tree=class_tree(classes, len(answers), columns),
        feature=np.empty(columns, np.int64),
        threshold=np.empty(columns, np.float32),
        hashes=np.empty(columns, np.uint64),
        slots=slots_for(columns),
    )


@kernel
def learn(model: TraceModel, machine: Machine) -> tuple[int, int]:
    """Learn the `model` from a `machine`'s latest run. Returns its nodes and its wrong cases."""
    columns = _drop_repeats(model, _list_splits(model, machine))
    return learn_classes(model.tree, columns)


@kernel(inline=True)
def _list_splits(model: TraceModel, machine: Machine) -> int:
    """Make a column of each threshold that splits the cases, and return how many there are."""
    lanes = lanes_of(machine, 0)
    planes = model.tree.planes[0, 0]
    splits = 0
    for feature, row in enumerate(machine.features.reshape(-1, LANES)):
        untried = lanes
        while untried:
            value = row[first_lane(untried)]
            untried &= ~equal(row, value)
            higher = np.uint64(above(row, value) & lanes)
            planes[splits] = higher
            model.feature[splits] = feature
            model.threshold[splits] = value
            splits += 1 if higher else 0
    return splits


@kernel(inline=True)
def _drop_repeats(model: TraceModel, splits: int) -> int:
    """Most splits repeat an earlier one, which would win every tie. Returns how many are left."""
    planes = model.tree.planes[0, 0]
    seen = model.slots[: empty_slots(model.slots, splits)]
    kept = 0
    for split in range(splits):
        planes[kept] = planes[split]
        model.hashes[kept] = mix(planes[split])
        model.feature[kept] = model.feature[split]
        model.threshold[kept] = model.threshold[split]
        if first_with(seen, model.hashes, kept) == kept:
            kept += 1
    return kept


def adjusted(
    wrong: np.ndarray, nodes: np.ndarray, errors: np.ndarray, cases: int, settings: PushSettings
) -> np.ndarray:
    """PANGEA's fitness: the `wrong` of all `cases`, scaled by the trace model.

    The `settings` say whether its `nodes` count, and whether its `errors` do.
    """
    size_term = np.log2(nodes + 1) if settings.size_term else 1.0
    error_term = (errors + 1) / (cases + 1) if settings.error_term else 1.0
    return wrong * size_term * error_term
