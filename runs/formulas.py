"""How often BPGPX recovers a formula from its values, beside Operon.

python -m runs.formulas [DATA_FOLDER] [--size N] [--seed S]

The folder holds feynman.csv, with the columns name, formula and ranges (variable:low:high ...).
"""

import argparse
import multiprocessing
import resource
from dataclasses import replace
from statistics import median

import numpy as np

from bpnumba.configs import GuidedSettings
from bpnumba.experiments import benchmarks
from bpnumba.experiments.trial import GUIDED_ARITHMETIC
from bpnumba.problems import Problem
from bpnumba.search import finish
from tests import naive

from .laws import draw, has_form, laws
from .publish import SEED, publish, table
from .rivals import TunedOperon

# Textbook laws and test functions, with inner constants that are not whole and with nested sums.
FURTHER = {
    "Antoine": ("exp(11.68 - 3816.4/(T - 46.13))", "T:280:440"),
    "Arrhenius": ("2.4e5*c*exp(-4810/T)", "c:0.1:2 T:290:420"),
    "Beats": ("sin(2.3*t) + 0.6*sin(5.1*t)", "t:0:6"),
    "Capacity": ("B*log(1 + S/(N*B))/log(2)", "B:1:5 S:1:20 N:0.5:2"),
    "Cobb-Douglas": ("1.3*K**0.31*L**0.64", "K:1:50 L:1:50"),
    "Damped": ("A*exp(-0.35*t)*cos(2.7*t)", "A:1:3 t:0:8"),
    "Entropy": ("-p*log(p) - (1 - p)*log(1 - p)", "p:0.01:0.99"),
    "Friedman": (
        "10*sin(pi*a*b) + 20*(c - 0.5)**2 + 10*d + 5*e",
        "a:0:1 b:0:1 c:0:1 d:0:1 e:0:1 f:0:1 g:0:1",
    ),
    "Hill": ("V*s**2.4/(K**2.4 + s**2.4)", "V:1:5 s:0.2:6 K:1:3"),
    "Impedance": ("sqrt(R**2 + (w*L - 1/(w*C))**2)", "R:1:3 w:0.5:3 L:0.5:2 C:0.5:2"),
    "Inhibition": ("V*s/(K*(1 + i/J) + s)", "V:1:5 s:0.1:5 K:0.5:2 i:0:3 J:0.5:2"),
    "Lennard-Jones": ("4*e*((s/r)**12 - (s/r)**6)", "e:0.5:2 s:0.9:1.1 r:1.05:2.5"),
    "Logistic": ("K/(1 + exp(-1.7*(t - 3.2)))", "K:1:5 t:0:7"),
    "Morse": ("D*(1 - exp(-1.3*(r - 0.74)))**2", "D:1:5 r:0.4:3"),
    "Mortgage": ("P*r/(1 - (1 + r)**-n)", "P:1:9 r:0.01:0.12 n:5:30"),
    "Pagie": ("1/(1 + x**-4) + 1/(1 + y**-4)", "x:-5:5 y:-5:5"),
    "Peak": ("2.5*exp(-(x - 1.3)**2/0.8) + 0.4*x", "x:-2:5"),
    "Projectile": ("x*sin(a)/cos(a) - 4.905*(x/(v*cos(a)))**2", "x:1:9 a:0.2:1.1 v:8:20"),
    "Unwrapped ball": ("10/(5 + (x - 3)**2 + (y - 3)**2 + (z - 3)**2)", "x:0:6 y:0:6 z:0:6"),
    "Van der Waals": ("8.314*T/(V - 0.043) - 3.6/V**2", "T:0.5:2 V:0.2:2"),
}
ROWS = 500
TEST_ROWS = 1000
EXACT = 1e-6
NOISE = 0.01


def sampled(law, seed, noise=0.0):
    rng = np.random.default_rng(seed)
    inputs, target = draw(law, ROWS, rng)
    unseen = draw(law, TEST_ROWS, rng)
    target = target + noise * target.std() * rng.normal(size=len(target))
    return Problem("", "regression", GUIDED_ARITHMETIC, inputs, target, lambda: unseen)


@np.errstate(all="ignore")
def relative_error(predictions, target):
    error = np.sqrt(np.mean((np.array(predictions) - target) ** 2)) / target.std()
    return error if np.isfinite(error) else np.inf


def program_error(program, inputs, target):
    return relative_error(naive.outputs(str(program), inputs), target)


@np.errstate(all="ignore")
def operon(problem, seconds, seed, noisy=False):
    """The test error and size of Operon's model, and the CPU time that it took."""
    criterion = "bayesian_information_criterion" if noisy else "mean_squared_error"
    model = TunedOperon(seconds, seed, model_selection_criterion=criterion)
    model.fit(problem.inputs.T, problem.target)
    inputs, target = problem.unseen()
    return relative_error(model.predict(inputs.T), target), model.size_, model.seconds_


def duels(problems, seconds, noisy=False):
    """For each seeded problem: our program, its error, and Operon's error and size."""
    results = []
    for problem, seed in problems:
        error, size, used = operon(problem, seconds, seed, noisy)
        settings = GuidedSettings(time=min(seconds, used))
        program = finish(problem, settings, seed).best.program
        results.append((program, program_error(program, *problem.unseen()), error, size))
    return results


def recovered(results):
    return [sum(result[side] < EXACT for result in results) for side in (1, 2)]


def peak_megabytes(seconds):
    problem = sampled(FURTHER["Friedman"], 0, NOISE)
    finish(problem, GuidedSettings(time=seconds), 0)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--size", type=int, help="use only this many formulas of each set")
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    seed = options.seed
    part = slice(options.size)
    peak_megabytes(0.5)  # compiles
    with multiprocessing.get_context("forkserver").Pool(1) as fresh:
        memory = fresh.apply(peak_megabytes, [1 if options.size else 5])

    seeds = range(seed, seed + (1 if options.size else 4))
    named = map(benchmarks.benchmark, list(benchmarks.FORMULAS)[part])
    paper = [(replace(p, instructions=GUIDED_ARITHMETIC), s) for p in named for s in seeds]
    results = duels(paper, 2)
    missed = {"The paper's": [p.name for (p, _), r in zip(paper, results) if r[1] >= EXACT]}
    rows = [["the paper's 17 formulas, 2 s", len(paper), *recovered(results)]]

    if options.folder:
        chosen = list(laws(options.folder, "feynman").items())[part]
        problems = [(sampled(law, seed + i), seed + i) for i, (_, law) in enumerate(chosen)]
        rows.append(["Feynman, 1 s", len(chosen), *recovered(duels(problems, 1))])
        missed["Feynman at 5 s"] = []
        stretched = 0
        for (name, law), (problem, own) in zip(chosen, problems):
            program = finish(problem, GuidedSettings(time=5), own).best.program
            wide = draw(law, TEST_ROWS, np.random.default_rng([own, 1]), stretch=3)
            if program_error(program, *problem.unseen()) >= EXACT:
                missed["Feynman at 5 s"].append(name.removeprefix("feynman_"))
            elif program_error(program, *wide) < EXACT:
                stretched += 1
        exact = len(chosen) - len(missed["Feynman at 5 s"])
        rows.append(["Feynman, 5 s", len(chosen), exact, ""])
        rows.append(["... and on ranges three times as wide", len(chosen), stretched, ""])

    chosen = list(FURTHER.items())[part]
    results = duels([(sampled(law, seed), seed) for _, law in chosen], 2)
    missed["Further"] = [name for (name, _), result in zip(chosen, results) if result[1] >= EXACT]
    rows.append(["further formulas, 2 s", len(chosen), *recovered(results)])

    problems = [(sampled(law, seed, NOISE), seed) for _, law in chosen]
    programs, errors, their_errors, their_sizes = zip(*duels(problems, 2, noisy=True))
    right = sum(has_form(program, *p.unseen()) for program, (p, _) in zip(programs, problems))
    noise = [
        ["BPGPX", f"{right} of {len(chosen)}", float(median(errors)), median(map(len, programs))],
        ["Operon", "", float(median(their_errors)), median(their_sizes)],
    ]
    publish(
        "formulas",
        "Recovering formulas",
        f"A formula is recovered if the root mean square error on unseen points is under {EXACT} "
        "of the target's standard deviation, by the evaluator in tests/naive.py. The paper's "
        f"problems have their own grids; the others have {ROWS} random rows. Seeds start at "
        f"{seed:,}. Operon runs first, on one core, with Levenberg-Marquardt steps and the "
        "settings in rivals.py; BPGPX then gets the stated time, or Operon's CPU time if that is "
        "less. Both may fit constants and use `sqrt` and `square`, and BPGPX also `pow`.",
        table(["recovered", "runs", "BPGPX", "Operon"], rows),
        "Missed by BPGPX:\n\n"
        + "\n".join(f"- {label}: {', '.join(names) or 'none'}" for label, names in missed.items()),
        f"Peak memory of a fresh process in a search: {memory} MB.",
        "## Under noise\n\n"
        f"The further formulas, with Gaussian noise of {NOISE:.0%} of the standard deviation, 2 s. "
        "A form is right if refitting its constants on clean rows recovers the formula. Errors are "
        "against the clean formula. Operon's size is its `model_complexity`.",
        table(["", "right form", "median error", "median nodes"], noise),
    )


if __name__ == "__main__":
    main()
