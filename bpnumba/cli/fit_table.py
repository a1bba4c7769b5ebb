"""`fit` on a table: from the options to a search for each target, and on to the result."""

import time
from argparse import Namespace
from contextlib import closing

from bpnumba.cli import fit_report
from bpnumba.cli.reading import read_table
from bpnumba.cli.saving import NEWS_INTERVAL, deliver, say, undisturbed
from bpnumba.errors import InputError
from bpnumba.fitting.class_weights import ClassWeight
from bpnumba.fitting.fit import Fit, Request
from bpnumba.fitting.tables import Roles, examples_of
from bpnumba.kernels.clock import Clock
from bpnumba.model import MAX_SIZE, Model
from bpnumba.readers.formula_text import named_target
from bpnumba.readers.tables import Table
from bpnumba.settings import Settings, number
lazy from bpnumba.fitting.plot import plot

MAX_HOLDOUT = 0.9
MAX_NOTES = 50


def _left_sides(formulas: list[str], table: Table) -> list[str]:
    """The targets that the formulas name, if the left side of each is a column."""
    names = [named_target(each) or "" for each in formulas]
    columns = {name.casefold() for name in table.names}
    return names if all(name.casefold() in columns for name in names) else []


def _roles(table: Table, arguments: Namespace) -> Roles:
    targets = arguments.target or _left_sides(arguments.formula, table)
    task = arguments.task
    holdout = None
    if arguments.formula or arguments.noise:
        if task == "classification" or arguments.class_weight:
            raise InputError("--formula and --noise do not apply to classes")
        task = "regression"
    if arguments.holdout is not None:
        holdout = number("--holdout", arguments.holdout, 0.0, MAX_HOLDOUT)
    elif arguments.formula:  # whose constants are the result, and should rest on every row
        holdout = 0.0
    return Roles(targets, arguments.sigma, arguments.ignore, task, holdout)


def _class_weight(text: str | None) -> ClassWeight:
    if text is None or "=" not in text:
        return text or "auto"
    pairs = (each.rpartition("=") for each in text.split(","))
    return {label.strip(): weight for label, _, weight in pairs}


def _fits(table: Table, arguments: Namespace, settings: Settings) -> list[Fit]:
    targets = examples_of(table, _roles(table, arguments), arguments.seed)
    if len(arguments.formula) not in (0, len(targets)):
        raise InputError(f"give one --formula for each of the {len(targets)} targets, in order")
    if arguments.class_weight and not any(each.target.labels for each in targets):
        raise InputError("--class-weight does not apply to numbers; --task can make them classes")
    max_size = None
    if arguments.max_size is not None:
        max_size = number("--max-size", arguments.max_size, 1, MAX_SIZE)
    fits = []
    for examples, formula in zip(targets, arguments.formula or [None] * len(targets)):
        request = Request(
            settings=settings,
            seed=arguments.seed,
            jobs=arguments.jobs,
            instructions=arguments.instructions,
            max_size=max_size,
            formula=formula,
            class_weight=_class_weight(arguments.class_weight),
        )
        fits.append(Fit(examples, request))
        fits[-1].refuse_as_constants(table.names)
    return fits


def _say_notes(fits: list[Fit], arguments: Namespace) -> None:
    notes = list(dict.fromkeys(note for fit in fits for note in fit.examples.notes))
    for note in notes[:MAX_NOTES]:
        say(note)
    if len(notes) > MAX_NOTES:
        say(f"and {len(notes) - MAX_NOTES:,} more notes on columns")
    hint = "" if arguments.task or arguments.formula else "; --task overrides this"
    for target in (fit.examples.target for fit in fits):
        taken = f"{len(target.labels)} classes" if target.labels else "numbers"
        say(f"took the target {target.name!r} for {taken}{hint}")


def _search(fit: Fit, clock: Clock, share: float) -> None:
    due = 0.0
    last = ""
    with closing(fit.run(clock, share)) as steps:
        for _ in steps:
            if time.monotonic() >= due:
                news = fit_report.news(fit)
                if news != last:
                    say(news)
                last = news
                due = time.monotonic() + NEWS_INTERVAL


def _finish(table: Table, fits: list[Fit], arguments: Namespace) -> None:
    done = [(fit, fit.result()) for fit in fits if fit.has_model]
    if not done:
        return
    for fit in fits[len(done) :]:
        say(f"stopped before any model of {fit.examples.target.name!r} was found")
    model = Model.gathering([result.model for _, result in done])
    report = "\n\n".join(fit_report.report(fit, result, table.rows) for fit, result in done)
    try:
        deliver(model, arguments.out, arguments.file, report)
    finally:
        if arguments.plot:
            plot(arguments.plot, done)


def fit_table(arguments: Namespace, settings: Settings) -> None:
    """Fit the table that the `arguments` name with these `settings`, and hand over the result."""
    if arguments.plot:
        import matplotlib  # noqa: F401 (if it is missing, say so before the search)
    table = read_table(arguments.file, arguments)
    clock = Clock()
    try:
        fits = _fits(table, arguments, settings)
    finally:  # how the file was read may explain a refusal
        for note in dict.fromkeys(table.notes):
            say(note)
    _say_notes(fits, arguments)
    try:
        for place, fit in enumerate(fits):
            _search(fit, clock, 1 / (len(fits) - place))
    finally:  # a signal keeps the best so far
        with undisturbed():
            _finish(table, fits, arguments)
