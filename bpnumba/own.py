"""A user's own instructions and problems, from plain functions and arrays."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import (
    GATES,
    LOGIC,
    MAX_ARITY,
    PAPER_ARITHMETIC,
    Instruction,
    named,
    operation,
)
from bpnumba.problems import MAX_VALUES, Problem
from bpnumba.programs import is_number


def instruction(
    name: str,
    function: Callable[..., Any] | None = None,
    *,
    table: Any = None,
    derivative: Callable[..., Any] | None = None,
    arity: int | None = None,
) -> Instruction:
    """An instruction of your own, for `problem`, `fit` and the estimators.

    name: one word, which programs and model files use.
    function: takes one to three numbers and returns one. On a discrete problem it is tabulated.
    table: in place of a function, the results of a discrete instruction: `table[a][b]`.
    derivative: takes the function's arguments, and returns its derivative, or a tuple with one for
        each argument. Without it, BPGPX measures them.
    arity: the number of arguments, where the function's signature does not show it.
    """
    if not isinstance(name, str) or not re.fullmatch(r"(?!x[0-9]+$)[^\s,]+", name):
        raise InputError(f"an instruction's name is one word, unlike x0, and not {name!r:.40}")
    if is_number(name) or not name.isprintable():
        raise InputError(f"{name!r} cannot name an instruction")
    if (function is None) == (table is None):
        raise InputError(f"give the instruction {name!r} either a function or a table")
    if function is None:
        return replace(operation(name, _checked_table(name, table)), own=True)
    if not callable(function) or not (derivative is None or callable(derivative)):
        raise InputError(f"the instruction {name!r} needs a function; write a table as table=...")
    arity = _arity(name, function) if arity is None else arity
    if arity not in range(1, MAX_ARITY + 1):
        raise InputError(f"{name!r} takes {arity} arguments; an instruction takes 1 to {MAX_ARITY}")
    slopes = None if derivative is None else _as_slopes(derivative, arity)
    return Instruction(name, arity, function=function, slopes=slopes, own=True)


def _arity(name: str, function: Callable[..., Any]) -> int:
    if isinstance(function, np.ufunc):
        return function.nin
    unknown = InputError(f"say how many arguments {name!r} takes, as in arity=2")
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise unknown from None
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        raise unknown
    return sum(
        each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters
    )


def _as_slopes(derivative: Callable[..., Any], arity: int) -> Callable[..., Any]:
    if arity == 1:
        return lambda result, a: (derivative(a),)
    if arity == 2:
        return lambda result, a, b: derivative(a, b)
    return lambda result, a, b, c: derivative(a, b, c)


def _checked_table(name: str, table: Any) -> np.ndarray:
    try:
        results = np.array(table, float)
    except TypeError, ValueError:
        raise InputError(f"the table of {name!r} must be a full array of numbers") from None
    if not 1 <= results.ndim <= MAX_ARITY or len(set(results.shape)) > 1:
        raise InputError(
            f"the table of {name!r} has the shape {results.shape}, and needs 1 to {MAX_ARITY} "
            "equal sides"
        )
    if not 2 <= len(results) <= MAX_VALUES:
        raise InputError(f"the table of {name!r} must be over 2 to {MAX_VALUES} values")
    if not np.isin(results, range(len(results))).all():
        raise InputError(f"the table of {name!r} may hold only 0 to {len(results) - 1}")
    return results


def problem(
    name: str,
    X: Any,
    y: Any,
    instructions: str | Iterable[str | Instruction] | None = None,
    *,
    unseen: tuple[Any, Any] | None = None,
    unlabelled: Any = None,
    weights: Any = None,
    domain: str | None = None,
) -> Problem:
    """A problem of your own, which goes wherever a benchmark does.

    name: what records and reports call it.
    X: an array or a DataFrame with a row for each test.
    y: the wanted output of each test.
    instructions: names of ours, and results of `instruction`. A search uses exactly these. The
        default is the paper's gates for data of 0 and 1, and otherwise the paper's arithmetic.
    unseen: a pair like X and y, which only measures the result.
    unlabelled: rows like those of X whose outputs are unknown, for objectives to read.
    weights: for regression, one for each test.
    domain: "discrete" or "regression", where the instructions and the data do not show it.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError("give the problem a name, as in problem('mine', X, y)")
    inputs = _by_variable(X)
    if isinstance(instructions, str):
        instructions = instructions.replace(",", " ").split()
    given = None if instructions is None else list(instructions)
    domain = domain or _domain(given or [], inputs, np.asarray(y))
    members: Any = GATES if domain == "discrete" else PAPER_ARITHMETIC
    if given is not None:
        members = [_member(each, domain) for each in given]
    if weights is not None and domain == "discrete":
        raise InputError(f"problem {name!r}: only regression takes weights")
    variables = [str(column) for column in getattr(X, "columns", ())]
    made = Problem(name, domain, members, inputs, y, None, weights, variables)
    if unlabelled is not None:
        made = replace(made, unlabelled=_by_variable(_like(X, unlabelled)))
    if unseen is None:
        return made
    if not isinstance(unseen, tuple | list) or len(unseen) != 2:
        raise InputError(f"problem {name!r}: give the unseen cases as a pair (X, y)")
    other_X, other_y = unseen
    other = Problem(f"{name}, unseen", domain, members, _by_variable(_like(X, other_X)), other_y)
    if len(other.inputs) != len(inputs):
        counts = f"{len(other.inputs)} variables, not {len(inputs)}"
        raise InputError(f"problem {name!r}: the unseen cases have {counts}")
    return replace(made, unseen=partial(cases_of, other))


def cases_of(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the target of a `problem`, as `Problem.unseen` returns them."""
    return problem.inputs, problem.target


def _like(X: Any, rows: Any) -> Any:
    """Other rows, with their columns in the order of X where both have names."""
    if not (hasattr(X, "columns") and hasattr(rows, "columns")):
        return rows
    if missing := [column for column in X.columns if column not in rows.columns]:
        raise InputError(f"the other cases lack the column {missing[0]!r}")
    return rows[X.columns]


def _by_variable(X: Any) -> np.ndarray:
    try:
        rows = np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    return np.array(np.atleast_2d(rows.T), order="C")


def _domain(instructions: list[Any], inputs: np.ndarray, target: np.ndarray) -> str:
    names = [each.lower() for each in instructions if isinstance(each, str)]
    objects = [each for each in instructions if isinstance(each, Instruction)]
    if any(name in LOGIC.by_name for name in names) or any(e.table is not None for e in objects):
        return "discrete"
    if names or not all(each.own for each in objects):
        return "regression"
    bits = np.isin(inputs, (0, 1)).all() and np.isin(target, (0, 1)).all()
    return "discrete" if bits else "regression"


def _member(given: Any, domain: str) -> Any:
    if not isinstance(given, str):
        return given
    return named(given, LOGIC) if domain == "discrete" else named(given)
