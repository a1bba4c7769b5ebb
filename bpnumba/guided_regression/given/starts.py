"""Starting values for a form's constants, at the scales of the data.

A wanted value is passed down the tree, as in semantic backpropagation. An exponent or an angle
should be near one, the two sides of a sum should be alike in size or cancel on some row, and the
root should match the target. So `k` in `k + S` is drawn near the values of `S`, whatever its unit.
"""

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.given.form import Form, Node

# Ranges of magnitudes, each drawn uniformly in its logarithm.
NEAR_ONE = (0.2, 5.0)
ALIKE = (0.02, 50.0)
ARGUMENT = (0.05, 30.0)
STEEP_ARGUMENT = (30.0, 3000.0)
EXPONENT = (0.2, 8.0)
# Chances.
POSITIVE = 0.7
STEEP = 0.1
INVERT = 0.5  # that a function's argument is what gives the wanted value
CANCEL = 0.4  # that a sum is zero on some row
FILL = 0.35  # that a sum which does not cancel has the wanted value
BY_CHANGE = 0.4  # that a product changes by the wanted value between two rows
MISFIT_ROW = 0.5  # that a row is drawn by its squared residual

SUMS = ("+", "-", "<", "min", "max")
WORK_PER_NODE = 60_000


class Starts:
    """Draws `count` starts for `form`, at the scales of `rows`.

    `residuals` are those of the best fit so far: peaks and thresholds are mostly put where they
    are large. `rng` draws, and `budget` is charged.
    """

    def __init__(
        self,
        form: Form,
        rows: Rows,
        residuals: np.ndarray,
        count: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self.form = form
        self.rows = rows
        self.count = count
        self.rng = rng
        self.budget = budget
        self.misfit = np.cumsum(residuals**2)

    def draw(self, kept: np.ndarray) -> np.ndarray:
        """Starts [start, constant] that share the constants `kept`, but for those that are NaN."""
        self.constants = np.tile(kept, (self.count, 1))
        self.open = set(np.flatnonzero(np.isnan(kept)).tolist())
        self.anchors = self._some_rows()  # the row on which each start has the wanted values
        self._aim(self.form.root, self.rows.target[self.anchors])
        self.budget.spend(WORK_PER_NODE * len(self.form.program))
        return self.constants

    def _aim(self, node: Node, wanted: np.ndarray) -> None:
        """Choose the open constants of `node`, so that its value is something like `wanted`."""
        if self.open.isdisjoint(node.constants):
            return
        wanted = np.where(np.isfinite(wanted) & (wanted != 0), wanted, self._signed(ALIKE))
        if not node.arguments:
            self.constants[:, node.constants[0]] = wanted
            self.open.remove(node.constants[0])
        elif node.name in SUMS:
            self._aim_sum(node, wanted)
        elif node.name in ("*", "%"):
            self._aim_product(node, wanted)
        elif node.name == "pow":
            self._aim_power(node, wanted)
        elif node.name == "if":
            for argument in node.arguments:
                self._aim(argument, wanted)
        else:
            for argument in node.arguments:
                self._aim(argument, self._argument(node.name, wanted))

    def _aim_sum(self, node: Node, wanted: np.ndarray) -> None:
        first, second = self._in_order(node)
        self._aim(first, wanted * self._size(NEAR_ONE))
        if self.open.isdisjoint(second.constants):
            return
        here = self._values(first, self.anchors)
        there = self._values(first, self._some_rows())
        if node.name == "+":
            cancelling = -there
            filling = wanted - here
        else:
            cancelling = there
            filling = here - wanted if first is node.arguments[0] else here + wanted
        alike = np.abs(there) * self._signed(ALIKE)
        self._aim(second, self._either(CANCEL, cancelling, self._either(FILL, filling, alike)))

    def _aim_product(self, node: Node, wanted: np.ndarray) -> None:
        first, second = self._in_order(node)
        self._aim(first, self._signed(NEAR_ONE))
        if self.open.isdisjoint(second.constants):
            return
        known = self._values(first, self.anchors)
        if first.columns:
            change = known - self._values(first, self._some_rows())
            known = self._either(BY_CHANGE, change, known)
        if node.name == "*":
            self._aim(second, wanted / known)
        elif first is node.arguments[0]:
            self._aim(second, known / wanted)
        else:
            self._aim(second, wanted * known)

    def _aim_power(self, node: Node, wanted: np.ndarray) -> None:
        base, exponent = node.arguments
        self._aim(exponent, self._signed(EXPONENT))
        self._aim(base, np.abs(wanted) ** (1 / self._values(exponent, self.anchors)))

    def _argument(self, function: str, wanted: np.ndarray) -> np.ndarray:
        """What to want of a function's argument."""
        typical = self._either(STEEP, self._signed(STEEP_ARGUMENT), self._signed(ARGUMENT))
        match function:
            case "neg":
                return -wanted
            case "abs":
                return wanted * self._signs(0.5)
            case "sqrt":
                return wanted**2
            case "square":
                return np.sqrt(np.abs(wanted)) * self._signs(POSITIVE)
            case "exp":
                return self._either(INVERT, np.log(np.abs(wanted)), typical * self._signs(0.5))
            case "log":
                return self._either(INVERT, np.exp(wanted), np.abs(typical))
            case "arcsin":
                return self.rng.uniform(-1, 1, self.count)
        return typical

    def _in_order(self, node: Node) -> list[Node]:
        """Two arguments, with first the one that is known, or else that the data says most of."""

        def urgency(argument: Node) -> tuple[bool, bool, bool, float]:
            known = self.open.isdisjoint(argument.constants)
            return known, bool(argument.columns), bool(argument.arguments), self.rng.random()

        return sorted(node.arguments, key=urgency, reverse=True)

    def _values(self, node: Node, rows: np.ndarray) -> np.ndarray:
        return self.form.values(node, self.rows.inputs[:, rows], self.constants)

    def _some_rows(self) -> np.ndarray:
        rows = len(self.misfit)
        misfits = np.searchsorted(self.misfit, self.rng.random(self.count) * self.misfit[-1])
        anywhere = self.rng.integers(rows, size=self.count)
        return self._either(MISFIT_ROW, np.minimum(misfits, rows - 1), anywhere)

    def _either(self, chance: float, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(self.rng.random(self.count) < chance, first, second)

    def _size(self, bounds: tuple[float, float]) -> np.ndarray:
        least, greatest = np.log(bounds)
        return np.exp(self.rng.uniform(least, greatest, self.count))

    def _signs(self, positive: float) -> np.ndarray:
        return np.where(self.rng.random(self.count) < positive, 1.0, -1.0)

    def _signed(self, bounds: tuple[float, float]) -> np.ndarray:
        return self._size(bounds) * self._signs(POSITIVE)
