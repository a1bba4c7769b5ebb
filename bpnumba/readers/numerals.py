"""Numbers in bulk, and their decimal mark.

support/cells.py defines each cell's number. Polars reads the plain ones, which are most, at once.
"""

import re

import numpy as np
import polars as pl

from bpnumba.support import cells as cell

OTHER_MARK = {".": ",", ",": "."}
SIGN_OR_DIGIT = r"[[\p{N}\p{P}\p{S}\sde]--[:/]]"


def bare_numbers(texts: pl.Series, mark: str) -> pl.Series:
    """Each of `texts` that is a number as programs write it, with this decimal `mark`, or null."""
    bare = pl.first() if mark == "." else pl.first().str.replace(",", ".", literal=True)
    query = texts.to_frame().lazy().select(bare.cast(pl.Float64, strict=False))
    return query.collect(engine="streaming").to_series()  # which spreads one column over the cores


def numbers_with(texts: pl.Series, mark: str) -> np.ndarray:
    """What `cell_number` gives for each of the stripped `texts`, with the decimal `mark`."""
    bare = texts
    if texts.str.contains(f"(?i){cell.CURRENCY}").any():
        bare = texts.str.replace_all(cell.MONEY, "${1}${2}${3}${4}")
    valid = bare.str.contains(f"^{cell.NUMERAL[mark]}$").fill_null(False)
    values = np.where(texts.is_null().to_numpy(), np.nan, np.inf)
    numerals = bare.filter(valid).str.replace_all(f"[ '{OTHER_MARK[mark]}]", "")
    values[valid.to_numpy()] = numerals.str.replace(",", ".").cast(pl.Float64).to_numpy()
    rest = texts.filter(~valid).drop_nulls()
    known = rest.str.to_lowercase().is_in([*cell.MISSING_WORDS, *cell.TRUTH])
    no_letters = f"(?i)^(?:{cell.CURRENCY}|{SIGN_OR_DIGIT})+$|^{cell.DURATION}$"
    signs = rest.str.contains(no_letters)
    signs &= bare.filter(~valid).drop_nulls().str.contains("[^-+0-9.,eE ']")
    dressed = rest.filter(known | signs).unique()
    if len(dressed):
        readings = [cell.cell_number(text, mark) for text in dressed]
        mapped = rest.replace_strict(dressed, readings, default=np.inf, return_dtype=pl.Float64)
        values[(~valid & texts.is_not_null()).to_numpy()] = mapped.to_numpy()
    return values


def mark_proven(text: str) -> str | None:
    """The decimal mark with which alone `text` is a number, if there is one."""
    marks = [mark for mark, numeral in cell.NUMERAL.items() if re.fullmatch(numeral, text)]
    return marks[0] if len(marks) == 1 else None


def marks_shown(texts: pl.Series) -> set[str]:
    """The decimal marks that some of `texts` prove, by being numbers with no other."""
    marked = texts.filter(texts.str.contains("[.,]")).str.strip_chars()
    fits = {mark: marked.str.contains(f"^{cell.NUMERAL[mark]}$") for mark in OTHER_MARK}
    return {mark for mark, other in OTHER_MARK.items() if (fits[mark] & ~fits[other]).any()}


def customary_mark(texts: pl.Series, separator: str | None, shown: set[str]) -> str | None:
    """The decimal mark of `texts` that all allow both, as 1.234 does; None if it stays in doubt.

    It is told from the file's `separator`, and from the marks that other columns have `shown`.
    """
    if texts.str.contains(",").any():
        if texts.str.contains("[$£¥₹₩]").any() or (separator == "," and "," not in shown):
            return "."
        return "," if separator == ";" and shown == {","} else None
    # Grouping leaves numbers below 1000 without a point, as fixed decimals never do.
    grouped = (texts.str.contains("[1-9]") & ~texts.str.contains(r"[.#]")).any()
    if separator == ",":
        doubt = grouped and "," in shown
    elif separator == ";":
        doubt = grouped or shown != {"."}
    else:
        doubt = "," in shown or (grouped and "." not in shown)
    return None if doubt or texts.str.contains("€").any() else "."
