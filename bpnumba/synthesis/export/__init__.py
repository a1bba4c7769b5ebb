"""A typed program as a Python module that a person would write."""
