"""Objects that users name in text: `suite.py:NAME` for a file, `module:NAME` for a module."""

import pkgutil
import sys
import traceback
from functools import lru_cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from bpnumba.errors import InputError, lookup

# A script is imported under this prefix, so that one called random.py hides no library.
PREFIX = "bpnumba_script_"


def resolve(reference: str) -> Any:
    """The object that `reference` names, written `FILE.py:NAME` or `MODULE:NAME`."""
    home, colon, name = reference.rpartition(":")
    if not (home and colon and name):
        raise InputError(f"{reference!r} cannot be imported: write FILE.py:NAME or MODULE:NAME")
    if not home.endswith(".py"):
        try:
            return pkgutil.resolve_name(reference)
        except (ValueError, ImportError, AttributeError) as error:
            raise InputError(f"{reference!r} cannot be imported: {error}") from None
    path = Path(home).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"{reference!r} cannot be imported: there is no file {home}")
    members = vars(_load(path, path.read_bytes()))
    public = [each for each in members if each == name or not each.startswith("_")]
    return members[lookup(f"name in {home}:", name, public)]


def loaded_scripts() -> list[ModuleType]:
    """The modules that `resolve` made from files. No other process can import them by name."""
    return [module for name, module in list(sys.modules.items()) if name.startswith(PREFIX)]


@lru_cache(maxsize=32)
def _load(path: Path, source: bytes) -> ModuleType:
    """Run a script once for each content. Python's cached bytecode can miss a quick edit."""
    spec = spec_from_file_location(PREFIX + path.stem.replace(".", "_"), path)
    assert spec is not None
    module = module_from_spec(spec)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:  # for the files beside it
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    return module
