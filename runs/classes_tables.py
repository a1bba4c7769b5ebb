"""The tables that classifiers are measured on: public ones, and concepts drawn at random."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import datasets
from sklearn.model_selection import train_test_split

TRAINING_ROWS = 600  # of a concept
UNSEEN_ROWS = 3000
WRONG_LABELS = 0.05  # of a concept's training rows


class Split(NamedTuple):
    x: np.ndarray
    unseen_x: np.ndarray
    y: np.ndarray
    unseen_y: np.ndarray


def normal(random, rows):
    return random.normal(size=(rows, 8))


def positive(random, rows):
    return random.uniform(1, 5, (rows, 6))


def bits(random, rows):
    return random.integers(2, size=(rows, 12))


def dice(random, rows):
    return random.integers(1, 5, size=(rows, 6))


def multiplexer(x):
    return np.choose(x[0] + 2 * x[1], x[2:6])


def branches(x):
    left = np.where(x[1] > 0.4, 0, np.where(x[2] > -0.3, 1, 2))
    right = np.where(x[3] > -0.5, np.where(x[4] > 0, 2, 3), 0)
    return np.where(x[0] < 0.2, left, right)


# How each concept's columns are drawn, and its class as a function of them.
CONCEPTS = {
    "ball": (normal, lambda x: x[0] ** 2 + x[1] ** 2 + x[2] ** 2 < 2.4),
    "ratio": (positive, lambda x: x[0] * x[1] / x[2] > x[3]),
    "boxes": (normal, lambda x: ((x[0] > 0) & (x[1] < 0.5)) | ((x[2] > 0.5) & (x[3] > -0.5))),
    "branches": (normal, branches),
    "saddle": (normal, lambda x: x[0] * x[1] + 0.5 * x[2] - 0.4 * x[3] > 0),
    "saturation": (normal, lambda x: 2 * np.tanh(2 * x[0]) + np.maximum(x[1], 0) * 2 + x[2] > 1),
    "4 of 7": (bits, lambda x: x[:7].sum(axis=0) >= 4),
    "multiplexer": (bits, multiplexer),
    "3 clauses": (bits, lambda x: x[0] & x[1] & x[2] | x[3] & x[4] & ~x[0] | x[5] & x[6] & x[7]),
    "exactly two": (dice, lambda x: (x == 1).sum(axis=0) == 2),
    "gated parity": (bits, lambda x: np.where(x[0], x[1] ^ x[2] ^ x[3] ^ x[4], x[5])),
}

# Each row's risk of being positive, which is about 2% on average.
RISKS = {
    "exact corner": lambda x: (x[0] > 1.1) & (x[1] < -1.05),
    "risky corner": lambda x: np.where((x[0] > 0.8) & (x[1] < -0.7), 0.3, 0.005),
    "strong trend": lambda x: expit(-5.7 + 1.5 * x[0] - x[1] + x[2]),
    "weak trend": lambda x: expit(-4.3 + 0.7 * x[0] - 0.5 * x[1]),
}

BUNDLED = {
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
}


def concept(name, seed):
    random = np.random.default_rng(seed)
    draw, classify = CONCEPTS[name]
    x = draw(random, TRAINING_ROWS)
    unseen_x = draw(random, UNSEEN_ROWS)
    y = classify(x.T).astype(int)
    wrong = random.random(len(y)) < WRONG_LABELS
    y[wrong] = (y[wrong] + random.integers(1, y.max() + 1, wrong.sum())) % (y.max() + 1)
    return Split(x, unseen_x, y, classify(unseen_x.T).astype(int))


def rare(name, rows, seed):
    random = np.random.default_rng(seed)
    x = normal(random, rows + 50_000)
    y = (random.random(len(x)) < RISKS[name](x.T)).astype(int)
    return Split(x[:rows], x[rows:], y[:rows], y[rows:])


def splits(folder, seed):
    """Each table by its name. `folder` holds .tsv files whose last column is the class."""
    tables = {name: load(return_X_y=True) for name, load in BUNDLED.items()}
    for path in sorted(folder.glob("*.tsv")):
        cells = pd.read_csv(path, sep="\t").to_numpy(float)
        tables[path.stem] = (cells[:, :-1], np.unique(cells[:, -1], return_inverse=True)[1])
    public = {name: Split(*train_test_split(*xy, random_state=seed)) for name, xy in tables.items()}
    return public | {name: concept(name, seed) for name in CONCEPTS}
