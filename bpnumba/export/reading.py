"""The source with which a Python export reads a table: the package's own, from support/cells.py."""

import ast
import inspect
from collections.abc import Iterable

from bpnumba.inputs import TIME_UNITS, Input
from bpnumba.support import cells


def reading_call(entry: Input, discrete: bool = False) -> str:
    """An expression for an `entry` of the inputs in `table`; if `discrete`, a place in `labels`."""
    column = f"table, {entry.column!a}"
    fill = "" if entry.fill is None else f", fill={entry.fill!r}"
    if discrete:
        return f"read_places({column}, labels)"
    if entry.matches is not None:
        return f"1.0 * (read_categories({column}) == read_categories(table, {entry.matches!a}))"
    if entry.equals is not None:
        return f"1.0 * (read_categories({column}) == {cells.category_key(entry.equals)!a})"
    if entry.unit is not None:
        return f"read_elapsed({column}, {entry.since!a}, {TIME_UNITS[entry.unit]!a}{fill})"
    return f"read_numbers({column}{fill})"


def reading_definitions(calls: Iterable[str]) -> str:
    """The imports and functions that these `calls` need."""
    source = inspect.getsource(cells)
    needed = {"np"}.union(*(_names_in(ast.parse(call)) for call in calls))
    lines = source.splitlines()
    pieces = []
    for statement in reversed(ast.parse(source).body):  # each uses only those above it
        if _defined_by(statement) in needed:
            needed |= _names_in(statement)
            piece = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
            pieces.append(f"\n\n{piece}" if isinstance(statement, ast.FunctionDef) else piece)
    return "\n".join(reversed(pieces))


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _defined_by(statement: ast.stmt) -> str | None:
    match statement:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name
    return None
