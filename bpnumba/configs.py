"""The configurations, each a row of settings."""

from dataclasses import dataclass, replace
from typing import Any

from .settings import Settings, setting


@dataclass(frozen=True)
class GuidedSettings(Settings):
    """BPGPX."""

    SEARCHES = {"discrete": "guided_discrete", "regression": "guided_regression"}

    effort: float = setting(1.0, "the budget of work; 1 is about a second", (0.001, 1e6))
