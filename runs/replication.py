"""The paper's whole experiment, timed: `python -m runs.replication`."""

import tempfile
from pathlib import Path
from statistics import fmean

from bpnumba.experiments import store
from bpnumba.support.workers import cores

from .commands import command
from .publish import HERE, SEED, publish, table

TARGETS = [
    ("BPGP4A", "discrete", "85 as in the paper; at the least 65"),
    ("BPGP4A", "regression", "16 as in the paper"),
    ("GP1", "discrete", "near the paper's 36"),
    ("GP1L", "discrete", "near the paper's 51"),
]


def main():
    with tempfile.TemporaryDirectory() as folder:
        runs = command("paper", "paper", 30, "--seed", SEED, "--out", folder)
        report = command("report", folder, "--out", HERE / "replication")
        minutes = (runs.seconds + report.seconds) / 60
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
