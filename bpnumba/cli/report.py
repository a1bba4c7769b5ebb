"""The command `report`."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

log = logging.getLogger("bpnumba")


def add_command(commands: Any) -> None:
    report = commands.add_parser("report", help="tables, tests and plots of stored runs")
    report.add_argument("source", metavar="DIR_OR_CSV", type=Path)
    report.add_argument("--out", metavar="DIR", type=Path, help="where to write the report")
    report.add_argument("--json", action="store_true", help="print one object and write no file")
    report.set_defaults(handler=write_report)


def write_report(arguments: argparse.Namespace) -> None:
    from bpnumba.experiments import report

    source = arguments.source
    if arguments.json:
        print(json.dumps(report.as_json(source)))
    else:
        default = source / "report" if source.is_dir() else Path(f"{source.stem}-report")
        print(report.write(source, arguments.out or default))
        log.warning("the report is in %s", arguments.out or default)
