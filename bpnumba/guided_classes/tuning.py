"""The tuned numbers of the search for classifiers. Losses and charges are in nats."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """runs/classes_parts.py takes each part away to measure it."""

    # The cost of a model.
    selection_charge: float = 1.2  # for each nat that it takes to name a feature
    occam_share: float = 0.3  # that is charged, of the nats that fitted numbers take
    node_price: float = 0.0003  # for each row, so that more data does not mean a longer model

    # The two forms, and their shares of the work.
    rules: bool = True
    scores: bool = True
    leader_share: float = 2 / 3

    # The pool.
    few_values: int = 12  # a column with no more is also tested for each of them
    column_cuts: tuple[int, int] = (2, 24)  # the least and the most
    all_cuts: int = 3000  # shared among the columns
    invented_tests: int = 200  # the oldest makes way

    # Inventing a test.
    beam: bool = True
    parity: bool = True
    beam_rows: int = 384
    beam_cuts: int = 12  # that rate a feature
    widest_beam: int = 16
    beam_atoms: int = 100  # of each kind
    beam_patience: tuple[int, int] = (3, 2)  # lengths without a record: at first, and after one
    beam_charge: float = 0.5  # for each nat that it takes to name a feature
    # The chance that one beam search uses each instruction, and each kind of atom.
    instruction_chance: float = 0.5
    variables_chance: float = 0.7
    flags_chance: float = 0.5
    tests_chance: float = 0.25
    curves_chance: float = 0.2

    # Rules.
    invention_chance: float = 0.15  # that a move invents its test
    extension_chance: float = 0.5  # that it does so from the node's present test
    tolerance: float = 0.5  # by which a move may make a tree worse
    patience: int = 40  # moves without progress before a restart, beside
    patience_per_node: int = 2
    price_step: float = 1.2  # the factor on a node's price while trees outgrow the limit

    # Scores.
    plain_first: bool = True  # whether the first pass uses only variables
    plain_variables: int = 400  # the most that a step of that pass tries
    step_atoms: int = 60  # of each kind, that a later step tries
    step_tests: int = 40
    product_chance: float = 0.5  # that a step also tries their products with one feature
    misses: int = 3  # steps without progress that end a pass
    least_progress: float = 0.1
    ridges: tuple[float, float] = (1e-4, 10.0)  # the range of the prior precision of a factor
    constant_ridge: float = 0.05
    weak_ridge_charge: float = 3.0  # for each nat by which the ridge is under 1
    least_variable_charge: float = 0.3
