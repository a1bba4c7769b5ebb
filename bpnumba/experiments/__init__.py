"""Grids of runs: the benchmarks, their records, and the report on them."""
