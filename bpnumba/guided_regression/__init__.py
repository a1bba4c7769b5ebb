"""BPGPX for numbers: sparse regression over enumerated terms."""

from bpnumba.guided_regression.search import INSTRUCTIONS, choose, explore

__all__ = ["INSTRUCTIONS", "choose", "explore"]
