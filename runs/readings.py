"""What each reading of the paper is worth: `python -m runs.readings`."""

from statistics import fmean

import bpnumba

from .publish import SEED, publish, table

RUNS = 10
READINGS = {
    "boolean,categorical": [
        "", "parents=crowded", "parents=error", "model_error=output",
        "redraw_seen=false", "demote_twins=false", "elitism=false", "sparsity=two_ends",
        "sparsity=none", "archive_terminals=true", "splits=gini", "min_leaf=2",
    ],
    "regression": [
        "", "parents=crowded", "parents=error", "min_leaf=2 min_variance=0.001",
        "numeric_ties=earliest",
    ],
}  # fmt: skip


def row(problems, reading, config="BPGP4A"):
    changes = dict(change.split("=") for change in reading.split())
    records = bpnumba.run(problems, config, RUNS, seed=SEED, **changes)
    means = (fmean(record[field] for record in records) for field in ("error", "size"))
    solved = sum(record["solved"] for record in records)
    return [f"`{reading}`" if reading else "none", f"{solved} of {len(records)}", *means]


def main():
    sections = [
        f"## {problems.replace(',', ' and ').capitalize()} problems\n\n"
        + table(
            ["change", "solved", "mean error", "mean size"], [row(problems, r) for r in readings]
        )
        for problems, readings in READINGS.items()
    ]
    baselines = [
        [config, *row("boolean,categorical", reading, config)]
        for config in ("GP1", "GP1L", "BPGP4A")
        for reading in ("", "redraw_seen=false demote_twins=false")
    ]
    sections += [
        "## With and without the two rules against duplicates",
        "On the Boolean and categorical problems.",
        table(["config", "change", "solved", "mean error", "mean size"], baselines),
    ]
    method = (
        f"BPGP4A with one reading changed, {RUNS} runs on each problem, on seeds from {SEED:,}. "
        "A difference of under 12 runs may be noise."
    )
    publish("readings", "What each reading of the paper is worth", method, *sections)


if __name__ == "__main__":
    main()
