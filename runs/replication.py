"""The paper's whole experiment, timed: `python -m runs.replication`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from bpnumba import store
from bpnumba.workers import cores

from .publish import HERE, publish, table

SEED = 900_000
TARGETS = [
    ("BPGP4A", "discrete", "85 as in the paper; at the least 65"),
    ("BPGP4A", "regression", "16 as in the paper"),
    ("GP1", "discrete", "near the paper's 36"),
    ("GP1L", "discrete", "near the paper's 51"),
]


def main():
    program = [sys.executable, "-m", "bpnumba.main"]
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        for words in (
            ["paper", "paper", "30", f"--seed={SEED}", f"--out={folder}"],
            ["report", folder, f"--out={HERE / 'replication'}"],
        ):
            subprocess.run([*program, *words], check=True, stdout=subprocess.DEVNULL)
        minutes = (time.perf_counter() - began) / 60
        records = list(store.load(Path(folder)).values())

    def success(config, kind):
        runs = [r for r in records if (r["test_error"] is None) == (kind == "discrete")]
        return 100 * fmean(run["solved"] for run in runs if run["config"] == config)

    rows = [[f"{c}, {kind}: success %", success(c, kind), target] for c, kind, target in TARGETS]
    rows += [
        [f"minutes for all runs and the report, on {cores()} cores", minutes, "30"],
        ["CPU-hours of search", sum(r["cpu_seconds"] for r in records) / 3600, "the paper: 845"],
    ]
    publish(
        "replication",
        "The 2014 experiment",
        f"{len(records):,} runs with the default settings, on seeds from {SEED:,}. "
        "The [full report](replication/report.md) has every table, test and plot.",
        table(["measure", "result", "target"], rows),
    )


if __name__ == "__main__":
    main()
