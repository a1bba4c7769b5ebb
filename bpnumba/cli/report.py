"""The command `report`."""

import argparse
import gc
import json
import logging
from pathlib import Path
from typing import Any

lazy from bpnumba.experiments import report

log = logging.getLogger("bpnumba")


def add_command(commands: Any) -> None:
    """Add `report` to the subparsers `commands`."""
    report = commands.add_parser("report", help="tables, tests and plots of stored runs")
    report.add_argument("source", metavar="DIR_OR_CSV", type=Path)
    report.add_argument("--out", metavar="DIR", type=Path, help="where to write the report")
    report.add_argument("--json", action="store_true", help="print one object and write no file")
    report.set_defaults(handler=write_report)


def write_report(arguments: argparse.Namespace) -> None:
    """Print the report that `arguments` ask for, and write its files."""
    gc.disable()  # records hold no cycles, and looking for some in them takes a third of the time
    if arguments.json:
        print(json.dumps(report.as_json(arguments.source)))
    else:
        out = arguments.out or _folder_for(arguments.source)
        print(report.write(arguments.source, out))
        log.warning("the report is in %s", out)


def _folder_for(source: Path) -> Path:
    return source / "report" if source.is_dir() else Path(f"{source.stem}-report")
