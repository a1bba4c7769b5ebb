"""BPGPX for typed values: programs from examples, by small models over subprograms' columns."""
