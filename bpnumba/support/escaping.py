"""Users' text, made inert in each language that bpnumba writes."""

import re

LATEX = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"\dag{}",
    # These would be read as options of a line break before them.
    "[": "{[}",
    "*": "{*}",
}
# The start of a cell that a spreadsheet would run. A number or a lone sign is harmless.
FORMULA = re.compile(r"\0(?=[=@\t\r]|[-+](?![0-9.eE+-]*\0))")


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def for_latex(text: str) -> str:
    """A `text` for LaTeX's text mode."""
    return _printable(text).translate(str.maketrans(LATEX))


def for_markdown(text: str) -> str:
    """A `text` for a line of Markdown, or a cell of its tables."""
    return re.sub(r"[\\|<*`&]|\](?=\()", r"\\\g<0>", _printable(text))


def for_graphviz(text: str) -> str:
    """A `text` as a quoted string."""
    escaped = _printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def for_spreadsheet(cells: str) -> list[str]:
    """Each of some `cells` that NULs separate; one pass over them all is far quicker than many."""
    return FORMULA.sub("\0'", f"\0{cells}\0").split("\0")[1:-1]
