"""What enumeration starts from: the inputs, small numbers, and what stands out in examples."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

from bpnumba.synthesis.engine.scopes import FAR, MAIN, NEAR
from bpnumba.synthesis.language.expressions import Node, call, constant, constant_cost, number
from bpnumba.synthesis.language.kinds import CHAR, FLOAT, KINDS, TEXT, is_sequence, list_of

INTEGERS = (0, 1, 2, -1, 3, 10, 4, 5, 100, 6, 7, 8, 9, -2, 60, 1000, 12, 24)
FLOATS = (0, 1, 2, 100, 0.5, 3, 4, math.pi)
SMALL_ALPHABET = 10  # up to this size, every char is a constant
COUNTED_ALPHABET = 5  # and up to this size, its count is a leaf
STANDS_OUT = 2.5  # times as frequent as expected
MOST_CHARS = 5  # from the inputs, and again from the outputs
MOST_WORDS = 3
COMMON = 0.25  # the share of texts that a word must be in


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | tuple):
            yield from _texts(value)


def _frequent(counts: Counter[str]) -> list[str]:
    if len(counts) <= SMALL_ALPHABET:
        return list(counts)
    usual = median(counts.values())
    return [
        char
        for char, count in counts.most_common()
        if count > STANDS_OUT * usual or (not char.isalnum() and _few_marks(counts))
    ][:MOST_CHARS]


def _few_marks(counts: Counter[str]) -> bool:
    return sum(not char.isalnum() for char in counts) <= MOST_CHARS


def _changed(read: Counter[str], written: Counter[str]) -> list[str]:
    """Chars that the outputs add or drop far more than they do others."""
    if not written:
        return []
    usual = median([written[char] / count for char, count in read.items()] or [0])
    gaps = {char: written[char] - usual * read[char] for char in read + written}
    odd = [
        char
        for char in sorted(gaps, key=lambda char: -abs(gaps[char]))
        if not usual / STANDS_OUT <= written[char] / (read[char] + 0.1) <= usual * STANDS_OUT
    ]
    if len(odd) > SMALL_ALPHABET:
        odd = [char for char in odd if not char.isalnum()]
    return odd[:MOST_CHARS]


def _words(texts: list[str]) -> list[str]:
    found = (dict.fromkeys(re.findall(r"[^\W\d]{2,}|[^\w\s] ", text)) for text in texts)
    counts = Counter(word for words in found for word in words)
    enough = max(COMMON * len(texts), 2)
    return [word for word, count in counts.most_common(MOST_WORDS) if count >= enough]


def leaves_for(inputs: list[Node], columns: Iterable[Any]) -> dict[Node, int]:
    """The `inputs`, which have these `columns` of values, and what is often asked of them."""
    leaves = dict.fromkeys(inputs, MAIN)
    for node, values in zip(inputs, columns):
        alike = tuple(each for each in inputs if each.kind == node.kind)
        if len(alike) > 2 and list_of(node.kind) in KINDS:  # as in min(a, b, c)
            leaves[Node("list", list_of(node.kind), alike)] = NEAR
        if is_sequence(node.kind):  # its middle
            leaves[call("quotient", call("length", node), number(2))] = FAR + 1
        if node.kind == TEXT and len(chars := sorted(set("".join(values)))) <= COUNTED_ALPHABET:
            leaves |= {call("count", node, constant(CHAR, char)): FAR for char in chars}
    return leaves


def constants_for(inputs: Iterable[Any], outputs: Iterable[Any]) -> dict[Node, int]:
    """Each constant for a task with these `inputs` and `outputs`, and its cost."""
    read = list(_texts(inputs))
    written = list(_texts(outputs))
    counts = Counter("".join(read))
    chars = _frequent(counts) + _changed(counts, Counter("".join(written)))
    if " " in counts:
        chars.append(" ")
    nodes = [number(value) for value in INTEGERS] + [number(value, FLOAT) for value in FLOATS]
    nodes += [constant(CHAR, char) for char in chars]
    nodes += [constant(TEXT, text) for text in ["", *chars, *_words(read), *_words(written)]]
    return {node: constant_cost(node.value) for node in nodes}
