"""Feature construction: new tests for rows that the pool's tests sort badly."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bpnumba.guided_classes.features import (
    DIVIDE,
    EQUALS,
    INSTRUCTION_NATS,
    LESS,
    MINUS,
    PLUS,
    TIMES,
    Feature,
    apply,
    between,
    combine,
    compare,
)
from bpnumba.guided_classes.information import Goal, information, tally_cuts
from bpnumba.guided_classes.pool import FeaturePool
from bpnumba.instructions import Instruction

EQUALITY_MARGIN = 0.01  # nats by which `=` must beat `<`, which says more about unseen values
# The order of these instructions' arguments makes no difference to a test on their result.
ORDERLESS = (PLUS, MINUS, TIMES, DIVIDE, EQUALS)


def best_test(subject: Feature, goal: Goal) -> Feature | None:
    """The comparison of a `subject` with a constant that tells most about a `goal`, if any does."""
    values, places = np.unique(subject.values[goal.rows], return_inverse=True)
    if len(values) < 2:
        return None
    if subject.is_binary:
        return subject.as_test()
    totals = goal.totals()
    cells = np.bincount(goal.labels * len(values) + places, goal.weights, totals.size * values.size)
    equal = cells.reshape(len(totals), -1).astype(np.float32)  # [label, value]
    cut_gains = information(equal[:, :-1].cumsum(axis=1), totals)
    value_gains = np.where(values == np.round(values), information(equal, totals), 0)
    cut = cut_gains.argmax()
    if value_gains.max() <= cut_gains[cut] + EQUALITY_MARGIN:
        return compare(subject, LESS, between(values[cut], values[cut + 1]), len(values))
    value = values[value_gains.argmax()]
    if subject.instruction is MINUS and value == 0:
        return combine(EQUALS, *subject.arguments)
    return compare(subject, EQUALS, value, len(values))


def beam_search(pool: FeaturePool, goal: Goal, start: Feature | None) -> Iterator[Feature]:
    """Grow features for a `goal` by one instruction and one of a `pool`'s atoms at a time.

    They grow from a `start`, or else from atoms. Yields the best of each length.
    """
    tuning = pool.tuning
    beam = _Beam(pool, goal)
    parents = [start] if start else beam.first_parents()
    yield parents[0]
    first_patience, later_patience = tuning.beam_patience
    patience = first_patience
    record = -math.inf
    while patience:
        parents, merit = beam.best_children(parents)
        if not parents:
            return
        yield parents[0]
        patience = later_patience if merit > record else patience - 1
        record = max(record, merit)


class _Extension(NamedTuple):
    """An instruction over a parent, an atom, and a third argument, as far as it takes them."""

    instruction: Instruction
    position: int  # of the parent
    third: Feature

    def ordered(self, parent: Any, atom: Any, third: Any) -> list[Any]:
        arguments = [atom, third][: self.instruction.arity - 1]
        arguments.insert(self.position, parent)
        return arguments


class _Beam:
    """What one beam search draws at random: rows, atoms, instructions and a width.

    Fewer kinds of atom and of instruction let it go deeper before it strays.
    """

    def __init__(self, pool: FeaturePool, goal: Goal) -> None:
        tuning = pool.tuning
        self.pool = pool
        places = pool.random.permutation(len(goal.rows))[: tuning.beam_rows]
        self.sample = goal.take(places[np.argsort(goal.labels[places], kind="stable")])
        self.scale = len(goal.rows) / len(places)
        self.weights = self.sample.weights.astype(np.float32)
        self.totals = self.sample.totals()
        self.label_ends = np.bincount(self.sample.labels).cumsum()
        self.cut_rows = pool.random.permutation(len(places))[: tuning.beam_cuts]
        self.width = int(tuning.widest_beam ** pool.random.random())

        self.atoms = self._draw_atoms()
        self.columns = np.array([self._column(atom) for atom in self.atoms])
        self.atom_nats = np.array([atom.nats for atom in self.atoms])
        self.extensions = self._draw_extensions()
        # Each child of a parent: its extension and its atom, and the nats that those add.
        self.choices = [(each, atom) for each in self.extensions for atom in self._partners(each)]
        self.added_nats = np.concatenate([self._added_nats(each) for each in self.extensions])

    def first_parents(self) -> list[Feature]:
        """As many of the best atoms as of random ones."""
        half = (self.width + 1) // 2
        best = np.argsort(self.atom_nats - self._gains(self.columns), kind="stable")[:half]
        return [self.atoms[i] for i in best] + self.pool.some(self.atoms, half)

    def best_children(self, parents: list[Feature]) -> tuple[list[Feature], float]:
        """The best first, and its merit."""
        merits = np.array([self._merits(parent) for parent in parents])
        # Equal merits nearly always mean one feature, written in two ways.
        _, ranked = np.unique(-merits.round(3), return_index=True)
        children = []
        for place in ranked[: self.width]:
            parent, choice = divmod(place, len(self.choices))
            extension, atom = self.choices[choice]
            arguments = extension.ordered(parents[parent], atom, extension.third)
            child = combine(extension.instruction, *arguments)
            if child.is_usable and np.isfinite(merits[parent, choice]):
                children.append(child)
        return children, float(merits.max())

    def _merits(self, parent: Feature) -> np.ndarray:
        column = self._column(parent)[None]
        blocks = [
            apply(each.instruction, *each.ordered(column, self.columns, self._column(each.third)))
            for each in self.extensions
        ]
        gains = self._gains(np.concatenate(blocks, dtype=np.float32))
        return gains - self.pool.tuning.beam_charge * (parent.nats + self.added_nats)

    def _gains(self, columns: np.ndarray) -> np.ndarray:
        """For each column, what its best `<` or `=` with one of a few of its values would gain."""
        labels = len(self.totals)
        cuts = np.sort(columns.take(self.cut_rows, axis=1))
        passed = np.zeros((labels, *cuts.shape, 2), np.float32)
        tally_cuts(columns, self.weights, self.label_ends, cuts, passed)
        self.pool.spend(26_000 + 1.1 * columns.size + 110 * labels * len(columns))
        gains = information(passed.reshape(labels, -1), self.totals).reshape(len(columns), -1)
        return gains.max(axis=1) * self.scale

    def _column(self, feature: Feature) -> np.ndarray:
        return feature.values[self.sample.rows].astype(np.float32)

    def _draw_atoms(self) -> list[Feature]:
        pool = self.pool
        tuning = pool.tuning
        kinds = [
            (pool.variables, tuning.variables_chance),
            (pool.flags, tuning.flags_chance),
            (pool.tests, tuning.tests_chance),
            (pool.curves, tuning.curves_chance),
        ]
        atoms = []
        for features, chance in kinds:
            if pool.chance(chance):
                atoms += pool.some(features, tuning.beam_atoms)
        return atoms or pool.some(pool.variables, 2 * tuning.beam_atoms)

    def _draw_extensions(self) -> list[_Extension]:
        pool = self.pool
        (third,) = pool.some(self.atoms, 1)
        extensions = []
        for instruction in dict.fromkeys([*pool.instructions, EQUALS, LESS]):
            positions = 1 if instruction in ORDERLESS else instruction.arity
            for position in range(positions):
                if pool.chance(pool.tuning.instruction_chance):
                    extensions.append(_Extension(instruction, position, third))
        return extensions or [_Extension(EQUALS, 0, third)]

    def _partners(self, extension: _Extension) -> list[Any]:
        return [None] if extension.instruction.arity == 1 else self.atoms

    def _added_nats(self, extension: _Extension) -> np.ndarray:
        arity = extension.instruction.arity
        if arity == 1:
            return np.array([INSTRUCTION_NATS])
        nats = INSTRUCTION_NATS + self.atom_nats
        if arity == 3:
            nats += extension.third.nats
        if extension.instruction is DIVIDE:  # only by what is sure to stay clear of 0
            nats[[atom.values.min() <= 0 for atom in self.atoms]] = np.inf
        return nats
