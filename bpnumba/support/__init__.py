"""Plumbing that knows nothing of programs: files, worker processes, digests and text."""
