"""A digest of what a function does: its code, and all that the code can reach.

It names compiled kernels and stored runs, so that changed code never passes for the old. Comments,
line numbers and the imports that a function does not use play no part.
"""

import dis
import hashlib
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import BuiltinFunctionType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

import numpy as np

PLAIN = (bool, int, float, complex, str, bytes, range, np.generic, np.dtype, type(None), type(...))
INSTALLED = tuple(sysconfig.get_paths()[kind] for kind in ("stdlib", "purelib", "platlib"))


def identity(thing: Any) -> str:
    """A hexadecimal digest of a function or any other object, the same in every process.

    Other people's libraries count by name and version. An object whose state cannot be read, such
    as an open file, makes a digest that never recurs.
    """
    home = _package(getattr(thing, "__module__", None))
    words = _Reader({home, _package(__name__)}).words(thing)
    return hashlib.sha256("\0".join(words).encode(errors="backslashreplace")).hexdigest()


class Mentions(NamedTuple):
    """The names in a function's code and in that of its nested functions."""

    globals: list[str]
    imports: list[str]
    all: list[str]  # attributes too


@cache
def mentions(code: CodeType) -> Mentions:
    """The names in some `code`."""
    steps = list(dis.get_instructions(code))
    found = Mentions(
        [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")],
        [step.argval for step in steps if step.opname == "IMPORT_NAME"],
        list(code.co_names),
    )
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            for names, nested in zip(found, mentions(constant)):
                names += nested
    return Mentions(*(sorted(set(names)) for names in found))


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The globals that a `function` mentions, with any lazy imports among them carried out."""
    scope = function.__globals__
    return {
        name: _resolved(scope[name])
        for name in mentions(function.__code__).globals
        if name in scope
    }


def _resolved(thing: Any) -> Any:
    if isinstance(thing, LazyImportType):
        with suppress(ImportError):  # which its user will meet for itself
            return thing.resolve()
    return thing


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


@cache
def is_installed(module: str | None) -> bool:
    """Whether a module belongs to Python or to an installed library."""
    package = _package(module)
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or (
        package != "__main__" and file.startswith(INSTALLED)
    )


class _Reader:
    def __init__(self, own_packages: set[str]) -> None:
        self.own_packages = own_packages
        self.open: list[int] = []  # the objects that are being read, so that cycles end
        self.functions: dict[FunctionType, int] = {}  # each is read once

    def words(self, thing: Any) -> Iterator[str]:
        if isinstance(thing, PLAIN):
            yield repr(thing)
        elif id(thing) in self.open:
            yield f"cycle {self.open.index(id(thing))}"
        else:
            self.open.append(id(thing))
            yield f"({type(thing).__name__}"
            for part in self._parts(thing):
                yield from self.words(part)
            yield ")"
            self.open.pop()

    def _is_library(self, module: str | None) -> bool:
        return _package(module) not in self.own_packages and is_installed(module)

    def _parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, np.ndarray) and thing.dtype.kind not in "OT":
            return [thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()]
        if isinstance(thing, tuple | list):
            return list(thing)
        if isinstance(thing, dict | frozendict):
            return list(thing.items())
        if isinstance(thing, set | frozenset):
            return sorted(map(identity, thing))
        if isinstance(thing, CodeType):
            names = [thing.co_names, thing.co_varnames, thing.co_argcount]
            return [thing.co_code, thing.co_consts, thing.co_exceptiontable, *names]
        if isinstance(thing, ModuleType):
            return [thing.__name__, _version(thing.__name__)]
        if isinstance(thing, FunctionType) and not self._is_library(thing.__module__):
            return self._function(thing)
        if isinstance(thing, type) and not self._is_library(thing.__module__):
            return self._class(thing)
        if hasattr(thing, "__wrapped__") and not isinstance(thing, type):
            return [thing.__wrapped__, getattr(thing, "targetoptions", None)]  # such as a kernel
        if isinstance(thing, FunctionType | type) or _is_builtin(thing):
            module = getattr(thing, "__module__", None)
            return [module, thing.__qualname__, _version(module), *_cells(thing)]
        try:
            state = thing.__reduce_ex__(4)
        except Exception:  # whatever a stranger's class raises, its state is out of reach
            return [uuid.uuid4().hex]
        return [list(each) if isinstance(each, Iterator) else each for each in state]

    def _function(self, function: FunctionType) -> list[Any]:
        if function in self.functions:
            return [self.functions[function]]
        self.functions[function] = len(self.functions)
        names = mentions(function.__code__)
        reached = [*globals_of(function).values(), *_cells(function)]
        for name in names.imports:
            with suppress(ImportError, ValueError):  # which the function will meet for itself
                reached.append(import_module(name))
        modules = [each for each in reached if isinstance(each, ModuleType)]
        for module in modules:  # which grows, as in `package.module.function`
            if not self._is_library(module.__name__):
                scope = vars(module)
                members = [_resolved(scope[name]) for name in names.all if name in scope]
                modules += [m for m in members if isinstance(m, ModuleType) and m not in modules]
                reached += members
        return [function.__code__, function.__defaults__, function.__kwdefaults__, reached]

    def _class(self, kind: type) -> list[Any]:
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return [kind.__module__, kind.__qualname__, kind._fields]
        members = {
            name: getattr(member, "fget", member)
            for name, member in vars(kind).items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc"))
        }
        return [kind.__qualname__, kind.__bases__, members]


def _is_builtin(thing: Any) -> bool:
    """Whether this is a compiled function, and not a method that is bound to some state."""
    owner = getattr(thing, "__self__", None)
    return isinstance(thing, BuiltinFunctionType) and isinstance(owner, ModuleType | type | None)


def _cells(function: Any) -> list[Any]:
    closure = function.__closure__ if isinstance(function, FunctionType) else None
    return [cell.cell_contents for cell in closure or ()]


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get(_package(module)), "__version__", ""))
