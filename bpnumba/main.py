"""The command line. It imports little, so that help and refusals come at once."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

# Workers are processes, so threads inside NumPy would only fight them for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bpnumba import __version__
from bpnumba.cli import explain, export, fit, listing, predict, report, run
from bpnumba.errors import InputError, extras

COMMANDS = (run, listing, report, explain, fit, predict, export)
log = logging.getLogger("bpnumba")


def parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    top = argparse.ArgumentParser(
        "bpnumba",
        usage="bpnumba PROBLEM CONFIG [RUNS] [options]\n       bpnumba COMMAND ...",
        description="Behavioral genetic programming. Try: bpnumba Cmp8 BPGP4A 30",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", prog="bpnumba")

    for command in COMMANDS:
        command.add_command(commands)
    run_help = commands.choices["run"].format_help().split("\n\n", 1)[1]
    top.epilog = run_help.replace("positional arguments:", "a run:")
    top.set_defaults(commands=commands.choices)
    return top


def _stop(signal_number: int, _: FrameType | None) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a closing terminal sends it twice
    raise KeyboardInterrupt(signal_number)


def main(words: Sequence[str] | None = None) -> int:
    """Run the command in `words`, by default the process's own, and return the exit code."""
    words = list(sys.argv[1:] if words is None else words) or ["--help"]
    top = parser()
    commands = top.get_default("commands")
    if words[0].lower() in commands:
        words[0] = words[0].lower()
    elif words[0] not in ("-h", "--help", "--version"):
        words.insert(0, "run")
    cut = words.index("--") if "--slurm" in words and "--" in words else len(words)
    if words[0] == "run":
        arguments = commands["run"].parse_intermixed_args(words[1:cut])
    else:
        arguments = top.parse_args(words)
    arguments.sbatch = words[cut + 1 :]

    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="bpnumba: %(message)s")
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _stop)  # but under nohup, a hang-up stays ignored
    try:
        with extras():
            arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (InputError, OSError, ModuleNotFoundError, MemoryError) as error:
        log.error("%s", str(error) or "out of memory")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as stop:
        log.error("stopped")
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    return 0


if __name__ == "__main__":
    sys.exit(main())
