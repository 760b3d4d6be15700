"""What processes share and remember, in one SQLite file."""
