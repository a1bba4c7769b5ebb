"""`fit` and `predict` for examples in JSON Lines."""

import json
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from itertools import islice
from typing import Any

from bpnumba.cli.saving import NEWS_INTERVAL, deliver, say, undisturbed
from bpnumba.errors import InputError
from bpnumba.fitting.cases import checked_tolerance, model_of, search_program
from bpnumba.readers import cases
from bpnumba.settings import GuidedSettings
from bpnumba.synthesis.examples import MOST_EXAMPLES, Example, example_from
from bpnumba.synthesis.language.reference import FAILURES
from bpnumba.synthesis.model import ProgramModel
from bpnumba.synthesis.problem import TypedProblem

SHOWN_FAILURES = 5
SHOWN_CHARS = 200  # of a value


def _fields(side: str, values: Sequence[Any]) -> dict[str, Any]:
    return {f"{side}{number}": value for number, value in enumerate(values, 1)}


def _shown(values: Sequence[Any] | None) -> str:
    if values is None:
        return "an error"
    try:
        text = ", ".join(map(json.dumps, values))
    except ValueError:  # an integer with too many digits to print
        return "a huge number"
    return text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}..."


def _report(model: ProgramModel, problem: TypedProblem, examples: list[Example]) -> str:
    lines = [str(model)]
    if model.failures:
        lines.append(
            f"No program was found that fits every example. This one is wrong on "
            f"{len(model.failures):,} of {model.examples:,}:"
        )
        for test in model.failures[:SHOWN_FAILURES]:
            place, inputs, outputs = examples[test]
            got = model.program.attempt(list(problem.inputs[:, test]))
            lines.append(f"  {place}: {_shown(inputs)} gives {_shown(got)}, not {_shown(outputs)}")
        lines.append("Check those examples, or allow more --time.")
    else:
        lines.append(f"It fits every example ({model.examples:,}).")
    if model.doubt:
        inputs, outputs, rival_outputs = model.doubt
        lines.append("So does another program, which disagrees with it here:")
        lines.append(f"  {json.dumps(_fields('input', inputs))}")
        lines.append(f"This one gives {_shown(outputs)}, and the other {_shown(rival_outputs)}.")
        lines.append("If such an input can occur, add it with its right output and fit again.")
    return "\n".join(lines)


def fit(arguments: Namespace, settings: GuidedSettings) -> None:
    """Search with these `settings` for a program that fits the file among the `arguments`."""
    tolerance = checked_tolerance(arguments.tolerance)
    examples = list(islice(cases.read(arguments.file), MOST_EXAMPLES + 1))
    problem = TypedProblem.of(str(arguments.file), examples, tolerance)
    best = None
    due = time.monotonic() + NEWS_INTERVAL
    steps = search_program(problem, settings, arguments.seed, arguments.jobs)
    try:
        for progress in steps:
            best = progress.best
            if time.monotonic() >= due:
                wrong = round(best.error * problem.tests)
                say(f"best so far: size {best.size}, wrong on {wrong:,} of {problem.tests:,}")
                due = time.monotonic() + NEWS_INTERVAL
    finally:  # a signal keeps the best so far
        steps.close()
        if best:
            with undisturbed():
                model = model_of(problem, best.program)
                deliver(model, arguments.out, arguments.file, _report(model, problem, examples))
    if best and best.error:
        sys.exit(1)


def predict(model: ProgramModel, arguments: Namespace) -> None:
    """Print each line of the file among the `arguments`, with what `model` gives added."""
    checked = []
    for place, fields in cases.objects_in(arguments.file):
        inputs = example_from(place, fields).inputs
        try:
            checked.append((place, fields, model.typed(inputs)))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    failed = False
    for place, fields, values in checked:
        try:
            print(json.dumps(fields | _fields("predicted", model.program.run(values))))
        except FAILURES as error:
            failed = True
            say(f"{place}: the program fails with {type(error).__name__}: {error}")
            print(json.dumps(fields | _fields("predicted", [None] * len(model.program.results))))
    if failed:
        sys.exit(1)
