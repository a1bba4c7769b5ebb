"""The paper's whole experiment: `python -m runs.replication`."""

import tempfile
from pathlib import Path
from statistics import fmean

from bpnumba.configs import PAPER
from bpnumba.experiments import store
from bpnumba.experiments.cells import Cell, summarise

from .commands import command
from .publish import HERE, SEED, publish, table

RUNS = 30


def success(cells: list[Cell], config: str, domain: str) -> list[object]:
    """A row: our success and the paper's, for `config` on those `cells` that have this `domain`."""
    chosen = [cell for cell in cells if cell.config == config and cell.subject.domain == domain]
    ours = fmean(cell.means["success"] for cell in chosen)
    theirs = fmean(cell.in_paper["success"] for cell in chosen)
    return [f"{config}, {domain}: success %", ours, theirs]


def cpu_hours(cells: list[Cell]) -> list[object]:
    """A row: the time that all runs of these `cells` took, and the time of the paper's."""
    ours = RUNS * sum(cell.means["time"] for cell in cells) / 3600
    theirs = RUNS * sum(cell.in_paper["time"] for cell in cells) / 3600
    return ["CPU-hours of search", ours, theirs]


def main() -> None:
    """Run the grid, and publish it with its report."""
    command("Cmp6,Nguy6", "BPGP4A", 1)  # compiles
    with tempfile.TemporaryDirectory() as folder:
        seconds = command("paper", "paper", RUNS, "--seed", SEED, "--out", folder).seconds
        seconds += command("report", folder, "--out", HERE / "replication").seconds
        cells = summarise(store.load(Path(folder)).values())
    rows = [
        *(
            success(cells, config, domain)
            for domain in ("discrete", "regression")
            for config in PAPER
        ),
        cpu_hours(cells),
        ["minutes for all runs and the report, on two cores", seconds / 60, ""],
    ]
    publish(
        "replication",
        "The 2014 experiment",
        f"{RUNS * len(cells):,} runs with the default settings, on seeds from {SEED:,}. "
        "The [full report](replication/report.md) has every table, test and plot.",
        table(["measure", "here", "the paper"], rows),
        arguments=[],
    )


if __name__ == "__main__":
    main()
