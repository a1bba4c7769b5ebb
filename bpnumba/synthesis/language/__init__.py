"""Types, instructions and expressions, with their plain meaning in Python."""
