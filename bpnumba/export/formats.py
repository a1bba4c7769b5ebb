"""The formats that a model can be written in. A new one is a writer and a row here."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from bpnumba.errors import lookup
from bpnumba.support.files import FileKind


class Format(NamedTuple):
    """A way to write a model."""

    writer: str  # MODULE:FUNCTION in this folder, from a model to text or bytes; loaded on demand
    opening: bytes  # a pattern for the start of an earlier export, which a new one may replace


SOLVE = rb"(.*\n)?def solve\("  # a program is a module, as text too
# Lines that define a name, go on from the one above, or remark on it. A setting quotes its value.
DEFINITIONS = rb"""(?>(`[^`\n]*`|[^\s,;=]+) =(?! ["'])(\s[^\n]*)(\n+( |where )[^\n]*)*\n*)+"""
FORMATS = {
    "text": Format("text:text", DEFINITIONS + rb"[^\n]*\Z|" + SOLVE),
    "python": Format("python:python", rb".*\ndef predict(_1)?\(table\):|" + SOLVE),
    "sympy": Format("sympy_form:sympy", rb"[^\n]*Symbol\(['\"]|[][()\-+., \de]+\s*\Z"),
    "latex": Format("latex:latex", rb"\\begin\{aligned\}"),
    "dot": Format("dot:dot", rb"digraph model "),
    "blif": Format("netlists:blif", rb"\.model circuit\s"),
    "verilog": Format("netlists:verilog", rb"module circuit\("),
    "aig": Format("netlists:aiger", rb"aig \d"),
    "aag": Format("netlists:aiger_ascii", rb"aag \d"),
}


def export(model: Any, format: str) -> Any:
    """The text, or the bytes, of a `model` in the `format` of that name."""
    format = lookup("format", format, FORMATS)
    if hasattr(model, "export"):  # a kind that is a class of its own
        return model.export(format)
    return resolve_name(f"bpnumba.export.{FORMATS[format].writer}")(model)


def file_kind(format: str) -> FileKind:
    """The files that an export in the `format` of that name may replace."""
    return FileKind(f"a {format} export", FORMATS[format].opening)
