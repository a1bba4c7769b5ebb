"""Tables and trees as plain text."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the others to the right."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )


def tree_text(nodes: Sequence[str | list[str]]) -> str:
    """A decision tree from its nodes in preorder: a split's conditions, or a leaf's answer."""
    lines = []
    waiting = [(-1, "always")]  # the depth and condition of each branch that is yet to be shown
    for node in nodes:
        depth, condition = waiting.pop()
        if isinstance(node, str):
            lines.append(f"{'|   ' * depth}{condition}: {node}")
        else:
            lines += [f"{'|   ' * depth}{condition}"] if depth >= 0 else []
            waiting += [(depth + 1, branch) for branch in reversed(node)]
    return "\n".join(lines)
