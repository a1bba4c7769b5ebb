"""Timing the command line as a user runs it."""

import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple

PROGRAM = [sys.executable, "-m", "bpnumba.main"]
KILOBYTES_PER_MEGABYTE = 1024
# A child's peak memory starts from its parent's, so a small process stands in between.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Finished(NamedTuple):
    """What a command took, and what it printed."""

    seconds: float
    megabytes: int  # the peak of its largest process
    output: str
    messages: list[tuple[float, str]]  # each line of standard error, and when it came


def command(*words: object, **options: Any) -> Finished:
    """Run bpnumba with these `words`, which must succeed. The `options` are for Popen."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as output:
        launch = [sys.executable, "-S", "-c", LAUNCHER, peak.name, *PROGRAM, *map(str, words)]
        began = time.perf_counter()
        with subprocess.Popen(launch, stdout=output, stderr=subprocess.PIPE, **options) as process:
            messages = [(time.perf_counter() - began, line.decode()) for line in process.stderr]
        seconds = time.perf_counter() - began
        assert process.returncode == 0, messages
        output.seek(0)
        megabytes = int(peak.read()) // KILOBYTES_PER_MEGABYTE
        return Finished(seconds, megabytes, output.read(), messages)
