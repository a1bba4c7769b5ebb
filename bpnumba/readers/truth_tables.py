"""Truth tables, from Espresso's .pla files and the IWLS contests' .truth files."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.kernels.jit import kernel
from bpnumba.problems import FREE
from bpnumba.readers.plain_text import fault, lines_of, whole

MAX_INPUTS = 20
MAX_OUTPUTS = 4096
MAX_CELLS = 1 << 24
# The sets that a .pla row can put its cube in, as bits.
ON = 1
OFF = 2
DONT_CARE = 4
# Each letter of a .type: the set that it declares, and the output characters that stand for it.
SETS = {"f": (ON, b"14"), "r": (OFF, b"0"), "d": (DONT_CARE, b"-2")}
TYPES = ("f", "r", "fd", "fr", "dr", "fdr")
NAMES = (".ilb", ".ob")
ENDS = (".e", ".end")
HINTS = (".phase", ".pair", ".model", ".name")  # keywords that leave the function as it is
KEYWORDS = (".i", ".o", ".p", ".type", *NAMES, *HINTS)
CUBES_AT_ONCE = 32  # between two chances to notice Ctrl-C


class TruthTable(NamedTuple):
    """A Boolean function of several outputs, with the names of its ports."""

    inputs: list[str]
    outputs: list[str]
    values: np.ndarray  # [output, row]: 0, 1 or FREE; input 0 is the row number's lowest bit


def _check_size(path: Path, line: int, inputs: int, outputs: int) -> None:
    if not 1 <= inputs <= MAX_INPUTS:
        raise fault(path, line, f"{inputs:,} inputs; a truth table may have 1 to {MAX_INPUTS}")
    most = min(MAX_OUTPUTS, MAX_CELLS >> inputs)
    if not 1 <= outputs <= most:
        raise fault(path, line, f"{outputs:,} outputs; with {inputs} inputs, 1 to {most:,} fit")


def read_truth(path: Path) -> TruthTable:
    """The .truth file at `path`: a line of digits for each output, the row of all ones first."""
    columns: list[np.ndarray] = []
    for number, line in lines_of(path):
        bits = "".join(line.split())
        if stray := re.search("[^01]", bits):
            raise fault(path, number, f"{stray[0]!r} where 0 or 1 should be")
        if len(bits).bit_count() != 1 or (columns and len(bits) != len(columns[0])):
            wanted = f"the {len(columns[0]):,} of the lines above" if columns else "a power of two"
            raise fault(path, number, f"{len(bits):,} digits, not {wanted}; is the line cut off?")
        inputs = len(bits).bit_length() - 1
        _check_size(path, number, inputs, len(columns) + 1)
        columns.append(np.frombuffer(bits.encode(), np.int8)[::-1] - ord("0"))
    if not columns:
        raise InputError(f"{path} holds no truth table")
    names = [chr(ord("a") + i) for i in range(inputs)]
    return TruthTable(names, [f"F{i}" for i in range(len(columns))], np.array(columns))


def read_pla(path: Path) -> TruthTable:
    """The .pla file at `path`."""
    pla = _Pla(path)
    pla.read()
    inputs, outputs = pla.names()
    return TruthTable(inputs, outputs, pla.values())


class _Statement(NamedTuple):
    line: int
    words: list[str]


@dataclass
class _Pla:
    """What has been read of a .pla file."""

    path: Path
    statements: dict[str, _Statement] = field(default_factory=dict)  # by keyword
    inputs: int = 0  # until both .i and .o are read
    outputs: int = 0
    rows: list[str] = field(default_factory=list)
    row_lines: list[int] = field(default_factory=list)  # where each row starts
    unfinished: str = ""  # a row may go on over several lines, but it ends where a line does

    def read(self) -> None:
        """Take in the whole file."""
        keyword = ""  # of the statement that the last line belongs to
        number = 1
        for number, line in lines_of(self.path):
            code = line.partition("#")[0]  # only a name may hold a #
            if line.startswith("."):
                self.require_whole_row(self.unfinished)
                keyword = code.split()[0]
                if keyword in ENDS:
                    break
                self.add_statement(
                    number, keyword, (line if keyword in NAMES else code).split()[1:]
                )
            elif keyword in NAMES and not re.match(r"[-01234~|]", line):
                self.statements[keyword].words.extend(line.split())
            elif self.inputs:
                keyword = ""
                self.add_to_row(number, "".join((code or line).replace("|", " ").split()))
            elif re.fullmatch(r"[-01~|\s]*[01][-01~|\s]*", code):  # any other line is a title
                raise fault(self.path, number, "the keywords .i and .o must come before any row")
        self.require_whole_row(self.unfinished)
        if not self.inputs:
            raise fault(self.path, number, "the file ends without the keywords .i and .o")
        promised = self.count(".p") if ".p" in self.statements else 1
        if len(self.rows) < promised and keyword not in ENDS:
            complaint = f"the file is cut off, after {len(self.rows)} of {promised} rows"
            raise fault(self.path, number, complaint)

    def add_statement(self, number: int, keyword: str, words: list[str]) -> None:
        """Take in the `keyword` and `words` of line `number`."""
        if keyword not in KEYWORDS:
            raise fault(self.path, number, f"{keyword[:40]} is not a keyword of a two-valued PLA")
        first = self.statements.setdefault(keyword, _Statement(number, words))
        if first.words != words and keyword not in HINTS:
            raise fault(self.path, number, f"{keyword} contradicts line {first.line}")
        if not self.inputs and ".i" in self.statements and ".o" in self.statements:
            self.inputs = self.count(".i")
            self.outputs = self.count(".o")
            _check_size(self.path, self.statements[".i"].line, self.inputs, 1)
            _check_size(self.path, self.statements[".o"].line, self.inputs, self.outputs)

    def add_to_row(self, number: int, characters: str) -> None:
        """Take in the `characters` of line `number`, which start a row or go on with one."""
        if not self.unfinished:
            self.row_lines.append(number)
        row = self.unfinished + characters
        width = self.inputs + self.outputs
        if len(row) > width:  # the line above was too short, or this one is too long
            self.require_whole_row(self.unfinished or row)
        stray = re.search("[^-012]", row[: self.inputs])
        stray = stray or re.search("[^-0-4~]", row[self.inputs :])
        if stray:
            raise fault(self.path, number, f"{stray[0]!r} has no meaning in that place of a row")
        self.unfinished = row
        if len(row) == width:
            self.rows.append(row)
            self.unfinished = ""

    def require_whole_row(self, leftover: str) -> None:
        """Refuse the `leftover` characters of a row, if there are any."""
        if leftover:
            wanted = f"{self.inputs} inputs and {self.outputs} outputs"
            complaint = f"the row has {len(leftover)} characters for {wanted}"
            raise fault(self.path, self.row_lines[-1], complaint)

    def count(self, keyword: str) -> int:
        """The number that follows `keyword`."""
        line, words = self.statements[keyword]
        return whole(self.path, line, " ".join(words), keyword)

    def names(self) -> tuple[list[str], list[str]]:
        """Those of the inputs, and those of the outputs."""
        ports: list[str] = []
        line = 0
        for keyword, prefix, count in ((".ilb", "x", self.inputs), (".ob", "z", self.outputs)):
            # By default they are padded as ABC pads them, so that its `cec` can match the ports.
            digits = len(str(count - 1))
            numbered = [f"{prefix}{i:0{digits}}" for i in range(count)]
            line, names = self.statements.get(keyword, _Statement(line, numbered))
            if len(names) != count:
                complaint = f"{keyword} has {len(names)} names for {count} columns"
                raise fault(self.path, line, complaint)
            for name in names:
                if name in ports:
                    raise fault(self.path, line, f"two columns have the name {name!r}")
                ports.append(name)
        return ports[: self.inputs], ports[self.inputs :]

    def values(self) -> np.ndarray:
        """[output, row]: 0, 1 or FREE."""
        line, words = self.statements.get(".type", _Statement(0, ["fd"]))
        kind = " ".join(words)
        if kind not in TYPES:
            raise fault(self.path, line, f".type must be one of {', '.join(TYPES)}")
        # A row in no set belongs to the one that the type leaves out. A don't-care beats the rest.
        value_of = np.full((ON | OFF | DONT_CARE) + 1, FREE, np.int8)
        value_of[ON] = 1
        value_of[OFF] = 0
        if "f" not in kind:
            value_of[0] = 1
        elif "r" not in kind:
            value_of[0] = 0
        return value_of[self.memberships(kind).T].copy()

    def memberships(self, kind: str) -> np.ndarray:
        """[row, output]: the sets that hold each row of the truth table, for a .type `kind`."""
        set_of = np.zeros(256, np.uint8)
        for letter in kind:
            member, characters = SETS[letter]
            set_of[list(characters)] = member
        characters_read = np.frombuffer("".join(self.rows).encode(), np.uint8)
        cubes = characters_read.reshape(-1, self.inputs + self.outputs)
        sets = set_of[cubes[:, self.inputs :]]
        bits = 1 << np.arange(self.inputs, dtype=np.int32)
        ones = (cubes[:, : self.inputs] == ord("1")) @ bits
        zeros = (cubes[:, : self.inputs] == ord("0")) @ bits
        marks = np.zeros((1 << self.inputs, self.outputs), np.uint8)
        for start in range(0, len(cubes), CUBES_AT_ONCE):
            part = slice(start, start + CUBES_AT_ONCE)
            clash = _mark(marks, ones[part], zeros[part], sets[part])
            if clash >= 0:
                late = start + clash
                overlaps = ((ones & zeros[late]) | (zeros & ones[late])) == 0
                opposes = ((sets | sets[late]) == (ON | OFF)).any(axis=1)
                early = self.row_lines[np.argmax(overlaps & opposes)]
                raise fault(self.path, self.row_lines[late], f"the row contradicts line {early}")
        return marks


@kernel
def _mark(marks: np.ndarray, ones: np.ndarray, zeros: np.ndarray, sets: np.ndarray) -> int:
    """Put each cube's rows in its sets. Return the first cube to make one both 1 and 0, or -1."""
    for cube in range(len(sets)):
        free = (len(marks) - 1) & ~(ones[cube] | zeros[cube])
        subset = free  # of the free inputs that are 1; it counts down through all subsets
        while True:
            row = marks[ones[cube] | subset]
            clash = False
            for output in range(len(row)):
                row[output] |= sets[cube, output]
                clash |= (row[output] & (ON | OFF)) == (ON | OFF)
            if clash:
                return cube
            if subset == 0:
                break
            subset = (subset - 1) & free
    return -1
