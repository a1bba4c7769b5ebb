"""Fits PySR for rivals.py, in PySR's own interpreter: a line of JSON in, and a line of JSON out."""

import json
import os
import sys

import numpy as np

WARMING_ITERATIONS = 3


def regressor(**limits):
    """PySR on one core, with the instructions that our search has."""
    from pysr import PySRRegressor

    return PySRRegressor(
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
        **limits,
    )


def serve(requests, replies):
    """Answer each line of `requests` with the formula that PySR recommends."""
    warm = set()
    for line in requests:
        request = json.loads(line)
        X = np.array(request["X"])
        y = np.array(request["y"])
        weighted = request["weights"] is not None
        weights = np.array(request["weights"]) if weighted else None
        if weighted not in warm:  # Julia's compiling would use up the time limit
            regressor(niterations=WARMING_ITERATIONS, random_state=0).fit(X, y, weights=weights)
            warm.add(weighted)
        model = regressor(
            niterations=10**6, timeout_in_seconds=request["seconds"], random_state=request["seed"]
        )
        model.fit(X, y, weights=weights)
        print(json.dumps(str(model.sympy())), file=replies, flush=True)


def main():
    """Serve on copies of the standard streams, since Julia uses the streams themselves."""
    with open(os.dup(0)) as requests, open(os.dup(1), "w") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(sys.stderr.fileno(), 1)
        serve(requests, replies)


if __name__ == "__main__":
    main()
