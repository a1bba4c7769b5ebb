"""Python as syntax trees, so that brackets are right and users' strings stay data."""

import ast
import re
from copy import deepcopy
from typing import Any

FIELD = re.compile(r"_[0-9]+")
# What an f-string may hold, in every release of Python, without escapes.
PLAIN_TEXT = re.compile(r"[\w .,;:!?+*/=<>|&()%@$^~-]*", re.ASCII)
MODULES = ("itertools", "math", "statistics")
LONGEST_LINE = 100


class _Filler(ast.NodeTransformer):
    def __init__(self, arguments: tuple[ast.expr, ...]) -> None:
        self.arguments = arguments

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return deepcopy(self.arguments[int(node.id[1:])]) if FIELD.fullmatch(node.id) else node


def filled(template: str, *arguments: ast.expr) -> Any:
    """The statement or expression `template`, with `arguments` in its numbered fields."""
    tree = ast.parse(template.format(*(f"_{place}" for place in range(len(arguments)))))
    statement = _Filler(arguments).visit(tree).body[0]
    return statement.value if isinstance(statement, ast.Expr) else statement


def literal(value: Any) -> ast.expr:
    """The expression for a `value`. A negative number is an operation, and may need brackets."""
    return ast.parse(repr(value), mode="eval").body


def table_text(name: str, table: dict[Any, Any]) -> str:
    """The statement that gives a `table` its `name`, with an entry a line if it is long."""
    line = f"{name} = {table!r}"
    if len(line) <= LONGEST_LINE:
        return line
    entries = "".join(f"    {key!r}: {value!r},\n" for key, value in table.items())
    return f"{name} = {{\n{entries}}}"


def f_string(pieces: list[str | tuple[ast.expr, str]]) -> ast.expr | None:
    """The f-string of `pieces`, which are texts or values with their formats, if it can be one."""
    values: list[ast.expr] = []
    for piece in pieces:
        if isinstance(piece, str):
            if not PLAIN_TEXT.fullmatch(piece.replace("\n", "")):
                return None
            values.append(ast.Constant(piece))
            continue
        value, style = piece
        field = ast.FormattedValue(
            value, -1, ast.JoinedStr([ast.Constant(style)]) if style else None
        )
        texts = [str(each.value) for each in ast.walk(field) if isinstance(each, ast.Constant)]
        is_nested = any(isinstance(each, ast.JoinedStr | ast.Lambda) for each in ast.walk(value))
        if is_nested or not all(map(PLAIN_TEXT.fullmatch, texts)):
            return None
        values.append(field)
    return ast.JoinedStr(values)


def _bare(node: Any) -> Any:
    if isinstance(node, ast.GeneratorExp | ast.Tuple):
        return ast.Name(ast.unparse(node)[1:-1])
    return node


class _Unbracketed(ast.NodeTransformer):
    """Drops the brackets that `ast.unparse` puts around tuples and lone generators."""

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
            node.args = [_bare(node.args[0])]
        elif isinstance(node, ast.Return | ast.Assign):
            node.value = _bare(node.value)
        return node


def module_text(tables: list[str], functions: list[ast.stmt]) -> str:
    """The module with these `tables` and `functions`, and the imports that they need."""
    used = {x.id for each in functions for x in ast.walk(each) if isinstance(x, ast.Name)}
    imports = [f"import {module}" for module in MODULES if module in used]
    head = "\n\n".join("\n".join(lines) for lines in (imports, tables) if lines)
    texts = [ast.unparse(_Unbracketed().visit(ast.fix_missing_locations(x))) for x in functions]
    return "\n\n\n".join([head, *texts]).lstrip() + "\n"
