"""Infix notation: the one place that decides where brackets go."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import ATOM, PRODUCT, SIGN, SUM, Instruction

LONG_NUMBER = 1e7  # from here on, a power of ten stands for trailing zeros
SLOT = re.compile(r"\b[abcABC]\b")


class Phrase(NamedTuple):
    """The text of a subprogram, and how tightly its outermost instruction binds."""

    text: str
    binding: int = ATOM


def number_phrase(number: float, digits: int | None = None) -> Phrase:
    """A `number` in full, or to so many significant `digits`."""
    text = repr(float(number)).removesuffix(".0")
    if digits is not None:
        text = f"{number:.{digits}g}"
    elif abs(number) >= LONG_NUMBER and text.endswith("000"):
        text = np.format_float_scientific(number, trim="-")
    return Phrase(text, SIGN if text.startswith("-") else ATOM)


def operands(arguments: Sequence[Phrase], binding: int, brackets: str = "({})") -> list[str]:
    """The `arguments` of a form with this `binding`, in `brackets` where they need them."""
    texts = []
    for place, argument in enumerate(arguments):
        # Sums and products read from the left.
        chained = place == 0 and argument.binding == binding and binding in (SUM, PRODUCT)
        bare = chained or argument.binding > binding
        texts.append(argument.text if bare else brackets.format(argument.text))
    return texts


def filled(form: str, arguments: Sequence[Phrase], binding: int, brackets: str = "({})") -> Phrase:
    """A `form` of this `binding`, with `arguments` for a, b and c, in `brackets` where needed.

    A, B and C stand for the same arguments where the form itself encloses them, as in `sin(A)`.
    """
    slots = dict(zip("abc", operands(arguments, binding, brackets)))
    slots |= {letter: argument.text for letter, argument in zip("ABC", arguments)}
    return Phrase(SLOT.sub(lambda letter: slots[letter[0]], form), binding)


def call(function: str, arguments: Sequence[Phrase]) -> Phrase:
    """A call of `function` with these `arguments`."""
    return Phrase(f"{function}({', '.join(each.text for each in arguments)})")


def infix(instruction: Instruction, arguments: Sequence[Phrase], protected: bool = True) -> Phrase:
    """An `instruction` with its `arguments` as a person writes it, `protected` as in a search."""
    if not instruction.infix:
        return call(instruction.name, arguments)
    texts = operands(arguments, instruction.binding)
    if protected and instruction.takes_magnitude:
        texts[0] = f"|{arguments[0].text}|"
    return Phrase(instruction.infix.format(*texts), instruction.binding)


def encloses(form: str) -> bool:
    """Whether a `form` encloses all its arguments, so that none needs brackets."""
    return all(letter.isupper() for letter in SLOT.findall(form))
