"""Write twenty model-written tasks in the suites' format: python runs/synthesis_tasks.py FOLDER.

They were written before the search was, and first run when it was nearly finished.
"""

import json
import random
import string
import sys
from itertools import groupby
from pathlib import Path

TRAINING_CASES = 200
TEST_CASES = 1000


def word(rng, alphabet=string.ascii_lowercase, least=1, most=8):
    return "".join(rng.choices(alphabet, k=rng.randint(least, most)))


def sentence(rng, alphabet=string.ascii_lowercase):
    return " ".join(word(rng, alphabet) for _ in range(rng.randint(1, 7)))


def numbers(rng, low=-100, high=100, least=1, most=15):
    return [rng.randint(low, high) for _ in range(rng.randint(least, most))]


def alternating_sum(rng):
    items = numbers(rng, least=0)
    return [items], [sum(items[::2]) - sum(items[1::2])]


def above_average(rng):
    items = numbers(rng)
    return [items], [sum(item > sum(items) / len(items) for item in items)]


def differences(rng):
    items = numbers(rng)
    return [items], [[b - a for a, b in zip(items, items[1:])]]


def mask_card(rng):
    card = word(rng, string.digits, 5, 18)
    return [card], ["*" * (len(card) - 4) + card[-4:]]


def swap_case(rng):
    text = word(rng, string.ascii_letters + string.digits + " .,!", 0, 25)
    return [text], [text.swapcase()]


def surname_first(rng):
    first = word(rng, least=2).title()
    last = word(rng, least=2).title()
    return [f"{first} {last}"], [f"{last.upper()}, {first[0]}."]


def parking_fee(rng):
    hours = rng.randint(0, 40)
    return [hours], [min(5 + 3 * max(hours - 2, 0), 80)]


def compound_interest(rng):
    amount = round(rng.uniform(100, 5000), 2)
    percent = rng.randint(1, 12)
    years = rng.randint(0, 20)
    return [amount, percent, years], [round(amount * (1 + percent / 100) ** years, 2)]


def common_prefix(rng):
    stem = word(rng, "abc", 0, 6)
    left = stem + word(rng, "abc", 0, 5)
    right = stem + word(rng, "abc", 0, 5)
    length = 0
    while length < min(len(left), len(right)) and left[length] == right[length]:
        length += 1
    return [left, right], [left[:length]]


def squeeze(rng):
    text = word(rng, "aabbcd ", 0, 20)
    return [text], ["".join(char for char, _ in groupby(text))]


def missing_number(rng):
    items = list(range(1, rng.randint(2, 20) + 1))
    rng.shuffle(items)
    return [items[1:]], [items[0]]


def count_peaks(rng):
    items = numbers(rng, 0, 30)
    return [items], [sum(a < b > c for a, b, c in zip(items, items[1:], items[2:]))]


def staircase(rng):
    height = rng.randint(1, 25)
    return [height], ["\n".join("#" * step for step in range(1, height + 1))]


def pluralise(rng):
    count = rng.randint(0, 12)
    noun = word(rng, least=3)
    return [count, noun], [f"{count} {noun}" if count == 1 else f"{count} {noun}s"]


def isogram(rng):
    text = word(rng, string.ascii_letters, 0, 12)
    return [text], [len(set(text.lower())) == len(text)]


def long_words(rng):
    text = sentence(rng)
    least = rng.randint(1, 7)
    return [text, least], [[each for each in text.split() if len(each) > least]]


def polynomial(rng):
    coefficients = numbers(rng, -9, 9, most=6)
    x = rng.randint(-5, 5)
    value = 0
    for coefficient in coefficients:
        value = value * x + coefficient
    return [coefficients, x], [value]


def trailing_zeros(rng):
    value = rng.randint(1, 999) * 10 ** rng.randint(0, 5)
    return [value], [len(str(value)) - len(str(value).rstrip("0"))]


def walk_distance(rng):
    moves = word(rng, "NSEW", 0, 20)
    north = moves.count("N") - moves.count("S")
    east = moves.count("E") - moves.count("W")
    return [moves], [abs(north) + abs(east)]


def floored_balance(rng):
    changes = numbers(rng, -50, 50, least=0)
    balance = 0
    for change in changes:
        balance = max(balance + change, 0)
    return [changes], [balance]


TASKS = (
    alternating_sum,
    above_average,
    differences,
    mask_card,
    swap_case,
    surname_first,
    parking_fee,
    compound_interest,
    common_prefix,
    squeeze,
    missing_number,
    count_peaks,
    staircase,
    pluralise,
    isogram,
    long_words,
    polynomial,
    trailing_zeros,
    walk_distance,
    floored_balance,
)


def line(inputs, outputs):
    case = {f"input{number}": value for number, value in enumerate(inputs, 1)}
    case |= {f"output{number}": value for number, value in enumerate(outputs, 1)}
    return json.dumps(case) + "\n"


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for task in TASKS:
        name = task.__name__.replace("_", "-")
        rng = random.Random(name)
        for part, count in (("train", TRAINING_CASES), ("test", TEST_CASES)):
            lines = [line(*task(rng)) for _ in range(count)]
            (folder / f"{name}-{part}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
