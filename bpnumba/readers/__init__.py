"""Users' files, read into a table or a problem."""
