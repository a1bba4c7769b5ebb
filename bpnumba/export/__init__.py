"""Models as text, source code and netlists."""
