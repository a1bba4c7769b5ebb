"""What a person sees after a grid has run: a table, and for a few problems the best program."""

from bpnumba.experiments.cells import MEASURES, Cell, notes, summarise
from bpnumba.experiments.records import Record, name_of
from bpnumba.experiments.trial import Setup
from bpnumba.support.layout import figure, table

MOST_PROGRAMS_SHOWN = 5


def beside_paper(cell: Cell, measure: str) -> str:
    """The mean of `measure` in `cell`, and in brackets the paper's, if it has one."""
    ours = figure(cell.means.get(measure))
    return f"{ours} ({figure(cell.in_paper[measure])})" if measure in cell.in_paper else ours


def overview(runs: list[tuple[Setup, Record]]) -> str:
    """The text for these `runs`, each a setup and its record."""
    cells = summarise(record for _, record in runs)
    measures = [
        name
        for name, measure in MEASURES.items()
        if not measure.solved_only and any(name in cell.means for cell in cells)
    ]
    header = ["problem", "config", "solved", *(MEASURES[name].title for name in measures)]
    rows = [
        [cell.problem, cell.label, f"{cell.solved}/{len(cell.records)}"]
        + [beside_paper(cell, name) for name in measures]
        for cell in cells
    ]
    lines = [table(header, rows)]
    if any(cell.in_paper for cell in cells):
        lines.append("Means over the runs, with the 2014 paper's figures in brackets.")
    lines += notes(cells)
    problems = dict.fromkeys(cell.problem for cell in cells)
    if len(problems) <= MOST_PROGRAMS_SHOWN:
        setups = {name_of(record): setup for setup, record in runs}
        for problem in problems:
            lines.append(_best([cell for cell in cells if cell.problem == problem], setups))
    return "\n".join(lines)


def _best(cells: list[Cell], setups: dict[str, Setup]) -> str:
    def cost(run: Record) -> tuple[bool, float, int]:
        return not run["recovered"], run["error"], run["size"]

    cell = min(cells, key=lambda each: min(map(cost, each.records)))
    run = min(cell.records, key=cost)
    setup = setups[name_of(run)]
    text = run["program"]
    if setup.domain in ("discrete", "regression"):
        text = setup.problem.parse(text).readable(setup.problem.variables)
    about = f"{cell.label}, seed {run['seed']}, error {figure(run['error'])}, size {run['size']}"
    return f"\nBest for {cell.problem} ({about}):\n{text}"
