"""The formats that a model can be written in. A new one is a writer and a row here."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from bpnumba.errors import lookup
from bpnumba.support.files import FileKind


class Format(NamedTuple):
    """A way to write a model."""

    writer: str  # MODULE:FUNCTION in this folder, from a model to text or bytes; loaded on demand
    suffixes: tuple[str, ...]  # of the files that an export may replace
    opening: bytes  # a pattern for the start of any other file that it may replace


FORMATS = {
    "text": Format("text:text", (), rb"(`[^`\n]*`|[^\s,;=]+) =\s"),
    "python": Format("python:python", (".py",), rb".*\ndef (predict|solve)\("),
    "sympy": Format("sympy_form:sympy", (), rb"(.*Symbol\(['\"]|[-+.\de]+\s*$)"),
    "latex": Format("latex:latex", (".tex",), rb"\\begin\{aligned\}"),
    "dot": Format("dot:dot", (".dot", ".gv"), rb"digraph "),
    "blif": Format("netlists:blif", (".blif",), rb"\.model "),
    "verilog": Format("netlists:verilog", (".v",), rb"module "),
    "aig": Format("netlists:aiger", (".aig",), rb"aig \d"),
    "aag": Format("netlists:aiger_ascii", (".aag",), rb"aag \d"),
}


def export(model: Any, format: str) -> Any:
    """The text, or the bytes, of a `model` in the `format` of that name."""
    format = lookup("format", format, FORMATS)
    if hasattr(model, "export"):  # a kind that is a class of its own
        return model.export(format)
    return resolve_name(f"bpnumba.export.{FORMATS[format].writer}")(model)


def file_kind(format: str) -> FileKind:
    """The files that an export in the `format` of that name may replace."""
    row = FORMATS[format]
    return FileKind(f"a {format} export", row.opening, row.suffixes)
