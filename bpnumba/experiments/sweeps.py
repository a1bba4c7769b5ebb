"""Settings with several values: every combination of them is run."""

import logging
import math
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.configs import CONFIGS, configure
from bpnumba.errors import InputError
from bpnumba.settings import Settings

log = logging.getLogger("bpnumba")

MAX_VARIANTS = 10_000  # of one configuration
SEVERAL = list | tuple | range | np.ndarray
OF_THE_ARCHIVE = {"archive", "archive_terminals", "harvest"}
OF_THE_MODEL = {"learner", "min_leaf", "min_variance", "model_error", "numeric_ties", "splits"}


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
    # Copies of one configuration would count as rivals in every test.
    idle = set.intersection(*map(_unused, made)) & {name for name in swept if len(swept[name]) > 1}
    if idle:
        log.warning(
            "%s makes no use of %s, so that is not swept", config, " or ".join(sorted(idle))
        )
        return variants(config, {name: changes[name] for name in swept if name not in idle})
    return sorted(made, key=lambda each: [value_order(getattr(each, name))[0] for name in swept])


def _unused(settings: Settings) -> set[str]:
    """The names of those settings that cannot change a run."""
    if not isinstance(settings, TreeSettings) or settings.archives:
        return set()
    return OF_THE_ARCHIVE if settings.models else OF_THE_ARCHIVE | OF_THE_MODEL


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
