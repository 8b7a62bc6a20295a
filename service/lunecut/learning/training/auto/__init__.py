"""The default strategy: a short, sparse list, grown on what a smooth model makes of the rows."""
