"""The configurations. Each is a row of settings; the paper's six are its Table 2."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.errors import InputError, lookup
from bpnumba.push.settings import PushSettings
from bpnumba.settings import GuidedSettings, Settings

_GP1 = TreeSettings(objectives="f", crossover=0.9, tournament=7, elitism=False)
PAPER: dict[str, Settings] = {
    "GP1": _GP1,
    "GP1L": replace(_GP1, population=1000),
    "GP2": TreeSettings(objectives="fs", crossover=0.9),
    "BP2A": TreeSettings(objectives="fs"),
    "BPGP4": TreeSettings(crossover=0.9),
    "BPGP4A": TreeSettings(),
}
PUSH = {
    "Push": PushSettings(),
    "PANGEA": PushSettings(size_term=True, error_term=True),
    "PANGEA-nosize": PushSettings(error_term=True),
    "PANGEA-noerror": PushSettings(size_term=True),
    "Lexicase": PushSettings(lexicase=True, sample=1000),
    "PANGEAX": PushSettings(
        population=250,
        generations=2000,
        lexicase=True,
        parsimony=0.001,
        patience=100,
        votes=5,
        symmetry=True,
    ),
}
_BPGP_PLUS = TreeSettings(
    selection="behavioral_lexicase",
    rescue=True,
    insertion=0.5,
    aim=100,
    archive=500,
    formula_depth=9,
)
CONFIGS = {**PAPER, "BPGP+": _BPGP_PLUS, "BPGPX": GuidedSettings(), **PUSH}
ALIASES = {"paper": list(PAPER), "BP4": ["BPGP4"], "BP4A": ["BPGP4A"]}
ABOUT = {
    "GP1": "plain GP: the error alone, with crossover",
    "GP1L": "GP1 with ten times the population",
    "GP2": "error and size, with crossover",
    "BP2A": "error and size, with the archive",
    "BPGP4": "all four objectives, with crossover",
    "BPGP4A": "all four objectives, with the archive",
    "BPGP+": "BPGP4A with lexicase over tests and models, and parts aimed at a parent's errors",
    "BPGPX": "beyond the paper: backpropagation and sparse models over enumerated parts",
    "Push": "Push programs, with tournaments on the number of wrong cases",
    "PANGEA": "Push, with fitness adjusted by a tree learned from the trace",
    "PANGEA-nosize": "PANGEA without the tree's size",
    "PANGEA-noerror": "PANGEA without the tree's error",
    "Lexicase": "Push with lexicase selection",
    "PANGEAX": "Push for programs that generalise: lexicase, restarted until solutions agree",
}


def config_names(text: str) -> list[str]:
    """The configurations that a name, `paper` or a comma list of either stands for."""
    names = [lookup("configuration", part, [*CONFIGS, *ALIASES]) for part in text.split(",")]
    return list(dict.fromkeys(each for name in names for each in ALIASES.get(name, [name])))


def setting_names(config: str) -> list[str]:
    """The settings of a `config`."""
    return [entry.name for entry in fields(CONFIGS[config])]


def configure(name: str, changes: Mapping[str, Any]) -> Settings:
    """A configuration with some settings changed; their values may be text."""
    names = config_names(name)
    if len(names) > 1:
        raise InputError(f"{name!r} is several configurations; name one")
    known = setting_names(names[0])
    named = {lookup(f"{names[0]} setting", key, known): value for key, value in changes.items()}
    return CONFIGS[names[0]].changed(**named)
