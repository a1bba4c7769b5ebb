"""Record weka_trees.json: `python tests/record_weka.py`, with Debian's weka installed.

Each case is a random table and the tree that Weka's REPTree prints for it.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def weka_tree(table, target, values, options):
    """The tree's size, and its splits in preorder as [column, threshold or None]."""
    kind = "{" + ",".join(map(str, range(values))) + "}" if values else "numeric"
    names = [*(f"c{i}" for i in range(table.shape[1])), "y"]
    lines = ["@relation case", *(f"@attribute {name} {kind}" for name in names), "@data"]
    lines += [",".join(map(str, [*row, y])) for row, y in zip(table.tolist(), target.tolist())]
    with tempfile.NamedTemporaryFile("w", suffix=".arff") as file:
        file.write("\n".join(lines) + "\n")
        file.flush()
        command = ["java", "-cp", "/usr/share/java/weka.jar", "weka.classifiers.trees.REPTree"]
        said = subprocess.check_output(
            [*command, "-P", *options, "-no-cv", "-t", file.name], text=True
        )
    splits = re.findall(r"^[| ]*c(\d+) (?:= 0|< (\S+))", said, re.MULTILINE)
    size = int(re.search(r"Size of the tree : (\d+)", said)[1])
    return size, [[int(column), float(cut) if cut else None] for column, cut in splits]


def main():
    rng, cases = np.random.default_rng(1), []
    for values, min_leaf, min_variance in [
        (2, 1, 0),
        (3, 1, 0),
        (3, 2, 0),
        (0, 1, 0),
        (0, 2, 0.001),
    ] * 3:
        shape = rng.integers(15, 45), rng.integers(2, 6)
        if values:
            table, target = rng.integers(values, size=shape), rng.integers(values, size=shape[0])
        else:
            table = rng.integers(-20, 20, size=shape)
            target = (table[:, 0] * table[:, 1] + rng.normal(size=shape[0]) * 9).round(1)
        options = ["-M", str(min_leaf), "-V", str(min_variance)]
        size, splits = weka_tree(table, target, values, options)
        cases.append(
            {"values": values, "min_leaf": min_leaf, "min_variance": min_variance, "size": size}
            | {"splits": splits, "table": table.tolist(), "target": target.tolist()}
        )
    text = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    Path(__file__).with_name("weka_trees.json").write_text(f"[\n{text}\n]\n")


if __name__ == "__main__":
    main()
