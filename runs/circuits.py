"""Circuits from `fit` beside ABC's. The data folder holds pla/*.pla and truth/*.truth.

truth/best.csv has the columns `name` and `best_and_nodes`.
"""

import argparse
import csv
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bpnumba.errors import InputError
from bpnumba.export import netlists
from bpnumba.fitting.circuits import circuit_problem
from bpnumba.model import Model
from tests import naive_circuits as naive

from .commands import command
from .publish import HERE, SEED, publish, table

CORES = 2
LARGE = ("ex04", "ex08", "ex21", "ex44", "ex57", "ex60", "ex69", "ex84", "ex89", "ex99")
RECORDS = HERE / "records"
# &deepsyn calls this script, which ABC defines in an abc.rc that Debian's package leaves out.
COMPRESS2RS = (
    "balance; resub -K 6; rewrite; resub -K 6 -N 2; refactor; resub -K 8; balance; "
    "resub -K 8 -N 2; rewrite; resub -K 10; rewrite -z; resub -K 10 -N 2; balance; resub -K 12; "
    "refactor -z; resub -K 12 -N 2; rewrite -z; balance"
).replace(";", " -l;") + " -l"


def for_abc(path, scratch):
    """ABC's command to read a file, and what each output must be. ABC needs a .pla tidied."""
    text = path.read_text()
    if path.suffix == ".truth":
        return f"read_truth -xf {path}", naive.truth(text)
    inputs, outputs, rows = naive.cubes(text)
    keywords = [line for line in text.splitlines() if line.startswith((".ilb", ".ob"))]
    lines = [f".i {inputs}", f".o {outputs}", *keywords, *map(" ".join, rows), ".e\n"]
    (scratch / "tidy.pla").write_text("\n".join(lines))
    return f"read_pla {scratch / 'tidy.pla'}", naive.pla(text)


def fitted(path, scratch, *options):
    """Fit a file through the command line. Return the AIGER file, and what the command took."""
    model = scratch / "ours.json"
    done = command("fit", path, "--out", model, *options)
    netlist = scratch / "ours.aig"
    netlist.write_bytes(netlists.aiger(Model.load(model)))
    return netlist, done


def measured(path, scratch, *options):
    """A row of the page for a file, once its circuit has been proved right."""
    netlist, _ = fitted(path, scratch, *options)
    read, wanted = for_abc(path, scratch)
    columns, names = naive.aiger(netlist.read_bytes())
    inputs = len(names) - len(columns)
    right = naive.meets(columns, wanted)
    proof = "rows that matter"
    if all((on | off).bit_count() == 2**inputs for on, off in wanted):
        proof = "cec"
        right &= "are equivalent" in naive.abc(f"{read}; strash; cec {netlist}")
    return {
        "circuit": path.stem,
        "inputs": inputs,
        "outputs": len(columns),
        "proved": proof if right else "WRONG",
        "bpnumba": naive.and_nodes(f"read {netlist}; strash"),
        "dc2": naive.and_nodes(f"{read}; strash; dc2; dc2"),
    }


def small(path, seconds, seed):
    """A row for one core, with &deepsyn at equal time."""
    with tempfile.TemporaryDirectory() as name:
        row = measured(path, Path(name), "--time", seconds, "--seed", seed)
        read, _ = for_abc(path, Path(name))
        deepsyn = f'alias compress2rs "{COMPRESS2RS}"; {read}; strash; &get; &deepsyn -T {seconds}'
        return row | {"&deepsyn": naive.and_nodes(f"{deepsyn}; &put")}


def large(path, best, seconds, seed, scratch):
    """A row for all cores. A circuit that is smaller than the `best` known is kept."""
    row = measured(path, scratch, "--time", seconds, "--seed", seed, "--jobs", CORES)
    if row["bpnumba"] < best and row["proved"] == "cec":
        RECORDS.mkdir(exist_ok=True)
        shutil.copy(scratch / "ours.aig", RECORDS / f"{path.stem}.aig")
    return row | {"best known": best, "ratio": f"{row['bpnumba'] / best:.3f}"}


def sixteen(name, results, seconds, scratch):
    """A row for 16 outputs of 16 inputs."""
    path = scratch / "wide.truth"
    path.write_text("".join("".join(map(str, results[::-1] >> i & 1)) + "\n" for i in range(16)))
    netlist, done = fitted(path, scratch, "--time", seconds)
    columns, _ = naive.aiger(netlist.read_bytes())
    right = naive.meets(columns, naive.truth(path.read_text()))
    gates = naive.and_nodes(f"read {netlist}; strash")
    return name, "yes" if right else "NO", gates, done.seconds, done.megabytes


def refusal(path):
    """The page's line for a file that cannot be read, or else None."""
    try:
        circuit_problem(path)
    except InputError as error:
        return f"Refused: `{str(error).replace(str(path), path.name)}`."
    return None


def beside(peer, rows):
    ratios = [row["bpnumba"] / row[peer] for row in rows if row[peer]]
    fewer = sum(ratio < 1 for ratio in ratios)
    more = sum(ratio > 1 for ratio in ratios)
    mean = geometric_mean(ratios or [np.nan])
    return f"{mean:.3f} times; fewer on {fewer} and more on {more} of {len(ratios)}"


def summary(rows, *measures):
    proved = sum(row["proved"] != "WRONG" for row in rows)
    return table(
        ["measure", "result"],
        [
            ("circuits proved equal", f"{proved} of {len(rows)}"),
            ("AND nodes beside `strash; dc2; dc2`", beside("dc2", rows)),
            *measures,
            ("beside the best known", beside("best known", rows)),
        ],
    )


def details(rows):
    return table(list(rows[0]), [row.values() for row in rows])


def large_section(paths, best, seconds, seed, scratch):
    rows = [large(path, best[path.stem], seconds, seed, scratch) for path in paths]
    records = [row["circuit"] for row in rows if row["bpnumba"] < row["best known"]]
    links = ", ".join(f"[{name}]({RECORDS.name}/{name}.aig)" for name in records)
    return (
        f"## Larger contest functions, {seconds} s on {CORES} cores",
        summary(rows),
        details(rows),
        f"Smaller than the best known: {links or 'none'}.",
    )


def small_section(paths, best, seconds, seed):
    refusals = {path: line for path in paths if (line := refusal(path))}
    readable = [path for path in paths if path not in refusals]
    with ThreadPoolExecutor(CORES) as pool:
        rows = list(pool.map(partial(small, seconds=seconds, seed=seed), readable))
    rows = [row | {"best known": best.get(row["circuit"], "")} for row in rows]
    whole = [row for row in rows if row["proved"] == "cec"]
    return (
        f"## Small circuits, {seconds} s on one core",
        f"{CORES} circuits are searched at a time. ABC takes a don't-care as 0.",
        summary(
            rows,
            ("beside `&deepsyn` at equal time", beside("&deepsyn", rows)),
            ("the same, on circuits without don't-cares", beside("&deepsyn", whole)),
        ),
        details(rows),
        *refusals.values(),
    )


def wide_section(seconds, seed, scratch):
    numbers = np.arange(1 << 16)
    functions = {
        "8-bit multiplier": (numbers & 255) * (numbers >> 8),
        "random permutation": np.random.default_rng(seed).permutation(numbers),
    }
    rows = [sixteen(name, results, seconds, scratch) for name, results in functions.items()]
    return (
        f"## 16 inputs and 16 outputs, {seconds} s on one core",
        "These seconds are the whole command's, with Python's start and the saving of the model.",
        table(["function", "right", "AND nodes", "seconds", "MB"], rows),
    )


def main(given, scratch):
    paths = sorted([*given.data.glob("pla/*.pla"), *given.data.glob("truth/*.truth")])
    larger = [path for path in paths if path.stem in LARGE][: given.count]
    smaller = [path for path in paths if path.stem not in LARGE][: given.count]
    with open(given.data / "truth" / "best.csv") as file:
        best = {row["name"]: int(row["best_and_nodes"]) for row in csv.DictReader(file)}
    fitted(larger[0], scratch)  # which compiles
    publish(
        "circuits",
        "Circuits beside ABC and the best known",
        f"The seed is {given.seed}, and ratios are geometric means. ABC's `strash` counts every "
        "circuit's AND nodes. The exported AIGER is simulated on all rows by "
        "tests/naive_circuits.py, and where the source has no don't-cares ABC's `cec` proves it "
        "too. The .pla files are the MCNC and Espresso examples, and the .truth files are from the "
        "IWLS 2022 contest. The best known is the fewest AND nodes submitted in the contests of "
        "2022 to 2025. The search was tuned on the larger functions, with other seeds.",
        *large_section(larger, best, given.large_seconds, given.seed, scratch),
        *small_section(smaller, best, given.seconds, given.seed),
        *wide_section(given.seconds, given.seed, scratch),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--large-seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, help="use only the first circuits of each section")
    with tempfile.TemporaryDirectory() as name:
        main(parser.parse_args(), Path(name))
