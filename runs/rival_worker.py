"""The peers that need a Python of their own, for rivals.py: a line of JSON in, and one out.

This file runs there, so it imports nothing of ours and keeps to the syntax of Python 3.11.
"""

import functools
import json
import math
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import numpy as np

WARMING_ITERATIONS = 3
DIGITS = 20  # of the constants in Operon's formula
_warm = set()


def _fit_operon(X, y, seed, **settings):
    from pyoperon.sklearn import SymbolicRegressor

    rival = SymbolicRegressor(n_threads=1, max_evaluations=10**12, random_state=seed, **settings)
    X = np.array(X, order="F")
    y = np.array(y)
    began = time.process_time()
    rival.fit(X, y)
    return rival, time.process_time() - began


def plain_operon(X, y, seed, population, generations):
    """Operon's raw speed: the paper's instructions, no constants and no local search."""
    rival, seconds = _fit_operon(
        X,
        y,
        seed,
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,variable",
        optimizer_iterations=0,
        population_size=population,
        generations=generations,
        max_depth=17,
        tournament_size=7,
    )
    length = fmean(each.Genotype.Length for each in rival.individuals_[:population])
    return rival.stats_["evaluation_count"], length, seconds


def tuned_operon(X, y, seed, seconds, **changes):
    """Operon at its strongest: with fitted constants, and a front of error and length."""
    rival, used = _fit_operon(
        X,
        y,
        seed,
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
        optimizer="lm",
        optimizer_iterations=5,
        population_size=500,
        max_length=30,
        objectives=["rmse", "length"],
        epsilon=1e-7,
        generations=10**6,
        max_time=math.ceil(seconds),
        **changes,
    )
    text = rival.get_model_string(rival.model_, DIGITS, [f"x{i}" for i in range(len(X[0]))])
    return text.replace("^", "**"), rival.stats_["model_complexity"], used


def rils_rols(X, y, seed, seconds):
    # Its simplifier is left running in a thread when it times out, so it gets a process of its own.
    import rils_rols.rils_rols  # noqa: F401 (so that no fork imports it again)

    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_fit_rils_rols, X, y, seed, seconds).result()


def _fit_rils_rols(X, y, seed, seconds):
    from rils_rols.rils_rols import RILSROLSRegressor

    rival = RILSROLSRegressor(
        max_time=math.ceil(seconds), max_fit_calls=10**9, sample_size=1, random_state=seed
    )
    rival.fit(np.array(X), np.array(y))
    return str(rival.model_string())


def pysr(X, y, seed, seconds, weights):
    """PySR on one core, with the instructions that our search has."""
    from pysr import PySRRegressor

    regressor = functools.partial(
        PySRRegressor,
        binary_operators=["+", "-", "*", "/", "^"],
        unary_operators=["sin", "cos", "exp", "log", "sqrt", "square"],
        constraints={"^": (-1, 1)},  # as its manual advises: an exponent is one node
        maxsize=30,
        precision=64,
        procs=0,
        multithreading=False,
        deterministic=True,
        update=False,
        temp_equation_file=True,
        progress=False,
        verbosity=0,
        random_state=seed,
    )
    rows = {"X": np.array(X), "y": np.array(y), "weights": weights and np.array(weights)}
    if bool(weights) not in _warm:  # Julia's compiling would use up the time limit
        regressor(niterations=WARMING_ITERATIONS).fit(**rows)
        _warm.add(bool(weights))
    rival = regressor(niterations=10**6, timeout_in_seconds=seconds)
    rival.fit(**rows)
    return str(rival.sympy())


def main():
    """Serve on copies of the standard streams, since the peers use the streams themselves."""
    peers = {each.__name__: each for each in (plain_operon, tuned_operon, rils_rols, pysr)}
    with open(os.dup(0)) as requests, open(os.dup(1), "w") as replies:
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, sys.stdin.fileno())
        os.dup2(nowhere, sys.stdout.fileno())
        for line in requests:
            name, arguments = json.loads(line)
            print(json.dumps(peers[name](**arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
