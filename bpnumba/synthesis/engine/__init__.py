"""Columns of values, the archive of subprograms, and the solver that applies moves to goals."""
