"""The source of a user's own instruction, so that a Python export stands alone."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import Instruction
from bpnumba.support.identity import is_installed, mentions

# As `protections.apply` runs a user's instruction.
WRAPPER = """def {name}(*arguments):  # {title}
{body}

    def at(*numbers):
        try:
            return np.nan if np.isnan(numbers).any() else float(_function(*np.array(numbers)))
        except (ArithmeticError, ValueError):
            return np.nan

    return np.vectorize(at, otypes=[float])(*arguments)"""


def own_definition(instruction: Instruction, name: str) -> str:
    """A function called `name` that does on arrays what a user's `instruction` does on numbers."""
    try:
        lines = "\n".join(_definitions("_function", instruction.function, {}))
    except (OSError, TypeError, SyntaxError) as error:
        raise InputError(
            f"the source of the instruction {instruction.name!r} cannot be exported: {error}"
        ) from None
    body = textwrap.indent(lines, "    ")
    return WRAPPER.format(name=name, title=ascii(instruction.name), body=body)


def _definitions(name: str, value: Any, defined: dict[str, Any]) -> Iterator[str]:
    """Statements that give `name` this `value`, after those for all that it refers to."""
    value = getattr(value, "py_func", value)  # of a function that Numba compiles
    if name in defined:
        if defined[name] is not value:
            raise TypeError(f"it refers to two things called {name}")
        return
    defined[name] = value
    if isinstance(value, ModuleType):
        if value is not np or name != "np":
            yield f"import {value.__name__} as {name}"
    elif isinstance(value, FunctionType) and not is_installed(value.__module__):
        scope = {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
        for other in (*mentions(value.__code__).globals, *value.__code__.co_freevars):
            if other in scope:
                yield from _definitions(other, scope[other], defined)
        yield _function_source(name, value)
    elif callable(value):
        yield f"from {_home(value)} import {value.__name__} as {name}"
    else:
        yield f"{name} = {_literal(value)}"


def _home(function: Any) -> str:
    name = getattr(function, "__name__", "")
    for module in (getattr(function, "__module__", None), "numpy", "scipy.special"):
        if module and getattr(sys.modules.get(module), name, None) is function:
            return module
    raise TypeError(f"{function!r} is not a plain function")


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"np.array({_literal(value.tolist())})[()]"
    if isinstance(value, list | tuple):
        items = "".join(f"{_literal(each)}, " for each in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if not isinstance(value, int | float | str | None):
        raise TypeError(f"it refers to a {type(value).__name__}")
    return ascii(value)


def _function_source(name: str, function: FunctionType) -> str:
    """Without its decorators and annotations, and with the values of its defaults."""
    node = _syntax_of(function.__code__, "".join(inspect.findsource(function)[0]))
    parameters = node.args
    for parameter in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs):
        parameter.annotation = None
    defaults = function.__defaults__ or ()
    parameters.defaults = [ast.parse(_literal(each), mode="eval").body for each in defaults]
    if isinstance(node, ast.Lambda):
        return f"{name} = {ast.unparse(node)}"
    node.name = name
    node.decorator_list = []
    node.returns = None
    return ast.unparse(node)


def _syntax_of(code: CodeType, source: str) -> ast.Lambda | ast.FunctionDef:
    """The innermost function of the `source` whose body holds all instructions of this `code`."""
    ends = [
        (line, column)
        for _, line, start, column in code.co_positions()
        if line and column and column != start
    ]
    found = None
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if code.co_firstlineno in (node.lineno, *(each.lineno for each in node.decorator_list)):
                return node
        elif isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            first = (node.lineno, node.col_offset)
            last = (node.end_lineno or 0, node.end_col_offset or 0)
            if all(first < end <= last for end in ends):
                found = node
    if found is None:
        raise OSError("its file has changed")
    return found
