"""Truth tables, from Espresso's .pla files and the IWLS contests' .truth files."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.kernels.jit import kernel
from bpnumba.readers.plain_text import fault, lines_of, whole

MAX_INPUTS, MAX_OUTPUTS, MAX_CELLS = 20, 4096, 1 << 24
FREE = -1  # a don't-care
ON, OFF, DONT_CARE = 1, 2, 4  # the sets that a .pla row can put its cube in
# Each letter of a .type: the set that it declares, and the output characters that stand for it.
SETS = {"f": (ON, b"14"), "r": (OFF, b"0"), "d": (DONT_CARE, b"-2")}
TYPES = ("f", "r", "fd", "fr", "dr", "fdr")
HINTS = (".phase", ".pair", ".model", ".name")  # keywords that leave the function as it is


class TruthTable(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    values: np.ndarray  # [output, row]: 0, 1 or FREE; input 0 is the row number's lowest bit


def _check_size(path: Path, line: int, inputs: int, outputs: int) -> None:
    if not 1 <= inputs <= MAX_INPUTS:
        raise fault(path, line, f"{inputs:,} inputs; a truth table may have 1 to {MAX_INPUTS}")
    if not 1 <= outputs <= (most := min(MAX_OUTPUTS, MAX_CELLS >> inputs)):
        raise fault(path, line, f"{outputs:,} outputs; with {inputs} inputs, 1 to {most:,} fit")


def _numbered(prefix: str, count: int) -> list[str]:
    """Names as ABC gives them, so that its `cec` can match the ports."""
    return [f"{prefix}{i:0{len(str(count - 1))}}" for i in range(count)]


def read_truth(path: Path) -> TruthTable:
    columns: list[np.ndarray] = []
    for number, line in lines_of(path):
        bits = "".join(line.split())
        if stray := re.search("[^01]", bits):
            raise fault(path, number, f"{stray[0]!r} where 0 or 1 should be")
        if len(bits).bit_count() != 1 or (columns and len(bits) != len(columns[0])):
            wanted = f"the {len(columns[0]):,} of the lines above" if columns else "a power of two"
            raise fault(path, number, f"{len(bits):,} digits, not {wanted}; is the line cut off?")
        _check_size(path, number, inputs := len(bits).bit_length() - 1, len(columns) + 1)
        columns.append(np.frombuffer(bits.encode(), np.int8)[::-1] - ord("0"))
    if not columns:
        raise InputError(f"{path} holds no truth table")
    names = [chr(ord("a") + i) for i in range(inputs)]
    return TruthTable(names, [f"F{i}" for i in range(len(columns))], np.array(columns))


def read_pla(path: Path) -> TruthTable:
    said: dict[str, tuple[int, list[str]]] = {}  # each keyword's line and words
    rows, starts, row, keyword, inputs, outputs, number = [], [], "", "", 0, 0, 1
    for number, line in lines_of(path):
        if line.startswith("."):
            keyword, *words = line.split()
            if row or keyword in (".e", ".end"):
                break
            if keyword not in (".i", ".o", ".p", ".ilb", ".ob", ".type", *HINTS):
                raise fault(path, number, f"{keyword[:40]} is not a keyword of a two-valued PLA")
            if said.setdefault(keyword, (number, words))[1] != words and keyword not in HINTS:
                raise fault(path, number, f"{keyword} contradicts line {said[keyword][0]}")
            if keyword in (".i", ".o") and ".i" in said and ".o" in said:
                inputs, outputs = (_count(path, said, key) for key in (".i", ".o"))
                _check_size(path, said[".i"][0], inputs, 1)
                _check_size(path, said[".o"][0], inputs, outputs)
        elif keyword in (".ilb", ".ob") and not re.match(r"[-01234~|]", line):
            said[keyword][1].extend(line.split())
        elif not inputs:
            raise fault(path, number, "the keywords .i and .o must come before the first row")
        else:  # a row may go on over several lines, but it ends where a line does
            starts += [] if row else [number]
            keyword, done, row = "", len(row), row + "".join(line.replace("|", " ").split())
            if len(row) > inputs + outputs:
                row = row[:done] or row
                break
            if stray := re.search("[^-012]", row[:inputs]) or re.search("[^-0-4~]", row[inputs:]):
                raise fault(path, number, f"{stray[0]!r} has no meaning in that place of a row")
            if len(row) == inputs + outputs:
                rows.append(row)
                row = ""
    if row:
        wanted = f"{inputs} inputs and {outputs} outputs"
        raise fault(path, starts[-1], f"the row has {len(row)} characters for {wanted}")
    if not inputs:
        raise fault(path, number, "the file ends without the keywords .i and .o")
    promised = _count(path, said, ".p") if ".p" in said else 1
    if len(rows) < promised and keyword not in (".e", ".end"):
        raise fault(path, number, f"the file is cut off, after {len(rows)} of {promised} rows")
    line_of_type, words = said.get(".type", (0, ["fd"]))
    if (kind := " ".join(words)) not in TYPES:
        raise fault(path, line_of_type, f".type must be one of {', '.join(TYPES)}")
    cubes = np.frombuffer("".join(rows).encode(), np.uint8).reshape(-1, inputs + outputs)
    names = _names(path, said, inputs, outputs)
    return TruthTable(*names, _fill(path, cubes, starts, inputs, kind))


def _count(path: Path, said: dict[str, tuple[int, list[str]]], keyword: str) -> int:
    return whole(path, said[keyword][0], " ".join(said[keyword][1]), keyword)


def _names(
    path: Path, said: dict[str, tuple[int, list[str]]], inputs: int, outputs: int
) -> tuple[list[str], list[str]]:
    ports: list[str] = []
    for keyword, prefix, count in ((".ilb", "x", inputs), (".ob", "z", outputs)):
        line, names = said.get(keyword) or (said.get(".ilb", [0])[0], _numbered(prefix, count))
        if len(names) != count:
            raise fault(path, line, f"{keyword} has {len(names)} names for {count} columns")
        for name in names:
            if name in ports:
                raise fault(path, line, f"two columns have the name {name!r}")
            ports.append(name)
    return ports[:inputs], ports[inputs:]


def _fill(path: Path, cubes: np.ndarray, lines: list[int], inputs: int, kind: str) -> np.ndarray:
    meaning = np.zeros(256, np.uint8)
    for member, characters in map(SETS.__getitem__, kind):
        meaning[list(characters)] = member
    sets, bits = meaning[cubes[:, inputs:]], 1 << np.arange(inputs, dtype=np.int32)
    ones, zeros = ((cubes[:, :inputs] == ord(digit)) @ bits for digit in "10")
    marks = np.zeros((1 << inputs, sets.shape[1]), np.uint8)
    for start in range(0, len(cubes), 32):
        part = slice(start, start + 32)
        if (clash := _mark(marks, ones[part], zeros[part], sets[part])) >= 0:
            late = start + clash
            meets = (ones & zeros[late]) | (zeros & ones[late]) == 0
            early = np.argmax(meets & (sets | sets[late] == ON | OFF).any(axis=1))
            raise fault(path, lines[late], f"the row contradicts line {lines[early]}")
    # A row in no set belongs to the one that the type leaves out. A don't-care beats the others.
    unsaid = 1 if "f" not in kind else 0 if "r" not in kind else FREE
    return np.array([unsaid, 1, 0, *[FREE] * 5], np.int8)[marks.T].copy()


@kernel
def _mark(marks: np.ndarray, ones: np.ndarray, zeros: np.ndarray, sets: np.ndarray) -> int:
    """Put each cube's rows in its sets. Return the first cube to make one both 1 and 0, or -1."""
    for cube in range(len(sets)):
        free = dashes = (len(marks) - 1) & ~(ones[cube] | zeros[cube])
        while True:
            row, clash = marks[ones[cube] | dashes], 0
            for output in range(len(row)):
                row[output] |= sets[cube, output]
                clash |= row[output] & row[output] >> 1
            if clash & ON:
                return cube
            if not dashes:
                break
            dashes = (dashes - 1) & free
    return -1
