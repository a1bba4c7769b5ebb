"""Timing the command line as a user runs it."""

import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

PROGRAM = [sys.executable, "-m", "bpnumba.main"]
# A child's peak memory starts from its parent's, so a small process stands in between.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Finished(NamedTuple):
    seconds: float
    megabytes: int  # the peak of its largest process
    output: str
    messages: list[tuple[float, str]]  # each line of standard error, and when it came


def command(*words, **options):
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as output:
        words = [sys.executable, "-S", "-c", LAUNCHER, peak.name, *PROGRAM, *map(str, words)]
        began = time.perf_counter()
        with subprocess.Popen(words, stdout=output, stderr=subprocess.PIPE, **options) as process:
            messages = [(time.perf_counter() - began, line.decode()) for line in process.stderr]
        seconds = time.perf_counter() - began
        assert process.returncode == 0, messages
        output.seek(0)
        return Finished(seconds, int(peak.read()) >> 10, output.read(), messages)
