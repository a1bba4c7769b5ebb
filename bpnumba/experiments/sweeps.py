"""Settings with several values: every combination of them is run."""

import math
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np

from bpnumba.configs import CONFIGS, configure
from bpnumba.errors import InputError
from bpnumba.settings import Settings

MAX_VARIANTS = 10_000  # of one configuration
SEVERAL = list | tuple | range | np.ndarray


def variants(config: str, changes: Mapping[str, Any]) -> list[Settings]:
    """The settings of `config` under each combination of those `changes` that it has."""
    swept = {
        entry.name: _values(entry.name, changes[entry.name], entry.metadata.get("sequence", False))
        for entry in fields(CONFIGS[config])
        if entry.name in changes
    }
    count = math.prod(map(len, swept.values()))
    if count > MAX_VARIANTS:
        raise InputError(
            f"that is {count:,} combinations of settings; the limit is {MAX_VARIANTS:,}"
        )
    made = [configure(config, dict(zip(swept, values))) for values in product(*swept.values())]
    return sorted(made, key=lambda each: [value_order(getattr(each, name))[0] for name in swept])


def _values(name: str, given: Any, is_sequence: bool) -> list[Any]:
    """The values to run. Where one value is itself a sequence, only a list of lists is several."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",")]
    if not isinstance(given, SEVERAL):
        return [given]
    if is_sequence and not (len(given) and all(isinstance(each, SEVERAL) for each in given)):
        return [given]
    if not 0 < len(given) <= MAX_VARIANTS:
        raise InputError(
            f"a sweep takes 1 to {MAX_VARIANTS:,} values, and {name} has {len(given):,}"
        )
    return list(given)


def value_order(value: Any) -> tuple[float, str]:
    """A key that sorts a setting's `value`: numbers by size, and after them anything else."""
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))
