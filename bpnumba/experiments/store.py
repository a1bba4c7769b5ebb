"""A folder of records. Each run has a file named after it, which appears whole or not at all.

So any number of processes can share a folder with no lock, and a repeated run replaces itself.
"""

import json
import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from bpnumba.errors import InputError
from bpnumba.experiments.records import DIGEST_LENGTH, FORMAT, Record, checked, digest, name_of
from bpnumba.support.files import write_atomically

log = logging.getLogger("bpnumba")

SUFFIXES = (".json", ".jsonl")
OWN_FILE = re.compile(rf".+_([0-9a-f]{{{DIGEST_LENGTH}}}_[0-9]+)\.json")
UNSAFE = re.compile(r"^\.|[^\w.+-]")  # in a file's name; a leading dot would hide it
LONGEST_PROBLEM = 40  # characters in a file's name, each of which may take four bytes


def make_folder(folder: Path) -> None:
    """Make `folder`, unless it is there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out needs a folder")
    folder.mkdir(parents=True, exist_ok=True)


def save(folder: Path, record: Record) -> None:
    """Store a `record` in `folder`."""
    problem = record["problem"]
    safe = UNSAFE.sub("-", problem)[:LONGEST_PROBLEM]
    if safe != problem:  # users name their own problems, and two names must not become one
        safe += f"-{digest(ascii(problem).encode())}"
    name = name_of(record | {"problem": safe})
    write_atomically(folder / f"{name}.json", f"{json.dumps(record)}\n".encode())


def load(folder: Path, wanted: Collection[str] | None = None) -> dict[str, Record]:
    """The records in `folder` and below it, by name: all of them, or at least the `wanted` ones."""
    endings = {"_".join(name.rsplit("_", 2)[1:]) for name in wanted or ()}
    records: dict[str, Record] = {}
    for path in _files(folder):
        # A task of a large array opens only the files that can hold its own runs.
        own = wanted is not None and OWN_FILE.fullmatch(os.path.basename(path))
        if own and own[1] not in endings:
            continue
        for record in _read(path):
            name = name_of(record)
            if name not in records or len(record["history"]) > len(records[name]["history"]):
                records[name] = record
    return records


def _files(folder: Path) -> list[str]:
    """As text, since making a Path for each would take as long as reading it."""
    if folder.is_file():
        return [str(folder)]
    return sorted(
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.lower().endswith(SUFFIXES) and not name.startswith(".")
    )


def _read(path: str) -> Iterator[Record]:
    with open(path, "rb", buffering=0) as file:
        raw = file.read()
    # PowerShell's `>` writes UTF-16. A damaged byte becomes a character that JSON never allows.
    content = raw.decode(json.detect_encoding(raw), "replace").replace("\ufffd", "\0")
    texts = {path: content}
    if path.lower().endswith(".jsonl") or "}\n{" in content or "}\r\n{" in content:
        lines = enumerate(content.split("\n"), 1)
        texts = {f"{path}, line {number},": line for number, line in lines if line.strip()}
    faults = []
    for where, text in texts.items():
        try:
            yield _parsed(where, text)
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            faults.append(f"{where} is damaged ({error}); its run counts as not done")
    if len(faults) > 1:
        log.warning("%s, as for %d more lines", faults[0], len(faults) - 1)
    elif faults:
        log.warning("%s", faults[0])


def _parsed(where: str, text: str) -> Record:
    record = json.loads(text)
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{where} has record format {version}, but this bpnumba reads up to {FORMAT}; "
            "upgrade it"
        )
    return checked(record)
