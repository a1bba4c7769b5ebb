"""Every move, in the order in which a goal meets them."""

from collections.abc import Iterator

import numpy as np

from bpnumba.synthesis.engine.archive import Probe
from bpnumba.synthesis.engine.goals import Goal, Move
from bpnumba.synthesis.language.expressions import Node, constant
from bpnumba.synthesis.language.kinds import (
    BOOL,
    CHAR,
    INT,
    KINDS,
    LISTS,
    NESTED,
    NUMBERS,
    TEXT,
    list_of,
)
from bpnumba.synthesis.moves import (
    alignment,
    iteration,
    numeric,
    recurrences,
    reductions,
    regions,
    rules,
    sequences,
    tables,
    text,
)


def nearest_entry(goal: Goal) -> Iterator[Node]:
    """The entry that meets `goal` on most rows, or its target if that never changes."""
    if np.ptp(goal.target) == 0:
        yield constant(goal.kind, goal.values[0])
    entries = goal.archive.of(goal.kind, constants=True)
    if len(entries):
        right = goal.matches(goal.archive.values[entries]).sum(axis=1)
        yield goal.archive.node(entries[np.argmax(right)])


def one_more_instruction(goal: Goal) -> Iterator[Node]:
    """Instructions on entries that meet `goal`."""
    yield from goal.archive.probe(
        goal.kind, Probe.by_row(goal.sampled, goal.allowed), goal.work, goal.bound
    )


SEQUENCES = LISTS + NESTED
NOT_BOOL = [kind for kind in KINDS if kind != BOOL]
MOVES = (
    Move(text.printed, [TEXT], "sub-problems"),
    Move(text.template, [TEXT], "sub-problems"),
    Move(nearest_entry, KINDS, "enumeration"),
    Move(one_more_instruction, KINDS, "enumeration"),
    Move(numeric.linear, NUMBERS, "models"),
    Move(numeric.remainder, [INT], "models"),
    Move(numeric.quotient, [INT], "models"),
    Move(reductions.reduced, KINDS, "lifting"),
    Move(rules.rule_list, KINDS, "models"),
    Move(tables.lookup, KINDS, "models"),
    Move(tables.summed_lookup, [INT], "models"),
    Move(tables.automaton, [BOOL, INT, TEXT], "state"),
    Move(text.separated, [TEXT], "sub-problems"),
    Move(text.char_code, [CHAR], "sub-problems"),
    Move(sequences.fixed_items, SEQUENCES, "sub-problems"),
    Move(sequences.sliced, SEQUENCES, "sub-problems"),
    Move(sequences.mapped, SEQUENCES, "sub-problems"),
    Move(sequences.affixed, SEQUENCES, "sub-problems"),
    Move(alignment.aligned, SEQUENCES, "sub-problems"),
    Move(recurrences.induction, NUMBERS, "state"),
    Move(recurrences.first_step, NUMBERS, "state"),
    Move(recurrences.from_prefixes, KINDS, "state"),
    Move(recurrences.orbit, [list_of(INT)], "state"),
    Move(regions.guarded, [BOOL], "sub-problems"),
    Move(regions.by_skeleton, [TEXT], "sub-problems"),
    Move(regions.by_class_of_char, [CHAR, INT, TEXT], "sub-problems"),
    Move(regions.peel, NOT_BOOL, "sub-problems"),
    Move(regions.without_edge_cases, KINDS, "sub-problems"),
    Move(regions.split, NUMBERS, "sub-problems"),
    Move(numeric.offset_by_sibling, NUMBERS, "sub-problems"),
    Move(numeric.factor_out, NUMBERS, "sub-problems"),
    Move(numeric.rounding, [INT], "sub-problems"),
    Move(iteration.folds, NUMBERS, "state"),
    Move(iteration.while_loops, [INT, BOOL], "state"),
)
