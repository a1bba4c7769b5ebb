"""Running the command line as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "bpnumba.main"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


def start(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, words)], **{"env": ENVIRONMENT} | pipes | options)


def call(*words, **options):
    """The exit code, standard output and standard error."""
    process = start(*words, **options)
    out, err = process.communicate(timeout=900)
    assert "Traceback" not in err
    return process.returncode, out, err


def records(*words):
    code, out, err = call(*words, "--json")
    assert code == 0, err
    return [json.loads(line) for line in out.splitlines()]
