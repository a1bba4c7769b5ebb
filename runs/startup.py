"""Time the first use of each search, with an empty compile cache: `python -m runs.startup`.

Needs a quiet Linux machine with two cores.
"""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from .commands import command
from .publish import SEED, publish, table

ROWS = 500
REPEATS = 5
BRIEF = "--set effort=0.1"
MAIN = ["Cmp8 BPGP4A 30", "fit numbers.csv"]
OTHERS = [
    f"fit classes.csv {BRIEF}",
    f"fit adder.pla {BRIEF}",
    f"fit sums.jsonl {BRIEF}",
    f"Cmp8 BPGPX 1 {BRIEF}",
    "Maximum3 PANGEA 1 --generations 1",
]
SECOND_DOMAIN = "Keij1 BPGP4A 2 --generations 1"


def write_inputs(folder):
    """Small files of each kind that `fit` takes."""
    rng = np.random.default_rng(SEED)
    a, b, c, noise = rng.uniform(1, 3, (4, ROWS))
    y = a * np.sin(b) + c**2 + noise / 10
    for name, target in {"numbers.csv": y, "classes.csv": y > np.median(y)}.items():
        np.savetxt(folder / name, np.c_[a, b, c, target], "%g", ",", header="a,b,c,y", comments="")
    sums = (f"{n:06b} {n // 8 + n % 8:04b}\n" for n in range(64))
    (folder / "adder.pla").write_text(".i 6\n.o 4\n" + "".join(sums))
    lists = [rng.integers(10, size=length).tolist() for length in range(10)]
    cases = (json.dumps({"input1": each, "output1": sum(each)}) + "\n" for each in lists)
    (folder / "sums.jsonl").write_text("".join(cases))


def run(text, folder, cache, **options):
    """A command on the files in a `folder`, with this `cache`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(Path.cwd())}
    return command(*text.split(), "--seed", SEED, cwd=folder, env=environment, **options)


def first_use(text, folder, cache, **options):
    """The cells of a command that runs twice with one `cache`."""
    first = run(text, folder, cache, **options)
    second = run(text, folder, cache, **options)
    return [first.seconds, second.seconds, first.seconds - second.seconds, first.megabytes]


def main():
    cores = sorted(os.sched_getaffinity(0))
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        for text, count in [(text, 2) for text in MAIN + OTHERS] + [(text, 1) for text in MAIN]:
            cache = tempfile.mkdtemp(dir=folder)
            pin = partial(os.sched_setaffinity, 0, cores[:count])
            rows.append([f"`{text}`", count, *first_use(text, folder, cache, preexec_fn=pin)])
            if (text, count) == (MAIN[0], 2):
                cells = first_use(SECOND_DOMAIN, folder, cache, preexec_fn=pin)
                rows.append([f"then `{SECOND_DOMAIN}`", count, *cells])
    plain = [
        [f"`{word}`", median(command(word).seconds for _ in range(REPEATS))]
        for word in ("--help", "list")
    ]
    publish(
        "startup",
        "Start-up",
        "## First use",
        "Wall seconds of whole commands. Each is run once with an empty compile cache, and then "
        "once more. The row that starts with “then” inherits the cache of the row above it. "
        f"The tables have {ROWS} rows and three inputs. Memory is the peak of the largest process.",
        table(["command", "cores", "first", "second", "difference", "MB, first"], rows),
        "## Commands that compile nothing",
        f"The median of {REPEATS}.",
        table(["command", "seconds"], plain),
    )


if __name__ == "__main__":
    main()
