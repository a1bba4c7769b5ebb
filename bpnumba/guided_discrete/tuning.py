"""The tuned numbers of the discrete search."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """runs/discrete.py takes each part away to measure it."""

    # Setting up.
    enumerated: int = 1 << 17  # the most programs
    decompose: bool = True
    setup_share: float = 0.2  # of the budget, for each of those two

    # A move.
    reach: float = 8.0  # it sees the first reach / u enumerated programs, for u uniform in (0, 1]
    own_columns: bool = True  # whether it also sees the tree's subprograms
    steps: int = 32  # the longest list
    random_start: bool = True  # whether a list starts with a random step
    temperature: float = 3.0  # the mean nodes by which a list may outgrow what it replaces
    slack_per_failure: int = 2  # nodes more, for each move since the active tests last passed

    # The local search. Patience is in moves without progress, for each node, before a restart.
    one_by_one: bool = True  # whether tests become active singly
    patience_failing: float = 5.0
    patience_solved: float = 300.0

    # The beams.
    beam_share: float = 0.5  # of the work, while the tree has at most `beam_full_size` nodes
    beam_full_size: int = 40
    beam_nodes: int = 150  # the largest program that one looks for
    first_beam_effort: int = 1 << 16  # width times reach
    beam_reach: int = 3  # times the root of the effort
