"""Times reading a large CSV, and `predict` on it: python -m runs.files [ROWS]

Each measurement is a fresh process, so start-up counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from bpnumba import Model
from bpnumba.inputs import Input
from bpnumba.programs import Program
from runs.publish import SEED, publish, table

COLUMNS = 20
REPEATS = 3
READ = """
import pathlib, sys
from bpnumba.readers import tables
table = tables.read(pathlib.Path(sys.argv[1]))
columns = [table.column(name) for name in table.names]
"""
FORMS = {
    "six decimals": {"float_precision": 6},
    "all 17 digits": {},
    "semicolons, decimal commas": {"float_precision": 6, "separator": ";", "decimal_comma": True},
}


def measure(*words):
    """The wall seconds, processor seconds and peak megabytes of one run of Python."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(rows):
    numbers = np.random.default_rng(SEED).normal(size=(rows, COLUMNS))
    frame = pl.DataFrame(numbers, [f"x{i}" for i in range(COLUMNS)])
    inputs = [Input(name) for name in frame.columns]
    program = Program.parse("x0 x1 * x2 sin + x3 x4 * -", COLUMNS)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        model = Path(folder, "model.json")
        Model("formula", inputs, ["y"], [program], [COLUMNS]).save(model)
        commands = {
            "read every column": ["-c", READ, file],
            "`predict`": ["-m", "bpnumba.main", "predict", model, file],
        }
        for form, options in FORMS.items():
            frame.write_csv(file, **options)
            for job, words in commands.items():
                medians = np.median([measure(*words) for _ in range(REPEATS)], axis=0)
                results.append([form, file.stat().st_size / 2**20, job, *medians])
    header = ["numbers", "file, MB", "job", "seconds", "processor seconds", "peak MB"]
    method = (
        f"A CSV of {rows:,} rows and {COLUMNS} columns of normal numbers, on {os.cpu_count()} "
        f"cores. Each figure is the median of {REPEATS} fresh processes, start-up included. "
        "`predict` applies a formula of five columns and prints the whole table."
    )
    publish("files", "Reading a large table", method, table(header, results))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
