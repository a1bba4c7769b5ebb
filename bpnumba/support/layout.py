"""Numbers, tables and trees as plain text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

INDENT = "|   "


def figure(value: float | None) -> str:
    """A `value` to three digits or so, for a table."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """`rows` under a `header`, in aligned columns: the first to the left, the others right."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    first_width, *widths = (max(map(len, column)) for column in zip(*lines))
    return "\n".join(
        "  ".join([first.ljust(first_width), *map(str.rjust, others, widths)]).rstrip()
        for first, *others in lines
    )


class _Branch(NamedTuple):
    depth: int  # the root, which has no condition to show, is at -1
    condition: str


def tree_text(nodes: Sequence[str | list[str]]) -> str:
    """A decision tree from its `nodes` in preorder: a split's conditions, or a leaf's answer."""
    lines = []
    waiting = [_Branch(-1, "always")]
    for node in nodes:
        branch = waiting.pop()
        opening = INDENT * max(branch.depth, 0) + branch.condition
        if isinstance(node, str):
            lines.append(f"{opening}: {node}")
            continue
        if branch.depth >= 0:
            lines.append(opening)
        waiting += [_Branch(branch.depth + 1, condition) for condition in reversed(node)]
    return "\n".join(lines)
