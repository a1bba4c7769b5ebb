"""The record of a run, which is printed and stored, and the name that identifies the run."""

import hashlib
import json
import math
from typing import Any

FORMAT = 1
DIGEST_LENGTH = 12
DATA = "data"  # among a record's settings: the digest of a user's own problem
OWN = "own"  # a further field of such a record: the problem's domain and shape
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

_digests: dict[str, str] = {}  # of settings, by their `repr`, which is far quicker to make


def digest(content: bytes) -> str:
    """A short hexadecimal hash of `content`."""
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def settings_digest(settings: dict[str, Any]) -> str:
    """A hash of a record's `settings`, in whatever order they stand."""
    text = repr(settings)
    if text not in _digests:
        _digests[text] = digest(json.dumps(settings, sort_keys=True).encode())
    return _digests[text]


def run_name(problem: str, config: str, settings: dict[str, Any], seed: int) -> str:
    """A name for the run of `config` on `problem`, with these recorded `settings` and `seed`.

    It is equal for two runs exactly if one repeats the other.
    """
    return f"{problem}_{config}_{settings_digest(settings)}_{seed}"


def name_of(record: Record) -> str:
    """The `run_name` of a `record`."""
    return run_name(record["problem"], record["config"], record["settings"], record["seed"])


def checked(record: Any) -> Record:
    """A `record` that was read from JSON, or a ValueError that says why it is none."""
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    record.setdefault("recovered", None)
    record.setdefault("history", {"generation": [], "error": []})
    for name, kinds in FIELDS.items():
        value = record.get(name, ...)
        if type(value) not in kinds or (type(value) is float and not math.isfinite(value)):
            raise ValueError(f"its field {name!r} is missing or wrong")
    if record["generations"] < 0 or not _is_history(record["history"]):
        raise ValueError("its field 'generations' or 'history' is wrong")
    if not isinstance(record.get(OWN, {}), dict):
        raise ValueError(f"its field {OWN!r} is wrong")
    return record


def _is_history(history: dict[str, Any]) -> bool:
    generations = history.get("generation", [])
    errors = history.get("error", [])
    try:
        return len(generations) == len(errors) and math.isfinite(sum(generations) + sum(errors))
    except TypeError, OverflowError:
        return False
