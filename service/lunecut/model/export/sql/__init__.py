"""The list as SQL. Importing any of it loads sqlglot."""
