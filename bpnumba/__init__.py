"""Behavioral genetic programming in Python and Numba."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that the command line starts without Numba or scikit-learn.
_HOMES = {
    "run": "experiments.grid",
    "generations": "experiments.stepping",
    "read_problems": "experiments.problem_files",
    "Problem": "problems",
    "problem": "own",
    "instruction": "own",
    "InputError": "errors",
    "BPRegressor": "estimators",
    "BPClassifier": "estimators",
    "Model": "model",
    "fit_push": "fitting.arrays",
    "fit_program": "fitting.cases",
    "NoProgramFits": "fitting.cases",
    "push_problem": "push.tasks",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bpnumba' has no attribute {name!r}")
    from bpnumba.errors import extras

    with extras():
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
