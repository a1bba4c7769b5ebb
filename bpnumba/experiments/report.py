"""The report on stored runs, as Markdown, LaTeX, CSV, JSON and figures."""

import csv
import io
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bpnumba.errors import InputError, extras
from bpnumba.experiments import paper, store
from bpnumba.experiments.cells import MEASURES, Cell, Spread, notes, summarise
from bpnumba.experiments.comparisons import Family, ProblemTest, families
from bpnumba.experiments.records import DATA
from bpnumba.experiments.sections import Section, sections
from bpnumba.experiments.statistics import success_interval
from bpnumba.support.escaping import for_latex, for_markdown, for_spreadsheet
from bpnumba.support.files import FileKind, check_outputs, write_atomically

log = logging.getLogger("bpnumba")

# How each file that a report may replace begins: as an earlier report's.
TEXTS = {
    "report.md": FileKind("an earlier report", rb"# Report\r?\n\r?\n"),
    "report.tex": FileKind(
        "an earlier report", rb"% Tables by bpnumba|\\begin\{table\}\\centering"
    ),
    "table3.csv": FileKind("an earlier report's table", rb"problem,config,runs,success_percent,"),
    "tests.csv": FileKind("an earlier report's table", rb"measure,problem,first,second,"),
}
FIGURES = {
    ".png": FileKind("an earlier report's figure", rb"\x89PNG.*Matplotlib"),
    ".svg": FileKind("an earlier report's figure", rb"<\?xml.*Matplotlib"),
    ".pdf": FileKind("an earlier report's figure", rb"%PDF"),
}
LATEX_OPENING = r"% Tables by bpnumba. They need \usepackage{graphicx}."


def _cells(source: Path) -> list[Cell]:
    if not source.exists():
        raise InputError(f"there is no folder or file {source}")
    if source.is_file() and source.suffix.lower() not in store.SUFFIXES:
        with extras():
            from bpnumba.experiments.tabulated import read_cells
        return read_cells(source)
    if cells := summarise(store.load(source).values()):
        return cells
    raise InputError(f"{source} holds no records; store some with --out")


def _row(cell: Cell) -> dict[str, Any]:
    """A row of table3.csv, which `report` can read again."""
    row: dict[str, Any] = {
        "problem": cell.problem,
        "config": cell.label,
        "runs": len(cell.records) or None,
    }
    for measure in MEASURES:
        row[paper.column_of(measure)] = cell.means.get(measure)
    row["success_low"] = None
    row["success_high"] = None
    if cell.records:
        low, high = success_interval(cell.solved, len(cell.records))
        row["success_low"] = float(low)
        row["success_high"] = float(high)
    for measure, column in paper.COLUMNS.items():
        row[f"paper_{column}"] = cell.in_paper.get(measure)
    for measure in (name for name, each in MEASURES.items() if not each.is_rate):
        for part in Spread._fields:
            spread = cell.spreads.get(measure)
            row[f"{paper.column_of(measure)}_{part}"] = getattr(spread, part, None)
    row[DATA] = cell.subject.data or None
    return row


def as_json(source: Path) -> dict[str, Any]:
    """The report on the folder, records or table at `source`, as JSON values."""
    cells = _cells(source)
    ranks: dict[str, dict[str, float]] = {}
    tests: dict[str, dict[str, Any]] = {}
    missing = []
    problem_tests = []
    for family in families(cells):
        missing += family.missing()
        problem_tests += [test._asdict() for test in family.problem_tests]
        for criterion, ranking in family.rankings.items():
            ranks.setdefault(criterion, {}).update(ranking.ranks)
            results = {name: value for name, value in asdict(ranking).items() if name != "ranks"}
            tests.setdefault(family.name, {})[criterion] = results
    return {
        "ranks": ranks,
        "tests": tests,
        "missing": missing,
        "notes": notes(cells),
        "table": [_row(cell) for cell in cells],
        "problem_tests": problem_tests,
    }


def _markdown(section: Section) -> str:
    def line(entries: list[str]) -> str:
        return f"| {' | '.join(map(for_markdown, entries))} |"

    rule = "|" + "---|" * len(section.header)
    table = "\n".join([line(section.header), rule, *map(line, section.rows)])
    parts = [f"## {section.title}", for_markdown(section.text), table]
    return "\n\n".join(part for part in parts if part)


def _latex(section: Section, caveats: str) -> str:
    def line(entries: list[str]) -> str:
        return " & ".join(map(for_latex, entries)) + r" \\"

    caption = " ".join(part for part in [f"{section.title}.", section.text, caveats] if part)
    columns = "l" + "r" * (len(section.header) - 1)
    return "\n".join(
        [
            r"\begin{table}\centering\footnotesize",
            rf"\caption{{{for_latex(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            line(section.header),
            r"\hline",
            *map(line, section.rows),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def _csv(header: list[str], rows: list[list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        entries = ("" if value is None else str(value).replace("\0", " ") for value in row)
        writer.writerow(for_spreadsheet("\0".join(entries)))
    return text.getvalue()


def _figures(compared: list[Family]) -> dict[str, bytes]:
    try:
        with extras():
            from bpnumba.experiments.plots import draw
    except ModuleNotFoundError as missing:
        log.warning("no plots: %s", missing)
        return {}
    return {name: content for family in compared for name, content in draw(family).items()}


def write(source: Path, out: Path) -> str:
    """Write the report on `source` into the folder `out`. Returns its tables as Markdown."""
    cells = _cells(source)
    store.make_folder(out)
    check_outputs([(out / name, kind) for name, kind in TEXTS.items()], [source])
    compared = families(cells)
    figures = _figures(compared)
    check_outputs([(out / name, FIGURES[Path(name).suffix]) for name in figures], [source])

    caveats = notes(cells)
    if any(cell.in_paper for cell in cells):
        caveats.insert(0, "Round brackets hold the 2014 paper's figures.")
    runs = sum(len(cell.records) for cell in cells)
    extent = f"Means over {runs:,} runs." if runs else f"Means of {len(cells):,} cells."
    tables = [section for family in compared for section in sections(family)]
    markdown = "\n\n".join(["# Report", " ".join([extent, *caveats]), *map(_markdown, tables)])
    images = [f"![{Path(name).stem}]({name})" for name in figures if name.endswith(".svg")]
    rows = [_row(cell) for cell in cells]
    tests = [list(test) for family in compared for test in family.problem_tests]
    latex = [_latex(section, " ".join(caveats)) for section in tables]
    texts = {
        "report.md": "\n\n".join([markdown, *images]) + "\n",
        "report.tex": "\n\n".join([LATEX_OPENING, *latex]) + "\n",
        "table3.csv": _csv(list(rows[0]), [list(row.values()) for row in rows]),
        "tests.csv": _csv(list(ProblemTest._fields), tests),
    }
    for name, text in texts.items():
        write_atomically(out / name, text.encode(errors="backslashreplace"))
    for name, content in figures.items():
        write_atomically(out / name, content)
    return markdown
