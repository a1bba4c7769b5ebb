"""The report's tables, before they are put into Markdown or LaTeX."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from bpnumba.experiments import paper
from bpnumba.experiments.benchmarks import GROUPS
from bpnumba.experiments.cells import MEASURES, Cell, defaults
from bpnumba.experiments.comparisons import CRITERIA, TESTED_ON_EACH_PROBLEM, Family, ProblemTest
from bpnumba.experiments.statistics import LEVEL, success_interval
from bpnumba.experiments.summary import beside_paper
from bpnumba.support.layout import figure


class Section(NamedTuple):
    """A table, with its title and what must be said about it."""

    title: str
    text: str
    header: list[str]
    rows: list[list[str]]


def sections(family: Family) -> list[Section]:
    """Each table on `family` that has any rows."""
    return [section for section in _all_sections(family) if section.rows]


def _all_sections(family: Family) -> Iterator[Section]:
    yield Section(
        "Missing runs",
        "Each ranking leaves out the problems that lack a configuration.",
        ["missing"],
        [[line] for line in family.missing()],
    )
    yield _own_problems(family)
    yield _changed_settings(family)
    yield _mean_success(family)
    if len(family.labels) > 1:
        yield _ranks(family)
    for measure in MEASURES:
        yield _means(family, measure)
        yield _spreads(family, measure)
        if measure in TESTED_ON_EACH_PROBLEM and measure in family.rankings:
            yield _problem_tests(family, measure)


def _own_problems(family: Family) -> Section:
    rows = [
        [problem, subject.domain or "-", subject.data]
        for problem, subject in family.subjects.items()
        if subject.data
    ]
    text = "These are not benchmarks. The digest changes with their data and instructions."
    return Section("Own problems", text, ["problem", "domain", "digest"], rows)


def _changed_settings(family: Family) -> Section:
    changes = {}
    for cell in family.cells:
        usual = defaults(cell.config)
        changes[cell.label] = " ".join(
            f"{name}={value}"
            for name, value in cell.settings.items()
            if value != usual.get(name, value)
        )
    rows = [[label, changes[label]] for label in family.labels if changes[label]]
    return Section("Settings", "These differ from the defaults.", ["config", "changed"], rows)


def _mean_success(family: Family) -> Section:
    def entry(problems: list[str], label: str) -> str:
        cells = [family.grid.get((problem, label)) for problem in problems]
        known = [cell for cell in cells if cell and "success" in cell.means]
        if len(known) < len(problems):
            return "-"
        ours = f"{fmean(cell.means['success'] for cell in known):.1f}"
        if not all(cell.in_paper for cell in known):
            return ours
        return f"{ours} ({fmean(cell.in_paper['success'] for cell in known):.1f})"

    groups = family.groups()
    if "boolean" in groups and "categorical" in groups:
        groups = {"discrete": groups["boolean"] + groups["categorical"], **groups}
    if len(groups) > 1:
        groups["paper" if _benchmarks(family) == GROUPS["paper"] else "all"] = family.problems
    rows = [
        [f"{group} ({len(problems)})", *(entry(problems, label) for label in family.labels)]
        for group, problems in groups.items()
    ]
    return Section("Mean success %", "", ["problems", *family.labels], _filled(rows))


def _benchmarks(family: Family, problems: list[str] | None = None) -> list[str]:
    """These problems, or all of the family's, if every one is a benchmark; otherwise none."""
    problems = problems or family.problems
    return problems if all(family.subjects[each].is_benchmark for each in problems) else []


def _ranks(family: Family) -> Section:
    rows = []
    for name, ranking in family.rankings.items():
        ranked = list(family.ranked_problems(CRITERIA[name]))
        if name == "solution_size":  # which problems have solutions is itself a result
            ranked = list(family.ranked_problems(CRITERIA["size"]))
        printed = paper.ranks(name, _benchmarks(family, ranked), family.labels)
        first = next(iter(ranking.ranks))
        row = [CRITERIA[name].title, str(ranking.problems)]
        for label in family.labels:
            entry = f"{ranking.ranks[label]:.2f}"
            if ranking.differ(first, label):
                entry += "†"
            if printed:
                entry += f" ({printed[label]:.2f})"
            row.append(entry)
        tests = [figure(ranking.friedman_p), figure(ranking.critical_difference)]
        rows.append([*row, *tests, ranking.method or "-"])
    header = ["measure", "problems", *family.labels, "Friedman p", "critical difference", "method"]
    text = (
        f"Lower is better. † marks those that the first outranks at the {LEVEL} level, "
        "by the Wilcoxon-Nemenyi-McDonald-Thompson test."
    )
    return Section("Mean ranks", text, header, rows)


def _by_problem(family: Family, entries: dict[tuple[str, str], str]) -> list[list[str]]:
    return _filled(
        [
            [problem, *(entries.get((problem, label), "-") for label in family.labels)]
            for problem in family.problems
        ]
    )


def _filled(rows: list[list[str]]) -> list[list[str]]:
    return [row for row in rows if any(entry != "-" for entry in row[1:])]


def _means(family: Family, measure: str) -> Section:
    def entry(cell: Cell) -> str:
        text = beside_paper(cell, measure)
        if measure == "success" and cell.records:
            low, high = success_interval(cell.solved, len(cell.records))
            return f"{text} [{low:.0f}, {high:.0f}]"
        if measure in cell.spreads and cell.spreads[measure].deviation is not None:
            return f"{text} ± {figure(cell.spreads[measure].deviation)}"
        return text

    entries = {key: entry(cell) for key, cell in family.grid.items() if measure in cell.means}
    text = ""
    if any("[" in each for each in entries.values()):
        text = "Square brackets hold Wilson's 95% interval."
    elif any("±" in each for each in entries.values()):
        text = "The mean ± the standard deviation."
    title = f"By problem: {MEASURES[measure].title}"
    return Section(title, text, ["problem", *family.labels], _by_problem(family, entries))


def _spreads(family: Family, measure: str) -> Section:
    entries = {
        key: f"{figure(s.median)} [{figure(s.lower_quartile)}, {figure(s.upper_quartile)}]"
        for key, cell in family.grid.items()
        if (s := cell.spreads.get(measure))
    }
    title = f"By problem: median {MEASURES[measure].title}"
    text = "Square brackets hold the quartiles."
    return Section(title, text, ["problem", *family.labels], _by_problem(family, entries))


def _problem_tests(family: Family, measure: str) -> Section:
    ranking = family.rankings.get(f"median_{measure}") or family.rankings[measure]
    leader = next(iter(ranking.ranks))
    rivals = [label for label in family.labels if label != leader]
    tests: dict[tuple[str, str], ProblemTest] = {}
    for test in family.problem_tests:
        if test.measure == measure and test.first == leader:
            tests[test.problem, test.second] = test
        elif test.measure == measure and test.second == leader:
            tests[test.problem, test.first] = test._replace(effect=1 - test.effect)

    def entry(test: ProblemTest | None) -> str:
        if test is None:
            return "-"
        mark = "†" if test.holm_p <= LEVEL else ""
        return f"{test.effect:.2f}{mark} [{test.holm_p:.2g}]"

    def tally(rival: str) -> str:
        against = [test for (_, label), test in tests.items() if label == rival]
        wins = sum(test.holm_p <= LEVEL and test.effect > 0.5 for test in against)
        losses = sum(test.holm_p <= LEVEL and test.effect < 0.5 for test in against)
        return f"{wins} / {len(against) - wins - losses} / {losses}"

    rows = _filled([[p, *(entry(tests.get((p, r))) for r in rivals)] for p in family.problems])
    if rows:
        rows.append(["better / undecided / worse", *map(tally, rivals)])
    method = "Fisher's exact test" if MEASURES[measure].is_rate else "the Mann-Whitney test"
    count = sum(test.measure == measure for test in family.problem_tests)
    text = (
        f"Vargha and Delaney's A: the chance that a run of {leader}, which ranks first, beats a "
        f"run of the other, with a tie counting half. Square brackets hold p by {method}, with "
        f"Holm's correction for the {count:,} tests of all pairs; † marks those up to {LEVEL}."
    )
    title = f"Tests by problem: {CRITERIA[measure].title}"
    return Section(title, text, ["problem", *rivals], rows)
