"""What each step of the search takes, in the budget's units of about a nanosecond."""

STEP = 100_000  # a few dozen calls of NumPy on small arrays
PART = 15_000
LOGARITHM = 2  # of each cell, with the copies around it
FUNCTIONS = 3  # a few of each cell
REWRITING = 2000  # for each node


def evaluation(nodes: int, rows: int) -> int:
    """Running a program with so many `nodes` on so many `rows`."""
    return 20_000 + nodes * (1000 + rows)


def offer(nodes: int) -> int:
    """Building a formula with so many `nodes`, and writing its program."""
    return 60_000 + 4000 * nodes


def tuning(evaluations: int, nodes: int, constants: int, rows: int) -> int:
    """So many `evaluations` in a fit of some `constants` among the `nodes`, on so many `rows`."""
    return evaluations * rows * (nodes + constants**2 // 8) * 3 // 4


def noise(nodes: int, rows: int) -> int:
    """Modelling the noise that a program with so many `nodes` leaves on so many `rows`."""
    return 50_000 + (70 + nodes) * rows


def assessment(nodes: int, rows: int) -> int:
    """The description length of a program with so many `nodes`, on so many `rows`."""
    return 150_000 + (5000 + 3 * rows) * nodes


def pruning(nodes: int) -> int:
    """Estimating what each of so many `nodes` is worth."""
    return STEP + 30_000 * nodes


def neighbours(rows: int) -> int:
    """Finding the nearest neighbours among so many `rows`."""
    return STEP + 2000 * rows


def ranking(cells: int, rows: int) -> int:
    """Ranking the variables, whose waves have so many `cells` and `rows`."""
    return STEP + 150 * rows + cells // 2


def enumeration(terms: int, rows: int) -> int:
    """Enumerating so many `terms` on so many `rows`."""
    return STEP + terms * (80 + 2 * rows)


def shaping(shapes: int, cells: int) -> int:
    """Computing so many `cells` of so many `shapes`."""
    return STEP + 30_000 * shapes + 10 * cells


def sweep(shape: tuple[int, ...], basis: int = 0) -> int:
    """Scoring columns of this `shape`, beside so many vectors of a `basis`."""
    terms, rows = shape
    return 50_000 + 8 * terms + terms * rows * (basis + 4) // 22


def relation(shape: tuple[int, ...], basis: int) -> int:
    """Seeking a relation among columns of this `shape`, beside so many vectors of a `basis`."""
    _, rows = shape
    return 2 * STEP + 3 * sweep(shape) + basis**2 * rows // 2


def periodogram(rows: int) -> int:
    """Finding and fitting a wave on so many `rows`."""
    return 2 * STEP + 400 * rows
