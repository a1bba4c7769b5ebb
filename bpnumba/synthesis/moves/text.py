"""Sub-problems for texts: templates, separators and printed numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.language.expressions import Node, call, constant, number
from bpnumba.synthesis.language.kinds import CHAR, FLOAT, INT, LARGEST, TEXT, list_of
from bpnumba.synthesis.moves.siblings import Part, combinations, solve_together
from bpnumba.synthesis.tolerance import decimals_in, tolerance_for

LONGEST_SOURCE = 200  # chars of the shortest text in which shared stretches are looked for
SEPARATED = 0.3  # the share of texts that must hold a separator
MARK_SHARE = 0.04  # of all chars, for a separator
INTEGER = re.compile(r"-?[0-9]{1,15}")
DECIMAL = re.compile(r"-?[0-9]{1,15}\.[0-9]+")
STYLES = {"b": 2, "d": 10, ",": 10, "x": 16, "X": 16}  # of printed integers, with their bases
RECURRING = 4  # chars of a shared start that are looked for further on
FEWEST_DIGITS = {2: 2, 16: 1}  # up to which texts only look like numbers in these bases
CHAR_WORK = 30
CLEAR = 0.2  # the share of work that is left to other moves by a clear structure
LIKELY = 0.6
IRREGULAR = 0.25  # the share of texts that may have an empty piece
FEW_CHARS = 4  # for so few, rules are plainer than codes


def _shared(texts: list[str]) -> Iterator[str]:
    """The stretches that every text holds and that cannot be extended, the longest first."""
    source = min(texts, key=len)[:LONGEST_SOURCE]
    found = []
    end = 0
    for start in range(len(source)):
        end = max(end, start)
        reached = end
        while end < len(source) and all(source[start : end + 1] in text for text in texts):
            end += 1
        if end > reached:
            found.append(source[start:end])
    yield from sorted(dict.fromkeys(found), key=len, reverse=True)


def _shared_start(texts: list[str]) -> str:
    agreed = takewhile(lambda pair: pair[0] == pair[1], zip(min(texts), max(texts)))
    return "".join(char for char, _ in agreed)


def _is_inside_words(stretch: str, texts: list[str]) -> bool:
    """Whether a stretch of a few letters touches other letters, and so is no separator."""
    beside = re.compile(rf"[^\W\d]{re.escape(stretch)}|{re.escape(stretch)}[^\W\d]")
    return stretch.isalpha() and len(stretch) < RECURRING and any(map(beside.search, texts))


def fields_of(texts: list[str]) -> list[list[str] | str] | None:
    """Constant texts and columns of variable ones that make up `texts`, if there is a template."""
    prefix = re.sub(r"[-0-9.]*[0-9]\.?\Z", "", _shared_start(texts))
    recurring = None
    if len(prefix) > RECURRING and len({text.count(prefix[:RECURRING]) for text in texts}) > 1:
        recurring = prefix  # it starts each of some lines, and not only the first
        prefix = ""
    suffix = _shared_start([text[len(prefix) :][::-1] for text in texts])[::-1]
    suffix = re.sub(r"\A\.?[0-9][0-9.]*", "", suffix)
    if prefix or suffix:
        return [prefix, [text[len(prefix) : len(text) - len(suffix)] for text in texts], suffix]
    if all(DECIMAL.fullmatch(text) for text in texts):
        return None
    for stretch in _shared(texts):
        stretch = stretch.strip("0123456789")
        is_chance = stretch in ("", recurring) or _is_inside_words(stretch, texts)
        if not is_chance and len({text.count(stretch) for text in texts}) == 1:
            columns = zip(*(text.split(stretch) for text in texts))
            return [field for column in columns for field in (stretch, list(column))][1:]
    return None


def template(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as fields between texts that all rows share."""
    texts = goal.values
    goal.heap.charge(CHAR_WORK * sum(map(len, texts)))
    if len(set(texts)) < 2 or not (pending := fields_of(texts)):
        return
    pieces: list[list[str] | str] = []
    while pending:
        piece = pending.pop(0)
        if isinstance(piece, list) and len(set(piece)) == 1:
            piece = piece[0]
        if isinstance(piece, list) and (finer := fields_of(piece)):
            pending = finer + pending
        elif piece:
            pieces.append(piece)
    columns = [goal.heap.encode(TEXT, piece) for piece in pieces if isinstance(piece, list)]
    for fields in combinations(solve_together(goal, [Part(TEXT, column) for column in columns])):
        nodes = [constant(TEXT, x) if isinstance(x, str) else fields.pop(0) for x in pieces]
        yield reduce(lambda left, right: call("concat", left, right), nodes)
    goal.explained(CLEAR)


def separated(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as a list of texts, joined by a separator."""
    texts = goal.values
    whole = "".join(texts)
    goal.heap.charge(2 * CHAR_WORK * len(whole))
    marks = Counter(re.findall(r"\n|[,;] | [^\w\s]+ |[^\w]", whole))
    likely = [mark for mark, count in marks.most_common(2) if count > MARK_SHARE * len(whole)]
    for mark in dict.fromkeys(["\n", *likely]):
        holders = [text for text in texts if mark in text]
        regular = sum(
            text.startswith(mark) or 2 * mark in text for text in holders
        ) <= IRREGULAR * len(holders)
        if len(holders) >= SEPARATED * len(texts) and regular:
            lists: list[list[str]] = [text.split(mark) if text else [] for text in texts]
            for pieces in goal.part(list_of(TEXT), goal.heap.encode(list_of(TEXT), lists)):
                yield call("join", constant(TEXT, mark), pieces)
            goal.explained(LIKELY if mark in " -" else CLEAR)
            return


def printed(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as one char, or as a number in print."""
    texts = goal.values
    goal.heap.charge(20 * CHAR_WORK * len(texts))
    if found := _integers(texts):
        style, values = found
        for node in goal.part(INT, goal.heap.encode(INT, values)):
            yield call("str", node) if style == "d" else call("format", node, constant(TEXT, style))
        goal.explained(LIKELY)
    elif all(DECIMAL.fullmatch(text) for text in texts):
        yield from _floats(goal, texts)
        goal.explained(CLEAR)
    elif all(len(text) == 1 for text in texts):
        for char in goal.part(CHAR, goal.heap.encode(CHAR, texts)):
            yield call("single", char)
        goal.explained(CLEAR)


def _integers(texts: list[str]) -> tuple[str, list[int]] | None:
    """The format that prints these texts from integers, if one does, and those integers."""
    longest = max(map(len, texts))
    for letter, base in STYLES.items():
        if base != 10 and longest <= FEWEST_DIGITS[base]:
            continue
        try:
            values = [int(text.replace(",", ""), base) for text in texts]
        except ValueError:
            continue
        for style in (letter, f"0{min(map(len, texts))}{letter}"):
            if all(format(x, style) == text and abs(x) < LARGEST for x, text in zip(values, texts)):
                return style, values
    return None


def _floats(goal: Goal, texts: list[str]) -> Iterator[Node]:
    values = np.array([float(text) for text in texts])
    places = {len(text.partition(".")[2]) for text in texts}
    decimals = max(places) if len(places) == 1 else decimals_in(values.tolist())
    for node in goal.part(FLOAT, values, 1, None, tolerance_for(values, decimals)):
        if len(places) == 1:
            yield call("format", node, constant(TEXT, f".{decimals}f"))
        yield call("show", node)
        if decimals is not None:
            yield call("show", call("round_to", node, number(decimals)))


def char_code(goal: Goal) -> Iterator[Node]:
    """The char that `goal` wants, from its code."""
    if len(np.unique(goal.target)) > FEW_CHARS:
        for code in goal.part(INT, goal.target, LIKELY):
            yield call("chr", code)
