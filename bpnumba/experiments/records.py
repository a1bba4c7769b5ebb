"""What a search returns, and the record of a run that is printed and stored."""

import hashlib
import json
import math
from typing import Any

FORMAT = 1
Record = dict[str, Any]

NUMBER = (int, float)
FIELDS: dict[str, tuple[type, ...]] = {
    "format": (int,),
    "version": (str,),
    "problem": (str,),
    "config": (str,),
    "seed": (int,),
    "settings": (dict,),
    "solved": (bool,),
    "recovered": (bool, type(None)),
    "error": NUMBER,
    "size": (int,),
    "test_error": (*NUMBER, type(None)),
    "generations": (int,),
    "evaluations": (int,),
    "mean_size": NUMBER,
    "cpu_seconds": NUMBER,
    "program": (str,),
    "history": (dict,),
}
OPTIONAL: Record = {"recovered": None, "history": {"generation": [], "error": []}}


def run_name(problem: str, config: str, settings: dict[str, Any], seed: int) -> str:
    """Equal for two runs exactly if one repeats the other."""
    return f"{problem}_{config}_{digest(json.dumps(settings, sort_keys=True).encode())}_{seed}"


def name_of(record: Record) -> str:
    return run_name(record["problem"], record["config"], record["settings"], record["seed"])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def checked(record: Any) -> Record:
    """A record read from JSON, or a ValueError that says why it is none."""
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    record.update({name: value for name, value in OPTIONAL.items() if name not in record})
    for name, kinds in FIELDS.items():
        value = record.get(name, ...)
        if type(value) not in kinds or (type(value) is float and not math.isfinite(value)):
            raise ValueError(f"its field {name!r} is missing or wrong")
    return record
