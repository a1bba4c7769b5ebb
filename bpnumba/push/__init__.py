"""The 2013 paper: Push programs, and PANGEA."""
