"""The report on stored runs: all that section 4.3 gives, as Markdown, LaTeX, CSV and plots."""

import csv
import io
import logging
from dataclasses import asdict, fields
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bpnumba.configs import CONFIGS, PAPER
from bpnumba.errors import InputError, extras
from bpnumba.experiments import store
from bpnumba.experiments.benchmarks import GROUPS, domain_of
from bpnumba.experiments.statistics import LEVEL, Comparison, compare, success_interval
from bpnumba.experiments.summary import (
    COLUMNS,
    TITLES,
    Cell,
    beside_paper,
    figure,
    notes,
    read_csv,
    summarise,
)
from bpnumba.support.escaping import for_latex, for_markdown, for_spreadsheet
from bpnumba.support.files import write_atomically

log = logging.getLogger("bpnumba")

# The mean ranks printed in section 4.3, in the order of PAPER.
PAPER_RANKS = {
    "success": (3.86, 3.10, 4.83, 3.36, 3.43, 2.43),
    "error": (3.79, 2.21, 5.80, 3.31, 3.71, 2.17),
    "test_error": (3.47, 3.59, 4.47, 3.47, 2.65, 3.35),
    "time": (1.09, 4.97, 3.11, 4.09, 3.77, 3.97),
    "size": (4.81, 5.56, 1.26, 2.89, 2.57, 3.91),
    "solution_size": (4.90, 5.10, 2.35, 3.20, 1.35, 4.10),
}


class Section(NamedTuple):
    title: str
    text: str
    rows: list[list[str]]  # the first is the header


def _cells(source: Path) -> list[Cell]:
    if not source.exists():
        raise InputError(f"there is no folder or file {source}")
    if source.is_file() and source.suffix.lower() not in (".json", ".jsonl"):
        return read_csv(source)
    if cells := summarise(store.load(source).values()):
        return cells
    raise InputError(f"{source} holds no records; store some with --out")


def _families(cells: list[Cell]) -> dict[str, list[Cell]]:
    """Push and tree configurations share no problem, so each kind is compared on its own."""
    families: dict[str, list[Cell]] = {}
    for cell in cells:
        family = "push" if domain_of(cell.problem) == "push" else "trees"
        families.setdefault(family, []).append(cell)
    return families


def _comparisons(family: list[Cell]) -> dict[str, Comparison]:
    return {measure: found for measure in TITLES if (found := compare(family, measure))}


def _missing(family: list[Cell]) -> list[str]:
    """What the grid of all its problems, configurations and seeds lacks."""
    have = {(c.problem, c.label): {run["seed"] for run in c.records} for c in family}
    problems, labels = (dict.fromkeys(names) for names in zip(*have))
    seeds, lines = set().union(*have.values()), []
    for key in ((problem, label) for problem in problems for label in labels):
        if key not in have:
            lines.append(f"{' '.join(key)}: all runs")
        elif lacking := sorted(seeds - have[key]):
            shown = ", ".join(map(str, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
            lines.append(f"{' '.join(key)}: {len(lacking)} of {len(seeds)} runs (seeds {shown})")
    return lines


def _interval(cell: Cell) -> tuple[float, float] | None:
    solved = sum(run["solved"] for run in cell.records)
    return success_interval(solved, len(cell.records)) if cell.records else None


def _flat(cell: Cell) -> dict[str, Any]:
    """A row of table3.csv, which `report` can read again."""
    return {
        "problem": cell.problem,
        "config": cell.label,
        "runs": len(cell.records) or None,
        **{COLUMNS.get(measure, measure): cell.means.get(measure) for measure in TITLES},
        **dict(zip(("success_low", "success_high"), _interval(cell) or (None, None))),
        **{f"paper_{name}": cell.in_paper.get(measure) for measure, name in COLUMNS.items()},
    }


def as_json(source: Path) -> dict[str, Any]:
    cells = _cells(source)
    result: dict[str, Any] = {"ranks": {}, "tests": {}, "missing": [], "notes": notes(cells)}
    for name, family in _families(cells).items():
        result["missing"] += _missing(family)
        for measure, comparison in _comparisons(family).items():
            tests = result["tests"].setdefault(name, {})[measure] = asdict(comparison)
            result["ranks"].setdefault(measure, {}).update(tests.pop("ranks"))
    return result | {"table": list(map(_flat, cells))}


def _changed_settings(family: list[Cell]) -> list[list[str]]:
    rows = {}
    for cell in family:
        if cell.records and (default := CONFIGS.get(cell.config)):
            usual = {entry.name: getattr(default, entry.name) for entry in fields(default)}
            used = cell.records[0]["settings"].items()
            if changed := [f"{k}={v}" for k, v in used if v != usual.get(k, v)]:
                rows[cell.label] = [cell.label, " ".join(changed)]
    return list(rows.values())


def _sections(family: list[Cell], comparisons: dict[str, Comparison]) -> list[Section]:
    labels = list(dict.fromkeys(cell.label for cell in family))
    problems = list(dict.fromkeys(cell.problem for cell in family))
    grid = {(cell.problem, cell.label): cell for cell in family}
    sections = []
    if missing := _missing(family):
        text = "Each ranking leaves out the problems that lack a configuration."
        sections.append(Section("Missing runs", text, [["missing"], *([m] for m in missing)]))
    if changed := _changed_settings(family):
        text = "These differ from the defaults, and so from the paper's."
        sections.append(Section("Settings", text, [["config", "changed"], *changed]))

    def mean_success(names: list[str], label: str) -> str:
        cells = [grid[p, label] for p in names if (p, label) in grid]
        if len(cells) < len(names) or not all("success" in cell.means for cell in cells):
            return "-"
        theirs = [cell.in_paper for cell in cells]
        printed = f" ({fmean(t['success'] for t in theirs):.1f})" if all(theirs) else ""
        return f"{fmean(cell.means['success'] for cell in cells):.1f}{printed}"

    groups = {"discrete": GROUPS["boolean"] + GROUPS["categorical"], **GROUPS}
    rows = [
        [f"{group} ({len(names)})", *(mean_success(names, label) for label in labels)]
        for group, members in groups.items()
        if (names := [problem for problem in problems if problem in members])
    ]
    if rows:
        sections.append(Section("Mean success %", "", [["problems", *labels], *rows]))
    if len(labels) > 1 and comparisons:
        sections.append(_rank_section(labels, comparisons))

    def entry(cell: Cell | None, measure: str) -> str:
        if cell is None or measure not in cell.means:
            return "-"
        interval = _interval(cell) if measure == "success" else None
        bounds = " [{:.0f}, {:.0f}]".format(*interval) if interval else ""
        return beside_paper(cell, measure) + bounds

    for measure, title in TITLES.items():
        rows = [[p, *(entry(grid.get((p, label)), measure) for label in labels)] for p in problems]
        if rows := [row for row in rows if set(row[1:]) != {"-"}]:
            text = "Square brackets hold Wilson's 95% interval." if measure == "success" else ""
            sections.append(Section(f"By problem: {title}", text, [["problem", *labels], *rows]))
    return sections


def _rank_section(labels: list[str], comparisons: dict[str, Comparison]) -> Section:
    rows = [["measure", "problems", *labels, "Friedman p", "critical difference"]]
    # A rank can stand beside the paper's only among the same six rivals.
    comparable = PAPER_RANKS if set(labels) == set(PAPER) else {}
    for measure, found in comparisons.items():
        printed = dict(zip(PAPER, comparable.get(measure, ())))
        bar = min(found.ranks.values()) + (found.critical_difference or len(labels))
        ranks = [
            f"{found.ranks[label]:.2f}{'†' if found.ranks[label] > bar else ''}"
            + (f" ({printed[label]:.2f})" if printed else "")
            for label in labels
        ]
        tests = map(figure, (found.friedman_p, found.critical_difference))
        rows.append([TITLES[measure].removesuffix(" %"), str(found.problems), *ranks, *tests])
    text = (
        f"Lower is better. † marks those that the first outranks at the {LEVEL} level, "
        "by the Wilcoxon-Nemenyi-McDonald-Thompson test."
    )
    return Section("Mean ranks", text, rows)


def _markdown(section: Section) -> str:
    header, *rows = (f"| {' | '.join(map(for_markdown, row))} |" for row in section.rows)
    table = "\n".join([header, "|" + "---|" * len(section.rows[0]), *rows])
    return "\n\n".join(filter(None, [f"## {section.title}", section.text, table]))


def _latex(section: Section) -> str:
    header, *rows = (" & ".join(map(for_latex, row)) + r" \\" for row in section.rows)
    caption = for_latex(f"{section.title}. {section.text}".strip())
    columns = "l" + "r" * (len(section.rows[0]) - 1)
    opening = [r"\begin{table}\centering\footnotesize", f"\\caption{{{caption}}}"]
    tabular = [f"\\begin{{tabular}}{{{columns}}}", header, r"\hline", *rows, r"\end{tabular}"]
    return "\n".join([*opening, *tabular, r"\end{table}"])


def _csv(cells: list[Cell]) -> str:
    text, rows = io.StringIO(), list(map(_flat, cells))
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    for row in rows:
        texts = ("" if value is None else str(value).replace("\0", " ") for value in row.values())
        writer.writerow(for_spreadsheet("\0".join(texts)))
    return text.getvalue()


def write(source: Path, out: Path) -> str:
    """Write the report's files into `out`. Returns the Markdown."""
    cells = _cells(source)
    out.mkdir(parents=True, exist_ok=True)
    runs = sum(len(cell.records) for cell in cells)
    counted = f"Means over {runs:,} runs. " if runs else ""
    caveats = " ".join(["Round brackets hold the 2014 paper's figures.", *notes(cells)])
    sections: list[Section] = []
    pictures: dict[str, bytes] = {}
    for name, family in _families(cells).items():
        comparisons = _comparisons(family)
        sections += _sections(family, comparisons)
        try:
            with extras():
                from bpnumba.experiments.plots import draw
            pictures |= {f"{k}-{name}.png": png for k, png in draw(family, comparisons).items()}
        except ModuleNotFoundError as missing:
            log.warning("no plots: %s", missing)
    parts = ["# Report", counted + caveats, *map(_markdown, sections)]
    markdown = "\n\n".join([*parts, *(f"![{name}]({name})" for name in pictures)])
    latex = "\n\n".join(_latex(s._replace(text=f"{s.text} {caveats}".strip())) for s in sections)
    texts = {"report.md": markdown + "\n", "report.tex": latex + "\n", "table3.csv": _csv(cells)}
    for name, content in ({k: text.encode() for k, text in texts.items()} | pictures).items():
        write_atomically(out / name, content)
    return "\n\n".join(parts)
