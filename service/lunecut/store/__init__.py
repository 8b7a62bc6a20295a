"""Datasets, edits, versions, aliases and jobs, in SQLite or Postgres."""
