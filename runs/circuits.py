"""Circuits from `fit` beside ABC's. The data folder holds pla/*.pla and truth/*.truth.

truth/best.csv has the columns `name` and `best_and_nodes`.
"""

import argparse
import csv
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bpnumba.errors import InputError
from bpnumba.export import netlists
from bpnumba.fitting import circuits
from bpnumba.kernels.clock import Clock
from bpnumba.model import Model
from bpnumba.settings import GuidedSettings
from tests import naive_circuits as naive

from .commands import command
from .publish import SEED, publish, table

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


def compare(path, seconds, seed, scratch):
    clock = Clock()
    *_, model = circuits.fit(path, GuidedSettings(time=seconds), seed)
    took = clock.seconds
    read, wanted = for_abc(path, scratch)
    netlist = scratch / "ours.blif"
    netlist.write_text(netlists.blif(model))
    right = naive.meets(naive.blif(netlist.read_text()), wanted)
    proof = "rows that matter"
    if all((on | off).bit_count() == 2 ** len(model.inputs) for on, off in wanted):
        proof = "cec"
        right &= "are equivalent" in naive.abc(f"{read}; strash; cec {netlist}")
    deepsyn = f"&get; &deepsyn -T {seconds}; &put"
    return {
        "circuit": path.stem,
        "inputs": len(model.inputs),
        "outputs": len(model.outputs),
        "proved": proof if right else "WRONG",
        "seconds": took,
        "bpnumba": naive.and_nodes(f"read {netlist}; strash"),
        "dc2": naive.and_nodes(f"{read}; strash; dc2; dc2"),
        "&deepsyn": naive.and_nodes(
            f'alias compress2rs "{COMPRESS2RS}"; {read}; strash; {deepsyn}'
        ),
    }


def sixteen(name, results, seconds, scratch):
    """Fit 16 outputs of 16 inputs through the command line, in a process of its own."""
    path = scratch / "wide.truth"
    out = scratch / "wide.json"
    netlist = scratch / "wide.blif"
    path.write_text("".join("".join(map(str, results[::-1] >> i & 1)) + "\n" for i in range(16)))
    done = command("fit", path, "--time", seconds, "--out", out)
    netlist.write_text(netlists.blif(Model.load(out)))
    columns = naive.blif(netlist.read_text())
    right = naive.meets(columns, naive.truth(path.read_text()))
    gates = naive.and_nodes(f"read {netlist}; strash")
    return name, "yes" if right else "NO", gates, done.seconds, done.megabytes


def main(folder, seconds, seed, count, scratch):
    paths = sorted([*folder.glob("pla/*.pla"), *folder.glob("truth/*.truth")])[:count]
    (scratch / "warm.truth").write_text("01101001\n")
    list(circuits.fit(scratch / "warm.truth", GuidedSettings(effort=0.01), seed))
    numbers = np.arange(1 << 16)
    functions = {
        "8-bit multiplier": (numbers & 255) * (numbers >> 8),
        "random permutation": np.random.default_rng(seed).permutation(numbers),
    }
    wide = [sixteen(name, results, seconds, scratch) for name, results in functions.items()]
    with open(folder / "truth" / "best.csv") as file:
        best = {row["name"]: int(row["best_and_nodes"]) for row in csv.DictReader(file)}
    rows = []
    refused = []
    for path in paths:
        try:
            row = compare(path, seconds, seed, scratch)
            rows.append(row | {"best known": best.get(path.stem, "")})
        except InputError as error:
            refused.append(f"Refused: `{str(error).replace(str(path), path.name)}`.")

    def beside(peer, rows=rows):
        ratios = [row["bpnumba"] / row[peer] for row in rows if row[peer]]
        fewer = sum(ratio < 1 for ratio in ratios)
        more = sum(ratio > 1 for ratio in ratios)
        mean = geometric_mean(ratios or [np.nan])
        return f"{mean:.3f} times; fewer on {fewer} and more on {more} of {len(ratios)}"

    proved = sum(row["proved"] != "WRONG" for row in rows)
    whole = [row for row in rows if row["proved"] == "cec"]
    summary = [
        (f"circuits proved equal, {seconds} s", f"{proved} of {len(rows)}"),
        ("AND nodes beside `strash; dc2; dc2`", beside("dc2")),
        ("beside `&deepsyn` at equal time", beside("&deepsyn")),
        ("the same, on circuits without don't-cares", beside("&deepsyn", whole)),
        ("beside the best known", beside("best known")),
    ]
    publish(
        "circuits",
        "Circuits beside ABC",
        f"One core, {seconds} s for bpnumba (seed {seed}) and for `&deepsyn`; ratios are geometric "
        "means. ABC's `strash` counts every circuit's AND nodes. The exported BLIF is simulated on "
        "all rows by tests/naive_circuits.py, and where the source has no don't-cares ABC's `cec` "
        "proves it too. ABC takes a don't-care as 0. The .pla files are the MCNC and Espresso "
        "examples, and the .truth files are from the IWLS 2022 contest. The best known is the "
        "fewest AND nodes submitted in the contests of 2022 to 2025.",
        table(["measure", "result"], summary),
        table(list(rows[0]), [row.values() for row in rows]),
        *refused,
        "## 16 inputs and 16 outputs",
        "These seconds are the whole command's, with Python's start and the saving of the model.",
        table(["function", "right", "AND nodes", "seconds", "MB"], wide),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--count", type=int, help="use only the first circuits")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(given.data, given.seconds, given.seed, given.count, Path(name))
